"""The compact model: depth, normals, a glass mask and uncertainty in one pass."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.resampling import Size, resize, scaled, with_longer_side
from cdpr_ros.models.compact.backbone import CELL
from cdpr_ros.models.compact.checkpoint import load_network
from cdpr_ros.models.compact.network import Maps
from cdpr_ros.models.interface import ModelInput
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.stokes import encode_polarization


class CompactModel:
    best_augment = "mirror"

    def __init__(self, folder: Path, runtime: Runtime, resolution: int = -1) -> None:
        self._network, self._config = load_network(folder)
        self._resolution, self._runtime = resolution, runtime
        self._network.backbone.merge_adapters()
        _fold_batch_norms(self._network.eval())
        runtime.place(self._network, keep_float32=self._network.head)
        runtime.compile(self._network)
        self._maps = cuda_graphed(self._compute_maps)

    def input_size(self, frame_size: Size) -> Size:
        if self._resolution < 0:
            return scaled(frame_size, self._config.input_scale / self._zoom(frame_size), CELL)
        return with_longer_side(frame_size, self._resolution or max(frame_size), CELL)

    def predict(self, inputs: ModelInput, size: Size) -> Prediction:
        image, table_normal = inputs.image, inputs.table_normal
        rays = inputs.camera.resized(*size).rays(image.rgb.device)
        normal = rays.new_zeros(3) if table_normal is None else table_normal
        stokes = image.stokes if self._config.uses_polarization else None
        return Prediction(*self._maps(image.rgb, stokes, rays, normal))

    def _zoom(self, size: Size) -> float:
        """How much longer the sides are than in training."""
        return (size[0] * size[1] / self._config.trained_pixels) ** 0.5

    def _compute_maps(self, rgb: Tensor, stokes: Tensor | None, rays: Tensor, normal: Tensor) -> tuple[Any, ...]:
        """The maps of a `Prediction`, in its order."""
        size, feed = (rays.shape[1], rays.shape[2]), self._runtime.feed
        rgb = feed(resize(rgb, size)[None])
        polarization = rgb if stokes is None else feed(encode_polarization(resize(stokes, size))[None])
        has_polarization = torch.full((1,), stokes is not None, device=rgb.device)
        maps: Maps = self._network(rgb, polarization, has_polarization, rays[None], normal[None])
        return (
            (
                (maps.log_depth[0, 0] - maps.log_depth.max()) / self._zoom(size) ** self._config.depth_range_exponent
            ).exp(),
            self._config.uncertainty_gain * maps.log_uncertainty[0, 0].exp(),
            maps.normals[0],
            maps.glass_logit[0, 0].sigmoid(),
            None if stokes is None else maps.gate[0, 0],
        )


def _fold_batch_norms(network: nn.Module) -> None:
    for block in list(network.modules()):
        if (
            isinstance(block, nn.Sequential)
            and isinstance(block[0], nn.Conv2d)
            and isinstance(block[1], nn.BatchNorm2d)
        ):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
