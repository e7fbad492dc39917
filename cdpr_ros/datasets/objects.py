"""The ground truth of transparent objects, and the file `objects.json` that holds it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path

import numpy as np

from cdpr_ros.core.errors import InputError, describe
from cdpr_ros.core.poses import transform_points
from cdpr_ros.geometry.objects.solid import Solid


@dataclass(frozen=True)
class GroundTruthObject:
    """A transparent object with its cap and label, as the cylinder that bounds it. The names are the file's keys."""

    id: int  # its value in instances.png
    center: Sequence[float]
    axis: Sequence[float]  # the symmetry axis, or else the longest axis; points to the top if `is_open` is known
    length_m: float
    diameter_m: float
    is_open: bool | None = None
    visible_share: float = 1.0  # of its pixels in the image; other objects hide the rest

    @classmethod
    def around(cls, solid: Solid, id_: int) -> GroundTruthObject:
        sizes_m = round(solid.length_m, 5), round(solid.diameter_m, 5)
        return cls(id_, solid.center.tolist(), solid.axis.tolist(), *sizes_m, solid.is_open)

    def transformed(self, pose: np.ndarray) -> GroundTruthObject:
        center, axis = transform_points(pose, np.array(self.center)), pose[:3, :3] @ self.axis
        return replace(self, center=center.round(5).tolist(), axis=axis.round(5).tolist())


def read_objects(path: Path) -> list[GroundTruthObject]:
    """Keys that we do not know are ignored."""
    known = {field.name for field in fields(GroundTruthObject)}
    try:
        entries = json.loads(path.read_bytes())
        return [
            GroundTruthObject(**{key: entry[key] for key in known & entry.keys()}).transformed(np.eye(4))
            for entry in entries
        ]
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} must be a list of objects with their bounding cylinders ({describe(error)})"
        ) from error


def objects_as_json(objects: Sequence[GroundTruthObject]) -> str:
    return json.dumps([asdict(each) for each in objects], indent=1) + "\n"
