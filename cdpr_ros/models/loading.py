"""From the `model` setting to a model that is ready to run."""

from __future__ import annotations

import pickle
import re
from pathlib import Path

from safetensors import SafetensorError

from cdpr_ros.errors import ModelError
from cdpr_ros.models.compact import CompactModel
from cdpr_ros.models.compact_checkpoint import BUNDLED
from cdpr_ros.models.hub import load_from_hub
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

    folder = BUNDLED if name == "compact" else Path(name).expanduser()
    try:
        if name == "compact" or (name not in _PUBLISHED and folder.is_dir()):
            return load(folder)
        if name in _PUBLISHED or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+", name):
            return load_from_hub(_PUBLISHED.get(name, name), load)
    except pickle.UnpicklingError as error:
        raise ModelError(f"model {name} has a weights file that is damaged or holds more than tensors") from error
    except (OSError, ValueError, TypeError, RuntimeError, EOFError, SafetensorError) as error:
        raise ModelError(f"cannot load model {name}: {error}. Fetch it again, or set model to compact.") from error
    raise ModelError(f"model must be auto, compact, {', '.join(_PUBLISHED)}, a folder or a hub name; {name!r} is none")


def _load_diffusion(folder: Path, settings: Settings, runtime: Runtime) -> Model:
    # Importing diffusers takes seconds, which users of the compact model should not pay.
    from cdpr_ros.models.cdpr import CdprModel
    from cdpr_ros.models.diffusion import DiffusionSampler
    from cdpr_ros.models.diffusion_checkpoint import load_parts

    sampler = DiffusionSampler(load_parts(folder), runtime, settings.steps, settings.seed)
    return CdprModel(sampler, CompactModel(BUNDLED, runtime), settings.resolution, settings.ensemble)
