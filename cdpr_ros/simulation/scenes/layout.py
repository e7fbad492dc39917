"""What stands where in a random scene, and where the camera looks from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.objects import glassware, opaque_object
from cdpr_ros.simulation.scenes.room import Table, room
from cdpr_ros.simulation.scenes.scene import Part, Scene, View
from cdpr_ros.simulation.scenes.shapes import Mesh, rotation

_GAP_M = 0.0003  # keeps bases out of the surface below
_CELL_M = 0.005
_CELLS = 256


def random_view(rng: Generator, upright_share: float = 1.0) -> View:
    u = rng.uniform
    is_wide = rng.random() < 0.27
    fov_deg = u(64, 86) if is_wide else u(38, 66)
    elevation, azimuth = np.radians([u(14, 65) if is_wide and rng.random() < 0.7 else u(28, 89), u(-195, -75)])
    distance = u(0.35, 0.9) if rng.random() < 0.93 else u(0.9, 1.4)
    target = np.append(rng.normal(0, 0.13 if is_wide else 0.04, 2), 0.03)
    offset = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
    roll = rng.normal(0, 0.2 if is_wide else 0.1) if rng.random() < upright_share else u(-np.pi, np.pi)
    return View.looking_at(target + distance * (0.8 if is_wide else 1) * offset, target, fov_deg, roll)


def random_scene(rng: Generator, assets: Assets, in_room: bool = True) -> Scene:
    table = Table.random(rng) if in_room else Table(np.full(2, -2.0), np.full(2, 2.0), -0.7)
    return Scene(
        [*islice(room(rng, assets, table), None if in_room else 1), *_objects(rng, assets, table)],
        textures.sky(rng, assets),
    )


def _objects(rng: Generator, assets: Assets, table: Table) -> Iterator[Part]:
    heights = np.zeros((_CELLS, _CELLS))
    is_heap, spread, glass_share = rng.random() < 0.1, rng.uniform(0.12, 0.27), rng.uniform(0.45, 0.85)
    low, high = np.maximum(table.low + 0.04, -spread), np.minimum(table.high - 0.04, spread)
    for _ in range(rng.integers(7, 15)):
        parts = (glassware if rng.random() < glass_share else opaque_object)(rng, assets)
        pose = rng.choice([0, np.pi / 2, np.pi], p=[0.3, 0.6, 0.1] if is_heap else [0.68, 0.23, 0.09])
        tilt = _resting_angle(parts[0].mesh, pose) + is_heap * rng.normal(0, 0.2)
        turn = rotation(z=rng.uniform(0, 2 * np.pi)) @ rotation(x=tilt)
        meshes = [part.mesh.transformed(turn) for part in parts]
        vertices = np.concatenate([mesh.vertices for mesh in meshes])
        bottom, top = vertices.min(0), vertices.max(0)
        hull = cv2.convexHull(vertices[:, :2].astype(np.float32))[:, 0]
        for shift in rng.uniform(low, high, (20, 2)) - (bottom + top)[:2] / 2:
            cells = ((hull + shift) / _CELL_M + _CELLS / 2).astype(np.int32)
            footprint = cv2.fillConvexPoly(np.zeros(heights.shape, np.uint8), cells, 1) > 0
            rest_z = heights[footprint].max()
            is_level = np.mean(heights[footprint] == rest_z) > 0.8
            if rest_z == 0 or (rest_z < 0.07 and (is_level or is_heap)):
                # Only a box is sure to be flat on top.
                is_firm = is_heap or len(vertices) == 24
                heights[footprint] = rest_z + top[2] - bottom[2] if is_firm else np.inf
                for part, mesh in zip(parts, meshes, strict=True):
                    yield replace(part, mesh=mesh.moved(shift[0], shift[1], rest_z + _GAP_M - bottom[2]))
                break


def _resting_angle(mesh: Mesh, angle: float) -> float:
    """The tilt near `angle` with the lowest centre, so that a cone lies on its side."""
    centred = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    tilts = angle + np.linspace(-0.3, 0.3, 31) * (angle == np.pi / 2)
    return float(tilts[(centred[:, 1:] @ [np.sin(tilts), np.cos(tilts)]).min(0).argmax()])
