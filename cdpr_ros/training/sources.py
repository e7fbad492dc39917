"""Where training frames come from: stored ones, or the renderer itself."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from tqdm import tqdm

from cdpr_ros.core.errors import AnchorError, InputError
from cdpr_ros.core.parallel import in_workers
from cdpr_ros.core.resampling import Size
from cdpr_ros.datasets.examples import Example
from cdpr_ros.polarization.image import PolarImage, decode, develop
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.training.samples import Samples

CALIBRATION, MATERIAL, NORMALS = "a camera_info.yaml without distortion", "a material.png", "a normals.png"


class StoredSource:
    def __init__(self, examples: Sequence[Example], needs: Collection[str] = (), workers: int = 0) -> None:
        """`needs` holds those of CALIBRATION, MATERIAL and NORMALS without which a frame is refused."""
        self._examples = [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]
        self._needs, self._workers = needs, workers

    def __len__(self) -> int:
        return len(self._examples)

    def samples(self, indices: Iterable[int], size: Size, device: torch.device) -> Iterator[Samples]:
        return in_workers(partial(self._read, size=size), indices, self._workers, device)

    def _read(self, index: int, size: Size, spares: int = 3) -> Samples:
        """One damaged frame must not end a run of days. Several in a row mean that the data set is wrong."""
        try:
            return read_sample(self._examples[index % len(self)], size, self._needs)
        except InputError as error:
            if not spares:
                raise
            tqdm.write(f"{error}; the next frame takes its place", sys.stderr)
            return self._read(index + 1, size, spares - 1)


class RenderedSource:
    def __init__(self, recipe: RenderRecipe, workers: int = 0) -> None:
        from cdpr_ros.simulation.renderer import Renderer

        self._renderer, self._workers = Renderer(recipe), workers

    def __len__(self) -> int:
        return self._renderer.recipe.scenes * self._renderer.recipe.views

    def samples(self, indices: Iterable[int], size: Size, device: torch.device) -> Iterator[Samples]:
        render = partial(self._render, size=size, device=device)
        return chain.from_iterable(in_workers(render, self._renderer.by_scene(indices), self._workers, device))

    def _render(self, numbers: list[int], size: Size, device: torch.device) -> list[Samples]:
        samples = []
        for frame in self._renderer.frames(numbers, device):
            rgb, stokes, _ = develop(frame.raw, frame.pattern, 255, size, white_balance=False)
            image = PolarImage(rgb.cpu(), stokes.cpu())
            samples.append(Samples.of_frame(frame.frame, image, frame.ground_truth, size))
        return samples


def read_sample(example: Example, size: Size, needs: Collection[str] = ()) -> Samples:
    try:
        frame, truth = example.read()
        camera = frame.camera if frame.camera and not frame.camera.distortion else None
        parts = {CALIBRATION: camera, MATERIAL: truth.glass, NORMALS: truth.normals}
        if missing := [need for need in needs if parts[need] is None]:
            raise InputError(f"it needs {' and '.join(missing)} to train this model")
        return Samples.of_frame(frame, decode(frame.picture, size, "auto", torch.device("cpu")), truth, size)
    except (InputError, AnchorError) as error:
        raise InputError(f"{example.path}: {error}") from error
