"""Frames with their polarization withheld or corrupted, to measure what it adds."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.errors import InputError
from cdpr_ros.frame import Developed, Frame
from cdpr_ros.models.runtime import initial_noise
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.polarization.image import PolarImage, decode
from cdpr_ros.polarization.stokes import encode_polarization


def without_polarization(frame: Frame, estimator: Estimator) -> Frame:
    return replace(frame, picture=Developed(_decoded(frame, estimator).rgb.permute(1, 2, 0).numpy()))


def with_noise(frame: Frame, estimator: Estimator, deviation: float) -> Frame:
    """The paper's test: clipped Gaussian noise on each pixel of the model's polarization input.

    The frame shrinks to the model's size, since resizing it again would smooth the noise away.
    """
    size = estimator.input_size(frame.picture.size)
    image = _decoded(frame, estimator).resized(size)
    if image.stokes is None:
        raise InputError("the noise test needs polarization")
    strength, cosine, sine = noisy(encode_polarization(image.stokes), deviation).numpy()
    picture = Developed(
        image.rgb.clamp(0, 1).permute(1, 2, 0).numpy(), np.arctan2(sine, cosine) / 2, (strength + 1) / 2
    )
    if not frame.camera:
        return Frame(picture)
    depth = frame.depth
    if depth and not depth.camera:
        depth = replace(depth, camera=frame.camera.resized(*depth.depth_m.shape))
    return replace(frame, picture=picture, camera=frame.camera.resized(*size), depth=depth)


def noisy(encoding: Tensor, deviation: float) -> Tensor:
    return (encoding + deviation * initial_noise(encoding.shape, 1, encoding.device)).clamp(-1, 1)


def _decoded(frame: Frame, estimator: Estimator) -> PolarImage:
    settings = estimator.settings
    return decode(frame.picture, frame.picture.size, settings.sensor, torch.device("cpu"), settings.white_balance)
