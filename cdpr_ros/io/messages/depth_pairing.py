"""Finds the depth image that belongs to a frame, and says where its camera was and how stale it may be."""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import pose_matrix
from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.frame import DepthReading
from cdpr_ros.io.messages.decoding import camera_from_info, depth_m_from_image, stamp_ns
from cdpr_ros.io.messages.stamped_buffer import StampedBuffer
from cdpr_ros.io.messages.transforms import TransformBuffer

_WAIT_S = 0.1
_KEPT_IMAGES = 64  # 0.7 s of a fast depth camera, since a large raw frame arrives late
_MAX_LATENCY_S = 1.0  # of a driver. A stamp that is further than this from its arrival comes from another clock
_SIMULTANEOUS_S = 0.005
_LEAST_MOTION = 3e-4  # metres or radians; less is not worth reprojecting for
_ASSUMED_SPEED_M_S, _TOP_SPEED_M_S = 0.1, 0.5
_LONGEST_STEADY_MOTION_S = 0.2
_OPTICAL_IN_BODY = pose_matrix([0, 0, 0, -0.5, 0.5, -0.5, 0.5])  # REP 103


class Received(NamedTuple):
    message: Any
    arrival_ns: int

    @property
    def time_ns(self) -> int:
        """When to look it up in TF. Some drivers leave the stamp at 0."""
        return stamp_ns(self.message) or self.arrival_ns


class DepthPairing:
    """One thread may add messages while another asks for a reading."""

    def __init__(self, transforms: TransformBuffer, info_topic: str, is_live: bool) -> None:
        self.info: Any = None  # the depth camera's latest CameraInfo
        self.has_received = False
        self._transforms, self._info_topic, self._wait_s = transforms, info_topic, _WAIT_S * is_live
        self._by_stamp, self._by_arrival = (StampedBuffer[Received](_KEPT_IMAGES) for _ in range(2))
        self._is_on_our_clock = True

    def add(self, message: Any, arrival_ns: int) -> None:
        self._is_on_our_clock = abs(stamp_ns(message) - arrival_ns) < _MAX_LATENCY_S * 1e9
        self._by_stamp.add(stamp_ns(message), Received(message, arrival_ns))
        self._by_arrival.add(arrival_ns, Received(message, arrival_ns))
        self.has_received = True

    def reading(self, image: Received, has_valid_stamp: bool, settings: StreamSettings) -> DepthReading:
        """Images are paired by their stamps, or by their arrival where the stamps say nothing about each other."""
        by_stamp = self._is_on_our_clock if settings.stamp == "arrival" else has_valid_stamp
        time_ns = stamp_ns(image.message) if by_stamp else image.arrival_ns
        candidates = (self._by_stamp if by_stamp else self._by_arrival).around(time_ns, self._wait_s)
        if not candidates:
            raise InputError("no depth image has arrived yet")
        (depth_ns, depth), *others = sorted(candidates, key=lambda entry: abs(entry[0] - time_ns))
        offset_s = abs(depth_ns - time_ns) / 1e9
        _check_fresh(offset_s, abs(depth.arrival_ns - image.arrival_ns) / 1e9, settings.max_anchor_offset_s)

        depth_m = depth_m_from_image(depth.message, settings.depth_unit_m)
        depth_frame, image_frame = depth.message.header.frame_id, image.message.header.frame_id
        pose, error_m = self._extrinsics(depth_frame, image_frame, image.time_ns, settings), 0.0
        if offset_s > _SIMULTANEOUS_S:
            motion = self._motion(depth_frame, image_frame, depth_ns, time_ns, settings)
            if motion is None or np.abs(motion - np.eye(4)).max() < _LEAST_MOTION:  # the scene may still move
                neighbours = [
                    (depth_m_from_image(each.message, settings.depth_unit_m), abs(ns - depth_ns) / 1e9)
                    for ns, each in others
                ]
                error_m = offset_s * (_speed_m_s(depth_m, *neighbours[0]) if neighbours else _ASSUMED_SPEED_M_S)
            else:
                pose = motion if pose is None else motion @ pose
        return DepthReading(depth_m, camera_from_info(self.info, of_depth=True) if self.info else None, pose, error_m)

    def _motion(
        self, depth_frame: str, image_frame: str, start_ns: int, end_ns: int, settings: StreamSettings
    ) -> np.ndarray | None:
        """The depth camera's own, in the image's frame. It need not be on the same link as the other camera."""
        if settings.depth_pose or depth_frame == image_frame:
            return self._transforms.motion(image_frame, start_ns, end_ns, self._wait_s)
        motion = self._transforms.motion(depth_frame, start_ns, end_ns, self._wait_s)
        if motion is None:
            return None
        pose = self._transforms.pose(depth_frame, image_frame, end_ns, self._wait_s)
        return pose @ motion @ np.linalg.inv(pose)

    def _extrinsics(
        self, depth_frame: str, image_frame: str, time_ns: int, settings: StreamSettings
    ) -> np.ndarray | None:
        if not settings.depth_pose and depth_frame == image_frame:
            return None
        try:
            pose = (
                pose_matrix(settings.depth_pose)
                if settings.depth_pose
                else _as_optical(self._transforms.pose(depth_frame, image_frame, time_ns, self._wait_s), depth_frame)
            )
        except InputError as error:
            raise InputError(
                f"it is in frame '{depth_frame}' and the image in '{image_frame}'; "
                f"link the two in TF, or set depth_pose ({error})"
            ) from None
        if not self.info:
            raise InputError(f"a separate depth camera needs its calibration on {self._info_topic}")
        return pose


def _as_optical(pose: np.ndarray, frame_id: str) -> np.ndarray:
    """Simulators and some drivers label depth with the camera's body frame, whose x axis looks where we look."""
    return pose @ _OPTICAL_IN_BODY if pose[2, 0] > 0.8 and "optical" not in frame_id else pose


def _check_fresh(offset_s: float, arrival_gap_s: float, max_offset_s: float) -> None:
    if offset_s > max_offset_s:
        raise InputError(
            f"its nearest image is {offset_s:.2f} s from the frame, beyond max_anchor_offset_s; "
            "both drivers must run, and a camera that stamps by its own clock needs stamp:=arrival"
        )
    if arrival_gap_s > max_offset_s + _MAX_LATENCY_S:
        raise InputError(
            f"its image with the frame's stamp arrived {arrival_gap_s:.1f} s apart from the frame, "
            "so the two drivers use different clocks; set stamp:=arrival"
        )


def _speed_m_s(depth_m: np.ndarray, other_m: np.ndarray, interval_s: float) -> float:
    """How fast the view changes between two depth images, judged by blocks so that their noise averages out."""
    if depth_m.shape != other_m.shape:
        return _ASSUMED_SPEED_M_S
    first, second = depth_m[::2, ::2], other_m[::2, ::2]
    valid = (first > 0) & (second > 0) & (first < 5) & (second < 5)
    change, weight = (
        cv2.resize(maps.astype(np.float32), (24, 18), interpolation=cv2.INTER_AREA)
        for maps in (np.subtract(first, second, out=np.zeros_like(first), where=valid).clip(-0.05, 0.05), valid)
    )
    if not (known := weight > 0.3).any():
        return _ASSUMED_SPEED_M_S
    typical_m = float(np.quantile(np.abs(change[known] / weight[known]), 0.85))
    return min(typical_m / min(interval_s, _LONGEST_STEADY_MOTION_S), _TOP_SPEED_M_S)
