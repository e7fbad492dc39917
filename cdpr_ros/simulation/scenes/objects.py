"""Random things to pick up. Each is a list of parts, the body first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import shapes, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.scene import Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh

_VESSELS = {"tumbler": 0.22, "jar": 0.18, "bottle": 0.22, "flask": 0.11, "bowl": 0.13, "vase": 0.07, "goblet": 0.07}
_METALS = ((1.2, 7.0), (2.8, 3.2), (0.5, 2.8))  # complex indices near aluminium's, steel's and copper's
_LEVELS = np.linspace(0, 1, 22)


def glassware(rng: Generator, assets: Assets) -> list[Part]:
    u = rng.uniform
    tint = np.ones(3) if rng.random() < 0.75 else 1 - rng.random(3) * rng.choice([0.06, 0.06, 0.3])
    haze = 0 if rng.random() < 0.6 else 10 ** u(-3, -1.6)

    def glass(mesh: Mesh) -> Part:
        return Part(mesh, Material.GLASS, tint[None, None], haze, u(1.45, 1.58))

    if assets.glass_meshes and rng.random() < 0.6:
        return [glass(assets.glass_meshes[rng.integers(len(assets.glass_meshes))])]
    if rng.random() < 0.1:
        return [glass(_glass_oddment(rng))]

    outline, stem_m = _vessel_outline(rng)
    neck, height = outline[-1]
    wall_m = u(0.0005, 0.0012) if rng.random() < 0.25 else u(0.0012, 0.0045)
    if rng.random() < 0.08:  # holds water
        filled = shapes.hollow(outline, wall_m, max(stem_m, height * u(0.3, 0.95)))
        parts = [replace(glass(filled), refractive_index=1.35)]
    else:
        parts = [glass(shapes.hollow(outline, wall_m, stem_m + wall_m * u(1, 3.5)))]
    if neck < 0.045 and rng.random() < 0.16:
        cap = shapes.cylinder(neck + 0.002, 0.014).moved(0, 0, height - 0.012)
        parts.append(glass(cap) if rng.random() < 0.25 else finished(rng, cap, assets))
    if rng.random() < 0.07:
        band = outline[rng.integers(2, 7) : rng.integers(10, 15)] + np.array([0.0006, 0])
        parts.append(Part(shapes.solid(band), Material.PLASTIC, textures.surface(rng, assets, 1, 0.1), u(0.1, 0.4)))
    if rng.random() < 0.15:
        exponent, aspect = u(2.5, 8), min(1, u(0.6, 1.3))
        return [replace(part, mesh=shapes.squared(part.mesh, exponent, aspect)) for part in parts]
    if rng.random() < 0.05:
        return [replace(part, mesh=shapes.lobed(part.mesh, 10, 0.02)) for part in parts]
    return [*parts, glass(_handle(rng, outline))] if rng.random() < 0.05 else parts


def opaque_object(rng: Generator, assets: Assets) -> list[Part]:
    u = rng.uniform
    if assets.opaque_meshes and rng.random() < 0.6:
        return [finished(rng, assets.opaque_meshes[rng.integers(len(assets.opaque_meshes))], assets)]
    kind = rng.random()
    if kind < 0.38:
        outline, stem_m = _vessel_outline(rng)
        vessel = shapes.hollow(outline, u(0.002, 0.005), stem_m + 0.005) if kind < 0.3 else shapes.solid(outline)
        body = finished(rng, vessel, assets)
        return [body, replace(body, mesh=_handle(rng, outline))] if rng.random() < 0.2 else [body]
    if kind < 0.56:
        mesh = shapes.box(u(0.03, 0.14), u(0.02, 0.1), u(0.01, 0.14))
    elif kind < 0.64:  # a book, a tray or a sheet
        mesh = shapes.box(u(0.1, 0.28), u(0.08, 0.2), 10 ** u(-3.3, -1.3))
    elif kind < 0.74:
        mesh = shapes.cylinder(u(0.008, 0.045), u(0.04, 0.18))
    elif kind < 0.8:
        mesh = shapes.squared(shapes.cylinder(u(0.03, 0.09), u(0.01, 0.06)), u(3, 10), u(0.15, 0.8))
    elif kind < 0.88:  # a tool, a cable or a banana
        along = np.linspace(0, 1, 14)
        bend = u(0, 0.04) * np.sin(along * u(2, 8))
        mesh = shapes.tube(np.column_stack([along * u(0.1, 0.25), bend]), 10 ** u(-2.5, -1.7))
    else:
        mesh = lump(rng, u(0.025, 0.08), u(0.03, 0.11))
    return [finished(rng, mesh, assets)]


def finished(rng: Generator, mesh: Mesh, assets: Assets) -> Part:
    """The mesh in some opaque material."""
    if rng.random() < 0.2:
        tint = rng.uniform(0.8, 1) - rng.choice([0, 0.6]) * textures.colour(rng)
        return Part(mesh, Material.METAL, tint, 10 ** rng.uniform(-1.9, -0.5), *_METALS[rng.integers(3)])
    return Part(mesh, Material.PLASTIC, textures.surface(rng, assets, 1, 0.5), 10 ** rng.uniform(-1.6, -0.3))


def lump(rng: Generator, radius: float, height: float) -> Mesh:
    """Fruit, a shoe or a cushion."""
    mesh = shapes.squared(shapes.ellipsoid(radius, height), rng.uniform(2, 3.5), rng.uniform(0.5, 1))
    waves = np.sin(mesh.vertices @ rng.normal(0, 1.6 / radius, (3, 3)) + rng.uniform(0, 6, 3))
    return replace(mesh, vertices=mesh.vertices + waves * rng.uniform(0, 0.25) * min(radius, height / 2))


def _glass_oddment(rng: Generator) -> Mesh:
    u, kind = rng.uniform, rng.random()
    if kind < 0.2:
        return shapes.box(u(0.03, 0.1), u(0.03, 0.08), u(0.01, 0.08))
    if kind < 0.3:
        return shapes.ellipsoid(u(0.02, 0.045), u(0.04, 0.09))
    if kind < 0.4:  # a test tube
        return shapes.hollow(np.array([[0.5, 0], [1, 0.06], [1, 1]]) * [u(0.008, 0.018), u(0.1, 0.18)], 0.001, 0.002)
    radius, height = u(0.03, 0.07), u(0.015, 0.06)
    if kind < 0.65:  # a dish or a food box
        dish = shapes.hollow(np.array([[radius * u(0.8, 1), 0], [radius, height]]), u(0.001, 0.003), 0.003)
        return shapes.squared(dish, rng.choice([2, u(4, 10)]), min(1, u(0.6, 1.3)))
    angle = 0.3 + 1.27 * _LEVELS
    outline = np.column_stack([radius * np.sin(angle) ** u(0.2, 1), height * (np.cos(0.3) - np.cos(angle))])
    mould = shapes.hollow(outline, 0.001, 0.0015) if kind < 0.92 else shapes.solid(outline)
    return shapes.lobed(mould, int(rng.integers(2, 7)), u(0.05, 0.2))


def _vessel_outline(rng: Generator) -> tuple[np.ndarray, float]:
    """The outer wall as (radius, height) points, and the height up to which the vessel is solid."""
    u, level = rng.uniform, _LEVELS
    kind = rng.choice(list(_VESSELS), p=list(_VESSELS.values()))
    if kind == "tumbler":
        radius, height = u(0.022, 0.055), u(0.05, 0.17)
        width = np.interp(level ** u(0.6, 1.2), [0, 1], [min(1, u(0.55, 1.15)), 1])
    elif kind == "jar":
        radius, height, neck = u(0.028, 0.068), u(0.06, 0.18), u(0.6, 0.93)
        width = np.interp(level, [0, u(0.04, 0.2), u(0.55, 0.82), u(0.85, 0.97), 1], [u(0.75, 1), 1, 1, neck, neck])
    elif kind == "bottle":
        radius, height, neck, shoulder = u(0.02, 0.047), u(0.1, 0.28), u(0.26, 0.55), u(0.42, 0.82)
        width = np.interp(level, [0, 0.06, shoulder, min(shoulder + u(0.06, 0.32), 0.93), 1], [0.9, 1, 1, neck, neck])
        width *= 1 + (rng.random() < 0.2) * u(0.01, 0.04) * np.cos(level * u(15, 66))
    elif kind == "flask":
        radius, height, neck = u(0.033, 0.068), u(0.09, 0.21), u(0.2, 0.42)
        width = np.interp(level, [0, u(0.04, 0.15), u(0.55, 0.82), 1], [u(0.85, 1), 1, neck, neck * u(1, 1.2)])
    elif kind == "bowl":
        radius, height, foot = u(0.045, 0.115), u(0.02, 0.085), u(0.3, 0.7)
        width = foot + (1 - foot) * np.sin(level ** u(0.7, 1) * u(0.8, 1.7))
    elif kind == "vase":
        radius, height = u(0.03, 0.065), u(0.08, 0.22)
        width = 0.75 + u(0.1, 0.32) * np.sin(level * u(2.5, 7) + u(-1, 1))
    else:
        radius, height, stem = u(0.025, 0.045), u(0.11, 0.22), u(0.25, 0.5)
        cup = np.sin(((level - stem) / (1 - stem)).clip(0) ** u(0.55, 1) * u(1.3, 2.3))
        width = np.where(level == 0, u(0.75, 1), cup.clip(0.12))
        return np.column_stack([radius * width, height * level]), stem * height
    for _ in range(rng.integers(4)):
        width[1:-1] = (width[:-2] + 2 * width[1:-1] + width[2:]) / 4
    return np.column_stack([radius * width, height * level]), 0.0


def _handle(rng: Generator, outline: np.ndarray) -> Mesh:
    (low_radius, low), (high_radius, high) = outline[5], outline[-4]
    angle = np.linspace(0, np.pi, 14)
    x = np.linspace(low_radius, high_radius, 14) + rng.uniform(0.02, 0.04) * np.sin(angle).clip(0) ** 0.7
    return shapes.tube(np.column_stack([x, low + (high - low) * (1 - np.cos(angle)) / 2]), rng.uniform(0.003, 0.007))
