"""A scene description loaded into Mitsuba."""

from __future__ import annotations

from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from cdpr_ros.errors import CdprError
from cdpr_ros.training.rendering.layout import Part, Scene

_OLDEST_LLVM = 16  # older ones abort the process on polarized kernels


class Stage:
    def __init__(self, scene: Scene) -> None:
        _start_mitsuba()
        meshes = {f"part{index}": _mesh(part) for index, part in enumerate(scene.parts)}
        opaque = {
            name: mesh
            for (name, mesh), part in zip(meshes.items(), scene.parts, strict=True)
            if part.material != "glass"
        }
        z_up = mi.ScalarTransform4f().rotate([1, 0, 0], 90)
        sky = {"type": "envmap", "bitmap": _bitmap(scene.sky), "to_world": z_up}
        self.whole = mi.load_dict({"type": "scene", "sky": sky, **meshes}, optimize=False)
        self.without_glass = mi.load_dict({"type": "scene", **opaque}, optimize=False)


def can_render() -> bool:
    return bool(dr.has_backend(dr.JitBackend.LLVM) and dr.detail.llvm_version()[0] >= _OLDEST_LLVM)


def _start_mitsuba() -> None:
    if not can_render():
        raise CdprError(
            f"rendering needs LLVM {_OLDEST_LLVM} or newer: install it (apt install libllvm19), "
            "and if an older one is found first, name the new library in DRJIT_LIBLLVM_PATH"
        )
    mi.set_variant("llvm_ad_spectral_polarized")


def _bitmap(rgb: np.ndarray) -> Any:
    return mi.Bitmap(np.ascontiguousarray(rgb, np.float32))


def _bsdf(part: Part) -> dict[str, Any]:
    tint = {"type": "rgb", "value": part.texture.mean((0, 1)).tolist()}
    if part.material == "glass":
        return {"type": "dielectric", "int_ior": part.refractive_index, "specular_transmittance": tint}
    if part.material == "metal":
        return {"type": "roughconductor", "material": "Al", "alpha": part.roughness, "specular_reflectance": tint}
    pattern = {"type": "bitmap", "bitmap": _bitmap(part.texture), "wrap_mode": "mirror"}
    reflectance = pattern if part.texture.size > 3 else tint
    return {"type": "pplastic", "diffuse_reflectance": reflectance, "alpha": part.roughness}


def _mesh(part: Part) -> Any:
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(_bsdf(part))
    vertices, faces, uv = part.mesh.vertices, part.mesh.faces, part.mesh.uv
    mesh = mi.Mesh("part", len(vertices), len(faces), properties, has_vertex_normals=True, has_vertex_texcoords=True)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = vertices.astype(np.float32).ravel()
    buffers["faces"] = faces.astype(np.uint32).ravel()
    buffers["vertex_texcoords"] = uv.astype(np.float32).ravel()
    buffers.update()
    return mesh
