"""Joins the three stages: polarization, model, geometry."""

from __future__ import annotations

import math
import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cdpr_ros.camera import Camera
from cdpr_ros.errors import AnchorError, InputError, ModelError
from cdpr_ros.estimate import Estimate
from cdpr_ros.frame import Frame, Mosaic
from cdpr_ros.geometry.anchors.choice import NO_CALIBRATION, Anchors, Evidence
from cdpr_ros.geometry.confidence import blindness_uncertainty
from cdpr_ros.geometry.rectification import rectification
from cdpr_ros.geometry.relief import following_normals
from cdpr_ros.geometry.steadying import Steadier
from cdpr_ros.geometry.upsampling import guided_upsampling
from cdpr_ros.models.loading import load_model, load_normals_model, resolve_name
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.models.views import predict_augmented
from cdpr_ros.polarization.display import display_ready
from cdpr_ros.polarization.image import PolarImage, decode, decode_by_colour
from cdpr_ros.prediction import Prediction
from cdpr_ros.resampling import Size, resize_nearest, scaled, with_longer_side
from cdpr_ros.settings import Settings

_AUTO_OUTPUT_SIDE = 640
_MAX_MODEL_PIXELS = 2448 * 2056
_FULL_FRAME = (2048, 2448)


class Estimator:
    """Turns frames into estimates, and remembers nothing of them. Keyword arguments are `Settings`."""

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings.from_mapping(settings)
        self.runtime = Runtime.choose(self.settings.device, self.settings.precision, self.settings.compile)
        self.model_name = resolve_name(self.settings.model, self.runtime)
        self._model = load_model(self.model_name, self.settings, self.runtime)
        self._normals_model = load_normals_model(self.settings, self.runtime) if self.settings.normals_model else None
        removes = self.settings.dereflect != "none"
        self._remover = ReflectionRemover(self.settings.dereflect_model, self.runtime) if removes else None

    def __str__(self) -> str:
        return f"{self.model_name} on {self.runtime}"

    def update(self, **changes: Any) -> None:
        """Change settings that do not concern the model."""
        updated = Settings.from_mapping(asdict(self.settings) | changes)
        self.settings.check_live_change(updated)
        self.settings = updated

    def input_size(self, frame_size: Size) -> Size:
        """(height, width) at which the model sees such a frame."""
        return self._model.input_size(frame_size)

    def warm_up(self) -> None:
        """Pay for first-call allocations and kernel choices now rather than on the first frame."""
        self.estimate(Frame(Mosaic(np.full(_FULL_FRAME, 100, np.uint8))))

    @torch.inference_mode()
    def estimate(self, frame: Frame, steadier: Steadier | None = None, high_quality: bool = False) -> Estimate:
        """A stream of frames passes its own `steadier`. `high_quality` runs the model on four views of the frame."""
        settings, watch = self.settings, _Stopwatch(self.runtime.device)
        output_size = _output_size(frame.picture.size, settings.output_size)
        model_size = self.input_size(frame.picture.size)
        normals_size = self._normals_model.input_size(frame.picture.size) if self._normals_model else model_size
        if max(math.prod(model_size), math.prod(normals_size)) > _MAX_MODEL_PIXELS:
            raise InputError("the frame is too large for the model at its own size; set resolution to 2048 or less")

        marker_side = max(frame.picture.size) // 2 if settings.marker_size_m else 0  # its corners need the detail
        least_size = with_longer_side(frame.picture.size, max(*output_size, *model_size, *normals_size, marker_side))
        detailed, camera, seen = self._rectified_image(frame, least_size, settings)
        image, camera = detailed.resized(output_size), camera.resized(*output_size)
        watch.lap("polarization")

        anchors = Anchors(Evidence(frame, detailed, camera, settings))
        tilt = None if anchors.table_normal is None else image.rgb.new_tensor(anchors.table_normal)
        watch.lap("geometry")

        shown = detailed
        if settings.dereflect == "depth" and detailed.transmission is not None:
            shown = PolarImage(detailed.transmission, None)  # the pane's polarization would pass for the surfaces'
        coarse = self._predict(shown, camera, model_size, tilt, "both" if high_quality else settings.augment)
        prediction = coarse.resized(output_size)
        if settings.guided_edges and output_size > model_size:
            prediction = replace(prediction, relative_depth=guided_upsampling(coarse.relative_depth, image.rgb))
        if not (prediction.relative_depth.sum() + prediction.uncertainty.sum()).isfinite():
            raise ModelError(f"model {self} gave NaN; if that is not float32, set precision to float32")
        prediction = replace(prediction, uncertainty=prediction.uncertainty + blindness_uncertainty(image.blind()))
        normals = self._normals_model.predict(shown, output_size) if self._normals_model else None
        watch.lap("model")

        anchored, refusal = None, "" if frame.camera else NO_CALIBRATION
        try:
            anchored = anchors.fit(prediction)
        except AnchorError as error:
            refusal = str(error)
        if anchored:
            depth_m = steadier.steady(anchored.depth_m, image.rgb) if steadier else anchored.depth_m
            if seen is not None:
                depth_m = depth_m.masked_fill(resize_nearest(seen.float(), output_size) == 0, torch.nan)
            anchored = replace(anchored, depth_m=depth_m)
        watch.lap("geometry")

        passed_over = anchors.refusals if anchored else []
        calibrated = camera if frame.camera else None
        return Estimate(calibrated, watch.laps_ms, passed_over, image, prediction, normals, anchored, refusal, settings)

    def _predict(self, image: PolarImage, camera: Camera, size: Size, tilt: Tensor | None, augment: str) -> Prediction:
        augment = self._model.best_augment if augment == "auto" else augment
        seen = predict_augmented(self._model, image, camera, size, tilt, augment)
        if seen.shift != 0 or seen.shift_is_guess:  # normals fix the slopes only once the shift is known
            return seen
        depth = following_normals(seen.relative_depth, seen.normals, seen.uncertainty, camera.resized(*size))
        return replace(seen, relative_depth=depth)

    def _rectified_image(
        self, frame: Frame, least_size: Size, settings: Settings
    ) -> tuple[PolarImage, Camera, Tensor | None]:
        """The image, its camera and, for a distorting lens, which of its pixels the lens saw."""
        source = frame.picture, least_size, settings.sensor, self.runtime.device
        image = decode(*source, settings.white_balance)
        if self._remover and (stokes := decode_by_colour(*source)) is not None:
            light = self._remover.transmission(stokes)
            image = replace(image, transmission=display_ready(light, settings.white_balance))
        camera = (frame.camera or Camera.typical(frame.picture.size)).resized(*image.size)
        if not camera.distortion:
            return image, camera, None
        lens = rectification(camera, self.runtime.device)
        return image.resampled(lens.apply), lens.camera, lens.seen


def _output_size(frame_size: Size, setting: str) -> Size:
    longer = max(frame_size)
    if setting == "auto":
        return scaled(frame_size, 1 / math.ceil(longer / _AUTO_OUTPUT_SIDE))
    return frame_size if setting == "full" else with_longer_side(frame_size, min(int(setting), longer))


class _Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self.laps_ms: dict[str, float] = {}
        self._device, self._start = device, time.perf_counter()

    def lap(self, stage: str) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        lap_ms = 1e3 * (time.perf_counter() - self._start) - sum(self.laps_ms.values())
        self.laps_ms[stage] = self.laps_ms.get(stage, 0) + lap_ms
