"""The Numba path tracer beside Mitsuba 3, at equal noise, on random scenes with plain colours.

Noise is the RMS difference between two renders with different seeds, after clipping as a camera would.
It falls with the square root of the time, which gives the time that Mitsuba needs to reach ours.
An argument names another variant of Mitsuba, such as llvm_ad_spectral_polarized.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import mitsuba as mi
import numpy as np
import torch
from measuring import hardware

from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View
from cdpr_ros.simulation.scenes.views import random_view
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

SIZE, SAMPLES, SCENES = (120, 160), 16, 5


def with_numba(scene: Scene, view: View, seed: int) -> np.ndarray:
    return Tracer(pack_scene(scene), torch.device("cpu")).trace(view, SIZE, SAMPLES, seed).stokes.mean(1).numpy()


def with_mitsuba(scene: Scene, view: View, seed: int) -> np.ndarray:
    target = view.position + view.rotation[:, 2]
    pose = mi.ScalarTransform4f().look_at(view.position.tolist(), target.tolist(), (-view.rotation[:, 1]).tolist())
    film = {"type": "hdrfilm", "width": SIZE[1], "height": SIZE[0], "rfilter": {"type": "box"}}
    z_up = mi.ScalarTransform4f().rotate([1, 0, 0], 90)
    description = {
        "type": "scene",
        "integrator": {"type": "stokes", "integrator": {"type": "path", "max_depth": 16}},
        "sensor": {"type": "perspective", "fov": view.horizontal_fov_deg, "to_world": pose, "film": film},
        "sky": {"type": "envmap", "bitmap": mi.Bitmap(scene.sky.astype(np.float32)), "to_world": z_up},
    } | {f"part{number}": mitsuba_mesh(part) for number, part in enumerate(scene.parts)}
    image = np.array(mi.render(mi.load_dict(description), spp=SAMPLES, seed=seed))
    return image[..., 3:12].reshape(*SIZE, 3, 3).mean(-1).transpose(2, 0, 1)


def mitsuba_mesh(part: Part) -> Any:
    rough, colour = {"distribution": "ggx", "alpha": part.roughness}, float(min(part.texture.mean(), 0.95))
    materials = {
        Material.GLASS: {"type": "dielectric", "int_ior": part.refractive_index},
        Material.METAL: {"type": "roughconductor", "eta": part.refractive_index, "k": part.extinction} | rough,
        Material.PLASTIC: {"type": "pplastic", "diffuse_reflectance": colour} | rough,
    }
    properties = mi.Properties()
    properties["bsdf"] = mi.load_dict(materials[part.material])
    mesh = mi.Mesh("part", len(part.mesh.vertices), len(part.mesh.faces), has_vertex_normals=True, props=properties)
    buffers = mi.traverse(mesh)
    buffers["vertex_positions"] = part.mesh.vertices.astype(np.float32).ravel()
    buffers["faces"] = part.mesh.faces.astype(np.uint32).ravel()
    buffers.update()
    return mesh


def seconds_and_noise(render: Callable[[int], np.ndarray]) -> tuple[float, float]:
    """The time includes building the scene, which training pays for every few frames."""
    start = time.perf_counter()
    first, second = np.nan_to_num([render(1), render(2)])
    seconds, white = (time.perf_counter() - start) / 2, 3 * np.median(first[0] + second[0]) / 2
    return seconds, float(np.sqrt(np.square(first.clip(-white, white) - second.clip(-white, white)).mean()) / white)


def main() -> None:
    mi.set_variant(sys.argv[1] if len(sys.argv) > 1 else "scalar_spectral_polarized")
    print(f"{hardware()}, Mitsuba {mi.__version__} as {mi.variant()}")
    ratios = []
    for number in range(SCENES + 1):
        rng = np.random.default_rng([77, number])
        scene = random_scene(rng, Assets())
        parts = [replace(part, texture=np.full((1, 1, 3), part.texture.mean())) for part in scene.parts]
        scene, view = replace(scene, parts=parts), random_view(rng, scene.workspace)
        ours, theirs = (seconds_and_noise(partial(render, scene, view)) for render in (with_numba, with_mitsuba))
        if number:  # the first warms both up
            ratios.append(theirs[0] * theirs[1] ** 2 / (ours[0] * ours[1] ** 2))
            print(f"ours {ours[0]:.2f} s, noise {ours[1]:.3f}; Mitsuba {theirs[0]:.2f} s, noise {theirs[1]:.3f}")
    print(f"At equal noise, Mitsuba takes {median(ratios):.1f} times as long ({min(ratios):.1f} to {max(ratios):.1f}).")


if __name__ == "__main__":
    main()
