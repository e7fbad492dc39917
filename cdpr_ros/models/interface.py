"""The interface between the pipeline and a depth model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.resampling import Size
from cdpr_ros.polarization.image import PolarImage

Window = tuple[int, int, int, int]  # top, left, height and width in pixels


@dataclass(frozen=True)
class ModelInput:
    """What a model may look at. All parts cover the same rectified view, each at any size."""

    image: PolarImage
    camera: Camera
    table_plane: Tensor | None = None  # a, b, c, d with a unit normal that faces the camera; a hint that may be wrong
    sensor_depth_m: Tensor | None = None  # (h, w), a depth camera's image; NaN where it has no reading

    def mirrored(self) -> ModelInput:
        """The same scene in a left-right mirror, which turns AoLP into pi - AoLP and so negates S2."""
        flipped = self._moved(lambda maps: maps.flip(-1), self.camera.flipped(True, False))
        return flipped._turned_vectors(mirror_vectors, lambda stokes: _negated(stokes, 2))

    def rotated(self) -> ModelInput:
        """The image turned counter-clockwise by 90 degrees, which negates S1 and S2."""
        old = self.camera
        camera = Camera(old.height, old.width, old.fy, old.fx, old.cy, old.width - 1 - old.cx)
        rotated = self._moved(lambda maps: maps.rot90(1, (-2, -1)), camera)
        return rotated._turned_vectors(rotate_vectors, lambda stokes: _negated(stokes, slice(1, 3)))

    def cropped(self, window: Window) -> ModelInput:
        """The part of the view in a window of `camera`'s pixels."""
        top, left, height, width = window

        def crop(maps: Tensor) -> Tensor:
            y, x = maps.shape[-2] / self.camera.height, maps.shape[-1] / self.camera.width
            return maps[..., round(top * y) : round((top + height) * y), round(left * x) : round((left + width) * x)]

        return self._moved(crop, self.camera.cropped(left, top, width, height))

    def _moved(self, move: Callable[[Tensor], Tensor], camera: Camera) -> ModelInput:
        image = PolarImage(self.image.rgb, self.image.stokes).resampled(move)
        return ModelInput(
            image, camera, self.table_plane, None if self.sensor_depth_m is None else move(self.sensor_depth_m)
        )

    def _turned_vectors(self, turn: Callable[[Tensor], Tensor], turn_stokes: Callable[[Tensor], Tensor]) -> ModelInput:
        stokes = None if self.image.stokes is None else turn_stokes(self.image.stokes)
        plane = None if self.table_plane is None else turn(self.table_plane)
        return replace(self, image=PolarImage(self.image.rgb, stokes), table_plane=plane)


class Model(Protocol):
    """Any object with these members can be passed to an `Estimator`.

    Example:
        estimator = Estimator(MyModel(), anchor="plane")
    """

    @property
    def max_zoom(self) -> float:
        """How far it may zoom in on glass for a second look; 1 if it was not trained on close-ups."""

    def best_augment(self, inputs: ModelInput) -> str:
        """The test-time augmentation that `augment:=auto` means for this model."""

    def input_size(self, frame_size: Size) -> Size:
        """The size at which the model processes a frame of this size."""

    def predict(self, inputs: ModelInput, size: Size) -> Prediction:
        """Maps of the given size."""


def mirror_vectors(vectors: Tensor) -> Tensor:
    """Vectors (x, y, ...) along the first axis, as a left-right mirror shows them."""
    return _negated(vectors, 0)


def rotate_vectors(vectors: Tensor) -> Tensor:
    """The same for an image that is turned counter-clockwise by 90 degrees."""
    return torch.cat([vectors[1:2], -vectors[:1], vectors[2:]])


def _negated(vectors: Tensor, components: int | slice) -> Tensor:
    negated = vectors.clone()
    negated[components].neg_()
    return negated
