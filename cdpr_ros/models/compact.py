"""The compact model: depth, normals, a glass mask and uncertainty in one pass."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from cdpr_ros.camera import Camera
from cdpr_ros.models.backbone import CELL
from cdpr_ros.models.compact_checkpoint import load_network
from cdpr_ros.models.compact_network import Maps
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.prediction import Prediction
from cdpr_ros.resampling import Size, scaled, with_longer_side

# The network learns its error on its training scenes. On new ones from the same renderer it is this much larger.
_UNSEEN_ERROR_GAIN = 1.5


class CompactModel:
    def __init__(self, folder: Path, runtime: Runtime, resolution: int = -1) -> None:
        self._network, config = load_network(folder)
        self._trained_pixels, self._resolution, self._runtime = config.trained_pixels, resolution, runtime
        self._network.backbone.merge_adapters()
        _fold_batch_norms(self._network.eval())
        runtime.place(self._network, keep_float32=self._network.head)

    def input_size(self, frame_size: Size) -> Size:
        if self._resolution < 0:
            return scaled(frame_size, (self._trained_pixels / (frame_size[0] * frame_size[1])) ** 0.5, CELL)
        return with_longer_side(frame_size, self._resolution or max(frame_size), CELL)

    def predict(self, image: PolarImage, camera: Camera, size: Size, high_quality: bool = False) -> Prediction:
        image = image.resized(size)
        rgb, rays = image.rgb[None], camera.resized(*size).rays(image.rgb.device)[None]
        has_polarization = image.stokes is not None
        polarization = rgb if image.stokes is None else encode_polarization(image.stokes)[None]
        maps = self._run(rgb, polarization, has_polarization, rays)
        if high_quality:
            # A mirror negates x, and turns AoLP into pi - AoLP, which negates its sine.
            twin = self._run(
                _mirrored(rgb), _mirrored(polarization, negate=2), has_polarization, _mirrored(rays, negate=0)
            )
            twin = Maps(*map(_mirrored, twin))._replace(normals=_mirrored(twin.normals, negate=0))
            maps = Maps(*((first + second) / 2 for first, second in zip(maps, twin, strict=True)))
        return Prediction(
            relative_depth=(maps.log_depth[0, 0] - maps.log_depth.max()).exp(),
            uncertainty=_UNSEEN_ERROR_GAIN * maps.log_uncertainty[0, 0].exp(),
            normals=maps.normals[0],
            transparency=maps.glass_logit[0, 0].sigmoid(),
            gate=maps.gate[0, 0] if has_polarization else None,
        )

    def _run(self, rgb: Tensor, polarization: Tensor, has_polarization: bool, rays: Tensor) -> Maps:
        flag = torch.full((1,), has_polarization, device=rgb.device)
        return self._network(self._runtime.feed(rgb), self._runtime.feed(polarization), flag, rays)


def _mirrored(maps: Tensor, negate: int | None = None) -> Tensor:
    mirrored = maps.flip(-1)
    if negate is not None:
        mirrored[:, negate] *= -1
    return mirrored


def _fold_batch_norms(network: nn.Module) -> None:
    for block in list(network.modules()):
        if (
            isinstance(block, nn.Sequential)
            and isinstance(block[0], nn.Conv2d)
            and isinstance(block[1], nn.BatchNorm2d)
        ):
            block[0], block[1] = fuse_conv_bn_eval(block[0], block[1]), nn.Identity()
