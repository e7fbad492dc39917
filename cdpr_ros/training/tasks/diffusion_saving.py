"""Writes diffusion checkpoints in the CDPR authors' layout."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import diffusers
import torch
from safetensors.torch import save_file

from cdpr_ros.core.writing import atomically, write_json
from cdpr_ros.models.diffusion.checkpoint import INDEX_FILE, DiffusionParts

_CLASSES = {
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "scheduler": ["diffusers", "DDIMScheduler"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
}


def save_checkpoint(folder: Path, parts: DiffusionParts, start: Path, gate_file: str | None) -> None:
    """The frozen parts are copied from `start`. Without the authors' gate, a checkpoint cannot get onto a robot."""
    for name in ("vae", "text_encoder", "tokenizer"):
        if not (folder / name).exists():
            with atomically(folder / name) as copy:
                shutil.copytree(start / name, copy, dirs_exist_ok=True, copy_function=shutil.copyfile)
    parts.scheduler.save_config(folder / "scheduler")
    save_network(folder / "unet", parts.unet)
    if gate_file:
        with atomically(folder / gate_file) as path, path.open("wb") as file:
            torch.save({name: value.cpu().contiguous() for name, value in parts.gate.state_dict().items()}, file)
    index = {
        "_class_name": "CDPRPipeline",  # their CDPRDepthPipeline ignores the polarization
        "_diffusers_version": diffusers.__version__,
        "default_denoising_steps": parts.default_steps,
        "default_processing_resolution": parts.trained_side,
        "scale_invariant": True,
        "shift_invariant": True,
    }
    target = {"prediction_type": "normals"} if parts.target == "normals" else {}
    write_json(folder / INDEX_FILE, index | _CLASSES | target)


def save_network(folder: Path, network: Any) -> None:
    """As diffusers does, but atomically."""
    network.save_config(folder)
    with atomically(folder / "diffusion_pytorch_model.safetensors") as path:
        save_file({name: value.contiguous() for name, value in network.state_dict().items()}, path, {"format": "pt"})
