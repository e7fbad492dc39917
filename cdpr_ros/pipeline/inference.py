"""Stage 2: run a model on an observation."""

from __future__ import annotations

from dataclasses import replace

from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.prediction import Ambiguity, Prediction
from cdpr_ros.core.settings import Settings
from cdpr_ros.geometry.normal_integration import refine_depth_with_normals
from cdpr_ros.geometry.upsampling import guided_upsampling
from cdpr_ros.models.augmentation import predict_augmented
from cdpr_ros.models.interface import Model, ModelInput
from cdpr_ros.pipeline.anchors import DepthAnchor
from cdpr_ros.pipeline.observation import Observation
from cdpr_ros.polarization.image import PolarImage


def predict(observation: Observation, model: Model, settings: Settings) -> Prediction:
    """The model's maps, at the size of the observation."""
    camera, model_size = observation.camera, model.input_size(observation.frame.picture.size)
    augment = model.best_augment if settings.augment == "auto" else settings.augment
    coarse = predict_augmented(model, model_input(observation, settings), model_size, augment)
    if coarse.ambiguity is Ambiguity.SCALE:  # while the shift is unknown, normals do not determine the depth's slopes
        maps = coarse.relative_depth, coarse.normals, coarse.uncertainty
        coarse = replace(coarse, relative_depth=refine_depth_with_normals(*maps, camera.resized(*model_size)))

    prediction = coarse.resized(camera.size)
    if settings.guided_edges and camera.size > model_size:
        prediction = replace(prediction, relative_depth=guided_upsampling(coarse.relative_depth, observation.image.rgb))
    if not (prediction.relative_depth.sum() + prediction.uncertainty.sum()).isfinite():
        raise ModelError("the model gave NaN; if it does not run in float32, set precision to float32")
    return prediction


def model_input(observation: Observation, settings: Settings) -> ModelInput:
    image = observation.detailed_image
    if settings.dereflect == "depth" and image.transmission is not None:
        image = PolarImage(image.transmission, None)  # the pane's polarization would be mistaken for the objects'
    anchor = observation.anchors[0] if observation.anchors else None
    plane = None if anchor is None or anchor.plane is None else image.rgb.new_tensor(anchor.plane)
    return ModelInput(image, observation.camera, plane, anchor.depth_m if isinstance(anchor, DepthAnchor) else None)
