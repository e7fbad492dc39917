"""One cloud from all views of a scan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from cdpr_ros.geometry.cloud import POINT
from cdpr_ros.geometry.confidence import TOLERANCE_M
from cdpr_ros.geometry.objects.solid import TransparentObject

VOXEL_M = 0.002
_GLASS_COLOUR = np.frombuffer(bytes([230, 210, 170, 254]), "<f4")[0]


def scene_cloud(clouds: Iterable[tuple[np.ndarray, np.ndarray]], objects: Sequence[TransparentObject]) -> np.ndarray:
    """(N,) `POINT` records: the most confident in each voxel, from each organised cloud with its pose.

    Each round object also adds the whole side of its shape, so that it is closed where no view saw it.
    """
    parts = [_in_scene(points, pose) for points, pose in clouds] + [_side(each) for each in objects if each.is_round]
    rows = np.concatenate(parts)
    voxels = np.floor(rows[:, :3] / VOXEL_M).astype(np.int64) & 0x3FFF  # they repeat only after 32 m
    keys = voxels @ [1 << 36, 1 << 22, 1 << 8] + (255 * (1 - rows[:, 7])).astype(np.int64)
    order = keys.argsort()
    return rows[order[np.diff(keys[order] >> 8, prepend=-1) > 0]].view(POINT)[:, 0]


def _in_scene(points: np.ndarray, pose: np.ndarray) -> np.ndarray:
    stride = 1 + max(points.shape) // 400
    rows = np.ascontiguousarray(points[::stride, ::stride]).view(np.float32).reshape(-1, 8)
    rows, rotation = rows[np.isfinite(rows[:, 2])], pose[:3, :3].T.astype(np.float32)
    rows[:, :3], rows[:, 3:6] = rows[:, :3] @ rotation + pose[:3, 3], rows[:, 3:6] @ rotation
    return rows


def _side(found: TransparentObject) -> np.ndarray:
    rings = found.rings(8 + int(np.pi * found.diameter_m / VOXEL_M))
    steps = 1 + int(np.linalg.norm(np.diff(rings[:, 0], axis=0), axis=1).max() / VOXEL_M)
    upward = np.diff(rings, axis=0)
    points = rings[:-1] + np.linspace(0, 1, steps + 1)[:, None, None, None] * upward
    normals = np.cross(np.roll(rings[:-1], -1, 1) - np.roll(rings[:-1], 1, 1), upward)
    rows = np.empty((*points.shape[:-1], 8), np.float32)
    rows[..., :3], rows[..., 3:6] = points, normals / np.linalg.norm(normals, axis=2, keepdims=True)
    rows[..., 6], rows[..., 7] = _GLASS_COLOUR, 0.8 * (1 - 0.05 ** (TOLERANCE_M / found.margin_m))
    return rows.reshape(-1, 8)
