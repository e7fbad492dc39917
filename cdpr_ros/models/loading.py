"""From the `model` setting to a model that is ready to run."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError

from cdpr_ros.errors import ModelError
from cdpr_ros.models.compact import CompactModel
from cdpr_ros.models.compact_checkpoint import BUNDLED
from cdpr_ros.models.hub import Loaded, load_from_hub
from cdpr_ros.models.interface import Model
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.settings import Settings

_PUBLISHED = {
    "cdpr": "RongJia1/CDPR-checkpoint/checkpoint/depth/CDPR-CNNv1",
    "cdpr-standard": "RongJia1/CDPR-checkpoint/checkpoint/depth/CDPR-CNN",
}


def resolve_name(name: str, runtime: Runtime) -> str:
    if name != "auto":
        return name
    return "cdpr" if runtime.suits_diffusion else "compact"


def load_model(name: str, settings: Settings, runtime: Runtime) -> Model:
    def load(folder: Path) -> Model:
        if (folder / "config.json").exists():
            return CompactModel(folder, runtime, settings.resolution)
        if (folder / "unet").exists():
            return _load_diffusion(folder, settings, runtime)
        raise FileNotFoundError("it holds neither a compact model's config.json nor a diffusion model's unet folder")

    if name != "compact" and not (name in _PUBLISHED or Path(name).expanduser().is_dir() or _is_hub_name(name)):
        raise ModelError(f"model must be auto, compact, {', '.join(_PUBLISHED)}, a folder or a hub name; not {name!r}")
    try:
        return load(BUNDLED) if name == "compact" else _load_named(_PUBLISHED.get(name, name), load)
    except pickle.UnpicklingError as error:
        raise ModelError(f"model {name} has a weights file that is damaged or holds more than tensors") from error
    except (OSError, ValueError, TypeError, RuntimeError, EOFError, SafetensorError) as error:
        raise ModelError(f"cannot load model {name}: {error}. Fetch it again, or set model to compact.") from error


def _is_hub_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+", name) is not None


def _load_named(name: str, load: Callable[[Path], Loaded]) -> Loaded:
    folder = Path(name).expanduser()
    return load_from_hub(name, load) if _is_hub_name(name) and not folder.is_dir() else load(folder)


def _load_diffusion(folder: Path, settings: Settings, runtime: Runtime) -> Model:
    # Importing diffusers takes seconds, which users of the compact model should not pay.
    from cdpr_ros.models.cdpr import CdprModel
    from cdpr_ros.models.diffusion import DiffusionSampler
    from cdpr_ros.models.diffusion_checkpoint import load_parts, load_tiny_autoencoder

    is_fast = settings.preset == "fast"
    vae = _load_named(settings.tiny_autoencoder, load_tiny_autoencoder) if is_fast else None
    parts = load_parts(folder, runtime.dtype, vae)
    if is_fast and not parts.is_accelerated:
        raise ModelError("preset fast needs a checkpoint that was trained for few steps, such as model cdpr")
    sampler = DiffusionSampler(parts, runtime, settings.steps or int(is_fast), settings.seed)
    return CdprModel(sampler, CompactModel(BUNDLED, runtime), settings.resolution, settings.ensemble)
