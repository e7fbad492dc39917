"""Reads users' meshes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from cdpr_ros.core.errors import InputError

MESH_SUFFIXES = (".stl", ".obj", ".ply", ".glb")
_EXTENT_M = (0.005, 0.6)
_MAX_TRIANGLES = 200_000


def read_mesh(path: Path) -> Any:
    """A `trimesh.Trimesh`."""
    import trimesh

    try:
        mesh: Any = trimesh.load(path, force="mesh")
    except Exception as error:  # each format's parser has its own
        raise InputError(f"{path} is not a readable mesh: {error}") from error
    if not 0 < len(mesh.faces) <= _MAX_TRIANGLES:
        raise InputError(f"{path} has {len(mesh.faces)} triangles; a mesh needs 1 to {_MAX_TRIANGLES}")
    extent = mesh.extents.max()
    if not _EXTENT_M[0] <= extent <= _EXTENT_M[1]:
        raise InputError(f"{path} is {extent:.4g} long; export it in metres, between 0.005 and 0.6 m")
    return mesh
