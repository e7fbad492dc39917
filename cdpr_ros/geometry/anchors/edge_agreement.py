"""Checks that a depth image shows the same scene as the picture, from the same place.

Every step in depth is also an edge in the picture. This needs no model, so it stays independent of one that
has seen the depth image and would repeat its mistakes. Gradients and shifts are complex numbers, x + iy.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cdpr_ros.core.resampling import shrunk, with_longer_side

_WORKING_SIDE = 200
_SEARCH_PX = 14
_SHIFTS_PX = np.arange(-_SEARCH_PX, _SEARCH_PX + 1) + 1j * np.arange(-_SEARCH_PX, _SEARCH_PX + 1)[:, None]
_TOLERANCE_PX = 1  # depth cameras fatten objects by about this much, and extrinsics are never exact
_PEAK_RADIUS_PX = 5
_LEAST_STEP = 0.012  # of the depth
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class EdgeAgreement:
    """Scores run from 0, for unrelated images, to 1."""

    score: float  # as the depth image is registered
    best_score: float  # at the best of all nearby shifts
    best_shift: float  # the shortest that scores nearly as well, as a share of the image's longer side
    edge_length: float  # of all steps in depth together, in the same unit
    rival_score: float  # the best of the shifts that are clearly apart from the very best

    @property
    def is_misaligned(self) -> bool:
        is_distinct = self.rival_score < 0.8 * self.best_score  # a rail fits any rib of the belt beside it
        return is_distinct and self._evidence > 0.07 and self.score < 0.6 * self.best_score and self.best_shift > 0.014

    @property
    def is_doubtful(self) -> bool:
        """The steps may be misplaced, but there are too few or too faint ones to be sure."""
        return self._evidence > (0.015 if self.score < 0.85 * self.best_score else 0.035)

    @property
    def is_confirmed(self) -> bool:
        return self.score * self.edge_length**0.5 > 0.1 and not self.is_doubtful

    @property
    def _evidence(self) -> float:
        """For a shift. Chance alone gives a gain that falls with the square root of the edges' length."""
        return float((self.best_score - self.score) * self.edge_length**0.5)


def edge_agreement(depth_m: np.ndarray, grey: np.ndarray, glass: np.ndarray) -> EdgeAgreement:
    """`depth_m` is NaN where there is no reading. Steps on `glass` do not count. All are (H, W)."""
    size = with_longer_side((grey.shape[0], grey.shape[1]), _WORKING_SIDE)[::-1]
    steps = _depth_steps(np.fmax(cv2.resize(depth_m, size, interpolation=cv2.INTER_NEAREST_EXACT), 0))
    steps[cv2.resize(glass.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0] = 0
    steps[:3] = steps[-3:] = steps[:, :3] = steps[:, -3:] = 0  # the filters have no support there
    slopes = _gradient(shrunk(grey, size[::-1]))
    strength = np.abs(slopes)
    edges = _orientations(slopes, strength, strength / (strength + 2 * cv2.blur(strength, (15, 15)) + 0.004))

    total = float(np.abs(steps).sum())
    scores = _correlation(edges, steps) / max(total, 1)
    near = slice(_SEARCH_PX - _TOLERANCE_PX, _SEARCH_PX + _TOLERANCE_PX + 1)
    best_score, is_apart = float(scores.max()), np.abs(_SHIFTS_PX - _SHIFTS_PX.flat[scores.argmax()]) > _PEAK_RADIUS_PX
    is_good = scores >= best_score - 0.1 * abs(best_score)
    return EdgeAgreement(
        score=float(scores[near, near].max()),
        best_score=best_score,
        best_shift=float(np.abs(_SHIFTS_PX[is_good]).min()) / _WORKING_SIDE,
        edge_length=total / 2 / _WORKING_SIDE,
        rival_score=float(scores[is_apart].max()),
    )


def _depth_steps(depth_m: np.ndarray) -> np.ndarray:
    for _ in range(2):  # a stereo camera's shadow beside an object belongs to the background
        np.copyto(depth_m, cv2.dilate(depth_m, _SQUARE), where=depth_m == 0)
    slopes = _gradient(np.log(np.maximum(cv2.medianBlur(depth_m, 3), 1e-3)))
    slopes.real -= cv2.medianBlur(slopes.real, 5)
    slopes.imag -= cv2.medianBlur(slopes.imag, 5)
    is_known = cv2.erode(depth_m, _SQUARE, iterations=2) > 0
    step = np.abs(slopes) * is_known
    ranked = np.sort(step[::3, ::3], None)
    noise = ranked[round((len(ranked) - 1) * (1 - 0.35 * np.count_nonzero(is_known) / is_known.size))]
    steps = _orientations(slopes, step, (step * (2 / (_LEAST_STEP + 5 * noise)) - 1).clip(0, 1))
    coherence = np.abs(_complex(cv2.blur(_pairs(steps), (7, 7))))  # speckle has no common direction, and a line has
    return steps * np.minimum(4 * coherence, 1)


def _correlation(edges: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The sum of their dot products at each of `_SHIFTS_PX`, by the Fourier transform."""
    down, right = (cv2.getOptimalDFTSize(max(side + _SEARCH_PX, len(_SHIFTS_PX))) - side for side in edges.shape)
    first, second = (
        cv2.dft(cv2.copyMakeBorder(_pairs(values), lead, down - lead, lead, right - lead, cv2.BORDER_CONSTANT))
        for values, lead in ((edges, _SEARCH_PX), (steps, 0))
    )
    sums = cv2.idft(cv2.mulSpectrums(first, second, 0, conjB=True), flags=cv2.DFT_SCALE)
    return sums[: len(_SHIFTS_PX), : len(_SHIFTS_PX), 0]


def _gradient(values: np.ndarray) -> np.ndarray:
    """Scaled so that a step of 1 gives 1."""
    return _complex(cv2.merge([cv2.Sobel(values, -1, dx, 1 - dx, scale=0.25) for dx in (1, 0)]))


def _orientations(slopes: np.ndarray, strength: np.ndarray, length: np.ndarray) -> np.ndarray:
    """At twice the gradient's angle, so that it does not matter which side of an edge is brighter."""
    return slopes * slopes * (length / (strength * strength + 1e-12))


def _complex(pairs: np.ndarray) -> np.ndarray:
    return pairs.view(np.complex64)[..., 0]


def _pairs(values: np.ndarray) -> np.ndarray:
    """(H, W, 2), as OpenCV takes complex numbers."""
    return values[..., None].view(np.float32)
