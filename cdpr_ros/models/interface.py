"""What the estimator asks of a model."""

from __future__ import annotations

from typing import Protocol

from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction
from cdpr_ros.resampling import Size


class Model(Protocol):
    @property
    def best_augment(self) -> str:
        """The test-time augmentation that is known to be worth its time."""

    def input_size(self, frame_size: Size) -> Size:
        """The size at which a frame is processed."""

    def predict(self, image: PolarImage, camera: Camera, size: Size, table_normal: Tensor | None) -> Prediction:
        """Predict at `size` from a rectified image of any size. `table_normal` (3,) is a hint, and may be wrong."""
