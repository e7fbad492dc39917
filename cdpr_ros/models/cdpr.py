"""The paper's model. It gives only depth and the gate, so the compact model runs beside it for the rest."""

from __future__ import annotations

from contextlib import suppress

import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError
from cdpr_ros.geometry.robust import fit_scale_and_shift, subsample
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.models.compact import CompactModel
from cdpr_ros.models.diffusion import DiffusionSampler
from cdpr_ros.models.ensemble import merge_samples
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.prediction import Prediction
from cdpr_ros.resampling import Size, with_longer_side

_TRAINED_SIDE = 768
_HIGH_QUALITY_ENSEMBLE = 5
_CLIPPED_UNCERTAINTY = 0.5


class CdprModel:
    def __init__(self, sampler: DiffusionSampler, companion: CompactModel, resolution: int, ensemble: int) -> None:
        self._sampler, self._companion, self._ensemble = sampler, companion, ensemble
        self._longer_side = _TRAINED_SIDE if resolution < 0 else resolution

    def input_size(self, frame_size: Size) -> Size:
        return with_longer_side(frame_size, self._longer_side or max(frame_size), multiple=8)

    def predict(
        self, image: PolarImage, camera: Camera, size: Size, table_normal: Tensor | None, high_quality: bool = False
    ) -> Prediction:
        ensemble = max(self._ensemble, _HIGH_QUALITY_ENSEMBLE) if high_quality else self._ensemble
        samples = self._sampler.sample(image.resized(size), ensemble)
        depth, spread = merge_samples(samples.relative_depths)
        companion = self._companion.predict(image, camera, self._companion.input_size(size), table_normal).resized(size)

        # The companion's depth has no shift, so it lends one to views whose anchor cannot fix it.
        shift = None
        with suppress(AnchorError):
            own, lent = subsample(depth.isfinite(), depth, companion.relative_depth)
            scale, offset = fit_scale_and_shift(own, lent, lowest=0)
            shift = offset / scale
        # Training clipped depth to a scene's 2% and 98% quantiles: a value at either end is only a bound.
        clipped = (depth < 0.005) | (depth > 0.995)
        uncertainty = torch.hypot(companion.uncertainty, spread / (depth + (shift or 1)))
        rays = camera.resized(*size).rays(depth.device)
        return Prediction(
            relative_depth=depth,
            uncertainty=uncertainty + _CLIPPED_UNCERTAINTY * clipped,
            normals=normals_from_depth(depth + shift, rays) if shift else companion.normals,
            transparency=companion.transparency,
            gate=samples.gate,
            shift=shift,
            shift_is_guess=True,
        )
