"""Stage 2: run a model on an observation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.core.resampling import resize
from cdpr_ros.core.settings import Settings
from cdpr_ros.geometry.normal_integration import refine_depth_with_normals
from cdpr_ros.geometry.surfaces import facing_camera
from cdpr_ros.geometry.upsampling import guided_upsampling
from cdpr_ros.models.augmentation import averaged, predict_mirrored, predict_upright, recoloured
from cdpr_ros.models.close_ups import choose_windows, trace_window, with_close_up
from cdpr_ros.models.interface import Model, ModelInput
from cdpr_ros.pipeline.anchors import Anchor, DepthAnchor, PlaneAnchor
from cdpr_ros.pipeline.observation import Observation
from cdpr_ros.polarization.image import PolarImage


def predict(
    observation: Observation,
    anchor: Anchor | None,
    model: Model,
    settings: Settings,
    larger_image: Callable[[int], PolarImage],
) -> Prediction:
    """The model's maps, at the size of the observation. The model is given what the `anchor` has measured.

    `larger_image` gives the observation's image with a longer side of at least so many pixels, for a close-up.
    """
    inputs = model_input(observation.detailed_image, observation, anchor, settings)
    size = model.input_size(observation.frame.picture.size)
    augment = model.best_augment(inputs) if settings.augment == "auto" else settings.augment
    views = [inputs, recoloured(inputs)] if augment in ("colour", "both") else [inputs]
    # A model repeats the plane that it is given, right or wrong. So the first pass goes without, and serves as a check.
    checks_plane = isinstance(anchor, PlaneAnchor)
    whole = [predict_upright(model, view, size, checks_plane and view is inputs) for view in views]

    looks_closer, zoom = model.max_zoom > 1 and settings.close_ups > 0, model.max_zoom
    windows = choose_windows(whole[0], inputs.camera.size, zoom, settings.close_ups) if looks_closer else []
    if augment in ("mirror", "both") and not (windows and settings.augment == "auto"):  # a close-up is mirrored too
        whole += [predict_mirrored(model, view, size) for view in views]
    if looks_closer and not windows:
        windows = trace_window(whole[0], inputs.camera.size, zoom)

    coarse = _refined(averaged(whole), inputs)
    prediction = coarse.resized(inputs.camera.size)
    if settings.guided_edges and inputs.camera.size > size:
        prediction = replace(prediction, relative_depth=guided_upsampling(coarse.relative_depth, observation.image.rgb))
    side = max((round(max(size) * inputs.camera.width / width) for *_, width in windows), default=0)
    if max(inputs.image.size) < min(side, max(observation.frame.picture.size)):
        inputs = model_input(larger_image(side), observation, anchor, settings)
    for window in windows:
        crop = inputs.cropped(window)
        prediction = with_close_up(prediction, _refined(predict_mirrored(model, crop, size), crop), window)
    if not (prediction.relative_depth.sum() + prediction.uncertainty.sum()).isfinite():
        raise ModelError("the model gave NaN; if it does not run in float32, set precision to float32")
    if checks_plane:
        return replace(prediction, unhinted_normals=resize(whole[0].normals, inputs.camera.size))
    return prediction


def _refined(prediction: Prediction, inputs: ModelInput) -> Prediction:
    if prediction.ambiguity is not Ambiguity.SCALE:  # while the shift is unknown, normals do not determine the slopes
        return prediction
    depth, camera = prediction.relative_depth, inputs.camera.resized(*prediction.relative_depth.shape)
    normals = facing_camera(prediction.normals, camera.rays(depth.device))
    depth = refine_depth_with_normals(depth, normals, prediction.uncertainty, camera)
    return replace(prediction, relative_depth=depth, normals=normals)


def model_input(image: PolarImage, observation: Observation, anchor: Anchor | None, settings: Settings) -> ModelInput:
    if settings.dereflect == "depth" and image.transmission is not None:
        image = PolarImage(image.transmission, None)  # the pane's polarization would be mistaken for the objects'
    plane = None if anchor is None or anchor.plane is None else image.rgb.new_tensor(anchor.plane)
    return ModelInput(image, observation.camera, plane, anchor.depth_m if isinstance(anchor, DepthAnchor) else None)
