"""Finds and reads the reflection remover's training data: plain pictures, frame folders and PolaRGB."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.parallel import in_workers
from cdpr_ros.core.paths import all_files
from cdpr_ros.core.resampling import Size, resize
from cdpr_ros.core.settings import ANGLES_DEG, RawFormat
from cdpr_ros.io.files.frames import raw_files, read_frame
from cdpr_ros.polarization.display import normalise_exposure, to_linear
from cdpr_ros.polarization.image import decode_by_colour
from cdpr_ros.polarization.stokes import stokes_from_intensities

_SUFFIXES = (".png", ".jpg", ".jpeg", ".hdr")
_CROPS_PER_SOURCE = 10**6  # more than a run uses
_CROPS_PER_READ = 4


class Pairs(NamedTuple):
    clean: Tensor  # (B, 3, H, W), linear light without the reflection
    stokes: Tensor  # (B, 3 Stokes, 3 colours, H, W)
    is_measured: Tensor  # (B,), 1 for a real pair, and 0 for a plain picture that has no reflection yet


def find_pictures(root: Path) -> list[Path]:
    """PolaRGB's input pictures, or else frame folders and the pictures outside them."""
    found_files = all_files(root)
    files = [path for path in found_files if path.suffix.lower() in _SUFFIXES]
    frames = {each for each in {path.parent for path in found_files} if raw_files(each) or (each / "rgb.png").exists()}
    plain = [*sorted(frames), *(path for path in files if path.parent not in frames)]
    if not (found := [path for path in files if _is_polargb(path)] or plain):
        raise InputError(f"{root} is no folder of pictures, of frame folders or of PolaRGB scenes")
    return found


def read_pair(path: Path, raw_format: RawFormat | None = None) -> Pairs:
    """A batch of one, at the picture's own size. `raw_format` applies to a frame folder."""
    if _is_polargb(path):
        measured, clean = _read_polargb(path)
        return Pairs(clean[None], measured[None], torch.ones(1))
    stokes = None
    if path.is_dir():
        picture = read_frame(path, **asdict(raw_format or RawFormat())).picture
        half = picture.size[0] // 2, picture.size[1] // 2  # a mosaic's real resolution
        stokes, path = decode_by_colour(picture, half, "auto", torch.device("cpu")), path / "rgb.png"
    if stokes is None:
        stokes = torch.nn.functional.pad(_read_light(path)[None], (0, 0, 0, 0, 0, 0, 0, 2))
    return Pairs(stokes[:1].clamp(min=0), stokes[None], torch.zeros(1))


class CropSource:
    def __init__(self, paths: Sequence[Path], raw_format: RawFormat | None = None, workers: int = 0) -> None:
        self._paths, self._raw_format, self._workers = paths, raw_format, workers

    def __len__(self) -> int:
        return _CROPS_PER_SOURCE + len(self._paths)

    def samples(self, indices: Iterable[int], size: Size, device: torch.device) -> Iterator[Pairs]:
        return in_workers(partial(self._crop, size=size), indices, self._workers, device)

    def _crop(self, index: int, size: Size) -> Pairs:
        choice = np.random.default_rng(index // _CROPS_PER_READ).integers(len(self._paths))
        pair, rng = _read_cached(self._paths[int(choice)], self._raw_format), np.random.default_rng([index, 1])
        whole, wanted = np.array(pair.clean.shape[2:]), np.array(size)
        widest = (whole / wanted).min()
        span = (wanted * np.exp(rng.uniform(np.log(min(0.45, widest)), np.log(widest)))).astype(int).clip(1)
        rows, columns = (slice(at, at + side) for at, side in zip(rng.integers(whole - span + 1), span, strict=True))
        clean, stokes = (resize(maps[..., rows, columns], size).half() for maps in pair[:2])
        return Pairs(clean, stokes, pair.is_measured)


_read_cached = lru_cache(maxsize=1)(read_pair)


def _is_polargb(path: Path) -> bool:
    return path.name.endswith("_rgb.png") and path.parent.parent.name == "input"


def _read_polargb(path: Path) -> tuple[Tensor, Tensor]:
    truth = path.parents[2] / "gt" / path.parent.name
    if not (clean_files := sorted(truth.glob("*_rgb.png"))):
        raise InputError(f"{truth} holds no *_rgb.png, which is the clean picture for {path}")
    names = (path.name.replace("_rgb.", f"_{angle:03}.") for angle in ANGLES_DEG)
    images, clean = [_read_light(path.with_name(name)) for name in names], _read_light(clean_files[0])
    if any(image.shape != clean.shape for image in images):
        raise InputError(f"the four angles of {path} and {clean_files[0]} differ in size")
    # PolaRGB's tools label Sony's cell (90, 45 over 135, 0) as 0, 45 over 90, 135. Choose the labelling for
    # which both pairs of crossed polarizers have the same sum.
    labellings = (torch.stack([images[index] for index in order]) for order in ((0, 1, 2, 3), (3, 1, 0, 2)))
    angles = min(labellings, key=lambda four: float((four[0] + four[2] - four[1] - four[3]).abs().mean()))
    return stokes_from_intensities(angles), clean


def _read_light(path: Path) -> Tensor:
    picture = cv2.imread(str(path), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if path.exists() else None
    if picture is None:
        raise InputError(f"{path} is not a readable picture")
    light = torch.from_numpy(picture[..., ::-1].astype(np.float32)).permute(2, 0, 1)
    if picture.dtype == np.float32:
        return normalise_exposure(light).clamp(max=1.5)
    return to_linear(light / np.iinfo(picture.dtype.name).max)
