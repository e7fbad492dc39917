"""Estimates as files."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from cdpr_ros.errors import InputError
from cdpr_ros.estimate import Estimate
from cdpr_ros.geometry.cloud import colours
from cdpr_ros.io.calibration import write_camera
from cdpr_ros.io.images import write_png
from cdpr_ros.io.preview import preview

MAPS = ("relative_depth", "depth", "normals", "confidence", "transparency", "gate", "aolp", "dolp")
_PICTURES = ("exposure", "transmission")
_CLOUD, _CAMERA, _PREVIEW = "cloud.ply", "output_camera_info.yaml", "preview.png"


def _remove_results(folder: Path) -> None:
    """An earlier run's depth must not pass for this one's."""
    names = (*(f"{name}.npy" for name in MAPS), *(f"{name}.png" for name in _PICTURES), _CLOUD, _CAMERA, _PREVIEW)
    always_written, *others = (folder / name for name in names)
    for path in filter(Path.exists, others):
        if not always_written.exists():
            raise InputError(f"its results would replace {path}, which is not an earlier result; give it another --out")
        path.unlink()


def write_results(folder: Path, estimate: Estimate) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _remove_results(folder)
    for name in MAPS:
        if (values := getattr(estimate, name)) is not None:
            np.save(folder / f"{name}.npy", values)
    if estimate.camera:
        write_camera(folder / _CAMERA, estimate.camera)
    if estimate.points is not None:
        write_ply(folder / _CLOUD, estimate.points)
    for name in _PICTURES:
        if (pixels := getattr(estimate, name)) is not None:
            write_png(folder / f"{name}.png", pixels)
    write_png(folder / _PREVIEW, preview(estimate))


def write_ply(path: Path, points: np.ndarray) -> None:
    """The valid `POINT` records, under the property names that MeshLab, Open3D and PCL read."""
    points = points[np.isfinite(points["z"])]
    floats = structured_to_unstructured(points[["x", "y", "z", "normal_x", "normal_y", "normal_z", "confidence"]])
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz", "confidence")),
        *(f"property uchar {name}" for name in ("red", "green", "blue")),
        "end_header\n",
    ]
    rows = np.hstack([np.ascontiguousarray(floats).view(np.uint8), colours(points)])
    path.write_bytes("\n".join(header).encode() + rows.tobytes())
