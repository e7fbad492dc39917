"""Organised point clouds."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from numpy.lib.recfunctions import repack_fields
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy

# PCL's names. `rgb` holds the bytes B, G, R, A, which PCL and RViz expect to be declared as a float.
POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "normal_x", "normal_y", "normal_z", "rgb", "confidence")])
_ALPHA = 254 - 256  # as a signed byte. With 255, a bright colour would be NaN as a float, and readers would drop it


def organised_cloud(depth_m: Tensor, normals: Tensor, rgb: Tensor, confidence: Tensor, camera: Camera) -> np.ndarray:
    """(H, W) points from depth (H, W), NaN to leave a point out, normals (3, H, W) and uint8 `rgb` (3, H, W)."""
    red, green, blue = rgb.int()
    packed = (blue | green << 8 | red << 16 | _ALPHA << 24).view(torch.float32)
    fields = [to_numpy(each) for each in (*(camera.rays(depth_m.device) * depth_m), *normals, packed, confidence)]
    return cv2.merge(fields).view(POINT)[..., 0]  # several times as fast as torch's stack


def positions_and_normals(points: np.ndarray) -> np.ndarray:
    """`POINT` records reduced to their first six fields."""
    return repack_fields(points[["x", "y", "z", "normal_x", "normal_y", "normal_z"]])
