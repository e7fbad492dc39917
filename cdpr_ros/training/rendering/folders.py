"""Writes rendered frames as frame folders. A second run continues where the first stopped."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from tqdm import tqdm

from cdpr_ros.io.calibration import write_camera
from cdpr_ros.io.images import depth_as_uint16
from cdpr_ros.training.recipes import RenderRecipe
from cdpr_ros.training.rendering.frames import RenderedFrame, Renderer
from cdpr_ros.training.rendering.sensors import record_depth_m
from cdpr_ros.training.truth import DEPTH_UNITS_PER_METRE


def render_folders(out: Path, recipe: RenderRecipe, device: torch.device, workers: int = 0) -> None:
    folders = [out / f"{recipe.seed}-{scene:05}-{view}" for scene, view in np.ndindex(recipe.scenes, recipe.views)]
    missing = [number for number, folder in enumerate(folders) if not folder.exists()]
    frames = Renderer(recipe, workers).frames(missing, device)
    for number, frame in zip(tqdm(missing, unit="frame"), frames, strict=True):
        write_folder(folders[number], frame, np.random.default_rng([recipe.seed, number]))


def write_folder(folder: Path, frame: RenderedFrame, rng: Generator) -> None:
    traced = frame.traced
    images = {
        "raw": frame.raw.cpu().numpy(),
        "sensor_depth": depth_as_uint16(record_depth_m(traced, rng), units_per_metre=1000),
        "depth": depth_as_uint16(traced.depth_m.cpu().numpy(), DEPTH_UNITS_PER_METRE),
        "normals": ((traced.normals.flip(0).permute(1, 2, 0) + 1) * 127.5).round().byte().cpu().numpy(),
        "material": traced.material.byte().cpu().numpy(),
    }
    unfinished = folder.with_name(f".{folder.name}")  # an interrupted run leaves no half-written frame
    unfinished.mkdir(parents=True, exist_ok=True)
    for name, image in images.items():
        (unfinished / f"{name}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())
    write_camera(unfinished / "camera_info.yaml", frame.camera)
    np.savetxt(unfinished / "table_plane.txt", [frame.table_plane], fmt="%.6f")
    unfinished.rename(folder)
