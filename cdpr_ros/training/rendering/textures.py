"""Surface patterns and surrounding light, as linear RGB arrays."""

from __future__ import annotations

import colorsys
import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from cdpr_ros.errors import InputError

_SIZE = 256
_SKY_SIZE = (128, 64)


def colour(rng: Generator, saturation: float = 1.0) -> np.ndarray:
    hsv = rng.random(), saturation * rng.random(), rng.uniform(0.12, 0.95)
    return np.array(colorsys.hsv_to_rgb(*hsv)) ** 2.2 + 0.005


def surface(rng: Generator, photographs: Sequence[Path], saturation: float, plain_share: float) -> np.ndarray:
    base = colour(rng, saturation)
    if rng.random() < plain_share:
        return base * (0.9 + 0.1 * _clouds(rng))[..., None]
    kind = rng.random()
    if photographs and kind < 0.3:
        linear = (_pick(rng, photographs, (_SIZE, _SIZE), cv2.IMREAD_COLOR) / 255) ** 2.2
        return (linear * rng.uniform(0.6, 1.3) * rng.uniform(0.8, 1.2, 3)).clip(0, 0.9)
    if kind > 0.75:
        return _print(rng, base)
    other = colour(rng, saturation) if rng.random() < 0.5 else base * rng.uniform(0.3, 0.8)
    mix = (_clouds, _grain, _tiles)[rng.integers(3)](rng)[..., None]
    return base * mix + other * (1 - mix)


def _pick(rng: Generator, files: Sequence[Path], size: tuple[int, int], flags: int) -> np.ndarray:
    path = files[int(rng.integers(len(files)))]
    picture = cv2.imread(str(path), flags)
    if picture is None:
        raise InputError(f"{path} is not a readable picture")
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)[..., 2::-1]


def _noise(rng: Generator, rows: int, columns: int) -> np.ndarray:
    return cv2.resize(rng.random((rows, columns)), (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC).clip(0, 1)


def _clouds(rng: Generator) -> np.ndarray:
    return np.average([_noise(rng, n, n) for n in (4, 12, 40, 128)], axis=0, weights=rng.random(4) + 0.01)


def _grain(rng: Generator) -> np.ndarray:
    return _noise(rng, int(rng.integers(2, 10)), int(rng.integers(20, 200)))


def _tiles(rng: Generator) -> np.ndarray:
    rows, columns = rng.integers(2, 24, 2)
    cells = rng.random((rows, columns)) if rng.random() < 0.5 else np.indices((rows, columns)).sum(0) % 2.0
    return cv2.resize(cells, (_SIZE, _SIZE), interpolation=cv2.INTER_NEAREST)


def _print(rng: Generator, base: np.ndarray) -> np.ndarray:
    """Packaging: blocks, rings and lettering, whose outlines must not be taken for glass."""
    canvas = np.full((_SIZE, _SIZE, 3), base * 255, np.uint8)
    for _ in range(rng.integers(4, 22)):
        ink = (colour(rng) * 255).tolist()
        start, end = rng.integers(0, _SIZE, (2, 2)).tolist()
        kind = rng.random()
        if kind < 0.25:
            cv2.rectangle(canvas, start, end, ink, cv2.FILLED)
        elif kind < 0.5:
            cv2.circle(canvas, start, int(rng.integers(5, 50)), ink, int(rng.choice([cv2.FILLED, 1, 3])), cv2.LINE_AA)
        else:
            word = "".join(rng.choice(list(string.ascii_letters), 7))
            cv2.putText(canvas, word, start, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.4, 1.6), ink, 2, cv2.LINE_AA)
    return canvas / 255 * 0.9


def sky(rng: Generator, panoramas: Sequence[Path]) -> np.ndarray:
    """Latitude-longitude radiance with a mean of 1."""
    width, height = _SKY_SIZE
    if panoramas and rng.random() < 0.65:
        radiance = _pick(rng, panoramas, _SKY_SIZE, cv2.IMREAD_UNCHANGED)
    else:
        radiance = cv2.resize(rng.uniform(0.2, 1, (4, 8, 1)) * rng.uniform(0.85, 1, (4, 8, 3)), _SKY_SIZE)
        for _ in range(rng.integers(1, 5)):
            top, left = rng.integers(2, height // 2 - 6), rng.integers(width)
            radiance[top : top + rng.integers(4, 12), left : left + rng.integers(5, 24)] = rng.uniform(3, 20)
    radiance[height // 2 + 2 :] *= 0.2  # the floor hides it, so samples sent there are wasted
    # Small, very bright lamps seen through glass would need far more samples to converge.
    radiance = radiance / np.maximum(radiance.mean(-1, keepdims=True) / (14 * radiance.mean()), 1)
    radiance = radiance / radiance.mean((0, 1)) ** 0.7  # a camera balances most of the cast away
    return np.roll(radiance / radiance.mean(), rng.integers(width), axis=1)
