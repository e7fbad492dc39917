"""Inputs whose right answer follows from a formula."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.prediction import Ambiguity, Prediction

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

    def prediction(self, relative_depth, shift=0.0):
        """`shift` is 0 for a model that lacks only the scale, else its guess of the shift or None."""
        return Prediction(
            relative_depth=tensor(relative_depth),
            uncertainty=torch.full(self.camera.size, 0.01),
            normals=tensor(self.normals).permute(2, 0, 1),
            transparency=tensor(self.glass),
            gate=None,
            ambiguity=Ambiguity.SCALE if shift == 0 else Ambiguity.SCALE_AND_SHIFT,
            shift_guess=shift or None,
        )


def tensor(array):
    return torch.tensor(array, dtype=torch.float32)


def marker_on_table(camera, plane, ray, size_m):
    """How much of each pixel AprilTag 3 and its white margin cover, and their light. `ray` (x, y) hits its centre."""
    normal, direction = np.array(plane[:3]), np.array([*ray, 1])
    centre = -plane[3] / (normal @ direction) * direction
    right = np.cross(normal, [0.3, 1, 0])
    right /= np.linalg.norm(right)
    down = np.cross(right, normal)
    cells = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36H11)
    draw = getattr(cv2.aruco, "generateImageMarker", None) or cv2.aruco.drawMarker
    print_out = 0.03 + 0.7 * np.pad(draw(cells, 3, 8) / 255, 2, constant_values=1)
    to_table = np.column_stack([right * size_m / 8, down * size_m / 8, centre - 5.5 * size_m / 8 * (right + down)])
    fine = camera.resized(4 * camera.height, 4 * camera.width)
    layers = np.dstack([np.ones_like(print_out), print_out]).astype(np.float32)
    drawn = cv2.warpPerspective(layers, fine.matrix @ to_table, fine.size[::-1], flags=cv2.INTER_NEAREST)
    return cv2.resize(drawn, camera.size[::-1], interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
