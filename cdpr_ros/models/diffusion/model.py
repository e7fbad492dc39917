"""The paper's model. It predicts only depth and the gate, so the compact model supplies the other outputs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import torch

from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.core.resampling import Size
from cdpr_ros.geometry.robust import fit_scale_and_shift, subsample
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.models.compact.model import CompactModel
from cdpr_ros.models.diffusion.ensemble import merge_samples
from cdpr_ros.models.diffusion.sampler import DiffusionSampler
from cdpr_ros.models.interface import ModelInput

_CLIPPED_UNCERTAINTY = 0.5
_PAINT = 0.5  # grey


class CdprModel:
    max_zoom = 1.0

    def __init__(self, sampler: DiffusionSampler, companion: CompactModel, ensemble: int, paint_over: bool) -> None:
        self._sampler, self._companion, self._ensemble, self._paint_over = sampler, companion, ensemble, paint_over

    def best_augment(self, inputs: ModelInput) -> str:
        return "none"

    def input_size(self, frame_size: Size) -> Size:
        return self._sampler.input_size(frame_size)

    def predict(self, inputs: ModelInput, size: Size) -> Prediction:
        companion = self._companion.predict(inputs, self._companion.input_size(size)).resized(size)
        image = inputs.image.resized(size)
        if self._paint_over:  # a model that sees through glass then sees an opaque object
            image = replace(image, rgb=image.rgb.masked_fill(companion.transparency > 0.5, _PAINT))
        generated = self._sampler.sample(image, self._ensemble)
        depth, spread = merge_samples((generated.maps[:, 0] + 1) / 2)

        # The companion's depth has no unknown shift. Fitting to it gives a shift for when the anchor cannot.
        shift = None
        with suppress(AnchorError):
            diffusion_depth, companion_depth = subsample(depth.isfinite(), depth, companion.relative_depth)
            scale, offset = fit_scale_and_shift(diffusion_depth, companion_depth, lowest=0)
            shift = offset / scale
        # Training clipped depth to a scene's 2% and 98% quantiles: a value at either end is only a bound.
        clipped = (depth < 0.005) | (depth > 0.995)
        uncertainty = torch.hypot(companion.uncertainty, spread / (depth + (shift or 1)))
        rays = inputs.camera.resized(*size).rays(depth.device)
        return replace(
            companion,
            relative_depth=depth,
            uncertainty=uncertainty + _CLIPPED_UNCERTAINTY * clipped,
            normals=normals_from_depth(depth + shift, rays) if shift else companion.normals,
            gate=generated.gate,
            ambiguity=Ambiguity.SCALE_AND_SHIFT,
            shift_guess=shift,
        )
