"""Writes a frame as a frame folder that reads back without the settings of its raw format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.settings import ANGLES_DEG, RawFormat
from cdpr_ros.core.writing import atomically
from cdpr_ros.frame import AngleImages, DepthReading, Frame, Mosaic
from cdpr_ros.io.files import anchor_faults
from cdpr_ros.io.files.images import depth_as_uint16, write_png
from cdpr_ros.io.files.intrinsics import write_camera
from cdpr_ros.io.files.numbers import write_numbers, write_pose


def export_frame(destination: Path, frame: Frame, form: RawFormat) -> None:
    """`form` holds the settings that the frame was read with."""
    with atomically(destination) as folder:
        folder.mkdir()
        _write_picture(folder, frame, form)
        write_viewpoint(folder, frame.camera, frame.table_plane, frame.pose)
        if frame.depth:
            _write_depth(folder, frame.depth, form.depth_unit_m)
        motion_error_m = frame.depth.motion_error_m if frame.depth else 0
        if frame.failed_anchors or motion_error_m:
            faults = {**frame.failed_anchors, "motion_error_m": motion_error_m}
            (folder / anchor_faults.FILE_NAME).write_text(yaml.safe_dump(faults))


def write_viewpoint(folder: Path, camera: Camera | None, table_plane: Sequence[float], pose: np.ndarray | None) -> None:
    if camera:
        write_camera(folder / "camera_info.yaml", camera)
    if table_plane:
        write_numbers(folder / "table_plane.txt", table_plane)
    if pose is not None:
        write_pose(folder / "camera_pose.txt", pose)


def _write_picture(folder: Path, frame: Frame, form: RawFormat) -> None:
    picture = frame.picture
    assert isinstance(picture, Mosaic | AngleImages)
    layout = asdict(RawFormat()) | {
        "bit_depth": picture.bits,
        "black_level": form.black_level,
        "sensor_calibration": form.sensor_calibration and str(Path(form.sensor_calibration).expanduser().resolve()),
        "depth_unit_m": form.depth_unit_m,
    }
    if isinstance(picture, Mosaic):
        write_png(folder / "raw.png", picture.pixels)
        layout |= {"angles": picture.angles_deg, "bayer_order": picture.bayer or "auto", "roi_offset": picture.offset}
    else:
        for angle, pixels in zip(ANGLES_DEG, picture.pixels, strict=True):
            write_png(folder / f"angle_{angle}.png", pixels)
    (folder / "raw_format.yaml").write_text(yaml.safe_dump(layout, default_flow_style=None))


def _write_depth(folder: Path, depth: DepthReading, unit_m: float) -> None:
    write_png(folder / "sensor_depth.png", depth_as_uint16(depth.depth_m, 1 / unit_m))
    if depth.camera:
        write_camera(folder / "depth_camera_info.yaml", depth.camera)
    if depth.pose is not None:
        write_pose(folder / "depth_pose.txt", depth.pose)
