"""Test-time augmentation: a model sees a frame in several ways, and its answers are averaged."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from cdpr_ros.core.prediction import Prediction, unit_length
from cdpr_ros.core.resampling import Size
from cdpr_ros.models.interface import Model, ModelInput, negate_component
from cdpr_ros.polarization.image import PolarImage


def predict_augmented(model: Model, inputs: ModelInput, size: Size, augment: str) -> Prediction:
    """`augment` is none, mirror, colour or both."""
    inputs = replace(inputs, image=PolarImage(inputs.image.rgb, inputs.image.stokes).resized(size))
    views = [inputs, replace(inputs, image=_recoloured(inputs.image))] if augment in ("colour", "both") else [inputs]
    predictions = [model.predict(view, size) for view in views]
    if augment in ("mirror", "both"):
        predictions += [_mirrored_back(model.predict(view.mirrored(), size)) for view in views]
    return _averaged(predictions) if len(predictions) > 1 else predictions[0]


def _recoloured(image: PolarImage) -> PolarImage:
    """Brighter, with red and blue exchanged. Neither changes geometry or polarization."""
    return replace(image, rgb=image.rgb.flip(0) ** 0.8)


def _mirrored_back(prediction: Prediction) -> Prediction:
    return replace(
        prediction,
        relative_depth=prediction.relative_depth.flip(-1),
        uncertainty=prediction.uncertainty.flip(-1),
        normals=negate_component(prediction.normals.flip(-1), 0),
        transparency=prediction.transparency.flip(-1),
        gate=None if prediction.gate is None else prediction.gate.flip(-1),
        table=None if prediction.table is None else prediction.table.flip(-1),
    )


def _averaged(predictions: list[Prediction]) -> Prediction:
    """A mean of depths with unknown scales and shifts is again such a depth, so they need no aligning."""

    def mean(name: str) -> Tensor:
        return torch.stack([getattr(prediction, name) for prediction in predictions]).mean(0)

    shifts = [prediction.shift_guess for prediction in predictions if prediction.shift_guess is not None]
    return replace(
        predictions[0],
        relative_depth=mean("relative_depth"),
        uncertainty=mean("uncertainty"),
        normals=unit_length(mean("normals")),
        transparency=mean("transparency"),
        gate=None if predictions[0].gate is None else mean("gate"),
        table=None if predictions[0].table is None else mean("table"),
        wrong_plane=None if predictions[0].wrong_plane is None else mean("wrong_plane"),
        shift_guess=sum(shifts) / len(shifts) if len(shifts) == len(predictions) else None,
    )
