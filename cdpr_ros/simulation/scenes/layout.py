"""What stands where in a random scene."""

from __future__ import annotations

from itertools import islice

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import fixtures, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.glassware import glassware
from cdpr_ros.simulation.scenes.objects import opaque_object
from cdpr_ros.simulation.scenes.room import Table, room
from cdpr_ros.simulation.scenes.scene import Scene, Workspace
from cdpr_ros.simulation.scenes.shapes import Mesh
from cdpr_ros.simulation.scenes.tabletop import Tabletop, turn

_NO_GLASS_SHARE = 0.07


def random_scene(rng: Generator, assets: Assets, in_room: bool = True, with_fixtures: bool = True) -> Scene:
    """Without fixtures, all objects lie loose on the table."""
    table = Table.random(rng) if in_room else Table(np.full(2, -2.0), np.full(2, 2.0), -0.7)
    spread = rng.uniform(0.11, 0.27)
    tabletop = Tabletop(np.maximum(table.low + 0.04, -spread), np.minimum(table.high - 0.04, spread))
    has_glass = not with_fixtures or rng.random() > _NO_GLASS_SHARE
    min_elevation_deg = _add_fixtures(rng, assets, tabletop, has_glass) if with_fixtures else 0
    _add_loose_objects(rng, assets, tabletop, glass_share=has_glass * rng.uniform(0.3, 0.8))
    radius_m = float(np.mean(tabletop.high - tabletop.low) / 2)
    return Scene(
        [*islice(room(rng, assets, table), None if in_room else 1), *tabletop.parts],
        textures.sky(rng, assets),
        Workspace(radius_m, tabletop.level_m, min_elevation_deg, tuple(tabletop.objects)),
    )


def _add_fixtures(rng: Generator, assets: Assets, tabletop: Tabletop, has_glass: bool) -> float:
    """Returns the lowest elevation, in degrees, from which a camera sees the objects."""
    container, min_elevation_deg = rng.random(), 0.0
    if container < 0.24:
        min_elevation_deg = fixtures.add_tote(rng, assets, tabletop)
    elif container < 0.31:
        fixtures.add_carton(rng, assets, tabletop)
    elif container < 0.43 and has_glass:
        fixtures.add_pane(rng, tabletop)
    if container >= 0.31 and rng.random() < 0.35:
        fixtures.add_mat(rng, assets, tabletop)
    for _ in range(rng.choice(4, p=[0.7, 0.15, 0.1, 0.05])):
        fixtures.add_sheet(rng, assets, tabletop)
    if has_glass and rng.random() < 0.25:
        fixtures.add_array(rng, assets, tabletop, in_rack=rng.random() < 0.55)
    for _ in range(rng.choice(3, p=[0.68, 0.24, 0.08]) * has_glass):
        fixtures.add_riser(rng, assets, tabletop)
    if rng.random() < 0.1:
        fixtures.add_gripper(rng, assets, tabletop)
    if rng.random() < 0.15:
        fixtures.add_robot_arm(rng, assets, tabletop)
    return min_elevation_deg


def _add_loose_objects(rng: Generator, assets: Assets, tabletop: Tabletop, glass_share: float) -> None:
    is_heap = rng.random() < 0.08
    is_glass = rng.random(rng.integers(7, 17) if rng.random() < 0.8 else rng.integers(1, 6)) < glass_share
    is_glass[0] |= len(is_glass) < 4 and glass_share > 0
    is_glass[1:] = np.sort(is_glass[1:])[::-1]  # or large opaque objects would leave no room for the glass
    for make in (glassware if each else opaque_object for each in is_glass):
        parts = make(rng, assets)
        width_m, _, height_m = np.ptp(parts[0].mesh.vertices, axis=0)
        tends_to_lie = is_heap or height_m > 6 * width_m
        posture = rng.choice([0.0, np.pi / 2, np.pi], p=[0.3, 0.65, 0.05] if tends_to_lie else [0.7, 0.19, 0.11])
        pose = turn(
            _resting_angle(parts[0].mesh, float(posture)) + is_heap * rng.normal(0, 0.2), rng.uniform(0, 2 * np.pi)
        )
        is_box = len(parts[0].mesh.vertices) == 24  # only a box is sure to be flat on top
        tabletop.drop(rng, [(parts, pose)], is_support=is_heap or is_box, on_anything=is_heap)


def _resting_angle(mesh: Mesh, angle: float) -> float:
    """The tilt near `angle` with the lowest centre, so that a cone lies on its side."""
    centred = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    tilts = angle + np.linspace(-0.3, 0.3, 31) * (angle == np.pi / 2)
    return float(tilts[(centred[:, 1:] @ [np.sin(tilts), np.cos(tilts)]).min(0).argmax()])
