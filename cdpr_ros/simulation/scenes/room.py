"""The table and what surrounds it. Walls stand towards +x and +y, which leaves the other side to the camera."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import shapes, textures
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.objects import finished, lump
from cdpr_ros.simulation.scenes.scene import Material, Part
from cdpr_ros.simulation.scenes.shapes import Mesh, rotation


@dataclass(frozen=True)
class Table:
    low: np.ndarray  # (x, y) of its corners
    high: np.ndarray
    floor_z: float

    @classmethod
    def random(cls, rng: Generator) -> Table:
        kind = rng.random()  # around a small table the floor shows, which must not be taken for it
        least, most = (0.15, 0.3) if kind < 0.22 else (0.2, 0.7) if kind < 0.6 else (0.7, 2.0)
        reach = rng.uniform(least, most, (2, 2))
        return cls(-reach[0], reach[1], -rng.uniform(0.45, 0.85))


def room(rng: Generator, assets: Assets, table: Table) -> Iterator[Part]:
    """The table top comes first."""
    u = rng.uniform

    def covered(mesh: Mesh, plain_share: float, repeats: float = 1.0, side: int = 160) -> Part:
        texture = textures.surface(rng, assets, float(rng.choice([0.3, 0.6, 1])), plain_share, side)
        uv = mesh.uv @ rotation(z=float(rng.choice([0, np.pi / 2, u(0, np.pi)])))[:2, :2] * repeats
        return Part(replace(mesh, uv=uv), Material.PLASTIC, texture, 10 ** u(-1.3, -0.25))

    size, middle, thickness = table.high - table.low, (table.low + table.high) / 2, u(0.015, 0.05)
    top = covered(shapes.box(size[0], size[1], thickness).moved(middle[0], middle[1], -thickness), 0.28, size[0], 512)
    top = replace(
        top, mesh=replace(top.mesh, uv=top.mesh.uv * u(1, 3)), texture=textures.work_surface(rng, top.texture)
    )
    yield replace(top, material=Material.METAL, refractive_index=2.8, extinction=3.2) if rng.random() < 0.04 else top
    yield covered(shapes.box(10, 10, 0.1).moved(0, 0, table.floor_z - 0.1), 0.35, u(4, 16), 256)
    leg = finished(rng, shapes.box(0.04, 0.04, -table.floor_z - thickness), assets)
    for x, y in np.ndindex(2, 2):
        corner = table.low + 0.05 + (size - 0.1) * [x, y]
        yield replace(leg, mesh=leg.mesh.moved(corner[0], corner[1], table.floor_z))

    gaps = rng.choice([0, 0.15, 1.2], 2, p=[0.4, 0.35, 0.25]) * rng.random(2)
    walls = np.where(table.high > 0.7, u(0.25, 1.0, 2), table.high + gaps)
    for distance, turn, share in zip(walls, (-np.pi / 2, 0), (0.6, 0.85), strict=True):
        if rng.random() < share:
            wall = shapes.box(10, 0.1, u(0.7, 1.5) - table.floor_z).moved(0, 0.05, table.floor_z)
            parts = [covered(wall, 0.7, u(3, 12), 256), *(covered(mesh, 0.7) for mesh in _fittings(rng, table))]
            yield from (replace(p, mesh=p.mesh.moved(0, distance, 0).transformed(rotation(z=turn))) for p in parts)

    for _ in range(rng.integers(7)):
        axis, spot = rng.integers(2), u(table.low - 0.3, table.high + 0.3)
        spot[axis] = table.low[axis] - u(0.15, 0.7) if rng.random() < 0.55 else table.high[axis] + u(0.15, 0.9)
        meshes = _chair(rng) if rng.random() < 0.5 else [_bulky_thing(rng, -table.floor_z)]
        part, facing = covered(meshes[0], 0.7), rotation(z=u(0, 2 * np.pi))
        for mesh in meshes:
            yield replace(part, mesh=mesh.transformed(facing).moved(spot[0], spot[1], table.floor_z))

    for _ in range(rng.integers(4) if rng.random() < 0.4 else 0):  # equipment at the back of the table
        spot = u(table.low, table.high)
        if spot.max() > 0.35:
            mesh = shapes.box(u(0.1, 0.4), u(0.02, 0.2), u(0.03, 0.35)).transformed(rotation(z=u(0, np.pi)))
            yield finished(rng, mesh.moved(spot[0], spot[1], 0), assets)


def _fittings(rng: Generator, table: Table) -> Iterator[Mesh]:
    """Ducts, sockets, shelves and pictures on a wall at y = 0."""
    u = rng.uniform
    for _ in range(rng.integers(5)):
        length = float(rng.choice([u(0.06, 0.2), u(0.2, 0.9), 6]))
        yield shapes.box(length, 10 ** u(-2, -0.6), u(0.02, 0.25)).moved(u(-0.9, 0.9), 0, u(table.floor_z / 2, 0.5))


def _chair(rng: Generator) -> list[Mesh]:
    u = rng.uniform
    width, seat_z, back = u(0.38, 0.5), u(0.35, 0.5), u(0.25, 0.45)

    def pad(length: float) -> Mesh:
        if rng.random() < 0.3:
            return shapes.box(width, length, 0.03)
        return shapes.squared(shapes.ellipsoid(width / 2, u(0.05, 0.12)), u(2.3, 5), length / width)

    backrest = pad(back).transformed(rotation(x=u(1.3, 1.55))).moved(0, width / 2, seat_z + back / 2 + 0.06)
    angle = np.linspace(0, np.pi, 12)
    arch = np.column_stack([0.17 * np.cos(angle), (seat_z + rng.choice([0, 0.22])) * np.sin(angle).clip(0) ** 0.25])
    frame = shapes.tube(arch, u(0.01, 0.025)).transformed(rotation(z=np.pi / 2))
    return [pad(width).moved(0, 0, seat_z), backrest, frame.moved(width / 2, 0, 0), frame.moved(-width / 2, 0, 0)]


def _bulky_thing(rng: Generator, table_height: float) -> Mesh:
    width, height = rng.uniform(0.2, 0.5), rng.uniform(0.15, table_height + 0.15)
    if rng.random() < 0.6:
        return shapes.box(width, rng.uniform(0.2, 0.6), height)
    return shapes.cylinder(width / 2, height) if rng.random() < 0.4 else lump(rng, width / 2, height)
