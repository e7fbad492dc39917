"""Writes rendered frames as frame folders. A second run continues where the first stopped."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from cdpr_ros.datasets.ground_truth import DEPTH_FILES, normals_as_colours, write_frame_folder
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import RenderedFrame, Renderer


def render_folders(out: Path, recipe: RenderRecipe, device: torch.device, workers: int = 0) -> None:
    folders = [out / f"{recipe.seed}-{scene:05}-{view}" for scene, view in np.ndindex(recipe.scenes, recipe.views)]
    missing = [number for number, folder in enumerate(folders) if not folder.exists()]
    frames = Renderer(recipe, workers).frames(missing, device)
    for number, frame in zip(tqdm(missing, unit="frame"), frames, strict=True):
        write_folder(folders[number], frame)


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
