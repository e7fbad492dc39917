"""The interface between the pipeline and a depth model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.resampling import Size
from cdpr_ros.polarization.image import PolarImage


@dataclass(frozen=True)
class ModelInput:
    """What a model may look at. All parts cover the same rectified view, each at any size."""

    image: PolarImage
    camera: Camera
    table_plane: Tensor | None = None  # a, b, c, d with a unit normal that faces the camera; a hint that may be wrong
    sensor_depth_m: Tensor | None = None  # (h, w), a depth camera's image; NaN where it has no reading

    def mirrored(self) -> ModelInput:
        """The same scene in a left-right mirror, which turns AoLP into pi - AoLP and so negates S2."""
        rgb, stokes = self.image.rgb, self.image.stokes
        return ModelInput(
            PolarImage(rgb.flip(-1), None if stokes is None else negate_component(stokes.flip(-1), 2)),
            self.camera.flipped(True, False),
            None if self.table_plane is None else negate_component(self.table_plane, 0),
            None if self.sensor_depth_m is None else self.sensor_depth_m.flip(-1),
        )


class Model(Protocol):
    """Any object with these members can be passed to an `Estimator`.

    Example:
        estimator = Estimator(MyModel(), anchor="plane")
    """

    @property
    def best_augment(self) -> str:
        """The test-time augmentation that `augment:=auto` means for this model."""

    def input_size(self, frame_size: Size) -> Size:
        """The size at which the model processes a frame of this size."""

    def predict(self, inputs: ModelInput, size: Size) -> Prediction:
        """Maps of the given size."""


def negate_component(vectors: Tensor, index: int) -> Tensor:
    negated = torch.clone(vectors)
    negated[index].neg_()
    return negated
