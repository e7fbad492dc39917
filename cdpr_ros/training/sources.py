"""Where training frames come from: frame folders, or the renderer itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from cdpr_ros.errors import InputError
from cdpr_ros.io.frames import read_frame
from cdpr_ros.polarization.image import PolarImage, decode, develop
from cdpr_ros.resampling import Size
from cdpr_ros.training.parallel import in_workers
from cdpr_ros.training.recipes import RenderRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.truth import find_folders, read_truth

_NEAREST_M = 0.1  # a random camera sometimes ends up inside the furniture


class Source(Protocol):
    def __len__(self) -> int: ...

    def samples(self, indices: Sequence[int], size: Size, device: torch.device) -> Iterator[Samples]: ...


class FolderSource:
    def __init__(self, roots: Sequence[Path], workers: int = 0) -> None:
        folders = find_folders(roots)
        self._folders = [folders[index] for index in np.random.default_rng(0).permutation(len(folders))]
        self._workers = workers

    def __len__(self) -> int:
        return len(self._folders)

    def samples(self, indices: Sequence[int], size: Size, device: torch.device) -> Iterator[Samples]:
        return in_workers(partial(read_sample, size=size), [self._folders[i] for i in indices], self._workers, device)


class RenderedSource:
    def __init__(self, recipe: RenderRecipe, workers: int = 0) -> None:
        from cdpr_ros.training.rendering.frames import Renderer

        self._renderer = Renderer(recipe, workers)
        self._length = recipe.scenes * recipe.views

    def __len__(self) -> int:
        return self._length

    def samples(self, indices: Sequence[int], size: Size, device: torch.device) -> Iterator[Samples]:
        for frame in self._renderer.frames(indices, device):
            image, truth = PolarImage(*develop(frame.raw, frame.pattern, 255, size, white_balance=False)), frame.traced
            depth_m = truth.depth_m * (truth.depth_m > _NEAREST_M)
            yield Samples.of_frame(image, frame.camera, depth_m, truth.normals, truth.glass, frame.table_plane, size)


def read_sample(folder: Path, size: Size) -> Samples:
    frame, truth = read_frame(folder), read_truth(folder)
    if frame.camera is None or frame.camera.distortion:
        raise InputError(f"{folder} needs a camera_info.yaml without distortion to be trained on")
    image = decode(frame.picture, size, "auto", torch.device("cpu"))
    normals = torch.zeros(3, *size) if truth.normals is None else torch.from_numpy(truth.normals).permute(2, 0, 1)
    depth_m, glass = torch.from_numpy(truth.depth_m), torch.from_numpy(truth.glass)
    return Samples.of_frame(image, frame.camera, depth_m, normals, glass, frame.table_plane, size)
