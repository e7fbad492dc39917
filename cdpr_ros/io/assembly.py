"""Adds up the messages of a camera, a depth camera and TF to a frame, for the node and for bags alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cdpr_ros.camera import Camera
from cdpr_ros.errors import InputError
from cdpr_ros.frame import AngleImages, DepthReading, Frame, Mosaic
from cdpr_ros.geometry.registration import pose_matrix
from cdpr_ros.io.calibration import read_camera
from cdpr_ros.io.corrections import load_correction
from cdpr_ros.io.messages import camera_from_info, depth_m_from_image, raw_from_image, stamp_ns
from cdpr_ros.io.raw import camera_of, raw_picture
from cdpr_ros.pairing import StampedBuffer
from cdpr_ros.polarization.inspection import mosaic_faults
from cdpr_ros.settings import StreamSettings

Part = TypeVar("Part")
PoseLookup = Callable[[str, Any], np.ndarray]  # (4, 4) of a frame id, as seen from a header's frame at its time


class Assembler:
    """The `keep_` methods only store a message, so one thread may call them while another assembles."""

    def __init__(self, settings: StreamSettings, pose: PoseLookup, topics: dict[str, str]) -> None:
        """`topics` gives the names of `camera_info`, `anchor/depth` and `anchor/camera_info` for messages."""
        self._pose, self._topics = pose, topics
        path = settings.camera_info_file
        self._calibration = read_camera(Path(path).expanduser()) if path else None
        if settings.sensor_calibration:
            load_correction(Path(settings.sensor_calibration).expanduser())  # fails now, and not on each frame
        # Calibrations are not paired by stamp: some drivers send theirs once, or never stamp it.
        self._info: Any = None
        self._depth_info: Any = None
        self._depths: StampedBuffer[Any] = StampedBuffer()
        self._frame_id: str | None = None

    def keep_info(self, info: Any) -> None:
        self._info = info

    def keep_depth_info(self, info: Any) -> None:
        self._depth_info = info

    def keep_depth(self, depth: Any) -> None:
        self._depths.add(stamp_ns(depth), depth)

    def frame(self, images: Sequence[Any], settings: StreamSettings, wait_s: float = 0.0) -> tuple[Frame, list[str]]:
        """The frame of one image or of four, and what is wrong with its side inputs, which are then left out."""
        faults = self._header_faults(images[0].header.frame_id)

        def optional(source: str, read: Callable[[], Part]) -> Part | None:
            try:
                return read()
            except InputError as error:
                faults.append(f"{source} is not used: {error}")
                return None

        depth = optional(self._topics["anchor/depth"], lambda: self._depth_reading(images[0], settings, wait_s))
        plane = optional("table_frame", lambda: self._table_plane(images[0].header, settings))
        pixels, encodings = zip(*(raw_from_image(image, settings.encoding) for image in images), strict=True)
        info = self._info  # read last, so that one sent with the image is here
        offset = (int(info.roi.x_offset), int(info.roi.y_offset)) if info else (0, 0)
        picture = raw_picture(pixels, encodings[0], settings, offset)
        if info and max(info.binning_x, info.binning_y) > 1 and picture.pixels.shape == pixels[0].shape:
            raise InputError("CameraInfo says that it is binned, which mixes the four angles; turn binning off")
        source = settings.camera_info_file or self._topics["camera_info"]
        camera = optional(source, lambda: self._camera(picture, settings, pixels[0].shape[:2]))
        return Frame(picture, camera, depth, plane or ()), faults + mosaic_faults(picture)

    def _header_faults(self, frame_id: str) -> list[str]:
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
        return camera and camera_of(picture, camera, settings, sent_size)

    def _table_plane(self, header: Any, settings: StreamSettings) -> tuple[float, ...]:
        if not settings.table_frame:
            return ()
        pose = self._pose(settings.table_frame, header)
        return tuple(np.linalg.inv(pose)[2].tolist())  # the row that gives a point's height above the table

    def _depth_reading(self, image: Any, settings: StreamSettings, wait_s: float) -> DepthReading | None:
        if settings.anchor not in ("auto", "depth") or not (found := self._depths.nearest(stamp_ns(image), wait_s)):
            return None
        offset_s, depth = found
        if abs(offset_s) > settings.max_anchor_offset_s:
            raise InputError(
                f"its nearest stamp is {abs(offset_s):.2f} s from the frame's, beyond max_anchor_offset_s; "
                "both drivers must run, and a camera that stamps by its own clock needs stamp:=arrival"
            )
        pose = self._depth_pose(depth.header.frame_id, image.header, settings)
        if pose is not None and not self._depth_info:
            raise InputError(f"a separate depth camera needs its calibration on {self._topics['anchor/camera_info']}")
        camera = camera_from_info(self._depth_info, of_depth=True) if self._depth_info else None
        return DepthReading(depth_m_from_image(depth), camera, pose)

    def _depth_pose(self, frame_id: str, header: Any, settings: StreamSettings) -> np.ndarray | None:
        if settings.depth_pose:
            return pose_matrix(settings.depth_pose)
        if frame_id == header.frame_id:
            return None
        try:
            return self._pose(frame_id, header)
        except InputError as error:
            raise InputError(
                f"it is in frame '{frame_id}' and the image in '{header.frame_id}'; "
                f"link the two in TF, or set depth_pose ({error})"
            ) from None


def override_header(header: Any, settings: StreamSettings, arrival_ns: int) -> None:
    header.frame_id = settings.frame_id or header.frame_id
    if settings.stamp == "arrival":
        header.stamp.sec, header.stamp.nanosec = divmod(arrival_ns, 10**9)
