"""What a polarization camera and a depth camera would record of a traced scene."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.polarization.mosaic import ANGLES_DEG
from cdpr_ros.training.rendering.tracer import Surfaces

_ANGLES_RAD = np.radians(ANGLES_DEG)
_COLOURS = ((0, 1), (1, 2))
_FULL_WELL_ELECTRONS = 10_000


def record_mosaic(stokes: np.ndarray, scale: int, colour: bool, rng: Generator) -> np.ndarray:
    """The 8-bit raw frame, `scale` times the size of `stokes` (3, H, W, 3), with automatic exposure."""
    if not colour:
        stokes = stokes.mean(-1, keepdims=True).repeat(3, -1)
    stokes = stokes * (rng.uniform(0.45, 0.9) / np.quantile(stokes[0].max(-1), 0.97))
    s0, s1, s2 = (cv2.resize(plane, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC) for plane in stokes)
    light = np.empty(s0.shape[:2], np.float32)
    for row, column in np.ndindex(4, 4):
        angle = _ANGLES_RAD[row % 2, column % 2]
        sites = np.s_[row::4, column::4, _COLOURS[row // 2][column // 2]]
        light[sites[:2]] = s0[sites] + s1[sites] * np.cos(2 * angle) + s2[sites] * np.sin(2 * angle)
    shot_noise = np.sqrt(light.clip(0) / _FULL_WELL_ELECTRONS) * rng.standard_normal(light.shape, np.float32)
    return np.asarray(((light + shot_noise) * 255).round().clip(0, 255).astype(np.uint8))


def record_depth_m(surfaces: Surfaces, rng: Generator) -> np.ndarray:
    """An active stereo camera: it sees through glass or nothing, loses shiny metal, and is noisier far away."""
    depth = surfaces.depth_behind_glass_m
    patches = cv2.resize(rng.random((24, 32)), depth.shape[::-1], interpolation=cv2.INTER_CUBIC)
    lost = patches < np.select([surfaces.glass, surfaces.metal], [0.42, 0.35], -0.02)
    return np.where(lost, 0, depth + 0.003 * depth**2 * rng.standard_normal(depth.shape))
