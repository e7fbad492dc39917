"""Checks that a depth image shows the same scene as the picture, from the same place.

Every step in depth is also an edge in the picture. This needs no model, so it stays independent of one that
has seen the depth image and would repeat its mistakes.
"""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from cdpr_ros.core.resampling import shrunk, with_longer_side

_WORKING_SIDE = 200
_SEARCH_PX = 14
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
    across, down = _gradient(shrunk(grey, size[::-1]))
    strength = cv2.magnitude(across, down)
    edges = _orientations(across, down, strength / (strength + 2 * cv2.blur(strength, (15, 15)) + 0.004))

    padded = np.pad(edges, [(_SEARCH_PX, _SEARCH_PX)] * 2 + [(0, 0)])
    total = float(_length(steps).sum())
    scores = cv2.matchTemplate(padded, steps, cv2.TM_CCORR) / max(total, 1)
    near = slice(_SEARCH_PX - _TOLERANCE_PX, _SEARCH_PX + _TOLERANCE_PX + 1)
    shifts_px, best_score = np.indices(scores.shape) - _SEARCH_PX, float(scores.max())
    is_apart = np.hypot(*(shifts_px - shifts_px.reshape(2, -1)[:, scores.argmax(), None, None])) > _PEAK_RADIUS_PX
    is_good = scores >= best_score - 0.1 * abs(best_score)
    return EdgeAgreement(
        score=float(scores[near, near].max()),
        best_score=best_score,
        best_shift=float(np.hypot(*shifts_px)[is_good].min()) / _WORKING_SIDE,
        edge_length=total / 2 / _WORKING_SIDE,
        rival_score=float(scores[is_apart].max()),
    )


def _depth_steps(depth_m: np.ndarray) -> np.ndarray:
    for _ in range(2):  # a stereo camera's shadow beside an object belongs to the background
        depth_m = np.where(depth_m > 0, depth_m, cv2.dilate(depth_m, _SQUARE))
    slopes = _gradient(cv2.log(cv2.medianBlur(depth_m, 3).clip(1e-3)))
    across, down = (part - cv2.medianBlur(part, 5) for part in slopes)
    is_known = cv2.erode(depth_m, np.ones((5, 5), np.uint8)) > 0
    step = cv2.magnitude(across, down) * is_known
    least = _LEAST_STEP + 5 * float(np.quantile(step[::3, ::3], 1 - 0.35 * is_known.mean()))  # more for a noisy camera
    steps = _orientations(across, down, (2 * step / least - 1).clip(0, 1))
    coherence = _length(cv2.blur(steps, (7, 7)))  # speckle has no common direction, and a line has
    return steps * (4 * coherence).clip(0, 1)[..., None]


def _length(vectors: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*cv2.split(vectors))


def _gradient(values: np.ndarray) -> list[np.ndarray]:
    """Scaled so that a step of 1 gives 1."""
    return [cv2.Sobel(values, -1, dx, 1 - dx, scale=0.25) for dx in (1, 0)]


def _orientations(across: np.ndarray, down: np.ndarray, length: np.ndarray) -> np.ndarray:
    """(H, W, 2) vectors at twice the gradient's angle, so that it does not matter which side of an edge is brighter."""
    scale = length / (across * across + down * down + 1e-12)
    return cv2.merge([(across * across - down * down) * scale, 2 * across * down * scale])
