"""What a model says about a frame, before it has a scale."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor

from cdpr_ros.resampling import Size, resize, resize_nearest


def unit_length(vectors: Tensor) -> Tensor:
    """Of (3, H, W). Along the first axis, torch's normalize is much slower."""
    return vectors * vectors.square().sum(0).clamp(min=1e-30).rsqrt()


@dataclass(frozen=True)
class Prediction:
    """Float32 maps in the optical frame. Depth is `scale * (relative_depth + shift)` for some unknown scale."""

    relative_depth: Tensor  # (H, W), 0 to 1, larger is farther
    uncertainty: Tensor  # (H, W), the expected error once anchored, as a share of the depth
    normals: Tensor  # (3, H, W), unit length
    transparency: Tensor  # (H, W), the probability of glass
    gate: Tensor | None  # (h, w), the weight given to polarization; None without it
    shift: float | None = 0.0  # None if unknown
    shift_is_guess: bool = False  # an anchor that spans a range of depths should fit it instead

    def resized(self, size: Size) -> Prediction:
        return Prediction(
            relative_depth=resize(self.relative_depth, size),
            uncertainty=resize(self.uncertainty, size),
            normals=unit_length(resize(self.normals, size)),
            transparency=resize(self.transparency, size),
            gate=None if self.gate is None else resize_nearest(self.gate, size),
            shift=self.shift,
            shift_is_guess=self.shift_is_guess,
        )
