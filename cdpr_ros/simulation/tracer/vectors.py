"""Three-vectors as tuples, which Numba keeps in registers on a CPU and on a GPU alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import float32, njit

Vector = tuple[float, float, float]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Without Numba's memory runtime, which would count references to the scene's arrays at every call.

    Numba's cache watches only a function's own file. After editing one that others call, delete `__pycache__`.
    """
    options = {"error_model": "numpy", "fastmath": {"contract", "arcp"}, "forceinline": True, "_nrt": False}
    return njit(function, cache=True, nogil=True, **options)


def allocating(function: Function) -> Function:
    """For the CPU only."""
    return njit(function, cache=True)


@compiled
def vector(x: float, y: float, z: float) -> Vector:
    return float32(x), float32(y), float32(z)


@compiled
def read(table: np.ndarray, row: int, column: int = 0) -> Vector:
    return vector(table[row, column], table[row, column + 1], table[row, column + 2])


@compiled
def scale(a: Vector, factor: float) -> Vector:
    factor = float32(factor)
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled
def add(a: Vector, b: Vector, weight: float = 1.0) -> Vector:
    """a + weight * b"""
    b = scale(b, weight)
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@compiled
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def unit(a: Vector) -> Vector:
    return scale(a, float32(1) / math.sqrt(dot(a, a)))


@compiled
def around(axis: Vector, cosine: float, turn: float) -> Vector:
    """The unit vector at `cosine` to `axis`, and `turn` (0 to 1) of the way round it."""
    first = unit(cross(axis, vector(0.31, 0.83, 0.46)))
    sine, angle = math.sqrt(float32(max(0, 1 - cosine * cosine))), float32(2 * math.pi * turn)
    return add(add(scale(axis, cosine), first, sine * math.cos(angle)), cross(axis, first), sine * math.sin(angle))
