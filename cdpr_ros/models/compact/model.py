"""The compact model: depth, normals, a glass mask and uncertainty in one pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.prediction import Prediction, unit_length
from cdpr_ros.core.resampling import Size, resize, resize_nearest, scaled, with_longer_side
from cdpr_ros.models.compact.backbone import CELL
from cdpr_ros.models.compact.checkpoint import Checkpoint
from cdpr_ros.models.compact.inputs import NetworkInput, network_input
from cdpr_ros.models.compact.network import SHAPE_PARTS, SHAPE_UNIT_PX, Maps
from cdpr_ros.models.compact.quantization import load_ranges
from cdpr_ros.models.interface import ModelInput
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.stokes import encode_polarization

_MAX_ZOOM = 3.0  # `cdpr render` makes close-ups of up to 3.5 times
_POWER_ITERATIONS = 8


class CompactModel:
    def __init__(self, folder: Path, runtime: Runtime, resolution: int = -1) -> None:
        checkpoint = Checkpoint.read(folder)
        self._config, self.runtime, self._resolution = checkpoint.config, runtime, resolution
        self._run: Callable[[NetworkInput], Maps]
        if runtime.uses_openvino:
            from cdpr_ros.models.compact.openvino_network import OpenVinoNetwork

            ranges = load_ranges(folder) if runtime.allows_int8 else {}
            self._run = OpenVinoNetwork(checkpoint, ranges)
            self.runtime = replace(runtime, dtype=torch.int8 if ranges else torch.float32)
        else:
            network = self.network = checkpoint.inference_network()
            runtime.place(network, keep_float32=network.head)
            runtime.compile(network)
            self._run = lambda inputs: network(inputs.converted(runtime.feed))
        self._maps = cuda_graphed(self._compute_maps)

    @property
    def max_zoom(self) -> float:
        return _MAX_ZOOM if self._config.knows_objects else 1

    def best_augment(self, inputs: ModelInput) -> str:
        """Once it sees a depth camera, a second pass lowers the error by less than 1%."""
        return "none" if self._config.uses_depth and inputs.sensor_depth_m is not None else "mirror"

    def input_size(self, frame_size: Size) -> Size:
        if self._resolution < 0:
            return scaled(frame_size, self._config.input_scale / self._zoom(frame_size), CELL)
        return with_longer_side(frame_size, self._resolution or max(frame_size), CELL)

    def predict(self, inputs: ModelInput, size: Size) -> Prediction:
        image, config = inputs.image, self._config
        rays = inputs.camera.resized(*size).rays(image.rgb.device)
        stokes = image.stokes if config.uses_polarization else None
        plane = rays.new_zeros(4) if inputs.table_plane is None else inputs.table_plane
        sensor_m = rays.new_zeros(size) if inputs.sensor_depth_m is None else inputs.sensor_depth_m
        # Resized here, since a CUDA graph serves one shape, and each close-up has another.
        stokes = None if stokes is None else resize(stokes, size)
        maps: Maps = self._maps(resize(image.rgb, size), stokes, rays, plane, resize_nearest(sensor_m, size))
        prediction = Prediction(
            relative_depth=(maps.log_depth[0, 0] - maps.log_depth.max()).exp(),
            uncertainty=config.uncertainty_gain * maps.log_uncertainty[0, 0].exp(),
            normals=maps.normals[0],
            transparency=maps.glass_logit[0, 0].sigmoid(),
            gate=None if stokes is None else maps.gate[0, 0],
        )
        if not config.knows_objects:
            return prediction
        found = {"table": maps.table_logit, "object_mask": maps.object_logit, "object_outline": maps.outline_logit}
        added: dict[str, Any] = {name: resize(logit[0, 0], size).sigmoid() for name, logit in found.items()}
        added["object_mask"] = added["object_mask"].maximum(prediction.transparency)  # which is twice as sharp
        added |= _object_votes(maps.shapes[0], rays)
        return replace(prediction, **added)

    def _zoom(self, size: Size) -> float:
        """How much longer the sides are than in training."""
        return (size[0] * size[1] / self._config.trained_pixels) ** 0.5

    def _compute_maps(self, rgb: Tensor, stokes: Tensor | None, rays: Tensor, plane: Tensor, sensor_m: Tensor) -> Maps:
        size = rays.shape[1], rays.shape[2]
        inputs = network_input(
            rgb[None],
            (rgb if stokes is None else encode_polarization(stokes))[None],
            torch.full((1,), stokes is not None, device=rgb.device),
            rays[None],
            plane[None],
            sensor_m.nan_to_num(0)[None, None],
            depth_range_gain=self._zoom(size) ** -self._config.depth_range_exponent,
        )
        return self._run(inputs)


def _object_votes(shapes: Tensor, rays: Tensor) -> dict[str, Tensor]:
    """From the network's units, which are pixels, to those of a `Prediction`."""
    offset, log_size, log_error, top, open_logit, products = shapes.split(list(SHAPE_PARTS))
    unit = SHAPE_UNIT_PX * (rays[0, 0, 1] - rays[0, 0, 0])
    cell_rays = nn.functional.avg_pool2d(rays, 4)
    centre = torch.cat([cell_rays[:2] + unit * offset[:2], cell_rays[2:]]) * (unit * offset[2:]).exp()
    return {
        "object_offset": centre - cell_rays,
        "object_axis": _principal_axis(products, top),
        "object_size": unit * torch.cat([log_size, log_error]).clamp(max=4).exp(),
        "object_open": open_logit[0].sigmoid(),
    }


def _principal_axis(products: Tensor, top: Tensor) -> Tensor:
    """By power iteration. It starts from `top`, which so gives the sign."""
    squares, mixed = products.split(3)
    for _ in range(_POWER_ITERATIONS):
        top = squares * top + mixed * top.roll(1, 0) + (mixed * top).roll(-1, 0)
    return unit_length(top)
