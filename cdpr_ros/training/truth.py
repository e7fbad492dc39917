"""The ground truth in a frame folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from cdpr_ros.errors import InputError
from cdpr_ros.io.frames import read_depth_m
from cdpr_ros.io.images import read_image

DEPTH_UNITS_PER_METRE = 10_000


@dataclass(frozen=True)
class Truth:
    depth_m: np.ndarray  # (H, W), 0 where unknown
    glass: np.ndarray  # (H, W) bool
    normals: np.ndarray | None  # (H, W, 3)


def find_folders(roots: Sequence[Path]) -> list[Path]:
    found = sorted({path.parent for root in roots for path in root.rglob("depth.png")})
    finished = [folder for folder in found if not folder.name.startswith(".")]
    if not finished:
        raise InputError(f"no frame folder with a depth.png in {', '.join(map(str, roots))}; `cdpr render` makes them")
    return finished


def read_truth(folder: Path) -> Truth:
    depth_m = read_depth_m(folder / "depth.png", DEPTH_UNITS_PER_METRE)
    if not depth_m.any():
        raise InputError(f"{folder / 'depth.png'} is zero everywhere, so it holds no truth")
    material = sized_like(read_image(folder / "material.png"), depth_m)
    if material.ndim != 2 or material.dtype != np.uint8:
        raise InputError(f"{folder / 'material.png'} must be an 8-bit grey image, with 255 for glass")
    if not (folder / "normals.png").exists():
        return Truth(depth_m, material == 255, None)
    normals = sized_like(read_image(folder / "normals.png"), depth_m)
    if normals.shape[2:] != (3,) or normals.dtype != np.uint8:
        raise InputError(f"{folder / 'normals.png'} must be an 8-bit colour image")
    return Truth(depth_m, material == 255, normals / np.float32(127.5) - 1)


def sized_like(values: np.ndarray, other: np.ndarray) -> np.ndarray:
    return cv2.resize(values, other.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
