"""The steps of `cdpr calibrate`. Each reads its input files and returns the text to print."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from cdpr_ros.calibration.board import SQUARES, BoardDetection, board_picture, find_board
from cdpr_ros.calibration.geometry import calibrate_depth_pose, calibrate_lens, table_plane
from cdpr_ros.calibration.hand_eye import calibrate_hand_eye
from cdpr_ros.calibration.sensor import calibrate_sensor
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.io.files.corrections import write_correction
from cdpr_ros.io.files.frames import read_frame
from cdpr_ros.io.files.images import read_image
from cdpr_ros.io.files.intrinsics import read_camera, write_camera
from cdpr_ros.io.files.numbers import read_poses
from cdpr_ros.io.raw import mirrored
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import decode

_PRINTED_SQUARE_MM = 22  # fits A4 and Letter


def board(out: Path) -> str:
    picture = board_picture()
    dots_per_inch = picture.shape[1] / (SQUARES[0] + 1) / _PRINTED_SQUARE_MM * 25.4
    Image.fromarray(picture).save(out, "PNG", dpi=(dots_per_inch, dots_per_inch))
    return f"print {out}, glue it to something flat, and measure a square: it should be about {_PRINTED_SQUARE_MM} mm"


def sensor(dark: Sequence[Path], flat: Sequence[Path], out: Path, form: RawFormat) -> str:
    def mosaics(paths: Sequence[Path]) -> Iterator[Mosaic]:
        for frame in _frames(paths, form):
            if not isinstance(frame.picture, Mosaic):
                raise InputError("a sensor is calibrated from its raw mosaics, and these frames are interpolated")
            yield frame.picture

    correction, example = calibrate_sensor(mosaics(dark), mosaics(flat))
    write_correction(out, correction, example.pixels.dtype.name)
    spread = f"black level {correction.dark.mean():.1f}, gains vary by {correction.gain.std():.1%}"
    return f"{spread}\nsensor_calibration:={out.resolve()}"


def lens(frames: Sequence[Path], out: Path, form: RawFormat) -> str:
    detections, sizes = [], set()
    for path, frame in zip(frames, _frames(frames, form), strict=True):
        sizes.add(frame.picture.size)
        detections.append(_detect_board(path, _grey(frame), square_m=1))
    if len(sizes) > 1:
        raise InputError("the frames differ in size")
    camera, error_px = calibrate_lens([each for each in detections if each], sizes.pop())
    write_camera(out, mirrored(camera, form))
    return f"focal length {camera.fx:.1f} pixels, reprojection error {error_px:.2f}\ncamera_info_file:={out.resolve()}"


def depth(
    frames: Sequence[Path],
    camera_info: Path,
    images: Sequence[Path],
    depth_info: Path,
    square_m: float,
    form: RawFormat,
) -> str:
    if len(frames) != len(images):
        raise InputError(f"there are {len(frames)} frames, but {len(images)} images of the depth camera")
    camera, depth_camera, pairs = read_camera(camera_info), read_camera(depth_info, of_depth=True), []
    for path, frame, image_path in zip(frames, _frames(frames, form, camera), images, strict=True):
        image = np.atleast_3d(read_image(image_path))[..., :3].mean(2)
        depth_camera.check_fits(image.shape)
        in_frame, in_depth_image = (
            _detect_board(path, _grey(frame), square_m),
            _detect_board(image_path, image, square_m),
        )
        if in_frame and in_depth_image:
            pairs.append((in_frame, in_depth_image))
    assert frame.camera
    pose, disagreement_m = calibrate_depth_pose(pairs, frame.camera, depth_camera)
    return f'the pairs agree within {1e3 * disagreement_m:.1f} mm\ndepth_pose:="{_text(pose_numbers(pose))}"'


def table(path: Path, camera_info: Path, square_m: float, thickness_m: float, form: RawFormat) -> str:
    [frame] = _frames([path], form, read_camera(camera_info))
    if not (detection := find_board(_grey(frame), square_m)):
        raise InputError(f"the board is not in view in {path}")
    assert frame.camera
    return f'table_plane:="{_text(table_plane(detection, frame.camera, thickness_m).tolist())}"'


def hand_eye(
    frames: Sequence[Path], robot_poses: Path, mount: str, camera_info: Path, square_m: float, form: RawFormat
) -> str:
    flanges = read_poses(robot_poses)
    if len(flanges) != len(frames):
        raise InputError(f"there are {len(frames)} frames, but {len(flanges)} poses in {robot_poses}")
    detections, mounts = [], []
    for path, frame, flange in zip(frames, _frames(frames, form, read_camera(camera_info)), flanges, strict=True):
        if detection := _detect_board(path, _grey(frame), square_m):
            detections.append(detection)
            mounts.append(flange if mount == "wrist" else np.linalg.inv(flange))
    assert frame.camera
    pose, error_m = calibrate_hand_eye(detections, mounts, frame.camera)
    names = ("x", "y", "z", "qx", "qy", "qz", "qw")
    flags = " ".join(f"--{name} {number:.6f}" for name, number in zip(names, pose_numbers(pose), strict=True))
    return (
        f"the views agree within {1e3 * error_m:.1f} mm; with your own frame names, publish:\n"
        f"ros2 run tf2_ros static_transform_publisher {flags} "
        f"--frame-id {'tool0' if mount == 'wrist' else 'base_link'} --child-frame-id camera_optical_frame"
    )


def _frames(paths: Sequence[Path], form: RawFormat, camera: Camera | None = None) -> Iterator[Frame]:
    return (read_frame(path, camera, **asdict(form)) for path in tqdm(paths, unit="frame", disable=None, leave=False))


def _grey(frame: Frame) -> np.ndarray:
    image = decode(frame.picture, frame.picture.size, "auto", torch.device("cpu"))
    return (to_linear(image.rgb).mean(0) if image.stokes is None else image.stokes[0]).numpy()


def _detect_board(path: Path, grey: np.ndarray, square_m: float) -> BoardDetection | None:
    if not (detection := find_board(grey, square_m)):
        tqdm.write(f"{path}: too little of the board is in view; left out", sys.stderr)
    return detection


def _text(numbers: Sequence[float]) -> str:
    return " ".join(f"{number:.5f}" for number in numbers)
