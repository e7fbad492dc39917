"""Scores the objects of one frame against their ground truth."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cdpr_ros.datasets.ground_truth import GroundTruth, resize_like
from cdpr_ros.datasets.objects import GroundTruthObject
from cdpr_ros.geometry.objects.solid import Solid, TransparentObject
from cdpr_ros.geometry.surfaces import reaches_border

_LIMITS = {"centre mm": 10, "length mm": 10, "diameter mm": 5, "axis degrees": 15}
MEDIANS = (*_LIMITS, "margin mm")

LEAST_VISIBLE_SHARE = 0.5


def object_figures(
    instances: np.ndarray | None, objects: Sequence[TransparentObject], truth: GroundTruth
) -> list[dict[str, float]]:
    """Figures for each true object and each of ours, to be pooled over frames. Shares are 0 or 100."""
    if truth.instances is None:
        return []
    labels = np.zeros_like(truth.instances) if instances is None else resize_like(instances, truth.instances)
    rows, matched = [], set()
    for true in truth.objects:
        mask = truth.instances == true.id
        match = next((each for each in objects if _overlaps(labels == each.id, mask)), None)
        matched.add(match)
        if true.visible_share >= LEAST_VISIBLE_SHARE:
            rows.append({"found": 100.0 * (match is not None)})
            if not reaches_border(mask):
                rows.append(compare(match, true) if match else {"right": 0.0})
    return rows + [{"real": 100.0 * (each in matched)} for each in objects]


def compare(found: TransparentObject, true: GroundTruthObject) -> dict[str, float]:
    cylinder = Solid(np.array(true.center), np.array(true.axis), true.length_m, np.full(2, true.diameter_m / 2), False)
    errors = {
        "centre mm": 1e3 * float(np.linalg.norm(found.center - cylinder.center)),
        "length mm": 1e3 * abs(found.length_m - true.length_m),
        "diameter mm": 1e3 * abs(found.diameter_m - true.diameter_m),
        "axis degrees": float(np.degrees(np.arccos(min(1, abs(found.axis @ cylinder.axis))))),
    }
    shares = {
        "right": all(errors[name] <= limit for name, limit in _LIMITS.items()),
        "contained": found.overhang_m(cylinder.rings(32)).max() <= found.margin_m,
    }
    if true.is_open is not None:
        shares["top right"] = found.is_open == true.is_open
    return {name: 100.0 * bool(holds) for name, holds in shares.items()} | errors | {"margin mm": 1e3 * found.margin_m}


def pooled(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for row in rows for name in row)
    values = {name: [row[name] for row in rows if name in row] for name in names}
    return {name: float(np.median(each) if name in MEDIANS else np.mean(each)) for name, each in values.items()}


def _overlaps(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(first & second) > np.count_nonzero(first | second))
