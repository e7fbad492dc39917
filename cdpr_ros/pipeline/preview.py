"""A picture of an estimate for people to look at."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np

from cdpr_ros.core.camera import Camera
from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.pipeline.estimate import Estimate

_MAX_TILE_WIDTH = 420
_NORMAL_TO_COLOUR = np.array([[1, 0, 0, 1], [0, -1, 0, 1], [0, 0, -1, 1]]) / 2


def preview(estimate: Estimate) -> np.ndarray:
    """Six labelled tiles as one uint8 RGB image."""
    depth = _shrunk(estimate.relative_depth if estimate.depth is None else estimate.depth)
    near, far = np.nanquantile(depth[::4, ::4], [0.01, 0.97])
    depth_label = "relative depth (no anchor)" if estimate.depth is None else f"depth {near:.2f} to {far:.2f} m"
    tiles = [
        labelled(estimate.image, "image"),
        labelled(polarization_colours(estimate), "no polarization" if estimate.aolp is None else "AoLP (hue), DoLP"),
        labelled(objects_picture(estimate), "glass" if estimate.objects is None else "glass and objects"),
        labelled(depth_colours(depth, near, far), depth_label),
        labelled(_bytes(cv2.transform(_shrunk(estimate.normals), _NORMAL_TO_COLOUR)), "normals"),
        labelled(_colour_map(_shrunk(estimate.confidence), cv2.COLORMAP_VIRIDIS), "confidence"),
    ]
    return np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])])


def objects_picture(estimate: Estimate) -> np.ndarray:
    """The probability of glass in grey, with each instance in its own colour and its shape as a wire frame."""
    picture = _colour_map(_shrunk(estimate.transparency), cv2.COLORMAP_BONE)
    if estimate.instances is not None:
        instances = _shrunk(estimate.instances)
        colours = object_colour(np.arange(int(instances.max()) + 1)) // 2
        cv2.copyTo(colours.take(instances, 0), (instances > 0).view(np.uint8), picture)
    for each in estimate.objects or ():
        draw_wire_frame(picture, each, estimate.observation.camera)
    return picture


def draw_wire_frame(picture: np.ndarray, found: TransparentObject, camera: Camera) -> None:
    points = found.rings(32) @ camera.resized(*picture.shape[:2]).matrix.T
    rings = (16 * points[..., :2] / points[..., 2:].clip(0.01)).astype(np.int32)
    style: Any = object_colour(found.id).tolist(), 1, cv2.LINE_AA, 4
    cv2.polylines(picture, list(rings[[0, -1]]), True, *style)
    cv2.polylines(picture, list(rings[:, ::4].swapaxes(0, 1).copy()), False, *style)


def object_colour(ids: np.ndarray | int) -> np.ndarray:
    """(..., 3) uint8. Steps of the golden angle keep the hues of consecutive ids apart."""
    return _bytes(0.65 + 0.35 * np.cos(2.4 * np.asarray(ids)[..., None] + [0, 2.1, 4.2]))


def depth_colours(depth: np.ndarray, near: float, far: float) -> np.ndarray:
    """Red is near, blue is far and black is unknown."""
    colours = _colour_map((far - depth) / max(far - near, 1e-6) * 0.9 + 0.05, cv2.COLORMAP_TURBO)
    colours[np.isnan(depth)] = 0
    return colours


def polarization_colours(estimate: Estimate) -> np.ndarray:
    if estimate.aolp is None or estimate.dolp is None:
        return np.zeros_like(estimate.image)
    aolp_rad, dolp = _shrunk(estimate.aolp), _shrunk(estimate.dolp)
    hsv = np.dstack([aolp_rad / np.pi, np.ones_like(dolp), np.sqrt(dolp * 1.5)])
    return cv2.cvtColor(_bytes(hsv), cv2.COLOR_HSV2RGB_FULL)


def labelled(tile: np.ndarray, label: str) -> np.ndarray:
    tile = _shrunk(tile, cv2.INTER_AREA)
    tile[:26] = tile[:26] // 3
    cv2.putText(tile, label, (8, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return tile


def _shrunk(maps: np.ndarray, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
    """To a tile's size, before the colouring copies it several times."""
    height, width = maps.shape[:2]
    shown_width = min(width, _MAX_TILE_WIDTH)
    return cv2.resize(maps, (shown_width, max(1, height * shown_width // width)), interpolation=interpolation)


def _bytes(fractions: np.ndarray) -> np.ndarray:
    return np.asarray(np.fmin(np.fmax(fractions, 0), 1) * 255, np.uint8)  # these two turn NaN into 0


def _colour_map(fractions: np.ndarray, colour_map: int) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(_bytes(fractions), colour_map), cv2.COLOR_BGR2RGB)
