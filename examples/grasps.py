"""Chooses suction and parallel-jaw grasps on transparent objects. Plain NumPy: copy it, and set your tool's sizes.

python3 examples/grasps.py FRAME_FOLDER
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cdpr_ros import Estimator, read_frame
from cdpr_ros.geometry.objects.solid import TransparentObject

CUP_RADIUS_M = 0.008
OPENING_M, FINGER_LENGTH_M, FINGER_WIDTH_M, FINGER_THICKNESS_M = 0.11, 0.06, 0.02, 0.008
APPROACH_M = 0.15  # the straight way in, which must be free
CLEARANCE_M = 0.003


class Grasp(NamedTuple):
    object_id: int
    position: np.ndarray  # where the cup touches, or the middle between the fingertips
    rotation: np.ndarray  # (3, 3); z is the direction of approach, and x that in which the fingers close
    opening_m: float  # 0 for suction
    risk_m: float  # lower is better


def suction_grasps(objects: Sequence[TransparentObject], opaque: np.ndarray, up: np.ndarray) -> list[Grasp]:
    """The best first. `opaque` (N, 3) are the points of everything else, and `up` is against gravity."""
    grasps = []
    for target in objects:
        obstacles = _obstacles(target, objects, opaque)
        for position, normal, risk_m in _flat_spots(target, up):
            grasp = Grasp(target.id, position, _rotation(-normal, target.rotation[:, 0] + target.axis), 0.0, risk_m)
            if normal @ up > -0.05 and not swept_by_cup(grasp, obstacles, CLEARANCE_M).any():
                grasps.append(grasp)
    return sorted(grasps, key=lambda grasp: grasp.risk_m)


def jaw_grasps(objects: Sequence[TransparentObject], opaque: np.ndarray, up: np.ndarray) -> list[Grasp]:
    """From above, with both fingers outside the object."""
    grasps = []
    for target in objects:
        obstacles = _obstacles(target, objects, opaque)
        for grasp in _pinches(target, up):
            if grasp.opening_m <= OPENING_M and not swept_by_jaws(grasp, obstacles, CLEARANCE_M).any():
                grasps.append(grasp)
    return sorted(grasps, key=lambda grasp: grasp.risk_m)


def swept_by_cup(grasp: Grasp, points: np.ndarray, clearance_m: float = 0.0) -> np.ndarray:
    x, y, z = ((points - grasp.position) @ grasp.rotation).T
    return (np.hypot(x, y) < CUP_RADIUS_M + clearance_m) & (z < 0) & (z > -APPROACH_M)


def swept_by_jaws(grasp: Grasp, points: np.ndarray, clearance_m: float = 0.0) -> np.ndarray:
    x, y, z = ((points - grasp.position) @ grasp.rotation).T
    in_outline = (np.abs(x) < grasp.opening_m / 2 + FINGER_THICKNESS_M + clearance_m) & (z > -APPROACH_M)
    in_outline &= (np.abs(y) < FINGER_WIDTH_M / 2 + clearance_m) & (z < clearance_m)
    return in_outline & ((np.abs(x) > grasp.opening_m / 2 - clearance_m) | (z < clearance_m - FINGER_LENGTH_M))


def _flat_spots(target: TransparentObject, up: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Points with their outward normals: a closed end, or a straight and wide part of the side. Never an opening."""
    risk_m, radii_m = _risk_m(target), target.radii_m
    for sign, radius_m in [(-1, radii_m[0])] + [(1, radii_m[-1])] * (not target.is_open):
        if target.is_round and radius_m > 2 * CUP_RADIUS_M and sign * target.axis @ up > 0.7:
            yield target.center + sign * target.axis * target.length_m / 2, sign * target.axis, risk_m + 0.004
    rings = target.rings(12)
    for level in range(3, len(radii_m) - 3, 2):
        bend_m = abs(radii_m[level - 2] + radii_m[level + 2] - 2 * radii_m[level])
        if target.is_round and radii_m[level] > 2.5 * CUP_RADIUS_M and target.length_m > 5 * CUP_RADIUS_M:
            around = np.roll(rings[level], -1, 0) - np.roll(rings[level], 1, 0)
            normals = np.cross(around, rings[level + 1] - rings[level - 1])
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
            for point, normal in zip(rings[level], normals, strict=True):
                yield point, normal, risk_m + 2 * bend_m + 0.05 * abs(target.heights_m[level]) - 0.002 * normal @ up


def _pinches(target: TransparentObject, up: np.ndarray) -> Iterator[Grasp]:
    play_m, risk_m = 2 * CLEARANCE_M + min(target.margin_m, 0.015), _risk_m(target)
    along = target.axis @ up
    if abs(along) < 0.5:  # it lies, so the fingers go around its middle
        radius_m = target.radii_m[len(target.radii_m) // 2]
        tips = target.center - up * min(radius_m - 2 * CLEARANCE_M, 0.008)
        if radius_m < FINGER_LENGTH_M - 0.02:
            yield Grasp(target.id, tips, _rotation(-up, np.cross(target.axis, up)), 2 * radius_m + play_m, risk_m)
        return
    top = np.sign(along) * target.axis
    reach_m = min(0.03, target.length_m - 2 * CLEARANCE_M)
    held = np.sign(along) * target.heights_m > target.length_m / 2 - reach_m - min(target.margin_m, 0.02)
    tips = target.center + top * (target.length_m / 2 - reach_m)
    for closing in target.rings(24)[0, :12] - (target.center + target.axis * target.heights_m[0]):
        yield Grasp(target.id, tips, _rotation(-top, closing), 2 * target.radii_m[held].max() + play_m, risk_m)


def _risk_m(target: TransparentObject) -> float:
    return target.margin_m + 0.02 * (not target.is_round) + 0.1 * (1 - target.confidence)


def _obstacles(target: TransparentObject, objects: Sequence[TransparentObject], opaque: np.ndarray) -> np.ndarray:
    """Each neighbour is there twice: as measured, and grown by a third of its margin, which is its typical error."""
    grown = [replace(o, length_m=o.length_m + 2 * o.margin_m / 3, radii_m=o.radii_m + o.margin_m / 3) for o in objects]
    points = np.concatenate([opaque, *(o.rings(32).reshape(-1, 3) for o in (*objects, *grown) if o.id != target.id)])
    return points[target.overhang_m(points) < APPROACH_M]


def _rotation(approach: np.ndarray, closing: np.ndarray) -> np.ndarray:
    y = np.cross(approach, closing)
    y /= np.linalg.norm(y)
    return np.column_stack([np.cross(y, approach), y, approach])


def opaque_points(points: np.ndarray, instances: np.ndarray) -> np.ndarray:
    """(N, 3), from every second point of the organised cloud that is on no transparent object."""
    kept = points[::2, ::2][(instances[::2, ::2] == 0) & np.isfinite(points["z"][::2, ::2])]
    return np.column_stack([kept["x"], kept["y"], kept["z"]])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    estimate = Estimator().estimate(read_frame(sys.argv[1]))
    if estimate.objects is None or estimate.table_plane is None:
        sys.exit(estimate.reason or "no table is in view, so it is not known which way is up")
    scene = estimate.objects, opaque_points(estimate.points, estimate.instances), estimate.table_plane[:3]
    for tool, choose in {"suction": suction_grasps, "jaws": jaw_grasps}.items():
        for grasp in choose(*scene)[:1]:
            print(
                f"{tool}: object {grasp.object_id} at {grasp.position.round(3)}, along {grasp.rotation[:, 2].round(2)}"
            )
