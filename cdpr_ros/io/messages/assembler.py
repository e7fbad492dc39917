"""Builds frames from the messages of a camera, a depth camera and TF, both in the node and from bags."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.frame import AngleImages, Frame, Mosaic
from cdpr_ros.io.files.corrections import load_correction
from cdpr_ros.io.files.intrinsics import read_named_camera
from cdpr_ros.io.messages.decoding import camera_from_info, raw_from_image, stamp_ns
from cdpr_ros.io.messages.depth_pairing import DepthPairing, Received
from cdpr_ros.io.messages.stamped_buffer import StampedBuffer
from cdpr_ros.io.messages.topics import Topics
from cdpr_ros.io.messages.transforms import TransformBuffer
from cdpr_ros.io.raw import camera_for_picture, raw_picture

Part = TypeVar("Part")

_SAME_STAMP_WAIT_S, _TF_WAIT_S = 0.5, 0.1


class Assembler:
    """Pairs each raw image with its intrinsics, its depth image and TF.

    The `add_` methods only store a message, so one thread may call them while another calls `frame`.
    """

    def __init__(self, settings: StreamSettings, topics: Topics, is_live: bool = False) -> None:
        """A live assembler waits briefly for messages that belong to a frame and may still be on their way."""
        self._topics, self._is_live = topics, is_live
        self.transforms = TransformBuffer()
        self.depth = DepthPairing(self.transforms, topics.depth_info, is_live)
        self._other_angles: dict[str, StampedBuffer[Any]] = {topic: StampedBuffer() for topic in topics.images[1:]}
        self._calibration = read_named_camera(settings.camera_info_file)
        if settings.sensor_calibration:
            load_correction(Path(settings.sensor_calibration).expanduser())  # fail at startup, not on each frame
        # CameraInfo is not synchronized by stamp: some drivers send it only once, or never stamp it.
        self._info: Any = None
        self._sent_ns = 0
        self._frame_id: str | None = None

    def add_camera_info(self, info: Any) -> None:
        self._info = info

    def add_angle_image(self, topic: str, image: Any) -> None:
        """Store a 45, 90 or 135 degree image from a camera that publishes each polarizer angle on its own topic."""
        self._other_angles[topic].add(stamp_ns(image), image)

    def frame(self, image: Any, arrival_ns: int, settings: StreamSettings, expects_depth: bool = False) -> Frame:
        """Build the frame for `image`. It names the other inputs that had to be left out, and why.

        The settings `frame_id` and `stamp` are applied to the image's own header, which the outputs then carry.
        With `expects_depth`, it counts as a failure that no depth image has arrived yet.
        """
        sent_ns, previous_ns = stamp_ns(image), self._sent_ns
        self._sent_ns = sent_ns
        _override_header(image.header, settings, arrival_ns)
        images = [image, *(self._image_with_stamp(topic, sent_ns) for topic in self._other_angles)]
        warnings, failed = self._header_warnings(image.header.frame_id), dict[str, str]()

        def optional(part: str, source: str, read: Callable[[], Part]) -> Part | None:
            try:
                return read()
            except InputError as error:
                failed[part] = f"{source} is not used: {error}"
                return None

        received, depth = Received(image, arrival_ns), None
        if settings.allows_anchor("depth") and (expects_depth or self.depth.has_received):
            has_valid_stamp = sent_ns not in (0, previous_ns)
            depth = optional(
                "depth", self._topics.depth, lambda: self.depth.reading(received, has_valid_stamp, settings)
            )
        plane = optional("plane", "table_frame", lambda: self._table_plane(received, settings))
        pixels, encodings = zip(*(raw_from_image(each, settings.encoding) for each in images), strict=True)
        info = self._info  # read last, to give a CameraInfo sent with this image time to arrive
        offset = (int(info.roi.x_offset), int(info.roi.y_offset)) if info else (0, 0)
        picture = raw_picture(pixels, encodings[0], settings, offset)
        if info and max(info.binning_x, info.binning_y) > 1 and picture.pixels.shape == pixels[0].shape:
            raise InputError("CameraInfo says that the image is binned, which mixes the four angles; turn binning off")
        source = settings.camera_info_file or self._topics.camera_info
        camera = optional("camera", source, lambda: self._camera(picture, settings, pixels[0].shape[:2]))
        pose = optional("pose", "pose_frame", lambda: self._camera_pose(received, settings))
        warnings += [failed.pop(part) for part in ("camera", "pose") if part in failed]
        return Frame(picture, camera, depth, plane or (), stamp_ns(image), pose, failed, tuple(warnings))

    def _image_with_stamp(self, topic: str, time_ns: int) -> Any:
        found = self._other_angles[topic].nearest(time_ns, _SAME_STAMP_WAIT_S * self._is_live)
        if not found or found[0]:
            raise InputError(f"{topic} has no image with the same stamp")
        return found[1]

    def _header_warnings(self, frame_id: str) -> list[str]:
        previous, self._frame_id = self._frame_id, frame_id
        if frame_id and previous in (None, frame_id):
            return []
        return [
            f"the images' frame id {'keeps changing' if frame_id else 'is empty'}, so TF cannot place the outputs; "
            "set frame_id, and for a camera that stamps by its own clock also stamp:=arrival"
        ]

    def _camera(
        self, picture: Mosaic | AngleImages, settings: StreamSettings, sent_size: tuple[int, ...]
    ) -> Camera | None:
        camera = self._calibration or (camera_from_info(self._info) if self._info else None)
        return camera and camera_for_picture(picture, camera, settings, sent_size)

    def _camera_pose(self, image: Received, settings: StreamSettings) -> np.ndarray | None:
        return self._pose_in(settings.pose_frame, image) if settings.pose_frame else None

    def _table_plane(self, image: Received, settings: StreamSettings) -> tuple[float, ...]:
        """The row of the pose that gives a point's height above the table."""
        return tuple(self._pose_in(settings.table_frame, image)[2].tolist()) if settings.table_frame else ()

    def _pose_in(self, frame_id: str, image: Received) -> np.ndarray:
        return self.transforms.pose(image.message.header.frame_id, frame_id, image.time_ns, _TF_WAIT_S * self._is_live)


def _override_header(header: Any, settings: StreamSettings, arrival_ns: int) -> None:
    header.frame_id = settings.frame_id or header.frame_id
    if settings.stamp == "arrival":
        header.stamp.sec, header.stamp.nanosec = divmod(arrival_ns, 10**9)
