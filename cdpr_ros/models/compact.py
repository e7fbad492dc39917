"""The compact model: depth, normals, a glass mask and uncertainty in one pass."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cdpr_ros.camera import Camera
from cdpr_ros.gpu import replayed
from cdpr_ros.models.backbone import CELL
from cdpr_ros.models.compact_checkpoint import load_network
from cdpr_ros.models.compact_network import Maps
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.prediction import Prediction
from cdpr_ros.resampling import Size, resize, scaled, with_longer_side

# The network learns its error on its training scenes. On new ones from the same renderer it is this much larger.
_UNSEEN_ERROR_GAIN = 1.2
_ENLARGEMENT = 1.2  # over the training size: it shows thin glass better, and is within the zooms that training shows
_RELIEF_GROWTH = 0.8  # the network judges relief mostly in pixels, so that grows with this power of the image's side


class CompactModel:
    best_augment = "mirror"

    def __init__(self, folder: Path, runtime: Runtime, resolution: int = -1) -> None:
        self._network, self._config = load_network(folder)
        self._resolution, self._runtime = resolution, runtime
        self._network.backbone.merge_adapters()
        _fold_batch_norms(self._network.eval())
        runtime.place(self._network, keep_float32=self._network.head)
        runtime.compile(self._network)
        self._maps = replayed(self._compute_maps)

    def input_size(self, frame_size: Size) -> Size:
        if self._resolution < 0:
            return scaled(frame_size, _ENLARGEMENT / self._zoom(frame_size), CELL)
        return with_longer_side(frame_size, self._resolution or max(frame_size), CELL)

    def predict(self, image: PolarImage, camera: Camera, size: Size, table_normal: Tensor | None) -> Prediction:
        rays = camera.resized(*size).rays(image.rgb.device)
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
            ((maps.log_depth[0, 0] - maps.log_depth.max()) / self._zoom(size) ** _RELIEF_GROWTH).exp(),
            _UNSEEN_ERROR_GAIN * maps.log_uncertainty[0, 0].exp(),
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
