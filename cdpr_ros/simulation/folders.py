"""Writes rendered frames as frame folders. A second run continues where the first stopped."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import torch
from tqdm import tqdm

from cdpr_ros.core.parallel import in_workers
from cdpr_ros.datasets.ground_truth import DEPTH_FILES, normals_as_colours, write_frame_folder
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import RenderedFrame, Renderer


def render_folders(out: Path, recipe: RenderRecipe, device: torch.device, workers: int = 0) -> None:
    renderer = Renderer(recipe)
    missing = [number for number in range(recipe.scenes * recipe.views) if not _folder(out, recipe, number).exists()]
    scenes = list(renderer.by_scene(missing))
    for _ in tqdm(
        in_workers(partial(_write_scene, renderer, out, device), scenes, workers, device),
        total=len(scenes),
        unit="scene",
    ):
        pass


def _write_scene(renderer: Renderer, out: Path, device: torch.device, numbers: list[int]) -> None:
    for number, frame in zip(numbers, renderer.frames(numbers, device), strict=True):
        write_folder(_folder(out, renderer.recipe, number), frame)


def _folder(out: Path, recipe: RenderRecipe, number: int) -> Path:
    return out / f"{recipe.seed}-{number // recipe.views:05}-{number % recipe.views}"


def write_folder(folder: Path, frame: RenderedFrame) -> None:
    traced = frame.traced
    images = {
        "raw": frame.raw.cpu().numpy(),
        "sensor_depth": depth_as_uint16(frame.sensor_depth_m, units_per_metre=1000),
        "depth": depth_as_uint16(traced.depth_m.cpu().numpy(), DEPTH_FILES["depth.png"]),
        "normals": normals_as_colours(traced.normals.permute(1, 2, 0).cpu().numpy()),
        "material": traced.material.byte().cpu().numpy(),
        "instances": traced.instances.cpu().numpy(),
    }
    write_frame_folder(folder, images, frame.camera, frame.view.table_plane, frame.view.pose, frame.objects)
