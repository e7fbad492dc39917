"""Frames with ground truth, as tensors of one size."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.resampling import Size, pixel_grid, resize, resize_nearest
from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.frame import Frame
from cdpr_ros.geometry.anchors.support_plane import support_plane
from cdpr_ros.geometry.registration import register
from cdpr_ros.polarization.display import to_linear
from cdpr_ros.polarization.image import PolarImage

_MAX_OBJECTS = 63


class Samples(NamedTuple):
    light: Tensor  # (B, 3, H, W), linear RGB, exposed as for display
    polarized: Tensor  # (B, 2, H, W), S1 / S0 and S2 / S0; zero for a frame without polarization
    normals: Tensor  # (B, 3, H, W), zero where unknown
    glass: Tensor  # (B, 1, H, W)
    depth_m: Tensor  # (B, 1, H, W), zero where unknown
    view_centre: Tensor  # (B, 2), the middle of the image on the plane z = 1
    view_reach: Tensor  # (B, 2), from there to its right and its lower edge
    table_plane: Tensor  # (B, 4), with a unit normal that faces the camera; zero if unknown
    sensor_m: Tensor  # (B, 1, H, W), a depth camera's image; zero where it has no reading
    sensor_plane: Tensor  # (B, 4), the support plane found in that image, as `table_plane`
    instances: Tensor  # (B, 1, H, W), a column of `objects`: 0 for none, and -1 in a frame without these labels
    objects: Tensor  # (B, 9, 64): centre (3), axis (3), length, diameter, and 1 open, 0 closed or -1 unknown

    @classmethod
    def of_frame(cls, frame: Frame, image: PolarImage, truth: GroundTruth, size: Size) -> Samples:
        """A batch of one, from maps of any size. Maps other than depth are kept in half precision."""
        image, device = image.resized(size), image.rgb.device
        camera = frame.camera if frame.camera and not frame.camera.distortion else Camera.typical(frame.picture.size)
        stokes = torch.zeros_like(image.rgb) if image.stokes is None else image.stokes
        extent, focal = torch.tensor([[camera.width, camera.height], [camera.fx, camera.fy]])
        plane = torch.tensor(frame.table_plane or [0.0] * 4)
        normals = torch.zeros(3, *size) if truth.normals is None else torch.from_numpy(truth.normals).permute(2, 0, 1)
        glass = torch.zeros(size) if truth.glass is None else torch.from_numpy(truth.glass).float()
        fields = (
            to_linear(image.rgb).half(),
            (stokes[1:] / stokes[:1].clamp(min=1e-6)).clamp(-1, 1).half(),
            resize_nearest(normals, size).half(),
            resize(glass, size).half()[None],
            resize_nearest(torch.from_numpy(truth.depth_m), size)[None],
            ((extent - 1) / 2 - torch.tensor([camera.cx, camera.cy])) / focal,
            extent / 2 / focal,
            plane * plane[3].sign() / plane[:3].norm().clamp(min=1e-9),
            *_depth_camera(frame, camera, size),
            *_objects(truth, size),
        )
        return cls._make(field[None].to(device, non_blocking=True) for field in fields)

    def rays(self) -> Tensor:
        """(B, 3, H, W), with z = 1."""
        xy = self.view_centre[..., None, None] + self.view_reach[..., None, None] * pixel_grid(self.depth_m)
        return torch.cat([xy, torch.ones_like(self.depth_m)], 1)


def _depth_camera(frame: Frame, camera: Camera, size: Size) -> tuple[Tensor, Tensor]:
    if not frame.depth:
        return torch.zeros(1, *size), torch.zeros(4)
    sensor_m = register(frame.depth, camera, camera.resized(*size), torch.device("cpu"))
    plane = support_plane(sensor_m, camera.resized(*size))
    return sensor_m.nan_to_num(0)[None], torch.zeros(4) if plane is None else torch.from_numpy(plane).float()


def _objects(truth: GroundTruth, size: Size) -> tuple[Tensor, Tensor]:
    instances, objects = torch.zeros(1, *size, dtype=torch.int8), torch.zeros(9, _MAX_OBJECTS + 1)
    if truth.instances is None or len(truth.objects) > _MAX_OBJECTS:
        return instances - 1, objects
    ids = resize_nearest(torch.from_numpy(truth.instances.astype("f4")), size)
    for column, each in enumerate(truth.objects, 1):
        instances[0, ids == each.id] = column
        is_open = -1 if each.is_open is None else each.is_open
        objects[:, column] = torch.tensor([*each.center, *each.axis, each.length_m, each.diameter_m, is_open])
    return instances, objects
