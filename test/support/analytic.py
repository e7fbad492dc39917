"""Inputs whose right answer follows from a formula."""

from dataclasses import dataclass

import numpy as np
import torch

from cdpr_ros.camera import Camera
from cdpr_ros.prediction import Prediction

CELL_A = np.array([[70, 140], [60, 130]], np.uint8)  # DoLP 0.5, AoLP 26.57 degrees
CAMERA = Camera(160, 120, 150.0, 152.0, 81.0, 58.0)

# Centre x of each disc on row 1084 of raw/mono_polarizers.png, and its AoLP.
POLARIZER_DISCS = {390: 83.4, 1002: 43.6, 1602: 175.2, 2128: 135.6}


def mosaic_by_malus(intensity, aolp_deg, dolp):
    """Each pixel of (H, W) light behind its polarizer."""
    polarizer_deg = np.tile([[90, 45], [135, 0]], (intensity.shape[0] // 2, intensity.shape[1] // 2))
    return intensity * (1 - dolp + 2 * dolp * np.cos(np.radians(polarizer_deg - aolp_deg)) ** 2)


def disc_errors_deg(aolp_rad):
    scale = aolp_rad.shape[1] / 2448
    for x, expected in POLARIZER_DISCS.items():
        box = aolp_rad[round(1024 * scale) : round(1144 * scale), round((x - 60) * scale) : round((x + 60) * scale)]
        yield abs(np.degrees(np.angle(np.exp(2j * (box - np.radians(expected))).mean())) / 2)


@dataclass
class BallOnTable:
    """A glass ball, 14 cm across, on a table that is 0.6 m away along the optical axis."""

    tilt_deg: float = 40.0
    camera: Camera = CAMERA

    def __post_init__(self):
        camera, radius = self.camera, 0.07
        rows, columns = np.indices(camera.size)
        rays = np.stack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(camera.size)], -1)
        up = -np.array([0, np.sin(np.radians(self.tilt_deg)), np.cos(np.radians(self.tilt_deg))])
        self.plane = (*up, -0.6 * up[2])
        self.table_m = -self.plane[3] / (rays @ up)
        centre = np.array([0, 0, 0.6]) + radius * up
        along, length = rays @ centre, (rays**2).sum(-1)
        discriminant = along**2 - length * (centre @ centre - radius**2)
        self.glass = discriminant > 0
        self.depth_m = np.where(self.glass, (along - np.sqrt(discriminant.clip(0))) / length, self.table_m)
        self.normals = np.where(self.glass[..., None], (rays * self.depth_m[..., None] - centre) / radius, up)

    def prediction(self, relative_depth, shift=0.0, shift_is_guess=False):
        return Prediction(
            relative_depth=tensor(relative_depth),
            uncertainty=torch.full(self.camera.size, 0.01),
            normals=tensor(self.normals).permute(2, 0, 1),
            transparency=tensor(self.glass),
            gate=None,
            shift=shift,
            shift_is_guess=shift_is_guess,
        )


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)
