"""Keeps each object's id from frame to frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.optimize import linear_sum_assignment

from cdpr_ros.geometry.objects.solid import TransparentObject

_REMEMBERED_FRAMES = 30
_FAR = 1e3


class ObjectTracker:
    """An object keeps its id if it moves by less than its own size, and also while it is hidden for a short time."""

    def __init__(self) -> None:
        self._ids = cycle(range(1, 2**16))  # they must fit into a 16-bit image
        self._known: dict[int, tuple[TransparentObject, int]] = {}  # with the frames since it was last seen
        self._pose = np.eye(4)

    def reset(self) -> None:
        """Forget the objects. The next ids go on from theirs."""
        self._known = {}

    def identify(self, objects: Sequence[TransparentObject], pose: np.ndarray | None) -> list[TransparentObject]:
        """The same objects with lasting ids. With the camera's `pose`, they also last while the camera moves."""
        self._pose = self._pose if pose is None else pose  # TF may miss a frame
        seen = [each.transformed(self._pose) for each in objects]
        ids = list(self._known)
        costs = np.array([[_cost(new, *self._known[id_]) for id_ in ids] for new in seen]).reshape(len(seen), len(ids))
        matches = {
            new: ids[old] for new, old in zip(*linear_sum_assignment(costs), strict=True) if costs[new, old] < _FAR
        }
        given = [matches.get(number) or next(self._ids) for number in range(len(seen))]
        self._known = {id_: (each, age + 1) for id_, (each, age) in self._known.items() if age < _REMEMBERED_FRAMES}
        self._known |= {id_: (each, 0) for id_, each in zip(given, seen, strict=True)}
        return [replace(each, id=id_) for id_, each in zip(given, objects, strict=True)]


def _cost(new: TransparentObject, old: TransparentObject, age: int) -> float:
    distance_m = float(np.linalg.norm(new.center - old.center))
    change_m = abs(new.length_m - old.length_m) / 2 + abs(new.diameter_m - old.diameter_m)
    reach_m = old.diameter_m + max(old.margin_m, new.margin_m)
    return (distance_m + change_m) / reach_m + 0.01 * age if distance_m + change_m < reach_m else _FAR
