"""Chooses where a suction cup should touch. Plain NumPy, so that it also runs on saved results."""

import cv2
import numpy as np


def pick(
    depth_m: np.ndarray,
    normals: np.ndarray,
    quality: np.ndarray,
    glass: np.ndarray,
    k: np.ndarray,
    cup_radius_m: float = 0.01,
) -> tuple[np.ndarray, np.ndarray] | None:
    """The point and outward normal on `glass` where a whole cup finds a smooth, facing surface of high `quality`."""
    usable = glass & np.isfinite(depth_m) & (depth_m > 0)
    if not usable.any():
        return None
    diameter_px = 2 * round(cup_radius_m * k[0, 0] / float(np.median(depth_m[usable]))) + 1
    cup = np.ones((diameter_px, diameter_px), np.uint8)
    mean_normals = cv2.blur(np.nan_to_num(normals), cup.shape)
    smoothness = np.linalg.norm(mean_normals, axis=-1)
    facing = (-mean_normals[..., 2]).clip(0)
    score = cv2.erode((quality * usable).astype(np.float32), cup) * smoothness**20 * facing
    row, column = np.unravel_index(score.argmax(), score.shape)
    if score[row, column] <= 0:
        return None
    point = depth_m[row, column] * np.linalg.solve(k, [column, row, 1])
    return point, mean_normals[row, column] / smoothness[row, column]
