"""The fields of the messages that describe objects. Nested messages are dicts, and what is left out stays zero."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from cdpr_ros.geometry.objects.solid import TransparentObject
from cdpr_ros.io.messages.topics import DETECTIONS, MARKERS, OBJECTS
from cdpr_ros.pipeline.preview import object_colour

Fields = dict[str, Any]

_CYLINDER = 3  # in SolidPrimitive and in Marker
_TEXT, _TRIANGLES, _DELETE_ALL = 9, 11, 3  # in Marker


def _objects(objects: Sequence[TransparentObject], header: Fields) -> Fields:
    def fields(each: TransparentObject) -> Fields:
        same = ("id", "name", "confidence", "margin_m", "is_open", "is_round", "radii_m")
        bounds = {"type": _CYLINDER, "dimensions": np.array([each.length_m, each.diameter_m / 2])}
        return {name: getattr(each, name) for name in same} | {"pose": _pose(each), "bounds": bounds}

    return {"header": header, "objects": [fields(each) for each in objects]}


def _detections(objects: Sequence[TransparentObject], header: Fields) -> Fields:
    def fields(each: TransparentObject) -> Fields:
        hypothesis = {"class_id": each.name or "transparent", "score": each.confidence}
        return {
            "header": header,
            "id": str(each.id),
            "bbox": {"center": _pose(each), "size": _xyz(_extents_m(each))},
            "results": [{"hypothesis": hypothesis, "pose": {"pose": _pose(each)}}],
        }

    return {"header": header, "detections": [fields(each) for each in objects]}


def _markers(objects: Sequence[TransparentObject], header: Fields) -> Fields:
    """For each object its shape, a faint cylinder with the margin, and a label."""
    markers = [{"header": header, "action": _DELETE_ALL}]
    for each in objects:
        rgb = dict(zip("rgb", (object_colour(each.id) / 255).tolist(), strict=True))
        shared = {"header": header, "id": each.id, "color": rgb | {"a": 0.7}}
        shape = {"type": _TRIANGLES, "scale": _xyz(np.ones(3)), "points": list(map(_xyz, _triangles(each)))}
        margin = {"type": _CYLINDER, "pose": _pose(each), "scale": _xyz(_extents_m(each) + 2 * each.margin_m)}
        label = {"type": _TEXT, "pose": _pose(each), "scale": {"z": 0.015}, "text": f"{each.id} {each.name}".strip()}
        markers += [
            shared | shape | {"ns": "shape"},
            shared | margin | {"ns": "margin", "color": rgb | {"a": 0.15}},
            shared | label | {"ns": "label", "color": dict.fromkeys("rgba", 1.0)},
        ]
    return {"markers": markers}


def _triangles(found: TransparentObject) -> np.ndarray:
    """(N, 3) corners of its side, its bottom and, unless it is open, its top."""
    rings = found.rings(12)[::2]
    ends = [np.broadcast_to(ring.mean(0), (1, *ring.shape)) for ring in rings[[0, -1]]]
    rings = np.concatenate([ends[0], rings] if found.is_open else [ends[0], rings, ends[1]])
    turned = np.roll(rings, -1, 1)
    return np.stack([rings[:-1], turned[:-1], turned[1:], rings[:-1], turned[1:], rings[1:]], 2).reshape(-1, 3)


def _extents_m(found: TransparentObject) -> np.ndarray:
    return np.array([found.diameter_m, found.diameter_m, found.length_m])


def _pose(found: TransparentObject) -> Fields:
    quaternion = Rotation.from_matrix(found.rotation).as_quat().tolist()
    return {"position": _xyz(found.center), "orientation": dict(zip("xyzw", quaternion, strict=True))}


def _xyz(vector: np.ndarray) -> Fields:
    return dict(zip("xyz", vector.tolist(), strict=True))


OBJECT_FIELDS: dict[str, Callable[[Sequence[TransparentObject], Fields], Fields]] = {
    OBJECTS: _objects,
    MARKERS: _markers,
    DETECTIONS: _detections,
}
