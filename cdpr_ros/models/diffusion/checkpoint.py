"""The authors' checkpoint layout: a diffusers folder plus the gate's state dict."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, AutoencoderTiny, DDIMScheduler, UNet2DConditionModel
from torch import Tensor
from transformers import CLIPTextModel, CLIPTokenizer

from cdpr_ros.models.gate import Gate

GATE_FILE, INDEX_FILE = "confidence_predictor.pth", "model_index.json"
_PAPER_SIDE = 768
_HOLE = 4096  # values


@dataclass(frozen=True)
class DiffusionParts:
    vae: Any
    unet: Any
    scheduler: Any
    gate: Gate
    empty_prompt: Tensor  # (1, 2, C)
    target: str  # depth or normals
    trained_side: int

    @property
    def is_accelerated(self) -> bool:
        """Whether it was trained to need only a few steps."""
        return self.scheduler.config.timestep_spacing == "trailing"

    @property
    def default_steps(self) -> int:
        return 4 if self.is_accelerated else 50


def load_parts(
    folder: Path, unet_dtype: torch.dtype = torch.float32, vae: Any = None, needs_gate: bool = True
) -> DiffusionParts:
    """Loads each component separately, because the index names a pipeline class that only the authors' code has."""
    for name in ("vae", "unet", "scheduler", "text_encoder", "tokenizer"):
        if not (folder / name).exists():
            raise FileNotFoundError(f"{name} is missing")
    gate = Gate()
    if (folder / GATE_FILE).exists():
        gate.load_state_dict(torch.load(folder / GATE_FILE, map_location="cpu", weights_only=True))
    elif needs_gate:
        raise FileNotFoundError(f"{GATE_FILE} is missing")
    index = json.loads((folder / INDEX_FILE).read_bytes()) if (folder / INDEX_FILE).exists() else {}
    empty_prompt = _encode_empty_prompt(folder)
    return DiffusionParts(
        vae=vae or _load_strict(AutoencoderKL, folder / "vae"),
        unet=_load_strict(UNet2DConditionModel, folder / "unet", torch_dtype=unet_dtype),
        scheduler=DDIMScheduler.from_pretrained(folder / "scheduler"),
        gate=gate,
        empty_prompt=empty_prompt,
        target="normals" if index.get("prediction_type") == "normals" else "depth",
        trained_side=index.get("default_processing_resolution") or _PAPER_SIDE,
    )


def load_tiny_autoencoder(folder: Path) -> Any:
    return _load_strict(AutoencoderTiny, folder)


def _load_strict(kind: Any, folder: Path, **options: Any) -> Any:
    """Raises on missing weights. The libraries would only warn, and leave them randomly initialized."""
    network, report = kind.from_pretrained(
        folder, use_safetensors=any(folder.glob("*.safetensors")), output_loading_info=True, **options
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"{folder.name} lacks {len(missing)} of its weights, such as {missing[0]}")
    if any(map(_has_hole, network.parameters())):
        raise ValueError(f"{folder.name} is damaged: a part of its weights is zero; download or copy it again")
    return network


def _has_hole(weights: Tensor) -> bool:
    """These files have no checksum, but training never leaves a long run of zeros among other values."""
    values = weights.flatten()
    is_filled = values[: len(values) // _HOLE * _HOLE].view(-1, _HOLE)[:, ::17].any(1)
    return bool(is_filled.any() and not is_filled.all())


@torch.no_grad()
def _encode_empty_prompt(folder: Path) -> Tensor:
    """It never changes, so the text encoder need not stay in memory."""
    if not any((folder / "tokenizer" / name).exists() for name in ("vocab.json", "tokenizer.json")):
        raise FileNotFoundError("tokenizer/vocab.json is missing")  # transformers would make up an empty vocabulary
    tokens = CLIPTokenizer.from_pretrained(folder / "tokenizer")("", return_tensors="pt").input_ids
    return _load_strict(CLIPTextModel, folder / "text_encoder").float()(tokens)[0]
