"""The checks of `cdpr check`, which find camera setup problems in a frame or a bag."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.resampling import with_longer_side
from cdpr_ros.core.settings import BagSettings
from cdpr_ros.frame import Developed, Frame
from cdpr_ros.io.bags.replay import Replay
from cdpr_ros.io.messages.decoding import stamp_ns
from cdpr_ros.io.messages.transports import encoding_name
from cdpr_ros.pipeline.image_quality import WORKING_SIDE, judge_image
from cdpr_ros.polarization.image import DARK, MONO_SENSOR, SATURATED, PolarImage, decode
from cdpr_ros.polarization.inspection import mosaic_warnings
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes

_FRAMES = 30
_MAX_SATURATED, _MAX_DARK = 0.05, 0.3
_MAX_ANGLE_ERROR_DEG = 8
_MAX_CLOCK_OFFSET_S = 5


class Finding(NamedTuple):
    text: str
    is_problem: bool = False


def check_bag(path: Path, settings: BagSettings, polarizer_deg: float | None) -> Iterator[Finding]:
    with closing(Replay(path, settings)) as replay:
        yield Finding(f"{len(replay)} frames on {' '.join(replay.topics.images)}")
        yield Finding(f"depth camera: {replay.topics.depth or 'none'}")
        yield from (Finding(damage, True) for damage in replay.damage)
        recorded = list(islice(replay.frames(), _FRAMES))
    for each in recorded[len(recorded) // 2 :]:  # a recorder subscribes to one topic after another
        yield from (
            Finding(fault, True)
            for fault in ([*each.frame.warnings, *each.frame.failed_anchors.values()] if each.frame else [each.error])
        )
    readable = [each for each in recorded if each.frame]
    if not readable:
        return
    first, last = readable[0], readable[-1]
    yield Finding(f"encoding '{encoding_name(last.image)}', frame id '{last.image.header.frame_id}'")
    if last.time_ns > first.time_ns:
        yield Finding(f"about {(len(readable) - 1) * 1e9 / (last.time_ns - first.time_ns):.3g} frames a second")
    if (lag_s := abs(last.time_ns - stamp_ns(last.image)) / 1e9) > _MAX_CLOCK_OFFSET_S:
        yield Finding(f"the stamps are {lag_s:.0f} s from the recorder's clock; set stamp to arrival", True)
    assert last.frame
    yield from check_frame(last.frame, settings, polarizer_deg)


def check_frame(frame: Frame, settings: BagSettings, polarizer_deg: float | None) -> Iterator[Finding]:
    picture, camera = frame.picture, frame.camera
    yield Finding(f"{picture.size[1]} x {picture.size[0]} pixels")
    if camera:
        yield Finding(f"calibrated, {np.degrees(2 * np.arctan(camera.width / 2 / camera.fx)):.0f} degrees across")
    else:
        yield Finding("no calibration, which a cloud needs; `cdpr calibrate lens` makes one")
    if isinstance(picture, Developed):
        yield Finding(f"a processed picture, {'without' if picture.aolp_rad is None else 'with'} polarization")
        return
    try:
        image = decode(picture, with_longer_side(picture.size, WORKING_SIDE), settings.sensor, torch.device("cpu"))
    except InputError as error:
        yield Finding(str(error), True)
        return
    yield from _exposure_findings(image)
    if problem := judge_image(picture, image).problem:
        yield Finding(problem, True)
    faults = mosaic_warnings(picture)
    yield from (Finding(fault, True) for fault in faults)
    if image.sensor and not faults:
        yield Finding(f"looks like a {'mono' if image.sensor == MONO_SENSOR else 'colour'} sensor, {image.sensor}")
    if polarizer_deg is not None:
        yield _angle_finding(image, polarizer_deg)


def _exposure_findings(image: PolarImage) -> Iterator[Finding]:
    exposure = image.exposure()
    assert exposure is not None
    assert image.levels
    dark, saturated = (float((exposure == level).float().mean()) for level in (DARK, SATURATED))
    yield Finding(f"full scale {image.levels.full_scale}; {dark:.0%} dark, {saturated:.0%} saturated")
    if saturated > _MAX_SATURATED:
        yield Finding("saturated pixels corrupt the polarization; shorten the exposure", True)
    if dark > _MAX_DARK:
        yield Finding("dark pixels hold only noise; lengthen the exposure or add light", True)


def _angle_finding(image: PolarImage, polarizer_deg: float) -> Finding:
    assert image.stokes is not None
    height, width = image.size
    centre = image.stokes[:, 2 * height // 5 : 3 * height // 5 + 1, 2 * width // 5 : 3 * width // 5 + 1]
    mean = centre.mean((1, 2), keepdim=True)
    aolp_deg, dolp = float(aolp_from_stokes(mean).rad2deg()), float(dolp_from_stokes(mean))
    reading = f"the centre reads {aolp_deg:.1f} degrees at DoLP {dolp:.2f}"
    if dolp < 0.3:
        return Finding(f"{reading}; the polarizer must fill the middle fifth of the image", True)
    if abs((aolp_deg - polarizer_deg + 90) % 180 - 90) < _MAX_ANGLE_ERROR_DEG:
        return Finding(f"{reading}, which matches the polarizer")
    return Finding(f"{reading}, and not {polarizer_deg:g}; check angles, roi_offset and mirror", True)
