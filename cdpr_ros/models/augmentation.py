"""Test-time augmentation: a model sees a frame in several ways, and its answers are averaged."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import torch

from cdpr_ros.core.prediction import Prediction, unit_length
from cdpr_ros.core.resampling import Size
from cdpr_ros.models.interface import Model, ModelInput, mirror_vectors, rotate_vectors
from cdpr_ros.polarization.image import PolarImage

_LEAST_TILT = 0.2  # sine; a camera that looks down more steeply sees the same scene at any roll


def predict_upright(model: Model, inputs: ModelInput, size: Size, hides_plane: bool = False) -> Prediction:
    """Models know upright scenes best. So the image of a rolled camera is turned by quarters, and the result back."""
    x, y = (0.0, 0.0) if inputs.table_plane is None else inputs.table_plane[:2].tolist()
    quarters = round(math.atan2(x, -y) / (math.pi / 2)) % 4 if math.hypot(x, y) > _LEAST_TILT else 0
    for _ in range(quarters):
        inputs, size = inputs.rotated(), (size[1], size[0])
    prediction = model.predict(replace(inputs, table_plane=None) if hides_plane else inputs, size)
    for _ in range(-quarters % 4):
        prediction = prediction.transformed(lambda maps: maps.rot90(1, (-2, -1)), rotate_vectors)
    return prediction


def predict_mirrored(model: Model, inputs: ModelInput, size: Size) -> Prediction:
    return predict_upright(model, inputs.mirrored(), size).transformed(lambda maps: maps.flip(-1), mirror_vectors)


def recoloured(inputs: ModelInput) -> ModelInput:
    """Brighter, with red and blue exchanged. Neither changes geometry or polarization."""
    return replace(inputs, image=PolarImage(inputs.image.rgb.flip(0) ** 0.8, inputs.image.stokes))


def averaged(predictions: list[Prediction]) -> Prediction:
    """A mean of depths with unknown scales and shifts is again such a depth, so they need no aligning."""
    first = predictions[0]
    if len(predictions) == 1:
        return first
    maps = [each.maps() for each in predictions]
    means: dict[str, Any] = {name: torch.stack([each[name] for each in maps]).mean(0) for name in maps[0]}
    shifts = [each.shift_guess for each in predictions if each.shift_guess is not None]
    means["shift_guess"] = sum(shifts) / len(shifts) if len(shifts) == len(predictions) else None
    means["normals"] = unit_length(means["normals"])
    return replace(first, **means)
