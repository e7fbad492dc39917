"""The compact network's input tensors. Training and inference both build them here."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.models.compact.backbone import CELL

POLARIZATION_CHANNELS, DEPTH_CHANNELS, VIEW_CHANNELS = 8, 5, 9


class NetworkInput(NamedTuple):
    """Nothing in it depends on the scene's absolute size."""

    rgb: Tensor  # (B, 3, H, W), 0 to 1
    polarization: Tensor  # (B, 8, H, W)
    has_polarization: Tensor  # (B,)
    depth: Tensor  # (B, 5, H, W), zero without a depth camera
    view: Tensor  # (B, 9, H / CELL, W / CELL)
    rays: Tensor  # (B, 3, H, W), float32
    depth_unit: Tensor  # (B, 1, 1, 1), float32: the change in log depth that the network counts as 1

    def converted(self, convert: Callable[[Tensor], Tensor]) -> NetworkInput:
        """With the maps that enter convolutions in another number type or memory layout."""
        return self._replace(
            **{name: convert(getattr(self, name)) for name in ("rgb", "polarization", "depth", "view")}
        )


def network_input(
    rgb: Tensor,
    encoding: Tensor,
    has_polarization: Tensor,
    rays: Tensor,
    plane: Tensor,
    sensor_m: Tensor,
    depth_range_gain: float = 1.0,
) -> NetworkInput:
    """`rgb`, CDPR's polarization `encoding` and `rays` are (B, 3, H, W).

    The table's `plane` (B, 4) and the depth camera's image `sensor_m` (B, 1, H, W) are zero where they are unknown.
    `depth_range_gain` corrects for an input that is larger or smaller than in training.
    """
    # The same picture through a longer lens spans less depth, which a network is slow to learn by itself.
    width, height = (rays[:, :2, -1, -1] - rays[:, :2, 0, 0]).unbind(1)
    angular_size, plane = (width * height).sqrt()[:, None, None, None], plane[..., None, None]
    depth_unit = 0.25 * angular_size * depth_range_gain
    return NetworkInput(
        rgb,
        _polarization_cues(rgb, encoding, rays, plane[:, :3]),
        has_polarization,
        _depth_cues(sensor_m, rays, plane, depth_unit),
        _view_cues(rays, plane[:, :3], angular_size),
        rays,
        depth_unit,
    )


def _polarization_cues(rgb: Tensor, encoding: Tensor, rays: Tensor, up: Tensor) -> Tensor:
    """The angle comes twice: against the image's axes, and against the direction in which the scene's up appears.

    The second is what Fresnel's equations fix. It is the same for every upright wall, and for the whole table.
    """
    strength = torch.tanh(2.5 * (encoding[:, :1] + 1))  # most surfaces polarize by only a few percent
    s1, s2 = (strength * encoding[:, 1:]).split(1, 1)
    right, down = (up[:, :2] - rays[:, :2] * up[:, 2:]).split(1, 1)
    length2 = right * right + down * down + 1e-3  # fades out where the camera looks straight down
    cosine, sine = (right * right - down * down) / length2, -2 * right * down / length2
    return torch.cat([rgb - 0.5, strength, s1, s2, s1 * cosine + s2 * sine, s2 * cosine - s1 * sine], 1)


def _depth_cues(sensor_m: Tensor, rays: Tensor, plane: Tensor, depth_unit: Tensor) -> Tensor:
    """Where there are readings and holes, and how far each reading is in front of the table and of its surroundings."""
    valid = (sensor_m > 0).float()
    log_depth = sensor_m.clamp(min=1e-3).log()
    surroundings = push_pull_fill(log_depth, valid)
    log_depth = torch.lerp(surroundings, log_depth, valid)

    mean = surroundings.mean((2, 3), keepdim=True)
    inverse_table = -(rays * plane[:, :3]).sum(1, keepdim=True) / plane[:, 3:].clamp(min=1e-3)
    table = torch.where(plane[:, 3:] > 0, -inverse_table.maximum(0.2 * (-mean).exp()).log(), mean)
    height, bump = (table - log_depth) / depth_unit, (surroundings - log_depth) / depth_unit
    cues = [valid, 2 * (1 - valid), (height / 2).clamp(-1.5, 3), (4 * height).tanh(), (12 * bump).tanh()]
    return torch.cat(cues, 1) * valid.amax((2, 3), keepdim=True)


def _view_cues(rays: Tensor, up: Tensor, angular_size: Tensor) -> Tensor:
    """Where each cell looks and, if the table's tilt is known, at which angle it meets the table."""
    centres = functional.avg_pool2d(rays, CELL)
    facing, is_known = -(centres * up).sum(1, keepdim=True), up.norm(dim=1, keepdim=True)
    constants = torch.cat([angular_size, is_known, up], 1).expand(-1, -1, *centres.shape[2:])
    return 2 * torch.cat([centres[:, :2], facing, is_known * facing.clamp(min=0.1).log(), constants], 1)
