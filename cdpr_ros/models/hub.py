"""Models from the Hugging Face hub."""

from __future__ import annotations

import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import TypeVar

import torch
from huggingface_hub import list_repo_files, snapshot_download, try_to_load_from_cache
from safetensors import SafetensorError

from cdpr_ros.core.errors import ModelError

Loaded = TypeVar("Loaded")

_INDEX_FILES = ("model_index.json", "config.json")


def load_named(name: str, load: Callable[[Path], Loaded], built_in: Mapping[str, str | Path] | None = None) -> Loaded:
    """Call `load` on a folder, or on the local copy of a hub model, and say what is wrong with its files."""
    location = str((built_in or {}).get(name, name))
    folder = Path(location).expanduser()
    if not (folder.is_dir() or re.fullmatch(r"\w[\w.-]*(/[\w.-]+)+", location)):
        raise ModelError(f"a model is {', '.join([*(built_in or ()), 'a folder'])} or a hub name, and {name!r} is none")
    try:
        return load(folder) if folder.is_dir() else load_from_hub(location, load)
    except torch.OutOfMemoryError as error:
        raise ModelError(f"the GPU has too little free memory for model {name}; free some, or use compact") from error
    except pickle.UnpicklingError as error:
        raise ModelError(f"model {name} has a weights file that is damaged or holds more than tensors") from error
    except (OSError, ValueError, TypeError, RuntimeError, EOFError, SafetensorError) as error:
        raise ModelError(f"cannot load model {name}: {error}. Fetch it again, or choose another.") from error


def load_from_hub(name: str, load: Callable[[Path], Loaded], revision: str | None = None) -> Loaded:
    """Call `load` on the local copy of `owner/repository[/subfolder]`. A complete copy needs no network."""
    parts = name.split("/")
    repository, subfolder = "/".join(parts[:2]), PurePosixPath(*parts[2:])
    for index in _INDEX_FILES:
        cached = try_to_load_from_cache(repository, str(subfolder / index), revision=revision)
        if isinstance(cached, str):
            with suppress(OSError, ValueError):  # an interrupted download, which is completed below
                return load(Path(cached).parent)
    try:
        files = needed_files(list_repo_files(repository, revision=revision), subfolder)
        snapshot = snapshot_download(repository, revision=revision, allow_patterns=files)
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot download {name} from huggingface.co ({cause}). Check the name and the network, "
            "or copy ~/.cache/huggingface from a machine on which this model has run."
        ) from error
    return load(Path(snapshot, subfolder))


def needed_files(names: Sequence[str], subfolder: PurePosixPath) -> list[str]:
    """The files under `subfolder`, with only one copy of each network's weights."""
    if not any(str(subfolder / index) in names for index in _INDEX_FILES):
        models = [str(PurePosixPath(name).parent) for name in names if name.endswith(_INDEX_FILES[0])]
        raise ModelError(f"no model in '{subfolder}'; folders that hold one: {', '.join(models) or 'none'}")
    paths = [path for path in map(PurePosixPath, names) if path.is_relative_to(subfolder) and ".fp16." not in path.name]
    safe_folders = {path.parent for path in paths if path.suffix == ".safetensors"}
    return [
        str(path)
        for path in paths
        if path.suffix in (".json", ".txt", ".safetensors", ".pth")
        or (path.suffix == ".bin" and path.parent not in safe_folders)
    ]
