"""Splits the mask of transparent objects into instances."""

from __future__ import annotations

from collections.abc import Mapping

import cv2
import numpy as np
from torch import Tensor

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.core.resampling import values_at

MAX_OBJECTS = 100
_VOTERS = 4000
LEAST_AREA = 3e-4  # of the image
_REACH = 0.5  # of an object's diameter; a vote that is farther from its centre is for another object
_SIZE_REACH = 0.6  # the same for the log of its size, which tells a tube from the beaker that it stands in
_ON_OUTLINE = 0.3
_LEAST_CONFIDENCE = 0.7


def find_instances(prediction: Prediction, camera: Camera, valid: Tensor | None = None) -> np.ndarray | None:
    """(H, W) uint16: 0 for no object, and else 1, 2, 3 and so on. None if the model cannot tell objects apart.

    The pixels' votes for their object's centre say which pixels belong together, also across something that hides
    the object's middle. The outlines say where exactly one object ends and the next begins.
    """
    if prediction.object_mask is None or prediction.object_outline is None:
        return None
    probability = to_numpy(prediction.object_mask if valid is None else prediction.object_mask * valid)
    mask = probability > 0.5
    interior = mask & (to_numpy(prediction.object_outline) < _ON_OUTLINE)
    stride = 1 + int(np.sqrt(np.count_nonzero(interior) / _VOTERS))
    voters = tuple(stride * index for index in np.nonzero(interior[::stride, ::stride]))
    least_area = LEAST_AREA * mask.size

    seeds = np.zeros(mask.shape, np.uint16)
    seeds[voters] = _clusters(*_votes(prediction, camera, voters), least_area / 2 / stride**2)
    labels = _grown(seeds, interior, mask)
    areas = np.bincount(labels, minlength=1)
    is_kept = (areas >= least_area) & (np.bincount(labels, probability[mask], 1) > _LEAST_CONFIDENCE * areas)
    is_kept[0] = False
    instances = np.zeros_like(seeds)
    instances[mask] = (np.cumsum(is_kept) * is_kept)[labels]
    return instances


def _votes(
    prediction: Prediction, camera: Camera, pixels: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel, on the plane z = 1: the centre (2, N), the axis (2, N) and the size (3, N) of its object."""
    rays, offset, axis, size = values_at([camera.rays(), *prediction.votes[:3]], pixels, camera.size)
    centres = (rays + offset)[:2] / (rays + offset)[2]
    return centres, axis[:2] - centres * axis[2], size


def _clusters(centres: np.ndarray, axes: np.ndarray, sizes: np.ndarray, least_votes: float) -> np.ndarray:
    """A label for each vote, or 0 for a stray one. Mean shift starts from the most precise vote that is left."""
    labels, is_left = np.zeros(sizes.shape[1], np.uint16), np.ones(sizes.shape[1], bool)
    imprecision, votes = sizes[2] / sizes[1], np.vstack([centres, np.log(sizes[:2]) / _SIZE_REACH])
    for _ in range(3 * MAX_OBJECTS):
        left = np.flatnonzero(is_left)
        if len(left) < least_votes or labels.max() == MAX_OBJECTS:
            break
        members = seed = left[[imprecision[left].argmin()]]
        for _ in range(3):
            offsets = votes.take(left, 1) - votes.take(members, 1).mean(1, keepdims=True)
            distance = _distances(offsets, axes.take(members, 1), sizes.take(members, 1).mean(1))
            members = left[distance <= max(1, distance.min())]
        is_left[members] = is_left[seed] = False
        if len(members) >= least_votes:
            labels[members] = labels.max() + 1
            is_left[left[distance < 1.5]] = False  # or the fringe of a large object would become another one
    return labels


def _distances(offsets: np.ndarray, axes: np.ndarray, size: np.ndarray) -> np.ndarray:
    """In units of the reach, for (4, N) offsets of the centre and the size. Votes scatter most along a long object."""
    length, diameter, _ = size
    across = min(diameter, 2 * length)
    spread = across**2 * np.eye(2, dtype="f4") + (0.5 * length) ** 2 * axes @ axes.T / axes.shape[1]
    centres, sizes = offsets[:2], offsets[2:]
    return np.sqrt((np.linalg.inv(_REACH**2 * spread) @ centres * centres).sum(0) + np.square(sizes).max(0))


def _grown(seeds: np.ndarray, interior: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """A label for each pixel of `mask`.

    Each region within outlines goes to the label that clearly leads in it, and other pixels to the nearest label.
    """
    if not seeds.any():
        return seeds[mask]
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    reach, box = 0.03 * max(mask.shape), np.s_[top : top + height, left : left + width]
    seeds, interior, mask = seeds[box], interior[box], mask[box]
    count, regions = cv2.connectedComponents(interior.view(np.uint8), connectivity=4)
    tally = np.zeros((count, seeds.max() + 1))
    np.add.at(tally, (regions[seeds > 0].astype(int), seeds[seeds > 0]), 1)
    leaders = (tally.argmax(1) * (tally.max(1) > 0.85 * tally.sum(1))).astype(np.uint16).take(regions)
    labels, distances = nearest_labels(np.where(leaders > 0, leaders, seeds), mask)
    return labels * (distances < reach)


def nearest_labels(cores: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of `mask`: the nearest label in `cores` that is not 0, and how many pixels away it is."""
    distances, nearest = cv2.distanceTransformWithLabels(
        (cores == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return cores[cores > 0][nearest[mask] - 1], distances[mask]


def renumbered(instances: np.ndarray, ids: Mapping[int, int]) -> np.ndarray:
    """The instance image under other `ids`. An instance without one becomes 0."""
    return np.array([ids.get(instance, 0) for instance in range(instances.max() + 1)], np.uint16)[instances]
