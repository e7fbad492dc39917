"""Loads the models once, and runs the stages in order on each frame."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from cdpr_ros.core.cuda_graphs import recording_graphs
from cdpr_ros.core.errors import AnchorError, InputError
from cdpr_ros.core.resampling import Size
from cdpr_ros.core.settings import Settings
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.geometry.objects.parts import read_parts
from cdpr_ros.geometry.temporal_filter import TemporalFilter
from cdpr_ros.models.compact.model import CompactModel
from cdpr_ros.models.interface import Model
from cdpr_ros.models.loading import load_model, load_normals_model, resolve_name
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.pipeline.anchors import describe_refusal
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.inference import model_input, predict
from cdpr_ros.pipeline.metric_view import anchor_prediction
from cdpr_ros.pipeline.observation import observe, rectified_image
from cdpr_ros.polarization.image import PolarImage

_MAX_MODEL_PIXELS = 2448 * 2056
_FULL_FRAME = (2048, 2448)


class Estimator:
    """Turns frames into estimates. It keeps nothing from one frame to the next.

    Keyword arguments are `Settings`. A `Model` object, if one is given, takes the place of the `model` setting.

    Example:
        estimator = Estimator(model="compact", table_plane=(0, 0, -1, 0.6))
        cloud = estimator.estimate(read_frame("frames/shelf")).points
    """

    def __init__(self, depth_model: Model | None = None, /, **settings: Any) -> None:
        self.settings = Settings.from_mapping(settings)
        chosen = self.settings
        self.runtime = Runtime.choose(chosen.device, chosen.precision, chosen.compile, chosen.backend)
        self.parts = read_parts(self.settings.parts)
        self.model_name = type(depth_model).__name__ if depth_model else resolve_name(self.settings.model)
        self._model = depth_model or load_model(self.model_name, self.settings, self.runtime)
        self._normals_model = load_normals_model(self.settings, self.runtime) if self.settings.normals_model else None
        removes = self.settings.dereflect != "none"
        self._remover = ReflectionRemover(self.settings.dereflect_model, self.runtime) if removes else None

    def __str__(self) -> str:
        runtime = self._model.runtime if isinstance(self._model, CompactModel) else self.runtime
        return f"{self.model_name} on {runtime}"

    def update(self, **changes: Any) -> None:
        """Change live settings, which are those that need no model to be loaded again."""
        updated = Settings.from_mapping(asdict(self.settings) | changes)
        self.settings.check_live_change(updated)
        self.settings = updated

    def with_settings(self, **changes: Any) -> Estimator:
        """Another estimator with changed live settings, which shares this one's models."""
        other = copy(self)
        other.update(**changes)
        return other

    def input_size(self, frame_size: Size) -> Size:
        """(height, width) at which the model sees a frame of this size."""
        return self._model.input_size(frame_size)

    def warm_up(self) -> float:
        """Allocate memory and choose kernels now, for the shape of a full IMX250 frame. Returns the seconds taken."""
        return sum(self.estimate(Frame(Mosaic(np.full(_FULL_FRAME, 100, np.uint8)))).timings_ms.values()) / 1e3

    @torch.inference_mode()
    def estimate(
        self, frame: Frame, temporal_filter: TemporalFilter | None = None, high_quality: bool = False
    ) -> Estimate:
        """A `Stream` passes its `temporal_filter`. `high_quality` runs the model on four versions of the frame."""
        settings = replace(self.settings, augment="both") if high_quality else self.settings
        timings_ms: dict[str, float] = {}
        with self._stage("polarization", timings_ms):
            observation = observe(frame, settings, self.runtime.device, self._model_side(frame), self._remover)

        def larger_image(side: int) -> PolarImage:
            remover = self._remover if settings.dereflect == "depth" else None  # else the model does not see its result
            return rectified_image(frame, side, settings, self.runtime.device, remover)[0]

        # The model sees the anchor. So after a refusal it runs again, and no output rests on a refused anchor.
        for anchor in [*observation.anchors, None]:
            with self._stage("model", timings_ms):
                prediction = predict(observation, anchor, self._model, settings, larger_image)
            with self._stage("geometry", timings_ms):
                try:
                    view = anchor_prediction(observation, anchor, prediction, temporal_filter, self.parts)
                    break
                except AnchorError as error:
                    assert anchor
                    observation = replace(
                        observation, refusals=[*observation.refusals, describe_refusal(anchor.kind, error)]
                    )
        if self._normals_model:
            with self._stage("model", timings_ms):
                image = model_input(observation.detailed_image, observation, None, settings).image
                view = replace(view, normals=self._normals_model.predict(image, observation.camera.size))
        return Estimate(observation, prediction, view, settings, timings_ms)

    def _model_side(self, frame: Frame) -> int:
        sizes = [model.input_size(frame.picture.size) for model in (self._model, self._normals_model) if model]
        if max(map(math.prod, sizes)) > _MAX_MODEL_PIXELS:
            raise InputError("the frame is too large for the model at its own size; set resolution to 2048 or less")
        return max(map(max, sizes))

    @contextmanager
    def _stage(self, stage: str, timings_ms: dict[str, float]) -> Iterator[None]:
        start = time.perf_counter()
        with recording_graphs(self.settings.cuda_graphs):
            yield
        if self.runtime.device.type == "cuda":
            torch.cuda.synchronize(self.runtime.device)
        timings_ms[stage] = timings_ms.get(stage, 0) + 1e3 * (time.perf_counter() - start)
