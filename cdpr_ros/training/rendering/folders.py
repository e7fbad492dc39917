"""Renders scenes into frame folders. Seeded, and a second run continues where the first stopped."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from tqdm import trange

from cdpr_ros.camera import Camera
from cdpr_ros.errors import InputError
from cdpr_ros.io.calibration import write_camera
from cdpr_ros.io.images import depth_as_uint16
from cdpr_ros.training.recipes import RenderRecipe
from cdpr_ros.training.rendering.layout import View, random_scene, random_view
from cdpr_ros.training.rendering.sensors import record_depth_m, record_mosaic
from cdpr_ros.training.rendering.stage import Stage
from cdpr_ros.training.rendering.tracer import focal_length_px, trace_stokes, trace_surfaces


def render_folders(out: Path, recipe: RenderRecipe) -> None:
    photographs = _files(recipe.textures, {".png", ".jpg", ".jpeg"})
    panoramas = _files(recipe.lighting, {".hdr"})
    for scene in trange(recipe.scenes, unit="scene"):
        folders = [out / f"{recipe.seed}-{scene:05}-{view}" for view in range(recipe.views)]
        if all(folder.exists() for folder in folders):
            continue
        stage = Stage(random_scene(np.random.default_rng([recipe.seed, scene]), photographs, panoramas))
        for view, folder in enumerate(folders):
            if not folder.exists():
                rng = np.random.default_rng([recipe.seed, scene, view + 1])
                render_folder(folder, stage, random_view(rng), recipe, rng)


def render_folder(folder: Path, stage: Stage, view: View, recipe: RenderRecipe, rng: Generator) -> None:
    width, height = recipe.width, recipe.height
    stokes = trace_stokes(stage, view, width, height, recipe.samples, int(rng.integers(2**31)))
    surfaces = trace_surfaces(stage, view, width, height)
    images = {
        "raw": record_mosaic(stokes, recipe.raw_scale, recipe.sensor == "imx250myr", rng),
        "sensor_depth": depth_as_uint16(record_depth_m(surfaces, rng), units_per_metre=1000),
        "depth": depth_as_uint16(surfaces.depth_m, units_per_metre=10_000),
        "normals": ((surfaces.normals[..., ::-1] + 1) * 127.5).round().astype(np.uint8),
        "material": np.select([surfaces.glass, surfaces.metal], [255, 128]).astype(np.uint8),
    }
    unfinished = folder.with_name(f".{folder.name}")  # an interrupted run leaves no half-written frame
    unfinished.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        cv2.imwrite(str(unfinished / f"{name}.png"), image)
    camera = Camera.centred(width, height, focal_length_px(view, width))
    write_camera(unfinished / "camera_info.yaml", camera.resized(*images["raw"].shape))
    np.savetxt(unfinished / "table_plane.txt", view.table_plane[None], fmt="%.6f")
    unfinished.rename(folder)


def _files(folder: str, suffixes: set[str]) -> list[Path]:
    if not folder:
        return []
    files = sorted(path for path in Path(folder).rglob("*") if path.suffix.lower() in suffixes)
    if not files:
        raise InputError(f"{folder} holds no {' or '.join(sorted(suffixes))} file")
    return files
