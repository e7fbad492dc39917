"""Surface patterns and surrounding light, as linear RGB arrays."""

from __future__ import annotations

import colorsys
import string

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.polarization.display import GAMMA
from cdpr_ros.simulation.scenes.assets import Assets, pick_picture

_SKY_SIZE = (512, 256)
_LIGHT_SURFACE_SHARE = 0.65
_DIFFUSED_SHARE = 0.4


def colour(rng: Generator, saturation: float = 1.0) -> np.ndarray:
    """A texture of one texel."""
    hsv = rng.random(), saturation * rng.random(), rng.uniform(0.08, 0.97)
    return np.array([[colorsys.hsv_to_rgb(*hsv)]], np.float32) ** GAMMA + 0.003


def surface(rng: Generator, assets: Assets, saturation: float, plain_share: float, side: int = 160) -> np.ndarray:
    base = colour(rng, saturation)
    if rng.random() < plain_share:
        return base * (1 - rng.uniform(0, 0.15) * _clouds(rng, side // 2))[..., None]
    kind = rng.random()
    if assets.photographs and kind < 0.33:
        picture = _window(rng, pick_picture(rng, assets.photographs), side)
        if rng.random() < 0.5:
            picture = picture * (base / picture.mean((0, 1)).clip(1e-4))
        return np.minimum(picture * rng.uniform(0.4, 1.3), 0.9)
    if assets.panoramas and kind > 0.92:
        picture = _window(rng, pick_picture(rng, assets.panoramas), side)
        return 0.9 * picture / (picture + 2 * picture.mean())
    if kind > 0.75:
        return _print(rng, base, side)
    other = colour(rng, saturation) if rng.random() < 0.4 else base * rng.uniform(0.3, 0.85)
    return other + (base - other) * (_clouds, _grain, _tiles)[rng.integers(3)](rng, side)[..., None]


def work_surface(rng: Generator, texture: np.ndarray) -> np.ndarray:
    """Most benches and totes are light. Glass on them has few highlights, and polarizes by only a few percent."""
    if rng.random() > _LIGHT_SURFACE_SHARE:
        return texture
    pale = texture + rng.uniform(0, 0.9) * (texture.mean(-1, keepdims=True) - texture)
    pale = pale ** rng.uniform(0.4, 1)
    return np.minimum(pale * (rng.uniform(0.2, 0.75) / pale.mean()), 0.9)


def printed(rng: Generator, assets: Assets) -> np.ndarray:
    """A label, a page or a screen. Some show photographs, whose objects must not be taken for real ones."""
    if rng.random() < 0.4:
        return surface(rng, assets, 1, 0.2)
    return _print(rng, np.full((1, 1, 3), 0.85, np.float32) if rng.random() < 0.5 else colour(rng), 160)


def _window(rng: Generator, picture: np.ndarray, side: int) -> np.ndarray:
    span = int(len(picture) * rng.uniform(0.5, 1))
    top, left = (rng.integers(length - span + 1) for length in picture.shape[:2])
    return cv2.resize(picture[top : top + span, left : left + span], (side, side))


def _noise(rng: Generator, rows: int, columns: int, side: int) -> np.ndarray:
    return cv2.resize(rng.random((rows, columns), np.float32), (side, side), interpolation=cv2.INTER_CUBIC).clip(0, 1)


def _clouds(rng: Generator, side: int) -> np.ndarray:
    weights = rng.dirichlet(np.ones(4)).astype(np.float32)
    octaves = np.stack([_noise(rng, cells, cells, side) for cells in (4, 12, 40, side // 2)], -1)
    return (0.5 + (octaves @ weights - 0.5) * rng.uniform(1, 3)).clip(0, 1)


def _grain(rng: Generator, side: int) -> np.ndarray:
    return _noise(rng, int(rng.integers(2, 14)), int(rng.integers(20, side)), side)


def _tiles(rng: Generator, side: int) -> np.ndarray:
    rows, columns = rng.integers(2, 24, 2)
    cells = rng.random((rows, columns)) if rng.random() < 0.5 else np.indices((rows, columns)).sum(0) % 2
    return cv2.resize(cells.astype(np.float32), (side, side), interpolation=cv2.INTER_NEAREST)


def _print(rng: Generator, base: np.ndarray, side: int) -> np.ndarray:
    """Packaging: blocks, rings and lettering, whose outlines must not be taken for glass."""
    canvas = np.full((side, side, 3), np.sqrt(base) * 255, np.uint8)
    for _ in range(rng.integers(4, 30)):
        ink = (np.sqrt(colour(rng)).ravel() * 255).tolist()
        start, end = rng.integers(0, side, (2, 2)).tolist()
        kind = rng.random()
        if kind < 0.25:
            cv2.rectangle(canvas, start, end, ink, int(rng.choice([cv2.FILLED, cv2.FILLED, 2])))
        elif kind < 0.45:
            cv2.circle(canvas, start, int(rng.integers(5, 50)), ink, int(rng.choice([cv2.FILLED, 1, 3])), cv2.LINE_AA)
        else:
            word = "".join(rng.choice(list(string.ascii_letters), 7))
            cv2.putText(canvas, word, start, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 1.4), ink, 2, cv2.LINE_AA)
    return (canvas / np.float32(268)) ** 2


def sky(rng: Generator, assets: Assets) -> np.ndarray:
    """Latitude-longitude radiance with a mean of 1."""
    width, height = _SKY_SIZE
    if assets.panoramas and rng.random() < 0.6:
        radiance = pick_picture(rng, assets.panoramas)[:, :: rng.choice([-1, 1])].copy()
    else:
        glow = rng.uniform(rng.uniform(0.1, 0.9), 1, (4, 8, 1)) * rng.uniform(0.85, 1, (4, 8, 3))
        radiance = cv2.resize(glow.astype(np.float32), _SKY_SIZE)
        for _ in range(rng.integers(0, 6)):
            top, left, (rows, columns) = rng.integers(8, height // 2 - 16), rng.integers(width), rng.integers(5, 60, 2)
            radiance[top : top + rows, left : left + columns] = 10 ** rng.uniform(3.3, 4.7) / (rows * columns)
    if rng.random() < _DIFFUSED_SHARE:  # as under a light tent or a bright ceiling
        radiance = radiance + (rng.uniform(0.6, 0.97) * (radiance.mean() - radiance)).astype(np.float32)
    radiance[height // 2 + 8 :] *= 0.3  # the floor hides it, so samples sent there are wasted
    # Small, very bright lamps seen through glass would need far more paths to converge.
    radiance = np.minimum(radiance, 10 ** rng.uniform(1, 2) * float(radiance.mean()))
    radiance = radiance / radiance.mean((0, 1)) ** 0.7  # a camera balances most of the cast away
    return np.roll(radiance / radiance.mean(), rng.integers(width), axis=1)
