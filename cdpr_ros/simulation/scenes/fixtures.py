"""What a robot cell holds besides loose objects: totes, risers, racks, panes, paper, arms, grippers and hands."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import shapes, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.glassware import as_glass, glassware
from cdpr_ros.simulation.scenes.objects import finished
from cdpr_ros.simulation.scenes.scene import Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh
from cdpr_ros.simulation.scenes.tabletop import GAP_M, Item, Tabletop, translation, turn


def add_tote(rng: Generator, assets: Assets, tabletop: Tabletop) -> float:
    """Everything that follows goes into it. Returns the lowest elevation, in degrees, from which a camera sees in."""
    u = rng.uniform
    half_size, wall_m = u([0.13, 0.1], [0.3, 0.21]), u(0.003, 0.014)
    height_m, floor_m = (
        u(0.04, 0.15) if rng.random() < 0.6 else u(0.15, 0.3),
        float(rng.choice([0.0002, u(0.001, 0.005)])),
    )
    material, flare_rad = _matte(rng, assets, _slab(2 * half_size, floor_m)), max(0, u(-0.2, 0.2))
    tabletop.put([material], np.eye(4))
    for side in range(4):
        along, across = half_size[side % 2] + wall_m + flare_rad * height_m, half_size[1 - side % 2]
        wall = replace(material, mesh=shapes.box(2 * along, wall_m, height_m + side * 1e-4))
        tabletop.put([wall], turn(0, side * np.pi / 2) @ translation(0, -across - wall_m / 2, 0) @ turn(flare_rad))
    tabletop.confine(half_size, floor_m)
    return float(np.degrees(np.arctan2(height_m, 0.8 * half_size[1])))


def add_carton(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """A large box. Everything that follows stands on top of it."""
    half_size, height_m = rng.uniform([0.12, 0.1], [0.28, 0.22]), rng.uniform(0.04, 0.25)
    tabletop.put([_matte(rng, assets, _slab(2 * half_size, height_m))], np.eye(4))
    tabletop.confine(half_size, height_m)


def add_riser(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """A block or a round stand, usually with a vessel on it."""
    u = rng.uniform
    width_m, height_m = u(0.07, 0.2), u(0.015, 0.12)
    mesh = shapes.box(width_m, u(0.07, 0.2), height_m) if rng.random() < 0.8 else shapes.cylinder(width_m / 2, height_m)
    heading = turn(0, u(0, np.pi))
    group: list[Item] = [([_matte(rng, assets, mesh)], heading)]
    if has_vessel := rng.random() < 0.7:
        vessel = glassware(rng, assets)
        low, high = vessel[0].mesh.vertices.min(0), vessel[0].mesh.vertices.max(0)  # a user's mesh has any origin
        x, y = u(-0.015, 0.015, 2) - (low + high)[:2] / 2
        group.append((vessel, heading @ translation(x, y, height_m + GAP_M - low[2])))
    tabletop.drop(rng, group, is_support=not has_vessel)


def add_mat(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """A large printed sheet under most of the objects. From a low view it is easily taken for the top of a box."""
    u = rng.uniform
    mesh = _slab((tabletop.high - tabletop.low) * u(0.5, 1.1, 2), GAP_M / 2)
    mat = Part(mesh, Material.PLASTIC, textures.printed(rng, assets), u(0.05, 0.6))
    tabletop.put([mat], translation(u(-0.03, 0.03), u(-0.03, 0.03), tabletop.level_m) @ turn(0, rng.normal(0, 0.5)))


def add_sheet(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """Paper, or a tablet's glossy screen."""
    u, is_screen = rng.uniform, rng.random() < 0.25
    mesh = shapes.box(u(0.06, 0.3), u(0.05, 0.22), u(0.005, 0.012) if is_screen else 10 ** u(-3.7, -2.6))
    texture = textures.printed(rng, assets) * (u(0.02, 0.6) if is_screen else 1)
    sheet = Part(mesh, Material.PLASTIC, texture, 0.01 if is_screen else u(0.1, 0.6))
    tabletop.drop(rng, [([sheet], turn(0, u(0, np.pi)))], is_support=True)


def add_array(rng: Generator, assets: Assets, tabletop: Tabletop, in_rack: bool) -> None:
    """Rows of equal vessels: tubes or vials in a rack, or larger ones that touch or nearly do."""
    u = rng.uniform
    kinds = ["tube", "tube", "vial"] if in_rack else ["beaker", "beaker", "vial", "tumbler", "bottle", "jar"]
    parts = glassware(rng, assets, str(rng.choice(kinds)))
    width_m, depth_m, height_m = np.ptp(np.concatenate([part.mesh.vertices for part in parts]), axis=0)
    gap_m = u(0.004, 0.018) if in_rack else rng.choice([0.0004, u(0.001, 0.02)])
    pitch_m = max(width_m, depth_m) + gap_m
    columns, rows = (
        int(np.clip(u(0.5, 1) * span / pitch_m, low, high)) for span, low, high in ((0.26, 2, 6), (0.17, 1, 3))
    )
    spots = (np.array(list(np.ndindex(columns, rows))) - (np.array([columns, rows]) - 1) / 2) * pitch_m
    heading, filled = turn(0, u(0, np.pi)), min(1, u(0.5, 1.4))
    upright = turn(np.pi) @ translation(0, 0, -height_m) if not in_rack and rng.random() < 0.2 else np.eye(4)
    group: list[Item] = [
        (parts, heading @ translation(x, y, 0.004 * in_rack) @ upright) for x, y in spots if rng.random() < filled
    ]
    if in_rack:
        group.append((_rack(rng, assets, spots, pitch_m, width_m / 2 + 0.0007, height_m * u(0.25, 0.65)), heading))
    if group:
        tabletop.drop(rng, group)


def _rack(
    rng: Generator, assets: Assets, spots: np.ndarray, pitch_m: float, hole_m: float, height_m: float
) -> list[Part]:
    """A base with a pierced block on it, or with a pierced plate on two posts."""
    size, is_block = np.ptp(spots, axis=0) + pitch_m, rng.random() < 0.5
    base = finished(rng, _slab(size, 0.0037), assets)
    tile = shapes.pierced_square(pitch_m, hole_m, 0.0037 if is_block else height_m - 0.003, height_m)
    posts = [shapes.box(0.003, size[1], height_m).moved(side * (size[0] / 2 + 0.0015), 0, 0) for side in (-1, 1)]
    plain = replace(base, texture=base.texture[:1, :1])
    return [replace(plain, mesh=mesh) for mesh in (base.mesh, *posts, *(tile.moved(x, y, 0) for x, y in spots))]


def add_pane(rng: Generator, tabletop: Tabletop) -> None:
    """A flat sheet of glass or acrylic, upright or leaning, beside the objects or in front of them."""
    u = rng.uniform
    pane = as_glass(rng, shapes.box(u(0.12, 0.4) if rng.random() < 0.6 else u(0.4, 0.9), u(0.002, 0.006), u(0.1, 0.35)))
    at_edge = translation(u(-0.1, 0.1), tabletop.low[1] - 0.05, GAP_M) @ turn(max(0, u(-0.5, 0.3)))
    tabletop.put([pane], turn(0, rng.normal(-0.5, 0.8)) @ at_edge)


def add_gripper(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """A robot's two fingers or a person's hand, reaching in above the objects."""
    u, is_hand = rng.uniform, rng.random() < 0.5
    if is_hand:
        palm = shapes.squared(shapes.ellipsoid(0.045, 0.11), 3, 0.35).moved(0, 0, 0.06)
        fingers = [
            shapes.ellipsoid(0.009, u(0.08, 0.11)).moved(x, 0, 0) for x in np.linspace(-0.03, 0.03, 4) * u(0.9, 1.2)
        ]
        skin = np.array([[[1.0, u(0.5, 0.7), u(0.35, 0.55)]]]) * u(0.1, 0.7)
        body = Part(palm, Material.PLASTIC, skin if rng.random() < 0.7 else textures.colour(rng), 0.4)
    else:
        palm, opening_m = shapes.box(u(0.08, 0.16), u(0.04, 0.07), 0.07).moved(0, 0, 0.08), u(0.01, 0.04)
        fingers = [shapes.box(0.012, 0.02, 0.085).moved(side * opening_m, 0, 0) for side in (-1, 1)]
        body = finished(rng, palm, assets)
    arm = shapes.cylinder(u(0.025, 0.05), 0.5).moved(0, 0, 0.145)
    x, y = u(tabletop.low, tabletop.high)
    tip = translation(x, y, tabletop.level_m + u(0.14, 0.28))
    tabletop.put([body, *(replace(body, mesh=mesh) for mesh in (*fingers, arm))], tip @ turn(u(1, 1.55), u(0.8, 4.2)))


def add_robot_arm(rng: Generator, assets: Assets, tabletop: Tabletop) -> None:
    """Large, glossy links and joints at the edge of the workspace."""
    u = rng.uniform
    radius_m, length_m = u(0.035, 0.075), u(0.15, 0.4)
    body = finished(rng, shapes.cylinder(0.8 * radius_m, length_m), assets)
    if rng.random() < 0.5:
        body = Part(body.mesh, Material.PLASTIC, np.full((1, 1, 3), u(0.3, 0.9)), 10 ** u(-1.7, -0.9))
    housing = shapes.ellipsoid(radius_m, u(2, 3.5) * radius_m).moved(0, 0, -1.5 * radius_m)
    cap = finished(
        rng, shapes.cylinder(0.7 * radius_m, 1.6 * radius_m).transformed(shapes.rotation(y=np.pi / 2)), assets
    )
    parts = [body, replace(body, mesh=housing), replace(body, mesh=housing.moved(0, 0, length_m)), cap]
    elbow = translation(0, -tabletop.high.max() - u(0.02, 0.1), tabletop.level_m + u(0.1, 0.3))
    tabletop.put(parts, turn(0, u(0, 2 * np.pi)) @ elbow @ turn(u(0.6, 2.2), u(-1.2, 1.2)))


def _slab(size: np.ndarray, height_m: float) -> Mesh:
    return shapes.box(size[0], size[1], height_m)


def _matte(rng: Generator, assets: Assets, mesh: Mesh) -> Part:
    texture = textures.work_surface(rng, textures.surface(rng, assets, 0.8, 0.55))
    return Part(mesh, Material.PLASTIC, texture, 10 ** rng.uniform(-1.1, -0.25))
