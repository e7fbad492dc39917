"""Recognises the parts whose meshes the user has given, and places them at their true size."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.meshes import MESH_SUFFIXES, read_mesh
from cdpr_ros.core.paths import files_under, repeated_name
from cdpr_ros.geometry.objects.bounding import bounding_solid
from cdpr_ros.geometry.objects.fitting import Evidence, Fit, solve
from cdpr_ros.geometry.objects.solid import Solid

_MAX_PARTS = 200
_DIRECTIONS = 1500
_CANDIDATES = 4
_POSTURE_WEIGHT = 0.5  # a known size says more about the posture than a free shape does
_MAX_SIZE_DEVIATIONS = 2.2  # from the model's guess
_GOOD_EXTRA_COST, _MAX_EXTRA_COST, _LEAST_LEAD = 10.0, 25.0, 3.0


@dataclass(frozen=True, eq=False)
class KnownPart:
    name: str
    solid: Solid  # centred, and standing on z
    is_round: bool
    hull: np.ndarray  # (N, 3), corners of its convex hull


def read_parts(folder: str) -> list[KnownPart]:
    """Each part has the name of its file."""
    files = files_under(folder, MESH_SUFFIXES)
    if len(files) > _MAX_PARTS:
        raise InputError(f"{folder} holds {len(files)} meshes; at most {_MAX_PARTS} parts can be told apart")
    if name := repeated_name(path.stem for path in files):
        raise InputError(f"{folder} holds two meshes named {name}; keep one of them")
    return [_read_part(path) for path in files]


def _read_part(path: Path) -> KnownPart:
    mesh = read_mesh(path)
    if mesh.extents.min() <= 0:
        raise InputError(f"{path} is flat; a part needs a thickness")
    solid, is_round = bounding_solid(np.array(mesh.triangles))
    vertices = (np.array(mesh.vertices) - solid.center) @ solid.rotation
    directions = np.random.default_rng(0).normal(size=(_DIRECTIONS, 3))
    corners = np.unique([(vertices @ direction).argmax() for direction in directions])
    upright = Solid(np.zeros(3), np.eye(3)[2], solid.length_m, solid.radii_m, solid.is_open)
    return KnownPart(path.stem, upright, is_round, vertices[corners])


def recognise(evidence: Evidence, free: Fit, parts: Sequence[KnownPart]) -> tuple[KnownPart, Fit] | None:
    """The part that explains the measurements nearly as well as the `free` fit does, and better than any other part."""
    found = free.solid

    def size_gap_m(part: KnownPart) -> float:
        return min(
            max(abs(part.solid.length_m - each.length_m) / 1.5, abs(part.solid.diameter_m - each.diameter_m))
            for each in (found, *evidence.guesses)
        )

    def is_plausible(part: KnownPart) -> bool:
        deviations = evidence.size_errors(np.array([[part.solid.length_m, part.solid.diameter_m]]))
        return bool(np.sqrt(np.square(deviations).sum() / 2) < _MAX_SIZE_DEVIATIONS)

    def cost(fit: Fit) -> float:
        return fit.cost + _POSTURE_WEIGHT * evidence.posture_cost(fit.solid.axis)

    def best_placement(part: KnownPart) -> Fit:
        """Other postures take long, and are tried only where the free fit's does not suit the part."""
        fits = list(_placements(evidence, found, part))
        if min(map(cost, fits)) > cost(free) + _GOOD_EXTRA_COST:
            radii_m = np.full_like(found.radii_m, part.solid.diameter_m / 2)
            starts = evidence.other_postures(replace(found, length_m=part.solid.length_m, radii_m=radii_m))
            fits += [next(_placements(evidence, start, part)) for start in starts]
        return min(fits, key=cost)

    candidates = sorted(filter(is_plausible, parts), key=size_gap_m)[:_CANDIDATES]
    fits = sorted(((part, best_placement(part)) for part in candidates), key=lambda each: cost(each[1]))
    if not fits or cost(fits[0][1]) > cost(free) + _MAX_EXTRA_COST * len(evidence.sightings):
        return None
    return fits[0] if len(fits) == 1 or cost(fits[1][1]) > cost(fits[0][1]) + _LEAST_LEAD else None


def _placements(evidence: Evidence, found: Solid, part: KnownPart) -> Iterator[Fit]:
    """Either way up, and at several turns about its axis if it is not round."""
    for flip in (0, np.pi):
        for spin in [0] if part.is_round else np.linspace(0, 2 * np.pi, 6, endpoint=False):
            turn = Rotation.from_euler("zx", [spin, flip]).as_matrix()
            fit = _place(evidence, found, part, found.rotation @ turn)
            # The outline of a tumbler is the same either way up, but the model sees its opening.
            yield fit._replace(cost=fit.cost + 4 * bool(flip) * (part.solid.is_open and found.is_open))


def _place(evidence: Evidence, found: Solid, part: KnownPart, start: np.ndarray) -> Fit:
    shape, hull = part.solid, part.hull @ start.T
    sign, start_axis = np.sign(start[:, 2] @ found.axis), found.axis

    def errors(trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turns = Rotation.from_rotvec(trials[:, 3:] / shape.length_m).as_matrix()
        outline_m, support = evidence.contact_errors(
            lambda planes: (planes[:, :3] @ turns @ hull.T).max(2) + trials[:, :3] @ planes[:, :3].T + planes[:, 3]
        )
        size = evidence.size_errors(np.tile([shape.length_m, shape.diameter_m], (len(trials), 1)))
        pose = evidence.pose_errors(trials[:, :3], sign * turns @ start[:, 2], start_axis)
        return outline_m, np.hstack([support, pose, size, trials[:, 3:] / shape.length_m])

    best, covariance, misfit_m, cost = solve(errors, np.append(found.center, np.zeros(3)), evidence)
    axis = Rotation.from_rotvec(best[3:] / shape.length_m).apply(start[:, 2])
    solid = Solid(best[:3], axis, shape.length_m, shape.radii_m, shape.is_open)
    return Fit(solid, float(np.sqrt(np.linalg.eigvalsh(covariance[:3, :3]).max())), misfit_m, cost)
