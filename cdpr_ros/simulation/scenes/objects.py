"""Random opaque objects. Each is a list of parts, the body first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.polarization.display import GAMMA
from cdpr_ros.simulation.scenes import shapes, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.outlines import handle, random_outline
from cdpr_ros.simulation.scenes.scene import Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh

_METALS = ((1.2, 7.0), (2.8, 3.2), (0.5, 2.8))  # complex indices near aluminium's, steel's and copper's


def opaque_object(rng: Generator, assets: Assets) -> list[Part]:
    u = rng.uniform
    if assets.opaque_meshes and rng.random() < 0.6:
        mesh, texture = assets.opaque_meshes[rng.integers(len(assets.opaque_meshes))]
        if texture is None:
            return [finished(rng, mesh, assets)]
        return [Part(mesh, Material.PLASTIC, (texture / np.float32(255)) ** GAMMA, 10 ** u(-1.5, -0.3))]
    kind = rng.random()
    if kind < 0.42:
        outline, stem_m, _ = random_outline(rng)
        vessel = shapes.hollow(outline, u(0.002, 0.005), stem_m + 0.005) if kind < 0.35 else shapes.solid(outline)
        body = finished(rng, vessel, assets)
        return [body, replace(body, mesh=handle(rng, outline))] if rng.random() < 0.2 else [body]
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
    is_white = rng.random() < 0.2  # glossy white things are the easiest to mistake for glass
    texture = np.full((1, 1, 3), rng.uniform(0.55, 0.9)) if is_white else textures.surface(rng, assets, 1, 0.5)
    return Part(mesh, Material.PLASTIC, texture, 10 ** rng.uniform(-1.6, -0.3))


def lump(rng: Generator, radius: float, height: float) -> Mesh:
    """Fruit, a shoe or a cushion."""
    mesh = shapes.squared(shapes.ellipsoid(radius, height), rng.uniform(2, 3.5), rng.uniform(0.5, 1))
    waves = np.sin(mesh.vertices @ rng.normal(0, 1.6 / radius, (3, 3)) + rng.uniform(0, 6, 3))
    return replace(mesh, vertices=mesh.vertices + waves * rng.uniform(0, 0.25) * min(radius, height / 2))
