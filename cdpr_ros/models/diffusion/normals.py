"""Normals from a separate diffusion model, which works with either depth model."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from cdpr_ros.core.prediction import unit_length
from cdpr_ros.core.resampling import Size, resize
from cdpr_ros.models.diffusion.sampler import DiffusionSampler
from cdpr_ros.polarization.image import PolarImage


@dataclass(frozen=True)
class NormalsModel:
    sampler: DiffusionSampler
    ensemble: int

    def input_size(self, frame_size: Size) -> Size:
        return self.sampler.input_size(frame_size)

    def predict(self, image: PolarImage, output_size: Size) -> Tensor:
        """(3, H, W), of unit length."""
        generated = self.sampler.sample(image.resized(self.input_size(image.size)), self.ensemble)
        return unit_length(resize(generated.maps.mean(0), output_size))
