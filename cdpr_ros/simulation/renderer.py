"""Random frames. A frame depends only on the recipe and its own number."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.parallel import in_workers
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
from cdpr_ros.simulation.scenes.scene import View, Workspace
from cdpr_ros.simulation.scenes.views import close_up, random_view
from cdpr_ros.simulation.tracer.packed_scene import PackedScene, pack_scene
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
    def __init__(self, recipe: RenderRecipe, workers: int = 0) -> None:
        self._recipe, self._assets, self._workers = recipe, Assets.named_in(recipe), workers

    def frames(self, numbers: Sequence[int], device: torch.device) -> Iterator[RenderedFrame]:
        """Frame `scene * views + view` for each of `numbers`."""
        recipe = self._recipe
        by_scene = [(scene, list(group)) for scene, group in groupby(numbers, lambda number: number // recipe.views)]
        built = in_workers(self._build, [scene for scene, _ in by_scene], self._workers, device)
        for (packed, workspace), (scene, group) in zip(built, by_scene, strict=True):
            tracer = Tracer(packed, device)
            for number in group:
                rng = np.random.default_rng([recipe.seed, scene, number % recipe.views + 1])
                view = random_view(rng, workspace, recipe.upright)
                view = close_up(rng, view, workspace) if rng.random() < recipe.close_ups else view
                yield render_frame(tracer, view, recipe, rng, workspace.objects)

    def _build(self, number: int) -> tuple[PackedScene, Workspace]:
        rng, in_room = np.random.default_rng([self._recipe.seed, number]), self._recipe.room
        scene = random_scene(rng, self._assets, in_room, with_fixtures=in_room)
        return pack_scene(scene), scene.workspace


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
    for each in objects:
        if pixels := int((traced.instances == each.id).sum()):
            share = pixels / int((traced.instances_on_ray >> each.id - 1 & 1).sum())
            yield replace(each.transformed(np.linalg.inv(view.pose)), visible_share=round(share, 3))
