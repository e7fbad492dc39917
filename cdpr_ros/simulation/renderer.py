"""Random frames. A frame depends only on the recipe and its own number."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.frame import DepthReading, Frame, Mosaic
from cdpr_ros.polarization.image import COLOUR_SENSOR
from cdpr_ros.polarization.mosaic import Pattern
from cdpr_ros.simulation.depth_camera import record_depth_m
from cdpr_ros.simulation.polarization_camera import record_mosaic
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Scene, View
from cdpr_ros.simulation.scenes.views import close_up, random_view
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import TracedImage, Tracer

_RAW_SCALES = (2, 2, 3, 3, 4, 4)
_MONO_SHARE = 0.35
_CAUSTIC_SHARE = 0.45


@dataclass(frozen=True)
class RenderedFrame:
    raw: Tensor  # (H, W) uint8
    pattern: Pattern
    view: View
    sensor_depth_m: np.ndarray  # a simulated depth camera's image
    traced: TracedImage
    objects: list[GroundTruthObject]  # in the optical frame

    @property
    def camera(self) -> Camera:
        """The intrinsics of `raw`."""
        return self.view.camera(self.raw.shape[1], self.raw.shape[0])

    @property
    def frame(self) -> Frame:
        """The frame as the cameras would deliver it, with both anchors."""
        mosaic, depth = Mosaic(self.raw.cpu().numpy()), DepthReading(self.sensor_depth_m)
        return Frame(mosaic, self.camera, depth, self.view.table_plane, pose=self.view.pose)

    @property
    def ground_truth(self) -> GroundTruth:
        traced = self.traced
        maps = traced.depth_m, traced.glass, traced.normals.permute(1, 2, 0), traced.instances
        depth_m, glass, normals, instances = (values.cpu().numpy() for values in maps)
        return GroundTruth(depth_m, glass, normals, instances, self.objects)


class Renderer:
    """Frame `scene * views + view` has that number. Each process that gets a copy loads the assets for itself."""

    def __init__(self, recipe: RenderRecipe) -> None:
        self.recipe = recipe

    def frames(self, numbers: Iterable[int], device: torch.device) -> Iterator[RenderedFrame]:
        recipe = self.recipe
        for group in self.by_scene(numbers):
            seed = [recipe.seed, group[0] // recipe.views]
            scene = self.scene(seed[1])
            tracer, workspace = Tracer(pack_scene(scene), device), scene.workspace
            for number in group:
                rng = np.random.default_rng([*seed, number % recipe.views + 1])
                view = random_view(rng, workspace, recipe.upright)
                view = close_up(rng, view, workspace) if rng.random() < recipe.close_ups else view
                yield render_frame(tracer, view, recipe, rng, workspace.objects)

    def scene(self, number: int) -> Scene:
        rng = np.random.default_rng([self.recipe.seed, number])
        return random_scene(rng, self._assets, self.recipe.room, with_fixtures=self.recipe.room)

    def by_scene(self, numbers: Iterable[int]) -> Iterator[list[int]]:
        """Neighbouring numbers that share a scene, which is built once for them."""
        return (list(group) for _, group in groupby(numbers, lambda number: number // self.recipe.views))

    @cached_property
    def _assets(self) -> Assets:
        return Assets.named_in(self.recipe)


def render_frame(
    tracer: Tracer, view: View, recipe: RenderRecipe, rng: Generator, objects: Sequence[GroundTruthObject] = ()
) -> RenderedFrame:
    # Draw all random values whatever the recipe says, so that mono and colour data sets have the same lighting.
    scale, is_colour = int(rng.choice(_RAW_SCALES)), rng.random() > _MONO_SHARE
    caustics = rng.uniform(0, recipe.caustics) * (rng.random() < _CAUSTIC_SHARE)
    traced = tracer.trace(view, (recipe.height, recipe.width), recipe.samples, int(rng.integers(2**31)), caustics)
    sensor_m = record_depth_m(traced, rng)
    pattern = Pattern("rggb" if recipe.sensor == COLOUR_SENSOR or (recipe.sensor == "mixed" and is_colour) else "")
    raw = record_mosaic(traced.stokes, recipe.raw_scale or scale, pattern, rng)
    return RenderedFrame(raw, pattern, view, sensor_m, traced, list(_visible(objects, view, traced)))


def _visible(objects: Sequence[GroundTruthObject], view: View, traced: TracedImage) -> Iterator[GroundTruthObject]:
    instances, on_ray = traced.instances.cpu().numpy(), traced.instances_on_ray.cpu().numpy()
    for each in objects:
        if pixels := np.count_nonzero(instances == each.id):
            share = float(pixels / np.count_nonzero(on_ray & 1 << each.id - 1))
            yield replace(each.transformed(np.linalg.inv(view.pose)), visible_share=round(share, 3))
