"""Runs the reflection networks on a frame of any size."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.resampling import resize, with_longer_side
from cdpr_ros.models.reflection.cues import cues, standardised
from cdpr_ros.models.reflection.network import load_network
from cdpr_ros.models.reflection.prior import GRID, TOKEN_WIDTH
from cdpr_ros.models.reflection.restorer import CELL
from cdpr_ros.models.runtime import Runtime, initial_noise

_PRIOR_SIDE = 256
_BAND_ROWS, _MARGIN_ROWS = 512, 96  # bands limit memory use; the margin is about the receptive field


class ReflectionRemover:
    def __init__(self, name: str, runtime: Runtime) -> None:
        self._network, self._runtime = load_network(name), runtime
        if self._network.config.stage == 1 and self._network.config.uses_prior:
            raise ModelError(f"{name} is only a first stage; continue with `cdpr train dereflect --start {name}`")
        self._network.eval().requires_grad_(False).to(runtime.device)
        runtime.place(self._network.restorer)

    @torch.inference_mode()
    def transmission(self, stokes: Tensor) -> Tensor:
        """The linear light (3, or 1 if mono, H, W) transmitted through the pane, from (3 Stokes, 3 colours, H, W)."""
        network, (height, width) = self._network, stokes.shape[2:]
        is_mono = torch.equal(stokes[0, 0], stokes[0, 2])
        stokes, level = standardised(network.allowed(stokes[None].to(self._runtime.device)))
        overview = resize(stokes, with_longer_side((height, width), min(_PRIOR_SIDE, max(height, width)), multiple=4))
        prior = network.generator(cues(overview), initial_noise((1, GRID**2, TOKEN_WIDTH), 0, stokes.device))

        stokes = functional.pad(stokes, (0, -width % CELL, 0, -height % CELL, 0, 0), mode="replicate")
        guide, bands = network.guide(prior, (stokes.shape[3], stokes.shape[4])), []
        for top in range(0, height, _BAND_ROWS):
            start, stop = max(top - _MARGIN_ROWS, 0), top + _BAND_ROWS + _MARGIN_ROWS
            band = network.restorer(stokes[..., start:stop, :], guide[..., start // CELL : stop // CELL, :])
            bands.append(band[0, :, top - start :][:, :_BAND_ROWS])
        light = (torch.cat(bands, 1)[:, :height, :width] * level[0]).clamp(0, 1)
        return light.mean(0, keepdim=True) if is_mono else light
