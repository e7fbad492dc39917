"""Writes rendered frames as frame folders. A second run continues where the first stopped."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path

import torch
import yaml
from tqdm import tqdm

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.options import read_config
from cdpr_ros.core.parallel import in_workers
from cdpr_ros.datasets.ground_truth import DEPTH_FILES, normals_as_colours, write_frame_folder
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import RenderedFrame, Renderer

_RECIPE_FILE = "recipe.yaml"


def render_folders(out: Path, recipe: RenderRecipe, device: torch.device, workers: int = 0) -> None:
    renderer = Renderer(recipe)
    _check_same_recipe(out, recipe)
    missing = [number for number in range(recipe.scenes * recipe.views) if not _folder(out, recipe, number).exists()]
    scenes = list(renderer.by_scene(missing))
    for _ in tqdm(
        in_workers(partial(_write_scene, renderer, out, device), scenes, workers, device),
        total=len(scenes),
        unit="scene",
    ):
        pass


def _check_same_recipe(out: Path, recipe: RenderRecipe) -> None:
    """Existing frames are kept, so another recipe would silently mix two data sets."""
    earlier = next(map(read_config, out.glob(f"{recipe.seed}-*/{_RECIPE_FILE}")), {})
    if changed := [name for name, value in _lasting_fields(recipe).items() if earlier.get(name, value) != value]:
        raise InputError(f"{out} holds frames with another {', '.join(changed)}; choose another --out or --seed")


def _lasting_fields(recipe: RenderRecipe) -> dict[str, object]:
    return {name: value for name, value in asdict(recipe).items() if name not in ("scenes", "views")}


def _write_scene(renderer: Renderer, out: Path, device: torch.device, numbers: list[int]) -> None:
    for number, frame in zip(numbers, renderer.frames(numbers, device), strict=True):
        write_folder(folder := _folder(out, renderer.recipe, number), frame)
        (folder / _RECIPE_FILE).write_text(yaml.safe_dump(_lasting_fields(renderer.recipe)))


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
