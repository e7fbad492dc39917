"""Stage 1: demosaic and rectify a frame, measure its anchors, and check that it is fit to use."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.resampling import Size, resize, resize_nearest, scaled, with_longer_side
from cdpr_ros.core.settings import Settings
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.rectification import rectification
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.pipeline.anchor_choice import choose_anchors
from cdpr_ros.pipeline.anchors import Anchor, measure_anchors
from cdpr_ros.pipeline.image_quality import WORKING_SIDE, judge_image
from cdpr_ros.polarization.display import display_ready
from cdpr_ros.polarization.image import PolarImage, decode, decode_by_colour
from cdpr_ros.polarization.inspection import mosaic_warnings

_AUTO_OUTPUT_SIDE = 640


@dataclass(frozen=True, eq=False)
class Observation:
    """Everything that was measured in one frame, in the rectified view and at the size of the outputs.

    Example:
        observation = observe(frame, Settings(), torch.device("cpu"))
        dolp = dolp_from_stokes(observation.image.stokes)
    """

    frame: Frame
    camera: Camera  # intrinsics without distortion; only a typical lens if the frame has no calibration
    image: PolarImage
    detailed_image: PolarImage  # the same view with at least as many pixels as the models take of a whole frame
    valid: Tensor | None  # (H, W), false at the borders that rectification left empty; None without distortion
    unusable: Tensor  # (H, W), from 0 to 1 where the image is too dark, bright or blurred to show glass
    anchors: list[Anchor]  # those to try, in order; none if the frame is unfit
    refusals: list[str]  # why the image or an anchor cannot be used
    warnings: list[str]


def observe(
    frame: Frame,
    settings: Settings,
    device: torch.device,
    model_side: int = 0,
    remover: ReflectionRemover | None = None,
) -> Observation:
    """`model_side` is the longer side, in pixels, at which the models see the whole frame."""
    frame_size = frame.picture.size
    size = _output_size(frame_size, settings.output_size)
    has_marker = settings.marker_size_m and settings.allows_anchor("marker")
    marker_side = max(frame_size) // 2 if has_marker else 0  # accurate corners need this much detail
    detailed, camera, valid = rectified_image(frame, max(*size, model_side, marker_side), settings, device, remover)
    camera, valid = camera.resized(*size), None if valid is None else resize_nearest(valid.float(), size) > 0

    image = detailed.resized(size)
    quality = judge_image(frame.picture, image if max(size) >= WORKING_SIDE else detailed)
    anchors, refusals = choose_anchors(measure_anchors(frame, detailed, camera, settings), camera, settings)
    if quality.problem:
        anchors, refusals = [], [quality.problem]
    warnings = [*frame.warnings, *mosaic_warnings(frame.picture)]
    return Observation(
        frame, camera, image, detailed, valid, resize(quality.unusable, size), anchors, refusals, warnings
    )


def rectified_image(
    frame: Frame, side: int, settings: Settings, device: torch.device, remover: ReflectionRemover | None = None
) -> tuple[PolarImage, Camera, Tensor | None]:
    """The image, with a longer side of at least `side` if the frame has that; its camera; and its valid pixels."""
    size = with_longer_side(frame.picture.size, side)
    image = decode(frame.picture, size, settings.sensor, device, settings.white_balance)
    if remover and (stokes := decode_by_colour(frame.picture, size, settings.sensor, device)) is not None:
        image = replace(image, transmission=display_ready(remover.transmission(stokes), settings.white_balance))
    camera = (frame.camera or Camera.typical(frame.picture.size)).resized(*image.size)
    if not camera.distortion:
        return image, camera, None
    lens = rectification(camera, device)
    return image.resampled(lens.apply), lens.camera, lens.valid


def _output_size(frame_size: Size, setting: str) -> Size:
    longer = max(frame_size)
    if setting == "auto":
        return scaled(frame_size, 1 / math.ceil(longer / _AUTO_OUTPUT_SIDE))
    return frame_size if setting == "full" else with_longer_side(frame_size, min(int(setting), longer))
