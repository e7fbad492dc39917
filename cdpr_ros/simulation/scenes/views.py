"""Where a camera stands in a robot cell, and which lens it has."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes.scene import View, Workspace

# Ranges and their shares. Lenses of 25 to 8 mm give 19 to 56 degrees; depth cameras' own colour cameras are wider.
_FOVS_DEG: dict[tuple[float, float], float] = {(17, 38): 0.3, (38, 62): 0.45, (62, 80): 0.25}
_ELEVATIONS_DEG: dict[tuple[float, float], float] = {(72, 89.9): 0.3, (35, 72): 0.42, (20, 35): 0.16, (8, 20): 0.12}
_DISTANCE_M = (0.28, 1.6)
_OVERHEAD_DEG = 78


def random_view(rng: Generator, workspace: Workspace, upright_share: float = 1.0) -> View:
    u = rng.uniform
    fov_deg, elevation_deg = _draw(rng, _FOVS_DEG), _draw(rng, _ELEVATIONS_DEG)
    if elevation_deg < workspace.min_elevation_deg:
        elevation_deg = u(workspace.min_elevation_deg, 89.9)
    is_wide = fov_deg > 50 and rng.random() < 0.25
    half_width_m = (workspace.radius_m + 0.05) * (u(1.4, 2.6) if is_wide else u(0.7, 1.35))
    distance_m = np.clip(half_width_m / np.tan(np.radians(fov_deg / 2)), *_DISTANCE_M)

    elevation, azimuth = np.radians([elevation_deg, u(-195, -75) if elevation_deg < 72 else u(0, 360)])
    target = np.append(rng.normal(0, 0.07 if is_wide else 0.03, 2), workspace.height_m + u(0.01, 0.07))
    direction = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
    # Inference turns the image by quarters until it is nearly upright, which leaves up to 45 degrees.
    # It does not turn a view from overhead.
    roll = rng.normal(0, 0.08) if rng.random() < 0.7 else u(-np.pi / 4, np.pi / 4)
    roll = roll if rng.random() < upright_share and elevation_deg < _OVERHEAD_DEG else u(-np.pi, np.pi)
    return View.looking_at(target + distance_m * direction, target, fov_deg, roll)


def close_up(rng: Generator, view: View, workspace: Workspace) -> View:
    """A crop of the view around one of its glass objects, or the view itself if it shows none."""
    half_width = np.tan(np.radians(view.horizontal_fov_deg / 2))
    in_camera = [each.transformed(np.linalg.inv(view.pose)) for each in workspace.objects]
    visible = [each for each in in_camera if np.abs(each.center[:2]).max() < 0.8 * half_width * each.center[2]]
    if not visible:
        return view
    chosen = visible[rng.integers(len(visible))]
    reach = max(chosen.length_m, chosen.diameter_m) / chosen.center[2] * rng.uniform(0.7, 1.4)
    reach = np.clip(reach, half_width / 3.5, half_width / 1.3)
    x, y = np.array(chosen.center[:2]) / chosen.center[2] + rng.normal(0, 0.15 * reach, 2)
    return replace(view, horizontal_fov_deg=float(np.degrees(2 * np.arctan(reach))), centre=(float(x), float(y)))


def _draw(rng: Generator, ranges: dict[tuple[float, float], float]) -> float:
    return rng.uniform(*list(ranges)[rng.choice(len(ranges), p=list(ranges.values()))])
