"""Test-time augmentation: a model sees a frame in several ways, and its answers are averaged."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.models.interface import Model
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction, unit_length
from cdpr_ros.resampling import Size


def predict_augmented(
    model: Model, image: PolarImage, camera: Camera, size: Size, table_normal: Tensor | None, augment: str
) -> Prediction:
    """`augment` is none, mirror, colour or both."""
    image = PolarImage(image.rgb, image.stokes).resized(size)
    images = [image, _recoloured(image)] if augment in ("colour", "both") else [image]
    predictions = [model.predict(view, camera, size, table_normal) for view in images]
    if augment in ("mirror", "both"):
        camera, hint = camera.flipped(True, False), None if table_normal is None else _negated(table_normal, 0)
        predictions += [_mirrored_back(model.predict(mirrored(view), camera, size, hint)) for view in images]
    return _averaged(predictions) if len(predictions) > 1 else predictions[0]


def mirrored(image: PolarImage) -> PolarImage:
    """A mirror turns AoLP into pi - AoLP, which negates S2."""
    return PolarImage(image.rgb.flip(-1), None if image.stokes is None else _negated(image.stokes.flip(-1), 2))


def _recoloured(image: PolarImage) -> PolarImage:
    """Brighter, with red and blue exchanged. Neither changes geometry or polarization."""
    return replace(image, rgb=image.rgb.flip(0) ** 0.8)


def _mirrored_back(prediction: Prediction) -> Prediction:
    return replace(
        prediction,
        relative_depth=prediction.relative_depth.flip(-1),
        uncertainty=prediction.uncertainty.flip(-1),
        normals=_negated(prediction.normals.flip(-1), 0),
        transparency=prediction.transparency.flip(-1),
        gate=None if prediction.gate is None else prediction.gate.flip(-1),
    )


def _averaged(predictions: list[Prediction]) -> Prediction:
    """A mean of depths with unknown scales and shifts is again such a depth, so they need no aligning."""

    def mean(name: str) -> Tensor:
        return torch.stack([getattr(prediction, name) for prediction in predictions]).mean(0)

    shifts = [prediction.shift for prediction in predictions if prediction.shift is not None]
    return replace(
        predictions[0],
        relative_depth=mean("relative_depth"),
        uncertainty=mean("uncertainty"),
        normals=unit_length(mean("normals")),
        transparency=mean("transparency"),
        gate=None if predictions[0].gate is None else mean("gate"),
        shift=sum(shifts) / len(shifts) if len(shifts) == len(predictions) else None,
    )


def _negated(vectors: Tensor, part: int) -> Tensor:
    negated = vectors.clone()
    negated[part].neg_()
    return negated
