"""A bounding volume hierarchy (BVH): finds the triangle that a ray hits without testing all of them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import float32, int32, uint32

from cdpr_ros.simulation.tracer.vectors import (
    Vector,
    allocating,
    compiled,
    cross,
    dot,
    multiply,
    read,
    subtract,
    vector,
)

MAX_DEPTH = 48
_LEAF_SIZE = 3
_BINS = 12
_FAR = float32(1e9)


class Bvh(NamedTuple):
    boxes: np.ndarray  # (N, 12): the low and the high corner of each node's two children
    children: np.ndarray  # (N, 2): a node's number, or for a leaf ~(4 * first triangle + count)
    triangles: np.ndarray  # (T, 9): a corner and the two edges from it


class Hit(NamedTuple):
    triangle: int  # -1 for none
    distance: float
    u: float  # weights of the second and third corner
    v: float


def build_bvh(corners: np.ndarray) -> tuple[Bvh, np.ndarray]:
    """The hierarchy over float32 triangles (T, 3, 3), and the order in which it holds them."""
    first, second, third = corners.transpose(1, 0, 2)
    bounds = np.hstack([np.minimum(np.minimum(first, second), third), np.maximum(np.maximum(first, second), third)])
    boxes, children, order = _build(bounds)
    return Bvh(boxes, children, np.hstack([first, second - first, third - first])[order]), order


@allocating
def _build(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    order = np.arange(len(bounds))
    boxes, children = np.empty((len(bounds), 2, 6), np.float32), np.empty((len(bounds), 2), np.int32)
    pending, nodes = [(0, 0, len(bounds), 0)], 1
    while pending:
        node, start, end, depth = pending.pop()
        # From half the maximum depth on, split in the middle. This keeps even the worst mesh within MAX_DEPTH.
        middle = start + _split(bounds, order[start:end]) if depth < MAX_DEPTH // 2 else (start + end) // 2
        for side, (first, last) in enumerate(((start, middle), (middle, end))):
            boxes[node, side, :3], boxes[node, side, 3:] = _FAR, -_FAR
            for triangle in order[first:last]:
                _enclose(boxes[node, side], bounds[triangle])
            if last - first <= _LEAF_SIZE:
                children[node, side] = ~(4 * first + last - first)
            else:
                children[node, side] = nodes
                pending.append((nodes, first, last, depth + 1))
                nodes += 1
    return boxes[:nodes].reshape(-1, 12), children[:nodes], order


@allocating
def _split(bounds: np.ndarray, members: np.ndarray) -> int:
    """Partition `members` in place by the surface area heuristic (SAH), and return the size of the first group."""
    best_cost, goes_first = np.inf, np.arange(len(members)) < len(members) // 2
    if len(members) <= 2 * _LEAF_SIZE:
        return len(members) // 2
    boxes = np.empty((3, _BINS, 6), np.float32)
    own, up_to, from_on = boxes[0], boxes[1], boxes[2]
    for centres in (bounds[members, :3] + bounds[members, 3:]).T:
        bins = ((centres - centres.min()) * (_BINS * 0.999 / (np.ptp(centres) + 1e-9))).astype(np.int32)
        boxes[..., :3], boxes[..., 3:] = _FAR, -_FAR
        for place, triangle in enumerate(members):
            _enclose(own[bins[place]], bounds[triangle])
        for index in range(_BINS):
            _enclose(up_to[index], own[index])
            _enclose(up_to[index], up_to[max(index - 1, 0)])
            _enclose(from_on[-1 - index], own[-1 - index])
            _enclose(from_on[-1 - index], from_on[min(-index, -1)])
        for index, count in enumerate(np.bincount(bins).cumsum()[:-1]):
            cost = _area(up_to[index]) * count + _area(from_on[index + 1]) * (len(members) - count)
            if cost < best_cost:
                best_cost, goes_first = cost, bins <= index
    members[:] = np.concatenate((members[goes_first], members[~goes_first]))
    return int(goes_first.sum())


@compiled
def _enclose(box: np.ndarray, other: np.ndarray) -> None:
    for axis in range(3):
        box[axis], box[axis + 3] = min(box[axis], other[axis]), max(box[axis + 3], other[axis + 3])


@compiled
def _area(box: np.ndarray) -> float:
    x, y, z = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    return x * y + y * z + z * x


@compiled
def first_hit(tree: Bvh, origin: Vector, direction: Vector, stack: np.ndarray) -> Hit:
    """`stack` is int32 scratch space of MAX_DEPTH, since a GPU thread cannot allocate its own."""
    one = float32(1)
    inverse = vector(one / direction[0], one / direction[1], one / direction[2])
    hit, node, stack_size = Hit(int32(-1), _FAR, float32(0), float32(0)), int32(0), 0
    while True:
        if node >= 0:
            row = uint32(node)
            left = _box_entry_distance(read(tree.boxes, row, 0), read(tree.boxes, row, 3), origin, inverse)
            right = _box_entry_distance(read(tree.boxes, row, 6), read(tree.boxes, row, 9), origin, inverse)
            near, far = tree.children[row, 0], tree.children[row, 1]
            if right < left:
                near, far = far, near
            if max(left, right) < hit.distance:
                stack[uint32(stack_size)] = far
                stack_size += 1
            if min(left, right) < hit.distance:
                node = near
                continue
        else:
            for offset in range(~node & 3):
                hit = _intersect_triangle(hit, tree.triangles, uint32((~node >> 2) + offset), origin, direction)
        if not stack_size:
            return hit
        stack_size -= 1
        node = stack[uint32(stack_size)]


@compiled
def _box_entry_distance(low: Vector, high: Vector, origin: Vector, inverse: Vector) -> float:
    a, b = multiply(subtract(low, origin), inverse), multiply(subtract(high, origin), inverse)
    enters = max(min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]), float32(0))
    leaves = min(max(a[0], b[0]), max(a[1], b[1]), max(a[2], b[2]))
    return enters if enters <= leaves * float32(1.00001) else _FAR


@compiled
def _intersect_triangle(hit: Hit, triangles: np.ndarray, index: int, origin: Vector, direction: Vector) -> Hit:
    """The Möller-Trumbore test, with a small tolerance so that no ray slips between two triangles."""
    offset = subtract(origin, read(triangles, index))
    first, second = read(triangles, index, 3), read(triangles, index, 6)
    p, q = cross(direction, second), cross(offset, first)
    inverse = float32(1) / dot(first, p)
    u, v, distance = dot(offset, p) * inverse, dot(direction, q) * inverse, dot(second, q) * inverse
    inside = (u >= float32(-1e-5)) & (v >= float32(-1e-5)) & (u + v <= float32(1.00001))
    return Hit(int32(index), distance, u, v) if inside & (distance > float32(0)) & (distance < hit.distance) else hit
