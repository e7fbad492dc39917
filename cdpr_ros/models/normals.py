"""Normals from a diffusion model of their own, beside either depth model."""

from __future__ import annotations

from dataclasses import dataclass, replace

from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.models.diffusion import DiffusionSampler
from cdpr_ros.models.interface import Model
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction, unit_length
from cdpr_ros.resampling import Size, resize


@dataclass(frozen=True)
class WithGeneratedNormals:
    depth_model: Model
    sampler: DiffusionSampler
    ensemble: int
    best_augment = "none"

    def input_size(self, frame_size: Size) -> Size:
        """The larger of the two models'."""
        return max(self.depth_model.input_size(frame_size), self.sampler.input_size(frame_size))

    def predict(self, image: PolarImage, camera: Camera, size: Size, table_normal: Tensor | None) -> Prediction:
        prediction = self.depth_model.predict(image, camera, self.depth_model.input_size(size), table_normal)
        generated = self.sampler.sample(image.resized(self.sampler.input_size(size)), self.ensemble)
        return replace(prediction.resized(size), normals=unit_length(resize(generated.maps.mean(0), size)))
