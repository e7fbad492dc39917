"""Traces a view of a scene, on all cores or on a GPU."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from accelerate.utils import recursively_apply
from torch import Tensor

from cdpr_ros.core.resampling import Size
from cdpr_ros.simulation.scenes.scene import Material, View
from cdpr_ros.simulation.tracer.bvh import MAX_DEPTH
from cdpr_ros.simulation.tracer.packed_scene import PackedScene
from cdpr_ros.simulation.tracer.paths import PLANS
from cdpr_ros.simulation.tracer.pixels import BITS_PER_CHANNEL, CHANNELS, LAYERS, Shot, trace_pixel, trace_row

_TILE = 8


@dataclass(frozen=True)
class TracedImage:
    """A rendered image. The ground truth comes from the ray through each pixel's centre."""

    stokes: Tensor  # (3 Stokes, 3 colours, H, W), linear
    depth_m: Tensor  # (H, W), 0 where the ray meets nothing
    normals: Tensor  # (3, H, W), optical frame
    material: Tensor  # (H, W), `Material` values
    depth_behind_glass_m: Tensor  # (H, W)
    instances: Tensor  # (H, W) uint8
    instances_on_ray: Tensor  # (H, W) int64, with bit id - 1 set for each instance that the ray crosses, also if hidden

    @property
    def glass(self) -> Tensor:
        return self.material == Material.GLASS.value


class Tracer:
    def __init__(self, scene: PackedScene, device: torch.device) -> None:
        self._device = device
        self._scene = recursively_apply(self._shared, scene, test_type=lambda part: hasattr(part, "shape"))

    def trace(self, view: View, size: Size, samples: int, seed: int = 0, caustics: float = 0.0) -> TracedImage:
        """`samples` is a multiple of 8."""
        axes = (tuple(axis.astype(np.float32)) for axis in (view.position, *view.rotation.T))
        camera = view.camera(size[1], size[0])
        shot = Shot._make([*axes, camera.fx, camera.cx + 0.5, camera.cy + 0.5, samples // PLANS, seed, float(caustics)])
        film = torch.zeros(LAYERS, CHANNELS, *size, device=self._device)
        if film.is_cuda:
            tiles = (-(-size[1] // _TILE), -(-size[0] // _TILE), LAYERS)
            _cuda_kernel()[tiles, (_TILE, _TILE)](self._scene, shot, self._shared(film))
        else:
            stacks = np.empty((size[0], MAX_DEPTH), np.int32)
            with ThreadPoolExecutor(torch.get_num_threads()) as threads:
                list(threads.map(partial(trace_row, self._scene, shot, film.numpy()), range(size[0]), stacks))
        truth = film.nan_to_num_(0, 0, 0)[PLANS]  # one grazing path in millions divides by zero
        return TracedImage(
            stokes=film[:PLANS].sum(0).unflatten(0, (3, 3)) / samples,
            depth_m=truth[0],
            normals=truth[1:4],
            material=truth[4],
            depth_behind_glass_m=truth[5],
            instances=truth[6].byte(),
            instances_on_ray=truth[7].long() | truth[8].long() << BITS_PER_CHANNEL,
        )

    def _shared(self, values: np.ndarray | Tensor) -> Any:
        """The values on the device, in memory that torch owns and Numba sees."""
        tensor = torch.as_tensor(values).to(self._device, non_blocking=True)
        if not tensor.is_cuda:
            return tensor.numpy()
        from numba import cuda

        cuda.select_device(tensor.device.index)
        return cuda.as_cuda_array(tensor, sync=False)


@cache
def _cuda_kernel() -> Any:
    from numba import cuda, int32

    def kernel(scene: PackedScene, shot: Shot, film: np.ndarray) -> None:
        column, row, layer = cuda.grid(3)
        if row < film.shape[2] and column < film.shape[3]:
            trace_pixel(scene, shot, film, layer, row, column, cuda.local.array(MAX_DEPTH, int32))

    return cuda.jit(kernel, fastmath=True, max_registers=128)
