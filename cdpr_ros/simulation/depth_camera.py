"""Simulates a depth camera on a traced scene. Each call samples a new camera with its own artifacts."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes.scene import Material
from cdpr_ros.simulation.tracer.tracer import TracedImage

_EDGE_THRESHOLD = 0.02  # relative to the depth; a larger difference between neighbours is an edge


def record_depth_m(traced: TracedImage, rng: Generator) -> np.ndarray:
    """(H, W) float32, 0 where there is no reading.

    The artifacts are those of real stereo, structured-light and time-of-flight cameras. A few cameras have almost none,
    so that a model cannot rely on them to find glass.
    """
    material, true_m = traced.material.cpu().numpy(), traced.depth_m.cpu().numpy()
    depth_m = traced.depth_behind_glass_m.cpu().numpy().copy()
    glass, has_artifacts = material == Material.GLASS, rng.random() < 0.6
    missing_share = float(rng.choice([0, rng.uniform(0.1, 0.95)], p=[0.2, 0.8]))
    dropout = glass & _random_patches(rng, glass.shape, missing_share)
    if has_artifacts:
        depth_m = _with_false_returns(rng, depth_m, true_m, glass)
        depth_m = _fatten_foreground(rng, depth_m)
        dropout = _dilate(dropout, int(rng.integers(3))) | _edge_dropout(rng, depth_m) | _surface_dropout(rng, traced)
    dropout |= (material == Material.METAL) & _random_patches(rng, glass.shape, rng.uniform(0, 0.6))
    dropout |= _random_patches(
        rng, glass.shape, rng.choice([0, 0.01, 0.1], p=[0.35, 0.45, 0.2]) * rng.random(), max_cells=140
    )

    depth_m = np.where(dropout, 0, _add_noise(rng, depth_m))
    if rng.random() < 0.08:
        depth_m = _fill_holes(depth_m)
    # Extrinsics are never exact.
    shift_px = rng.normal(0, 0.003 * glass.shape[1] * has_artifacts, 2).round()
    return cv2.warpAffine(depth_m.astype(np.float32), np.column_stack([np.eye(2), shift_px]), glass.shape[::-1])


def _smooth_noise(rng: Generator, shape: tuple[int, ...], cells: float) -> np.ndarray:
    """Smooth noise with a deviation near 1, and about `cells` bumps across the image."""
    coarse = rng.standard_normal((round(cells * shape[0] / shape[1]) + 2, round(cells) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _random_patches(rng: Generator, shape: tuple[int, ...], share: float, max_cells: int = 80) -> np.ndarray:
    field = _smooth_noise(rng, shape, rng.uniform(0.25, 1) * max_cells)
    return field < np.quantile(field[::3, ::3], share) if share else np.zeros(shape, bool)


def _dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)) > 0


def _with_false_returns(rng: Generator, depth_m: np.ndarray, true_m: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Refraction distorts the depth behind glass. In patches, the camera measures the glass itself or a ghost."""
    refracted_m = depth_m * (
        1 + 10 ** rng.uniform(-3, -1.6) * (_smooth_noise(rng, glass.shape, 40) + rng.uniform(0, 1))
    )
    towards_surface = (rng.uniform(0.3, 1.5) + 0.4 * _smooth_noise(rng, glass.shape, 15)).clip(0, 1.05)
    returned = _random_patches(rng, glass.shape, max(0, rng.uniform(-0.3, 0.4)), max_cells=50)
    return np.where(glass, refracted_m + returned * towards_surface * (true_m - refracted_m), depth_m).astype(
        np.float32
    )


def _fatten_foreground(rng: Generator, depth_m: np.ndarray) -> np.ndarray:
    """Block matching grows near objects, gives them ragged outlines, and rounds small steps."""
    nearest_m = cv2.erode(
        np.where(depth_m > 0, depth_m, np.float32(99)), np.ones((rng.choice([3, 3, 5]),) * 2, np.uint8)
    )
    depth_m = np.where(
        _random_patches(rng, depth_m.shape, rng.uniform(0, 0.9)) & (nearest_m < (1 - _EDGE_THRESHOLD) * depth_m),
        nearest_m,
        depth_m,
    )
    smooth_m = cv2.GaussianBlur(depth_m, (0, 0), rng.uniform(0.3, 2))
    return np.where(np.abs(smooth_m - depth_m) < rng.uniform(0.005, 0.04) * depth_m, smooth_m, depth_m)


def _edge_dropout(rng: Generator, depth_m: np.ndarray) -> np.ndarray:
    """The shadow that each object casts for the second lens or the projector, and holes along depth edges."""
    side, baseline_px = rng.choice([-1, 1]), rng.uniform(0, 0.06) * depth_m.shape[1]
    second_view_column = np.arange(depth_m.shape[1]) - baseline_px / np.maximum(depth_m[:, ::side], 0.1)
    shadow = (np.minimum.accumulate(second_view_column[:, ::-1], 1)[:, ::-1] < second_view_column - 0.3)[:, ::side]
    edges = cv2.morphologyEx(depth_m, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 2 * _EDGE_THRESHOLD * depth_m
    return shadow | (edges & _random_patches(rng, depth_m.shape, max(0, rng.uniform(-0.3, 1))))


def _surface_dropout(rng: Generator, traced: TracedImage) -> np.ndarray:
    """Black, steep and far surfaces return too little light, and a band at one side is out of view."""
    light, depth_m = traced.stokes[0].mean(0).cpu().numpy(), traced.depth_m.cpu().numpy()
    weak = (light < rng.uniform(0, 0.12) * np.median(light)) | (
        -traced.normals[2].cpu().numpy() < rng.uniform(-0.3, 0.3)
    )
    dropout = weak & _random_patches(rng, light.shape, rng.random()) | (
        depth_m > rng.uniform(1.6, 6) * np.median(depth_m)
    )
    dropout[:, : round(max(0, rng.uniform(-0.2, 0.08)) * dropout.shape[1])] = True
    return dropout


def _add_noise(rng: Generator, depth_m: np.ndarray) -> np.ndarray:
    """Noise grows with the square of the distance, and is blotchy on most cameras."""
    grain = _smooth_noise(rng, depth_m.shape, depth_m.shape[1] / rng.choice([1, 2, 4, 8]))
    ripples = _smooth_noise(rng, depth_m.shape, rng.uniform(4, 20))
    return depth_m + depth_m**2 * (10 ** rng.uniform(-3.3, -2.3) * grain + max(0, rng.uniform(-0.002, 0.003)) * ripples)


def _fill_holes(depth_m: np.ndarray) -> np.ndarray:
    """Simulates a driver's hole-filling filter."""
    weights = (depth_m > 0).astype(np.float32)
    total, weight = (cv2.GaussianBlur(maps.astype(np.float32), (0, 0), 6) for maps in (depth_m, weights))
    return np.where((depth_m > 0) | (weight < 1e-3), depth_m, total / weight.clip(1e-3))
