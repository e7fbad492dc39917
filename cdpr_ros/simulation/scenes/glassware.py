"""Random transparent objects. Each is a list of parts, the body first, standing upright on z = 0."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import shapes, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.objects import finished
from cdpr_ros.simulation.scenes.outlines import LEVELS, Outline, handle, random_outline
from cdpr_ros.simulation.scenes.scene import Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh

_WATER_INDEX = 1.35
_PACKAGING = ("bottle", "jar", "vial")  # often filled, capped and labelled


def glassware(rng: Generator, assets: Assets, kind: str = "") -> list[Part]:
    """`kind` names a kind of vessel. Without it, any transparent object may come."""
    if not kind and assets.glass_meshes and rng.random() < assets.glass_mesh_share:
        return [as_glass(rng, assets.glass_meshes[rng.integers(len(assets.glass_meshes))])]
    if not kind and rng.random() < 0.08:
        return [as_glass(rng, _glass_oddment(rng))]

    u, outline = rng.uniform, random_outline(rng, kind)
    is_packaging = outline.kind in _PACKAGING and rng.random() < 0.4
    body = _body(rng, outline, is_filled=rng.random() < (0.4 if is_packaging else 0.04))
    parts = [body]
    if rng.random() < (0.75 if is_packaging else 0.12 * (outline.kind == "tube")):
        neck, height = outline.points[-1]
        cap_m = min(u(0.008, 0.02), height / 4)
        cap = shapes.cylinder(neck + u(0.001, 0.002), cap_m).moved(0, 0, height + 0.002 - cap_m)
        parts.append(replace(body, mesh=cap) if rng.random() < 0.15 else finished(rng, cap, assets))
    if rng.random() < (0.55 if is_packaging else 0.02):
        label = shapes.lathe(outline.points[rng.integers(2, 8) : rng.integers(10, 15)] + np.array([0.0005, 0]))
        parts.append(Part(label, Material.PLASTIC, textures.printed(rng, assets), u(0.05, 0.4)))
    if outline.kind in ("bottle", "jar", "tumbler", "bowl", "vase") and rng.random() < 0.18:
        exponent, aspect = u(2.5, 8), min(1, u(0.6, 1.3))
        return [replace(part, mesh=shapes.squared(part.mesh, exponent, aspect)) for part in parts]
    if rng.random() < 0.04:
        return [replace(part, mesh=shapes.lobed(part.mesh, 10, 0.02)) for part in parts]
    if is_packaging and rng.random() < 0.3:
        waves = rng.normal(0, 70, (3, 4))
        return [replace(part, mesh=shapes.dented(part.mesh, waves)) for part in parts]
    if outline.kind in ("tumbler", "beaker") and rng.random() < 0.08:
        parts.append(replace(body, mesh=handle(rng, outline.points)))
    return parts


def as_glass(rng: Generator, mesh: Mesh) -> Part:
    tint = np.ones(3) if rng.random() < 0.8 else 1 - rng.random(3) * rng.choice([0.06, 0.06, 0.3])
    haze = 0 if rng.random() < 0.55 else 10 ** rng.uniform(-3, -0.9)  # up to milky, as polypropylene is
    return Part(mesh, Material.GLASS, tint[None, None], haze, rng.uniform(1.45, 1.58))


def _body(rng: Generator, outline: Outline, is_filled: bool) -> Part:
    u, (widest, height) = rng.uniform, outline.points.max(0)
    wall_m = min(u(0.0003, 0.0012) if rng.random() < 0.3 else u(0.0012, 0.0042), widest / 6)
    if is_filled:
        mesh = shapes.hollow(outline.points, wall_m, max(outline.stem_m, height * u(0.25, 0.85)))
        return replace(as_glass(rng, mesh), refractive_index=_WATER_INDEX)
    return as_glass(rng, shapes.hollow(outline.points, wall_m, outline.stem_m + wall_m * u(1, 3)))


def _glass_oddment(rng: Generator) -> Mesh:
    u, kind = rng.uniform, rng.random()
    if kind < 0.2:
        return shapes.box(u(0.03, 0.1), u(0.03, 0.08), u(0.01, 0.08))
    if kind < 0.3:
        return shapes.ellipsoid(u(0.02, 0.045), u(0.04, 0.09))
    if kind < 0.4:  # a stirring rod or a pipette
        return shapes.cylinder(u(0.003, 0.007), u(0.1, 0.25))
    radius, height = u(0.03, 0.07), u(0.015, 0.06)
    if kind < 0.65:  # a dish or a food box
        dish = shapes.hollow(np.array([[radius * u(0.8, 1), 0], [radius, height]]), u(0.001, 0.003), 0.003)
        return shapes.squared(dish, float(rng.choice([2, u(4, 10)])), min(1, u(0.6, 1.3)))
    angle = 0.3 + 1.27 * LEVELS
    outline = np.column_stack([radius * np.sin(angle) ** u(0.2, 1), height * (np.cos(0.3) - np.cos(angle))])
    mould = shapes.hollow(outline, 0.001, 0.0015) if kind < 0.92 else shapes.solid(outline)
    return shapes.lobed(mould, int(rng.integers(2, 7)), u(0.05, 0.2))
