"""Raw mosaic files and frame folders."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.options import ends_in_unit_quaternion, parse_numbers
from cdpr_ros.core.poses import pose_matrix
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.frame import DepthReading, Developed, Frame
from cdpr_ros.io.encodings import Encoding, from_bytes, raw_encoding
from cdpr_ros.io.files.images import read_image
from cdpr_ros.io.files.intrinsics import read_camera
from cdpr_ros.io.raw import ANGLES_DEG, camera_for_picture, raw_picture

_RAW_SUFFIXES = (".png", ".tif", ".tiff", ".npy")


def read_frame(path: str | Path, camera: Camera | None = None, **raw_format: Any) -> Frame:
    """Read a raw file or a frame folder.

    `camera` overrides the folder's intrinsics. Keyword arguments are the settings of `RawFormat`.

    Example:
        frame = read_frame("frames/0001")
        frame = read_frame("raw.png", camera, bit_depth=12)
    """
    path, form = Path(path), RawFormat.from_mapping(raw_format)
    if not path.is_dir():
        return _read_raw([path], camera, form)
    calibration, depth = path / "camera_info.yaml", path / "sensor_depth.png"
    camera = camera or (read_camera(calibration) if calibration.exists() else None)
    files = raw_files(path)
    return replace(
        _read_raw(files, camera, form) if files else Frame(_read_developed(path), camera),
        depth=DepthReading(read_depth_m(depth, 1 / form.depth_unit_m)) if depth.exists() else None,
        table_plane=_read_numbers(path / "table_plane.txt", 4),
        pose=_read_pose(path / "camera_pose.txt"),
    )


def raw_files(folder: Path) -> list[Path]:
    """The folder's `raw` file, or else its four angle images, or else an empty list.

    Angle images must be the only numbered files, share one prefix, and be numbered 0, 45, 90 and 135.
    """
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _RAW_SUFFIXES)
    if raw := [path for path in files if path.stem == "raw"]:
        return raw[:1]
    numbered = [(match[1], int(match[2]), path) for path in files if (match := re.fullmatch(r"(.*?)(\d+)", path.stem))]
    numbered.sort(key=lambda entry: entry[:2])
    is_one_set = [entry[1] for entry in numbered] == list(ANGLES_DEG) and len({entry[0] for entry in numbered}) == 1
    return [path for _, _, path in numbered] if is_one_set else []


def _read_raw(files: list[Path], camera: Camera | None, form: RawFormat) -> Frame:
    images = [read_image(path, lossless=True) for path in files]
    encoding = raw_encoding(form.encoding) if form.encoding else Encoding("")
    if encoding.is_packed and images[0].dtype == np.uint8 and images[0].ndim == 2:  # the file holds packed bytes
        images = [from_bytes(rows, encoding) for rows in images]
    picture = raw_picture(images, encoding, form)
    return Frame(picture, camera and camera_for_picture(picture, camera, form, images[0].shape[:2]))


def read_depth_m(path: Path, units_per_metre: float) -> np.ndarray:
    depth = read_image(path)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise InputError(f"{path} must be a 16-bit grey image in units of 1/{units_per_metre:g} m")
    return depth.astype(np.float32) / units_per_metre


def _read_developed(folder: Path) -> Developed:
    if not (folder / "rgb.png").exists():
        raise InputError(f"{folder} is not a frame folder: it holds no raw.png, no rgb.png and no four angle images")
    angle_files = folder / "aolp.png", folder / "dolp.png"
    return read_developed(folder / "rgb.png", *(angle_files if any(map(Path.exists, angle_files)) else ()))


def read_developed(rgb_file: Path, *aolp_and_dolp: Path) -> Developed:
    rgb = _read_normalized(rgb_file)
    rgb = np.dstack([rgb] * 3) if rgb.ndim == 2 else rgb[..., :3]
    if not aolp_and_dolp:
        return Developed(rgb)
    aolp, dolp = map(_read_normalized, aolp_and_dolp)
    if aolp.ndim != 2 or dolp.ndim != 2:
        raise InputError(f"{' and '.join(map(str, aolp_and_dolp))} must be grey values, not colour previews")
    return Developed(rgb, aolp * np.pi, dolp)


def _read_normalized(path: Path) -> np.ndarray:
    image = read_image(path)
    if image.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path} must have 8- or 16-bit unsigned pixels, not {image.dtype}")
    return image.astype(np.float32) / np.iinfo(image.dtype).max


def _read_pose(path: Path) -> np.ndarray | None:
    numbers = _read_numbers(path, 7)
    if numbers and not ends_in_unit_quaternion(numbers):
        raise InputError(f"{path} must end in a unit quaternion: x y z qx qy qz qw")
    return pose_matrix(numbers) if numbers else None


def _read_numbers(path: Path, count: int) -> tuple[float, ...]:
    """Empty if there is no such file."""
    if not path.exists():
        return ()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    try:
        return parse_numbers(str(path), " ".join(line.partition("#")[0] for line in lines), count)
    except SettingError as error:
        raise InputError(str(error)) from error
