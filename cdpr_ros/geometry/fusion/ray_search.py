"""Moves each object's pixels along their rays to where the other views see glass. It assumes no shape or match."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from cdpr_ros.core.poses import transform_points, untransform_points
from cdpr_ros.geometry.objects.sighting import LabelledView

_SHIFTS = 5 * np.sign(np.linspace(-1, 1, 33)) * np.abs(np.linspace(-1, 1, 33)) ** 1.6  # in expected errors
# Behind glass, a point contradicts nothing. So a move away from the camera needs more evidence than one towards it.
_LOG_PRIOR = -np.abs(_SHIFTS) * np.where(_SHIFTS > 0, 2, 1)
# How likely a point of a glass surface is to lie in each of these places of another view. Chosen on rendered scans.
_ON_GLASS, _OUT_OF_VIEW, _BEHIND_GLASS, _HIDDEN, _ANYWHERE = 3.0, 0.5, 0.15, 0.05, 0.05
_ERROR_RANGE_M = (0.002, 0.1)
_SAMPLES, _MAX_WITNESSES = 64, 6


class _Witness(NamedTuple):
    """A view's maps, widened by a pixel, since poses and outlines are no more exact than that."""

    view: LabelledView
    pose: np.ndarray
    nearest_m: np.ndarray
    error_m: np.ndarray
    is_glass: np.ndarray


def depth_shifts_m(views: Sequence[LabelledView], poses: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """For each view, (H, W) to add to its depth. An object's pixels err together, so they move together."""
    witnesses = [_witness(view, pose) for view, pose in zip(views, poses, strict=True)]
    for own in witnesses:
        others = [each for each in witnesses if each is not own]
        others = others[:: 1 + (len(others) - 1) // _MAX_WITNESSES]
        shift_m, instances = np.zeros_like(own.view.depth_m), own.view.instances
        scale_m = 1.2 * own.view.error_m.clip(*_ERROR_RANGE_M) + 0.002
        for rows, columns in ndimage.value_indices(instances, ignore_value=0).values():
            sample = tuple(index[:: 1 + len(index) // _SAMPLES] for index in (rows, columns))
            depths_m = own.view.depth_m[sample][:, None] + scale_m[sample][:, None] * _SHIFTS
            points = own.view.camera.rays_at(sample).T[:, None] * depths_m[..., None]
            in_scene = transform_points(own.pose, points)
            log_posterior = _LOG_PRIOR + sum(np.log(_likelihood(other, in_scene)).mean(0) for other in others)
            shift_m[rows, columns] = _SHIFTS[log_posterior.argmax()] * scale_m[rows, columns]
        yield shift_m


def _witness(view: LabelledView, pose: np.ndarray) -> _Witness:
    square = np.ones((3, 3), np.uint8)
    nearest_m = cv2.erode(np.nan_to_num(view.depth_m), square)
    error_m = cv2.dilate(np.nan_to_num(view.error_m).clip(*_ERROR_RANGE_M), square)
    return _Witness(view, pose, nearest_m, error_m, cv2.dilate(view.instances, square) > 0)


def _likelihood(witness: _Witness, points: np.ndarray) -> np.ndarray:
    """Of (..., 3) points in the scene, if they are on a glass surface."""
    local = untransform_points(witness.pose, points)
    rows, columns, in_view = witness.view.camera.pixels_of(local)
    in_front = (witness.nearest_m[rows, columns] - local[..., 2]) / witness.error_m[rows, columns]
    is_glass = witness.is_glass[rows, columns]
    at_surface = is_glass * _ON_GLASS * np.exp(-np.abs(in_front))
    behind = np.where(is_glass, _BEHIND_GLASS, _HIDDEN) * np.exp(-in_front.clip(0))
    return np.where(in_view, _ANYWHERE + at_surface + behind, _OUT_OF_VIEW)
