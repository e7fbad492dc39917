"""A bag's TF tree."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.errors import InputError
from cdpr_ros.geometry.registration import transform_matrix
from cdpr_ros.io.messages import nanoseconds, stamp_ns
from cdpr_ros.pairing import StampedBuffer

_MAX_OFFSET_S = 0.05
_KEPT = 2000  # of each link


class RecordedTransforms:
    """A moving link is taken at its nearest stamp."""

    def __init__(self) -> None:
        self._fixed: dict[str, Any] = {}
        self._moving: dict[str, StampedBuffer[Any]] = {}

    def keep(self, message: Any, is_static: bool) -> None:
        for link in message.transforms:
            if is_static:
                self._fixed[link.child_frame_id] = link
            else:
                self._moving.setdefault(link.child_frame_id, StampedBuffer(_KEPT)).add(stamp_ns(link), link)

    def pose(self, frame_id: str, seen_from: Any) -> np.ndarray:
        time_ns = nanoseconds(seen_from.stamp)
        wanted, viewer = self._ancestors(frame_id, time_ns), self._ancestors(seen_from.frame_id, time_ns)
        for ancestor, pose in wanted.items():
            if ancestor in viewer:
                return np.linalg.inv(viewer[ancestor]) @ pose
        raise InputError(f"the bag's TF does not link '{frame_id}' and '{seen_from.frame_id}' at that time")

    def _ancestors(self, frame_id: str, time_ns: int) -> dict[str, np.ndarray]:
        """The frame's pose in itself and in each frame above it."""
        poses = {frame_id: np.eye(4)}
        while (link := self._link(frame_id, time_ns)) and link.header.frame_id not in poses:
            poses[link.header.frame_id] = transform_matrix(link.transform) @ poses[frame_id]
            frame_id = link.header.frame_id
        return poses

    def _link(self, child: str, time_ns: int) -> Any:
        found = self._moving[child].nearest(time_ns) if child in self._moving else None
        return found[1] if found and abs(found[0]) <= _MAX_OFFSET_S else self._fixed.get(child)
