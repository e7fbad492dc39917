"""PSNR and SSIM of the reflection remover, on linear light and after fitting one gain."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.resampling import resize
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.core.writing import write_json
from cdpr_ros.datasets.pictures import read_pair
from cdpr_ros.evaluation.metrics import Figures, Tables
from cdpr_ros.evaluation.report import mean_tables
from cdpr_ros.io.files.images import write_png
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.pipeline.preview import labelled
from cdpr_ros.polarization.display import to_display
from cdpr_ros.polarization.mosaic import Pattern, demosaic_by_colour
from cdpr_ros.polarization.stokes import intensities_from_stokes
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.simulation.fresnel import mosaic_from_stokes
from cdpr_ros.simulation.polarization_camera import FULL_WELL_ELECTRONS, recorded
from cdpr_ros.simulation.reflections import exposed, through_pane

_MIXED_SIZE = (384, 512)
_PANES_A_PICTURE = 4


def evaluate(remover: ReflectionRemover, paths: Sequence[Path], out: Path, raw_format: RawFormat | None) -> Tables:
    """Real pairs are scored as they are. Plain pictures are mixed with each other, the same way on each run."""
    out.mkdir(parents=True, exist_ok=True)
    scored, cases = [], _cases(paths, raw_format)
    for number, (table, stokes, clean) in enumerate(tqdm(cases, unit="frame", disable=None, leave=False)):
        angles = intensities_from_stokes(stokes)
        darkest = angles[angles.mean((1, 2, 3)).argmin()]
        ours = remover.transmission(stokes).cpu().expand(3, -1, -1)
        results = {"input": stokes[0], "darkest angle": darkest, "ours": ours}
        scored.append({table: {name: image_figures(light, clean) for name, light in results.items()}})
        tiles = [labelled(_shown(light, clean), name) for name, light in (results | {"truth": clean}).items()]
        write_png(out / f"frame_{number:05}.png", np.hstack(tiles))
    write_json(out / "scores.json", {"mean": mean_tables(scored), "frames": scored})
    return mean_tables(scored)


def image_figures(light: Tensor, clean: Tensor) -> Figures:
    """Full scale is 1."""
    light = _gain_fitted(light, clean)
    psnr = -10 * float((light - clean).square().mean().clamp(min=1e-10).log10())
    return {"PSNR dB": psnr, "SSIM percent": 100 * _ssim(*(maps.permute(1, 2, 0).numpy() for maps in (light, clean)))}


def _cases(paths: Sequence[Path], raw_format: RawFormat | None) -> Iterator[tuple[str, Tensor, Tensor]]:
    for index, path in enumerate(paths):
        pair = read_pair(path, raw_format)
        if pair.is_measured:
            yield "pane", pair.stokes[0], pair.clean[0]
            continue
        if len(paths) < 2:
            raise InputError("it takes at least two pictures to mix one into the other")
        scene = resize(pair.stokes, _MIXED_SIZE)
        for pane in range(_PANES_A_PICTURE + 1):
            other = paths[(index + 1 + pane % (len(paths) - 1)) % len(paths)]
            room = resize(read_pair(other, raw_format).clean, _MIXED_SIZE)
            rng, has_pane = BatchRng(room, 100 * index + pane), pane < _PANES_A_PICTURE
            raw, clean = photographed_through_pane(scene, room, has_pane, rng)
            seen = demosaic_by_colour(raw, Pattern("rggb"), 1, 1)
            yield ("pane", seen, clean[0].clamp(max=1)) if has_pane else ("no pane", seen, seen[0].clamp(0, 1))


def photographed_through_pane(scene: Tensor, room: Tensor, has_pane: bool, rng: BatchRng) -> tuple[Tensor, Tensor]:
    """A colour sensor's mosaic of a batch of one, and the light without the reflection."""
    stokes, clean = exposed(*through_pane(scene, room, torch.tensor(float(has_pane)), rng), rng)
    grain = FULL_WELL_ELECTRONS**-0.5 * rng.noise(1)[0, 0]
    return recorded(mosaic_from_stokes(stokes[0], Pattern("rggb")), grain), clean


def _gain_fitted(light: Tensor, clean: Tensor) -> Tensor:
    return light * ((light * clean).sum() / light.square().sum().clamp(min=1e-12))


def _ssim(first: np.ndarray, second: np.ndarray) -> float:
    """As Wang et al. define it, with their Gaussian window."""
    from skimage.metrics import structural_similarity  # of the train extra, which training itself does not need

    window = {"gaussian_weights": True, "use_sample_covariance": False}
    return float(structural_similarity(first, second, data_range=1, channel_axis=2, **window))


def _shown(light: Tensor, clean: Tensor) -> np.ndarray:
    return (255 * to_display(_gain_fitted(light, clean))).byte().permute(1, 2, 0).contiguous().numpy()
