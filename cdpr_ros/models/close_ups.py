"""A second, closer look at small glass. The whole frame is too coarse for it at the size that a network can afford."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from cdpr_ros.core.device import to_numpy
from cdpr_ros.core.prediction import Prediction, unit_length
from cdpr_ros.core.resampling import Size, resize
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.models.interface import Window

_GLASS, _TRACE, _SURE = 0.3, 0.05, 0.5  # probabilities
_LEAST_AREA, _LEAST_TRACE = 1e-4, 6e-4  # of the image; smaller specks are not worth a look
_CONTEXT = 0.12  # of the window, left free on each side so that it shows what the glass stands on
_LEAST_ZOOM = 1.25
_FEATHER = 0.08  # of the window


def choose_windows(prediction: Prediction, size: Size, max_zoom: float, count: int) -> list[Window]:
    """At most `count` windows over the glass, in an image of this `size`. Glass that is too large gets none."""
    _, areas, boxes = _blobs(to_numpy(prediction.transparency) > _GLASS)
    return _covering(list(boxes[areas > _LEAST_AREA]), size, max_zoom, count)


def trace_window(prediction: Prediction, size: Size, max_zoom: float) -> list[Window]:
    """At most one window, over a faint blob that may be glass. A near one counts more, as the robot works there."""
    probability = to_numpy(prediction.glassware)
    labels, areas, boxes = _blobs(mask := probability > _TRACE)
    sums, nearness = (
        np.bincount(labels[mask] - 1, values) / mask.size
        for values in (probability[mask], probability[mask] / to_numpy(prediction.relative_depth)[mask] ** 2)
    )
    is_trace = (sums > _LEAST_TRACE) & (sums < _SURE * areas)
    ranked = (_covering([box], size, max_zoom, 1) for box in boxes[is_trace][np.argsort(-nearness[is_trace])])
    return next(filter(None, ranked), [])  # a blob may be too wide for a window


def _blobs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels from 1, and each blob's area and corners (2, 2) as shares of the image."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    left, top, width, height, areas = stats[1:].T
    return (
        labels,
        areas / mask.size,
        np.array([[top, left], [top + height, left + width]]).transpose(2, 0, 1) / mask.shape,
    )


def _covering(groups: list[np.ndarray], image_size: Size, max_zoom: float, count: int) -> list[Window]:
    size = np.array(image_size)

    def span(box: np.ndarray) -> float:
        return max(float((box[1] - box[0]).max()) / (1 - 2 * _CONTEXT), 1 / max_zoom)

    def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

    groups.sort(key=span, reverse=True)
    boxes: list[np.ndarray] = []
    for group in groups:
        growths = [span(joined(box, group)) - span(box) for box in boxes]
        if growths and (len(boxes) == count or min(growths) < 0.1):
            boxes[int(np.argmin(growths))] = joined(boxes[int(np.argmin(growths))], group)
        else:
            boxes.append(group)

    windows = []
    for box in (box for box in boxes if span(box) <= 1 / _LEAST_ZOOM):
        height, width = (span(box) * size).round().astype(int).tolist()
        top, left = (
            (box.mean(0) * size - [height / 2, width / 2]).round().clip(0, size - [height, width]).astype(int).tolist()
        )
        windows.append((top, left, height, width))
    return windows


def with_close_up(whole: Prediction, close_up: Prediction, window: Window) -> Prediction:
    """Blend a close-up into the whole view. Its depth is first bent onto the whole view's opaque surfaces."""
    top, left, height, width = window
    inside = ..., slice(top, top + height), slice(left, left + width)
    size = whole.relative_depth.shape[0], whole.relative_depth.shape[1]
    whole = whole.transformed(partial(resize, size=size))  # the votes too, so that one window fits all maps
    coarse, fine = whole.transformed(lambda maps: maps[inside]), close_up.transformed(partial(resize, size=window[2:]))

    gap = (coarse.relative_depth / fine.relative_depth).log()
    opaque = (1 - coarse.transparency.maximum(fine.transparency)).square() + 1e-4
    agreement = opaque / (1 + ((gap - push_pull_fill(gap, opaque)) / (coarse.uncertainty + fine.uncertainty)).square())
    fine = replace(fine, relative_depth=fine.relative_depth * push_pull_fill(gap, agreement).exp())

    zoom = whole.relative_depth.shape[1] / width
    rows, columns = (
        _feather(start, length, side, gap.device)
        for start, length, side in zip((top, left), (height, width), whole.relative_depth.shape, strict=True)
    )
    weight = zoom / (1 + zoom) * rows[:, None] * columns
    blended: dict[str, Any] = {name: maps.clone() for name, maps in whole.maps().items()}
    for name in blended.keys() - {"table"}:  # a close-up cannot tell the table from the top of a box
        blended[name][inside].lerp_(fine.maps()[name], weight)
    blended["normals"] = unit_length(blended["normals"])
    blended["relative_depth"] /= blended["relative_depth"].max()
    return replace(whole, **blended)


def _feather(start: int, length: int, side: int, device: torch.device) -> Tensor:
    """Rises from 0 at each end of the window, unless that end is the image's own border."""
    position = (torch.arange(length, device=device) + 0.5) / length
    before, after = position + (start == 0), 1 - position + (start + length == side)
    return (before.minimum(after) / _FEATHER).clamp(max=1)
