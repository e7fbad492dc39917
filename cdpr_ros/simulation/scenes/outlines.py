"""The profiles of vessels: (radius, height) points from the base up the outer wall."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.shapes import Mesh

_KINDS = {
    "tumbler": 0.15,
    "beaker": 0.11,
    "jar": 0.11,
    "bottle": 0.16,
    "flask": 0.12,
    "vial": 0.07,
    "tube": 0.08,
    "dish": 0.05,
    "funnel": 0.02,
    "bowl": 0.05,
    "vase": 0.04,
    "goblet": 0.04,
}
LEVELS = np.linspace(0, 1, 22)


class Outline(NamedTuple):
    points: np.ndarray  # (N, 2)
    stem_m: float  # the height up to which the vessel is solid
    kind: str


def random_outline(rng: Generator, kind: str = "") -> Outline:
    u, level = rng.uniform, LEVELS
    kind = kind or str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    if kind == "tumbler":
        radius, height = u(0.022, 0.055), u(0.05, 0.17)
        width = np.interp(level ** u(0.6, 1.2), [0, 1], [min(1, u(0.55, 1.15)), 1])
    elif kind == "beaker":
        radius = u(0.015, 0.052)
        height = radius * (u(2, 3.8) if rng.random() < 0.8 else min(u(4, 12), 0.24 / radius))
        width = np.interp(level, [0, 0.04, 0.95, 1], [u(0.9, 1), 1, 1, max(1, u(0.9, 1.12))])
    elif kind == "vial":
        radius, neck = u(0.007, 0.02), u(0.55, 0.9)
        height = radius * u(3, 6.5)
        width = np.interp(level, [0, u(0.65, 0.8), u(0.82, 0.9), 1], [1, 1, neck, neck])
    elif kind == "tube":
        radius, height, level = u(0.005, 0.016), u(0.07, 0.19), level**2
        rise = (level * height / radius).clip(0.02, None)
        width = np.sqrt(1 - (1 - rise.clip(0, 1)) ** 2) if rng.random() < 0.75 else (0.15 + rise / 2.5).clip(0, 1)
    elif kind == "dish":
        radius, height, width = u(0.025, 0.07), u(0.009, 0.03), np.ones_like(level)
    elif kind == "funnel":
        radius, height = u(0.025, 0.055), u(0.08, 0.16)
        width = np.interp(level, [0, u(0.35, 0.55), 1], [0.11, 0.14, 1])
    elif kind == "jar":
        radius, height, neck = u(0.028, 0.068), u(0.06, 0.18), u(0.6, 0.93)
        width = np.interp(level, [0, u(0.04, 0.2), u(0.55, 0.82), u(0.85, 0.97), 1], [u(0.75, 1), 1, 1, neck, neck])
    elif kind == "bottle":
        radius, height, neck, shoulder = u(0.02, 0.047), u(0.1, 0.28), u(0.26, 0.55), u(0.42, 0.82)
        width = np.interp(level, [0, 0.06, shoulder, min(shoulder + u(0.06, 0.32), 0.93), 1], [0.9, 1, 1, neck, neck])
        width *= 1 + (rng.random() < 0.35) * u(0.01, 0.05) * np.cos(level * u(15, 66))
    elif kind == "flask":
        radius, height, neck = u(0.025, 0.068), u(0.07, 0.21), u(0.2, 0.42)
        width = np.interp(level, [0, u(0.04, 0.15), u(0.55, 0.82), 1], [u(0.85, 1), 1, neck, neck * u(1, 1.2)])
        if rng.random() < 0.25:  # a round flask
            height = radius * u(2.6, 4.5)
            width = np.sqrt((1 - (level * height / radius - 0.88) ** 2).clip(neck**2))
    elif kind == "bowl":
        radius, height, foot = u(0.045, 0.115), u(0.02, 0.085), u(0.3, 0.7)
        width = foot + (1 - foot) * np.sin(level ** u(0.7, 1) * u(0.8, 1.7))
    elif kind == "vase":
        radius, height = u(0.03, 0.065), u(0.08, 0.22)
        width = 0.75 + u(0.1, 0.32) * np.sin(level * u(2.5, 7) + u(-1, 1))
    else:
        radius, height, stem = u(0.025, 0.045), u(0.11, 0.22), u(0.25, 0.5)
        cup = np.sin(((level - stem) / (1 - stem)).clip(0) ** u(0.55, 1) * u(1.3, 2.3))
        width = np.where(level == 0, u(0.75, 1), cup.clip(0.12))
        return Outline(np.column_stack([radius * width, height * level]), stem * height, kind)
    for _ in range(rng.integers(4)):
        width[1:-1] = (width[:-2] + 2 * width[1:-1] + width[2:]) / 4
    return Outline(np.column_stack([radius * width, height * level]), 0.0, kind)


def handle(rng: Generator, outline: np.ndarray) -> Mesh:
    (low_radius, low), (high_radius, high) = outline[5], outline[-4]
    angle = np.linspace(0, np.pi, 14)
    x = np.linspace(low_radius, high_radius, 14) + rng.uniform(0.02, 0.04) * np.sin(angle).clip(0) ** 0.7
    return shapes.tube(np.column_stack([x, low + (high - low) * (1 - np.cos(angle)) / 2]), rng.uniform(0.003, 0.007))
