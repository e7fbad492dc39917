"""The TF tree. The node and `cdpr bag` both use it, so a recording gives the same poses as the live run."""

from __future__ import annotations

from typing import Any

import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import interpolate_poses, pose_matrix
from cdpr_ros.io.messages.decoding import stamp_ns
from cdpr_ros.io.messages.stamped_buffer import StampedBuffer

LONGEST_WAIT_S = 1.5  # for the next pose of a link that moves
_MAX_EXTRAPOLATION_NS = 50_000_000
_BUFFER_LENGTH = 10_000  # transforms per dynamic link


class TransformBuffer:
    """Interpolates transforms as tf2 does, but needs no ROS. One thread may add while another looks up."""

    def __init__(self) -> None:
        self._static: dict[str, Any] = {}  # by child frame
        self._dynamic: dict[str, StampedBuffer[Any]] = {}

    def add(self, message: Any, is_static: bool) -> None:
        """`message` is a tf2_msgs TFMessage."""
        for link in message.transforms:
            child = link.child_frame_id.lstrip("/")
            if is_static:
                self._static[child] = link
            else:
                samples = self._dynamic.get(child) or StampedBuffer(_BUFFER_LENGTH)
                samples.add(stamp_ns(link), link)
                self._dynamic[child] = samples  # only now, so that the other thread never finds it empty

    def pose(self, frame_id: str, target_id: str, time_ns: int, wait_s: float = 0.0) -> np.ndarray:
        """The (4, 4) transform from `frame_id` to `target_id`."""
        source, target = self._path_to_root(frame_id), self._path_to_root(target_id)
        if source[-1] != target[-1]:
            raise InputError(f"TF does not link '{frame_id}' and '{target_id}'")
        source_pose, target_pose = (
            self._chain([name for name in path if name not in other], time_ns, wait_s)
            for path, other in ((source, target), (target, source))
        )
        return np.linalg.inv(target_pose) @ source_pose

    def motion(self, frame_id: str, start_ns: int, end_ns: int, wait_s: float = 0.0) -> np.ndarray | None:
        """(4, 4) that takes still points from a moving frame at one time into the same frame at another.

        None unless TF knows of a moving link above that frame, at both times.
        """
        path = self._path_to_root(frame_id)
        moving = [index for index, child in enumerate(path[:-1]) if child in self._dynamic]
        if not moving:
            return None
        try:
            start, end = (self._chain(path[: moving[-1] + 1], time_ns, wait_s) for time_ns in (start_ns, end_ns))
        except InputError:
            return None
        return np.linalg.inv(end) @ start

    def _path_to_root(self, frame_id: str) -> list[str]:
        path = [frame_id.lstrip("/")]
        while (parent := self._parent(path[-1])) is not None and parent not in path:
            path.append(parent)
        return path

    def _parent(self, child: str) -> str | None:
        latest = self._dynamic[child].nearest(2**63) if child in self._dynamic else None
        link = latest[1] if latest else self._static.get(child)
        return link and link.header.frame_id.lstrip("/")

    def _chain(self, path: list[str], time_ns: int, wait_s: float) -> np.ndarray:
        """The pose of the path's first frame in the parent of its last."""
        pose = np.eye(4)
        for child in path:
            pose = self._link_at(child, time_ns, wait_s) @ pose
        return pose

    def _link_at(self, child: str, time_ns: int, wait_s: float) -> np.ndarray:
        if link := self._dynamic.get(child):
            (start_ns, start), (end_ns, end) = _either_side(link, time_ns)
            period_ns = end_ns - start_ns
            # A link that stands still may be published rarely. It holds until its next message is overdue.
            if np.array_equal(start, end) and start_ns - 2 * period_ns <= time_ns <= end_ns + 2 * period_ns:
                return start
            if wait_s and time_ns - end_ns < 2 * period_ns:
                wait_s = min(wait_s + period_ns / 1e9, LONGEST_WAIT_S)
            (start_ns, start), (end_ns, end) = _either_side(link, time_ns, wait_s)
            gaps_ns = abs(time_ns - start_ns), abs(time_ns - end_ns)
            is_at_sample = min(gaps_ns) <= _MAX_EXTRAPOLATION_NS
            if is_at_sample or (start_ns < time_ns < end_ns and max(gaps_ns) <= LONGEST_WAIT_S * 1e9):
                return interpolate_poses(start, end, (time_ns - start_ns) / max(end_ns - start_ns, 1))
        if child in self._static:
            return _matrix(self._static[child])
        raise InputError(f"TF has no pose of '{child}' at the image's stamp")


def _either_side(link: StampedBuffer[Any], time_ns: int, wait_s: float = 0.0) -> list[tuple[int, np.ndarray]]:
    samples = link.around(time_ns, wait_s)
    return [(sample_ns, _matrix(sample)) for sample_ns, sample in (samples[0], samples[-1])]


def _matrix(link: Any) -> np.ndarray:
    position, rotation = link.transform.translation, link.transform.rotation
    numbers = [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]
    if not (np.isfinite(numbers).all() and any(numbers[3:])):
        raise InputError(f"TF's pose of '{link.child_frame_id}' holds NaN or an empty quaternion")
    return pose_matrix(numbers)
