"""Frames with ground truth, as tensors of one size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.resampling import Size, pixel_grid, resize, resize_nearest
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import PolarImage


class Samples(NamedTuple):
    light: Tensor  # (B, 3, H, W), linear RGB, exposed as for display
    polarized: Tensor  # (B, 2, H, W), S1 / S0 and S2 / S0; zero for a frame without polarization
    normals: Tensor  # (B, 3, H, W), zero where unknown
    glass: Tensor  # (B, 1, H, W)
    depth_m: Tensor  # (B, 1, H, W), zero where unknown
    view_centre: Tensor  # (B, 2), the middle of the image on the plane z = 1
    view_reach: Tensor  # (B, 2), from there to its right and its lower edge
    table_plane: Tensor  # (B, 4), with a unit normal that faces the camera; zero if unknown

    @classmethod
    def of_frame(
        cls,
        image: PolarImage,
        camera: Camera,
        depth_m: Tensor,
        normals: Tensor,
        glass: Tensor,
        table_plane: Sequence[float],
        size: Size,
    ) -> Samples:
        """A batch of one, from maps of any size. All but depth is kept in half precision."""
        image = image.resized(size)
        stokes = torch.zeros_like(image.rgb) if image.stokes is None else image.stokes
        extent, focal = torch.tensor([[camera.width, camera.height], [camera.fx, camera.fy]])
        plane = torch.tensor(table_plane or [0.0] * 4)
        fields = (
            to_linear(image.rgb).half(),
            (stokes[1:] / stokes[:1].clamp(min=1e-6)).clamp(-1, 1).half(),
            resize_nearest(normals, size).half(),
            resize(glass.float(), size).half()[None],
            resize_nearest(depth_m, size)[None],
            ((extent - 1) / 2 - torch.tensor([camera.cx, camera.cy])) / focal,
            extent / 2 / focal,
            plane * plane[3].sign() / plane[:3].norm().clamp(min=1e-9),
        )
        return cls._make(field[None].to(depth_m.device, non_blocking=True) for field in fields)

    def rays(self) -> Tensor:
        """(B, 3, H, W), with z = 1."""
        xy = self.view_centre[..., None, None] + self.view_reach[..., None, None] * pixel_grid(self.depth_m)
        return torch.cat([xy, torch.ones_like(self.depth_m)], 1)
