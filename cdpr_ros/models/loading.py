"""From the settings to a model that is ready to run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.settings import Settings
from cdpr_ros.models.compact.checkpoint import BUNDLED
from cdpr_ros.models.compact.model import CompactModel
from cdpr_ros.models.hub import load_named
from cdpr_ros.models.interface import Model
from cdpr_ros.models.runtime import Runtime

# Importing diffusers takes seconds, which users of the compact model should not pay.
if TYPE_CHECKING:
    from cdpr_ros.models.diffusion.normals import NormalsModel
    from cdpr_ros.models.diffusion.sampler import DiffusionSampler

BUILT_IN: dict[str, str | Path] = {
    "compact": BUNDLED,
    "cdpr": "RongJia1/CDPR-checkpoint/checkpoint/depth/CDPR-CNNv1",
    "cdpr-standard": "RongJia1/CDPR-checkpoint/checkpoint/depth/CDPR-CNN",
}


def resolve_name(name: str) -> str:
    """The same on every machine, so that a robot's behaviour does not depend on its free GPU memory."""
    return "compact" if name == "auto" else name


def load_model(name: str, settings: Settings, runtime: Runtime) -> Model:
    return load_named(name, lambda folder: _load_depth_model(folder, settings, runtime), BUILT_IN)


def load_normals_model(settings: Settings, runtime: Runtime) -> NormalsModel:
    from cdpr_ros.models.diffusion.normals import NormalsModel

    sampler = load_named(settings.normals_model, lambda folder: _load_sampler(folder, "normals", settings, runtime))
    return NormalsModel(sampler, settings.ensemble)


def _load_depth_model(folder: Path, settings: Settings, runtime: Runtime) -> Model:
    if (folder / "config.json").exists():
        return CompactModel(folder, runtime, settings.resolution)
    if not (folder / "unet").exists():
        raise FileNotFoundError("it holds neither a compact model's config.json nor a diffusion model's unet folder")
    from cdpr_ros.models.diffusion.model import CdprModel

    sampler = _load_sampler(folder, "depth", settings, runtime)
    return CdprModel(sampler, CompactModel(BUNDLED, runtime), settings.ensemble, settings.paint_over)


def _load_sampler(folder: Path, target: str, settings: Settings, runtime: Runtime) -> DiffusionSampler:
    from cdpr_ros.models.diffusion.checkpoint import load_parts, load_tiny_autoencoder
    from cdpr_ros.models.diffusion.sampler import DiffusionSampler

    is_fast = settings.preset == "fast" and target == "depth"
    vae = load_named(settings.tiny_autoencoder, load_tiny_autoencoder) if is_fast else None
    parts = load_parts(folder, runtime.dtype, vae)
    if parts.target != target:
        raise ModelError(
            f"{folder} gives {parts.target}; use model for a depth checkpoint and normals_model for normals"
        )
    if is_fast and not parts.is_accelerated:
        raise ModelError("preset fast needs a checkpoint that was trained for few steps, such as model cdpr")
    return DiffusionSampler(parts, runtime, settings.steps or int(is_fast), settings.seed, settings.resolution)
