"""A model's output for one frame, before an anchor has given it a scale."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from torch import Tensor

from cdpr_ros.core.resampling import Size, resize, resize_nearest


class Ambiguity(Enum):
    """What an anchor must still determine to turn a model's relative depth into metres."""

    SCALE = auto()  # depth = scale * relative_depth
    SCALE_AND_SHIFT = auto()  # depth = scale * (relative_depth + shift)


_VECTORS = ("normals", "unhinted_normals", "object_offset", "object_axis")
_VOTES = ("object_offset", "object_axis", "object_size", "object_open")


def unit_length(vectors: Tensor) -> Tensor:
    """Of (3, H, W). Along the first axis, torch's normalize and sum are much slower."""
    x, y, z = vectors
    return vectors * (x * x).addcmul(y, y).addcmul(z, z).clamp(min=1e-30).rsqrt()


@dataclass(frozen=True)
class Prediction:
    """Float32 maps in the optical frame.

    Example:
        prediction = model.predict(ModelInput(image, camera), size=(288, 384))
        glass = prediction.transparency > 0.5
    """

    relative_depth: Tensor  # (H, W), 0 to 1, larger is farther
    uncertainty: Tensor  # (H, W), the expected error after anchoring, as a fraction of the depth
    normals: Tensor  # (3, H, W), unit length
    transparency: Tensor  # (H, W), the probability of glass
    gate: Tensor | None  # (h, w), the weight given to polarization; None without polarization
    ambiguity: Ambiguity = Ambiguity.SCALE
    shift_guess: float | None = None  # used when an anchor spans too little depth to determine the shift
    table: Tensor | None = None  # (H, W), the probability that a pixel shows the table itself, if the model can tell
    unhinted_normals: Tensor | None = None  # (3, H, W), from a pass in which the model was not given the plane
    # If the model can tell objects apart, each pixel of a transparent object votes for that object's bounding cylinder.
    object_mask: Tensor | None = None  # (H, W), the probability of such an object, cap and label included
    object_outline: Tensor | None = None  # (H, W), the probability of its outline, also where it meets another
    object_offset: Tensor | None = None  # (3, h, w), from the surface to the centre, as a fraction of the depth
    object_axis: Tensor | None = None  # (3, h, w), pointing to the top
    object_size: Tensor | None = None  # (3, h, w): length, diameter and their expected error, over the centre's depth
    object_open: Tensor | None = None  # (h, w), the probability of an open top

    @property
    def glassware(self) -> Tensor:
        """(H, W), the probability of glass, with its caps and labels if the model can tell them."""
        return self.transparency if self.object_mask is None else self.object_mask

    @property
    def votes(self) -> list[Tensor]:
        """The offset, the axis, the size and the open top, of a model that can tell objects apart."""
        return [getattr(self, name) for name in _VOTES]

    def resized(self, size: Size) -> Prediction:
        """The votes keep their size, since only a few of their pixels are ever read."""
        maps: dict[str, Any] = {
            name: (resize_nearest if name == "gate" else resize)(values, size)
            for name, values in self.maps().items()
            if name not in _VOTES
        }
        maps["normals"] = unit_length(maps["normals"])
        return replace(self, **maps)

    def transformed(
        self, move: Callable[[Tensor], Tensor], turn: Callable[[Tensor], Tensor] | None = None
    ) -> Prediction:
        """With `move` applied to every (..., H, W) map, and then `turn` to the maps of vectors."""
        moved: dict[str, Any] = {name: move(maps) for name, maps in self.maps().items()}
        moved |= {name: turn(moved[name]) for name in _VECTORS if turn and name in moved}
        return replace(self, **moved)

    def maps(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
