"""Reads the Booster data set of the NTIRE challenges, at the quarter size at which its organisers score it."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError, describe
from cdpr_ros.datasets.ground_truth import MAX_STEREO_DEPTH_M, GroundTruth
from cdpr_ros.frame import Frame
from cdpr_ros.io.files.frames import read_developed
from cdpr_ros.io.files.images import read_image

DISPARITY_FILE = "disp_00.npy"
_FIRST_TRANSPARENT_OR_MIRROR = 2  # of the four classes in mask_cat.png


def read_booster(image: Path) -> tuple[Frame, GroundTruth]:
    """`image` is `<scene>/camera_00/imN.png`."""
    scene, picture = image.parents[1], read_developed(image)
    try:
        calibration = cv2.FileStorage(str(scene / "calib_00-02.xml"), cv2.FILE_STORAGE_READ)
        (fx, _, cx, _), (_, fy, cy, _), _ = calibration.getNode("proj_matL").mat().tolist()
        baseline_m = calibration.getNode("baselineLR").real() / 1e3
    except (cv2.error, SystemError, AttributeError, ValueError) as error:
        raise InputError(f"{scene / 'calib_00-02.xml'} is not a Booster calibration ({describe(error)})") from error
    depth_m = fx * baseline_m / read_image(scene / DISPARITY_FILE)[::4, ::4].astype(np.float32).clip(1e-6)
    classes = scene / "mask_cat.png"
    glass = read_image(classes)[::4, ::4] >= _FIRST_TRANSPARENT_OR_MIRROR if classes.exists() else None
    truth = GroundTruth(np.where(depth_m <= MAX_STEREO_DEPTH_M, depth_m, 0), glass, is_from_disparity=True)
    return Frame(picture, Camera(picture.size[1], picture.size[0], fx, fy, cx, cy)), truth
