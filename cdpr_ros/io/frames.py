"""Raw mosaic files and frame folders."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from cdpr_ros.camera import Camera
from cdpr_ros.errors import InputError, SettingError
from cdpr_ros.frame import DepthReading, Developed, Frame, Mosaic
from cdpr_ros.io.calibration import read_camera
from cdpr_ros.io.images import read_image
from cdpr_ros.options import parse_numbers


def read_frame(path: str | Path, camera: Camera | None = None) -> Frame:
    """Read a raw mosaic file or a frame folder. `camera` replaces the folder's own calibration."""
    path = Path(path)
    if not path.is_dir():
        return Frame(Mosaic(read_image(path, lossless=True)), camera)
    calibration, depth, plane = (path / name for name in ("camera_info.yaml", "sensor_depth.png", "table_plane.txt"))
    return Frame(
        picture=_read_picture(path),
        camera=camera or (read_camera(calibration) if calibration.exists() else None),
        depth=DepthReading(read_depth_m(depth, units_per_metre=1000)) if depth.exists() else None,
        table_plane=_read_plane(plane) if plane.exists() else (),
    )


def read_depth_m(path: Path, units_per_metre: int) -> np.ndarray:
    depth = read_image(path)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise InputError(f"{path} must be a 16-bit grey image in units of 1/{units_per_metre} m")
    return depth.astype(np.float32) / units_per_metre


def _read_picture(folder: Path) -> Mosaic | Developed:
    if (folder / "raw.png").exists():
        return Mosaic(read_image(folder / "raw.png", lossless=True))
    if not (folder / "rgb.png").exists():
        raise InputError(f"{folder} is not a frame folder: it holds neither raw.png nor rgb.png")
    rgb = _read_fractions(folder / "rgb.png")
    rgb = np.dstack([rgb] * 3) if rgb.ndim == 2 else rgb
    angle_files = folder / "aolp.png", folder / "dolp.png"
    if not any(path.exists() for path in angle_files):
        return Developed(rgb)
    aolp, dolp = map(_read_fractions, angle_files)
    if aolp.ndim != 2 or dolp.ndim != 2:
        raise InputError(f"aolp.png and dolp.png in {folder} must be grey values, not colour previews")
    return Developed(rgb, aolp * np.pi, dolp)


def _read_fractions(path: Path) -> np.ndarray:
    image = read_image(path)
    return image.astype(np.float32) / np.iinfo(image.dtype).max


def _read_plane(path: Path) -> tuple[float, ...]:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    try:
        return parse_numbers(str(path), " ".join(line.partition("#")[0] for line in lines), 4)
    except SettingError as error:
        raise InputError(str(error)) from error
