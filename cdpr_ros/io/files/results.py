"""Writes estimates to files."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from cdpr_ros.core.errors import InputError
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.io.files.images import write_png
from cdpr_ros.io.files.intrinsics import write_camera
from cdpr_ros.pipeline.estimate import MAPS, Estimate
from cdpr_ros.pipeline.preview import preview

_PICTURES = ("exposure", "transmission", "instances")
_CLOUD, _OBJECTS, _CAMERA, _PREVIEW = "cloud.ply", "objects.json", "output_camera_info.yaml", "preview.png"
_OBJECT_KEYS = [
    "id",
    "name",
    "confidence",
    "center",
    "axis",
    "length_m",
    "diameter_m",
    "margin_m",
    "is_open",
    "is_round",
    "radii_m",
]
# Where the properties of a PLY vertex lie in a `POINT` record.
_PLY_IN_POINT = np.dtype(
    {
        "names": ["position_and_normal", "confidence", "red", "green", "blue"],
        "formats": ["V24", "<f4", "u1", "u1", "u1"],
        "offsets": [0, 28, 26, 25, 24],
    }
)


def write_results(folder: Path, estimate: Estimate) -> None:
    names = [*(f"{name}.npy" for name in MAPS), *(f"{name}.png" for name in _PICTURES)]
    with _replacing(folder, [*names, _CLOUD, _OBJECTS, _CAMERA, _PREVIEW]) as unfinished:
        _write_files(unfinished, estimate)


def with_arrays(estimate: Estimate) -> Estimate:
    """Builds all that `write_results` reads, so that another thread can write it without running torch."""
    for name in (*MAPS, *_PICTURES, "points", "image"):
        getattr(estimate, name)
    return estimate


def write_scene(folder: Path, points: np.ndarray, objects: Sequence[TransparentObject]) -> None:
    with _replacing(folder, [_CLOUD, _OBJECTS]) as unfinished:
        write_ply(unfinished / _CLOUD, points)
        _write_objects(unfinished / _OBJECTS, objects)


@contextmanager
def _replacing(folder: Path, names: list[str]) -> Iterator[Path]:
    """Earlier results are replaced only once the new ones are whole, so that a full disk destroys nothing.

    Every result has the first of the `names`.
    """
    earlier = [name for name in names if (folder / name).exists()]
    if earlier and names[0] not in earlier:
        raise InputError(
            f"its results would replace {folder / earlier[0]}, which is not an earlier result; give it another --out"
        )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".unfinished", dir=folder) as unfinished:
        yield Path(unfinished)
        for name in names:
            if (new := Path(unfinished, name)).exists():
                new.replace(folder / name)
            else:  # an old depth map must not be mistaken for a new one
                (folder / name).unlink(missing_ok=True)


def _write_files(folder: Path, estimate: Estimate) -> None:
    for name in MAPS:
        if (values := getattr(estimate, name)) is not None:
            np.save(folder / f"{name}.npy", values)
    if estimate.camera:
        write_camera(folder / _CAMERA, estimate.camera)
    if estimate.points is not None:
        write_ply(folder / _CLOUD, estimate.points)
    if estimate.objects is not None:
        _write_objects(folder / _OBJECTS, estimate.objects)
    for name in _PICTURES:
        if (pixels := getattr(estimate, name)) is not None:
            write_png(folder / f"{name}.png", pixels)
    write_png(folder / _PREVIEW, preview(estimate), compresses=False)  # which would take a tenth of a frame's time


def _write_objects(path: Path, objects: Sequence[TransparentObject]) -> None:
    entries = ({"diameter_m": each.diameter_m} | asdict(each) for each in objects)
    lines = (json.dumps({key: _rounded(entry[key]) for key in _OBJECT_KEYS}) for entry in entries)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def _rounded(value: Any) -> Any:
    return np.round(value, 5).tolist() if isinstance(value, float | np.ndarray) else value


def write_ply(path: Path, points: np.ndarray) -> None:
    """The valid `POINT` records, under the property names that MeshLab, Open3D and PCL read."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {np.isfinite(points['z']).sum()}",
        *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz", "confidence")),
        *(f"property uchar {name}" for name in ("red", "green", "blue")),
        "end_header\n",
    ]
    with path.open("wb") as file:
        file.write("\n".join(header).encode())
        for part in np.array_split(points.ravel(), 64):  # a whole 12-megapixel cloud would be copied twice
            file.write(repack_fields(part.compress(np.isfinite(part["z"])).view(_PLY_IN_POINT)).data)
