"""Raw mosaic files and frame folders."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.options import Group, read_config
from cdpr_ros.core.settings import ANGLES_DEG, RawFormat
from cdpr_ros.frame import DepthReading, Developed, Frame, check_size
from cdpr_ros.io.encodings import Encoding, from_bytes, raw_encoding
from cdpr_ros.io.files import anchor_faults
from cdpr_ros.io.files.images import read_image
from cdpr_ros.io.files.intrinsics import read_camera
from cdpr_ros.io.files.numbers import read_numbers, read_pose
from cdpr_ros.io.raw import camera_for_picture, raw_picture

_HEADERLESS = (".raw", ".bin")
_RAW_SUFFIXES = (".png", ".tif", ".tiff", ".npy", ".bmp", ".pgm", *_HEADERLESS)


def read_frame(path: str | Path, camera: Camera | None = None, **raw_format: Any) -> Frame:
    """Read a raw file or a frame folder.

    `camera` overrides the folder's intrinsics. Keyword arguments are the settings of `RawFormat`; those that a
    folder's `raw_format.yaml` names are taken from there.

    Example:
        frame = read_frame("frames/0001")
        frame = read_frame("raw.png", camera, bit_depth=12)
    """
    path, form = Path(path), RawFormat.from_mapping(raw_format)
    if not path.is_dir():
        return _read_raw([path], camera, form)
    calibration, form = path / "camera_info.yaml", _read_options(path / "raw_format.yaml", RawFormat, raw_format)
    camera = camera or (read_camera(calibration) if calibration.exists() else None)
    files, faults = raw_files(path), _read_options(path / anchor_faults.FILE_NAME, anchor_faults.AnchorFaults, {})
    return replace(
        _read_raw(files, camera, form) if files else Frame(_read_developed(path), camera),
        depth=_read_depth_camera(path, form.depth_unit_m, faults.motion_error_m),
        failed_anchors=faults.failed_anchors,
        table_plane=read_numbers(path / "table_plane.txt", 4),
        pose=read_pose(path / "camera_pose.txt"),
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


def _read_options(path: Path, group: type[Group], defaults: dict[str, Any]) -> Group:
    """A fault in a folder's own file concerns only that frame."""
    try:
        return group.from_mapping(defaults | (read_config(path) if path.exists() else {}))
    except SettingError as error:
        raise InputError(f"its {path.name} cannot be used: {error}") from error


def _read_raw(files: list[Path], camera: Camera | None, form: RawFormat) -> Frame:
    encoding = raw_encoding(form.encoding) if form.encoding else Encoding("")
    images = [
        _read_headerless(path, camera, encoding) if path.suffix.lower() in _HEADERLESS else read_image(path, True)
        for path in files
    ]
    if encoding.is_packed and images[0].dtype == np.uint8 and images[0].ndim == 2:  # the file holds packed bytes
        images = [from_bytes(rows, encoding) for rows in images]
    picture = raw_picture(images, encoding, form)
    return Frame(picture, camera and camera_for_picture(picture, camera, form, images[0].shape[:2]))


def _read_headerless(path: Path, camera: Camera | None, encoding: Encoding) -> np.ndarray:
    """Only the pixels, row by row, as camera SDKs save them."""
    if not camera:
        raise InputError(
            f"{path} has no header, so its size must come from a calibration; give --camera-info, or save it as a PNG"
        )
    check_size(*camera.size)
    size = path.stat().st_size
    for candidate in [encoding] if encoding.stored else [Encoding("u1"), Encoding("u2")]:
        if size == candidate.row_bytes(camera.width) * camera.height:
            return from_bytes(np.fromfile(path, np.uint8).reshape(camera.height, -1), candidate)
    raise InputError(
        f"{path} has {size / camera.width / camera.height:.4g} bytes for each of the calibration's {camera.width} x "
        f"{camera.height} pixels; set encoding to the camera's pixel format, such as Mono12p or Mono12Packed"
    )


def _read_depth_camera(folder: Path, unit_m: float, motion_error_m: float) -> DepthReading | None:
    image, calibration = folder / "sensor_depth.png", folder / "depth_camera_info.yaml"
    if not image.exists():
        return None
    camera = read_camera(calibration, of_depth=True) if calibration.exists() else None
    return DepthReading(read_depth_m(image, 1 / unit_m), camera, read_pose(folder / "depth_pose.txt"), motion_error_m)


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
