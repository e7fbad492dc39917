"""Random frames. A frame depends only on the recipe and its own number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.parallel import in_workers
from cdpr_ros.polarization.image import COLOUR_SENSOR
from cdpr_ros.polarization.mosaic import Pattern
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene, random_view
from cdpr_ros.simulation.scenes.scene import View
from cdpr_ros.simulation.sensors import record_mosaic
from cdpr_ros.simulation.tracer.packed_scene import PackedScene, pack_scene
from cdpr_ros.simulation.tracer.tracer import TracedImage, Tracer

_RAW_SCALES = (2, 3, 3, 4, 4, 5)
_MONO_SHARE = 0.25
_CAUSTIC_SHARE = 0.45


@dataclass(frozen=True)
class RenderedFrame:
    raw: Tensor  # (H, W) uint8
    pattern: Pattern
    camera: Camera  # of `raw`
    table_plane: tuple[float, ...]
    traced: TracedImage


class Renderer:
    def __init__(self, recipe: RenderRecipe, workers: int = 0) -> None:
        self._recipe, self._assets, self._workers = recipe, Assets.named_in(recipe), workers

    def frames(self, numbers: Sequence[int], device: torch.device) -> Iterator[RenderedFrame]:
        """Frame `scene * views + view` for each of `numbers`."""
        recipe = self._recipe
        by_scene = [(scene, list(group)) for scene, group in groupby(numbers, lambda number: number // recipe.views)]
        stages = in_workers(self._stage, [scene for scene, _ in by_scene], self._workers, device)
        for stage, (scene, group) in zip(stages, by_scene, strict=True):
            tracer = Tracer(stage, device)
            for number in group:
                rng = np.random.default_rng([recipe.seed, scene, number % recipe.views + 1])
                yield render_frame(tracer, random_view(rng, recipe.upright), recipe, rng)

    def _stage(self, scene: int) -> PackedScene:
        rng = np.random.default_rng([self._recipe.seed, scene])
        return pack_scene(random_scene(rng, self._assets, self._recipe.room))


def render_frame(tracer: Tracer, view: View, recipe: RenderRecipe, rng: Generator) -> RenderedFrame:
    # All are drawn whatever the recipe says, so that a mono and a colour set show the same light.
    scale, is_colour = int(rng.choice(_RAW_SCALES)), rng.random() > _MONO_SHARE
    caustics = rng.uniform(0, recipe.caustics) * (rng.random() < _CAUSTIC_SHARE)
    traced = tracer.trace(view, (recipe.height, recipe.width), recipe.samples, int(rng.integers(2**31)), caustics)
    pattern = Pattern("rggb" if recipe.sensor == COLOUR_SENSOR or (recipe.sensor == "mixed" and is_colour) else "")
    raw = record_mosaic(traced.stokes, recipe.raw_scale or scale, pattern, rng)
    return RenderedFrame(raw, pattern, view.camera(raw.shape[1], raw.shape[0]), view.table_plane, traced)
