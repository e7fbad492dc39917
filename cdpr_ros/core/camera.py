"""Pinhole intrinsics with lens distortion. Pixel centres lie at integers."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from cdpr_ros.core.distortion import undistort
from cdpr_ros.core.errors import InputError


@dataclass(frozen=True)
class Camera:
    """Camera intrinsics in pixels, with optional lens distortion.

    Example:
        camera = Camera(width=2448, height=2048, fx=2320.0, fy=2320.0, cx=1223.5, cy=1023.5)
        half_size = camera.resized(height=1024, width=1224)
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # OpenCV's coefficients; empty for a rectified image
    fisheye: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "distortion", as_numbers(self.distortion))

    @classmethod
    def centred(cls, width: int, height: int, focal_px: float) -> Camera:
        return cls(width, height, focal_px, focal_px, (width - 1) / 2, (height - 1) / 2)

    @classmethod
    def typical(cls, size: tuple[int, int]) -> Camera:
        """Default intrinsics that give a model viewing rays when there is no calibration. Never used for a cloud."""
        return cls.centred(size[1], size[0], focal_px=max(size))

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def projection(self) -> np.ndarray:
        return self.matrix @ np.eye(3, 4)

    @property
    def size(self) -> tuple[int, int]:
        """(height, width), as tensors are shaped."""
        return self.height, self.width

    def check_fits(self, image_size: tuple[int, ...]) -> None:
        if image_size != self.size:
            raise InputError(
                f"the calibration is for {self.width} x {self.height} pixels, but the image is "
                f"{image_size[1]} x {image_size[0]}; calibrate at the size that the camera sends"
            )

    def resized(self, height: int, width: int) -> Camera:
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy)

    def cropped(self, left: int, top: int, width: int, height: int) -> Camera:
        return replace(self, width=width, height=height, cx=self.cx - left, cy=self.cy - top)

    def flipped(self, horizontal: bool, vertical: bool) -> Camera:
        cx, cy = self.width - 1 - self.cx if horizontal else self.cx, self.height - 1 - self.cy if vertical else self.cy
        # OpenCV's tangential, thin-prism and tilt terms each belong to one axis.
        x, y = -1 if horizontal else 1, -1 if vertical else 1
        signs = (1, 1, 1, 1) if self.fisheye else (1, 1, y, x, 1, 1, 1, 1, x, x, y, y, y, x)
        return replace(self, cx=cx, cy=cy, distortion=tuple(map(operator.mul, self.distortion, signs)))

    def rays(self, device: torch.device | None = None) -> Tensor:
        """(3, H, W) directions with z = 1, so that depth times rays is the point. Cached: do not modify it."""
        return _rays(self, device or torch.device("cpu"))

    def rays_at(self, pixels: tuple[np.ndarray | slice, ...]) -> np.ndarray:
        """(3, ...), for rows and columns."""
        rows, columns = pixels
        if isinstance(rows, slice):
            return self.rays().numpy()[:, rows, columns]
        return self.rays().numpy().reshape(3, -1).take(rows * self.width + columns, 1)  # five times as fast as an index

    def pixels_of(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For (..., 3) points and no distortion: the nearest row and column, and whether the point is in view."""
        x, y, z = np.moveaxis(np.nan_to_num(points), -1, 0)
        rows, columns = (
            np.rint(f * v / z.clip(1e-6) + c) for f, v, c in ((self.fy, y, self.cy), (self.fx, x, self.cx))
        )
        nearest = rows.clip(0, self.height - 1), columns.clip(0, self.width - 1)
        return nearest[0].astype(int), nearest[1].astype(int), (z > 0) & (nearest[0] == rows) & (nearest[1] == columns)

    def undistort(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) pixel positions to (N, 2) positions on the plane z = 1; NaN where the lens model has no inverse."""
        seen = (pixels.astype(float) - [self.cx, self.cy]) / [self.fx, self.fy]
        return undistort(seen, self.distortion, self.fisheye) if self.distortion else seen


def as_numbers(values: ArrayLike | None) -> tuple[float, ...]:
    """OpenCV and NumPy give arrays, which can be neither hashed nor tested for emptiness."""
    return () if values is None else tuple(np.ravel(values).tolist())


@lru_cache(maxsize=16)  # each close-up adds two
def _rays(camera: Camera, device: torch.device) -> Tensor:
    rows, columns = np.indices(camera.size)
    x, y = camera.undistort(np.column_stack([columns.ravel(), rows.ravel()])).T.reshape(2, *camera.size)
    with torch.inference_mode(False):  # training may ask for the same rays later
        return torch.tensor(np.stack([x, y, np.ones_like(x)]), dtype=torch.float32, device=device)
