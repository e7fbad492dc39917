"""The user's own pictures, lighting and meshes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.meshes import MESH_SUFFIXES, read_mesh
from cdpr_ros.core.paths import files_under
from cdpr_ros.polarization.display import GAMMA
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.scenes.shapes import Mesh

_TEXTURE_SIDE = 256


class OpaqueMesh(NamedTuple):
    mesh: Mesh
    texture: np.ndarray | None  # (N, N, 3) uint8 sRGB, if its file has one


@dataclass(frozen=True)
class Assets:
    photographs: tuple[Path, ...] = ()
    panoramas: tuple[Path, ...] = ()
    glass_meshes: tuple[Mesh, ...] = ()
    opaque_meshes: tuple[OpaqueMesh, ...] = ()
    glass_mesh_share: float = RenderRecipe.glass_mesh_share

    @classmethod
    def named_in(cls, recipe: RenderRecipe) -> Assets:
        return cls(
            files_under(recipe.textures, (".png", ".jpg", ".jpeg")),
            files_under(recipe.lighting, (".hdr",)),
            tuple(
                _untextured(path, read_mesh(path), closed=True)
                for path in files_under(recipe.glass_meshes, MESH_SUFFIXES)
            ),
            tuple(_read_opaque(path) for path in files_under(recipe.opaque_meshes, MESH_SUFFIXES)),
            recipe.glass_mesh_share,
        )


def pick_picture(rng: Generator, files: tuple[Path, ...]) -> np.ndarray:
    """Linear RGB, 512 pixels wide. Shared: do not write to it."""
    return _read_picture(files[int(rng.integers(len(files)))])


@lru_cache(maxsize=64)
def _read_picture(path: Path) -> np.ndarray:
    is_panorama = path.suffix.lower() == ".hdr"
    picture = cv2.imread(str(path), cv2.IMREAD_UNCHANGED if is_panorama else cv2.IMREAD_COLOR)
    if picture is None:
        raise InputError(f"{path} is not a readable picture")
    rgb = cv2.resize(picture, (512, 256 if is_panorama else 512), interpolation=cv2.INTER_AREA)[..., ::-1]
    return rgb.copy() if is_panorama else (rgb / np.float32(255)) ** GAMMA


def _read_opaque(path: Path) -> OpaqueMesh:
    mesh = read_mesh(path)
    material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
    image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
    if image is None or uv is None:
        return OpaqueMesh(_untextured(path, mesh, closed=False), None)
    texture = np.asarray(image.convert("RGB").resize((_TEXTURE_SIDE, _TEXTURE_SIDE)))[::-1]  # v counts from the bottom
    return OpaqueMesh(Mesh(np.array(mesh.vertices), np.array(mesh.faces), np.array(uv)), texture)


def _untextured(path: Path, mesh: Any, closed: bool) -> Mesh:
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    if closed and not mesh.is_watertight:
        raise InputError(f"{path} has holes; glass needs a closed surface, with both sides of each wall")
    mesh.fix_normals()
    mesh = mesh.smooth_shaded
    vertices = np.array(mesh.vertices)
    return Mesh(vertices, np.array(mesh.faces), (vertices[:, :2] + vertices[:, 2:]) / mesh.extents.max())
