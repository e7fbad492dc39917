"""Scores as text tables, and as a page with pictures."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from cdpr_ros.datasets.ground_truth import GroundTruth, resize_like
from cdpr_ros.evaluation.metrics import Tables, fitted
from cdpr_ros.evaluation.objects import pooled
from cdpr_ros.pipeline.estimate import Estimate
from cdpr_ros.pipeline.preview import depth_colours, labelled, polarization_colours

_TITLES = {
    "metric": "Depth as a robot gets it",
    "fitted": "Depth after fitting scale and shift to the truth",
    "disparity": "Disparity, at the size of the truth",
    "normals": "Normals, in degrees",
    "confidence": "Confidence",
    "mask": "Glass mask and gate",
    "objects": "Objects: shares, and median errors",
    "fusion": "Fusion; depth is fitted to the truth, and normals are in degrees",
    "noise": "The first figure, with noise of deviation beta on the polarization",
    "gate": "Mean gate",
    "pane": "Through a pane, against the scene behind it",
    "no pane": "Without a pane, against the input",
}
_ERROR_RANGE_M = 0.03


@dataclass(frozen=True)
class Result:
    name: str
    tables: Tables
    reason: str  # why it has no cloud
    picture: str  # a file beside the report
    objects: Sequence[dict[str, float]] = ()

    @property
    def error_mm(self) -> float:
        """On glass where that is labelled, and metric where there is an anchor."""
        fitted, metric = (rows.get("glass", rows["all"]) for rows in (self.tables["fitted"], self.tables["metric"]))
        return (fitted | metric).get("error mm", 0.0)


def means(results: Sequence[Result]) -> Tables:
    """The calibration error is pooled over frames: a whole object errs together, so no single frame is calibrated."""
    tables = mean_tables([result.tables for result in results])
    for pixels, gaps in tables.pop("calibration", {}).items():
        tables.setdefault("confidence", {}).setdefault(pixels, {})["calibration error"] = sum(map(abs, gaps.values()))
    objects = pooled([row for result in results for row in result.objects])
    return tables | {"objects": {"all": objects}} if objects else tables


def mean_tables(frames: Sequence[Tables]) -> Tables:
    """Each figure's mean over the frames that have it."""
    values: dict[str, dict[str, dict[str, list[float]]]] = {}
    for tables in frames:
        for table, rows in tables.items():
            for row, figures in rows.items():
                for name, value in figures.items():
                    values.setdefault(table, {}).setdefault(row, {}).setdefault(name, []).append(value)
    return {
        table: {row: {name: float(np.mean(each)) for name, each in figures.items()} for row, figures in rows.items()}
        for table, rows in values.items()
    }


def as_text(tables: Tables) -> str:
    return "\n".join(line for key in _TITLES if key in tables for line in _table_lines(key, tables))


def _table_lines(key: str, tables: Tables) -> Iterator[str]:
    rows = tables[key]
    names = dict.fromkeys(name for figures in rows.values() for name in figures)
    yield _TITLES[key]
    width = max(map(len, rows))
    yield " " * width + "".join(f"{name:>{max(len(name), 6) + 2}}" for name in names)
    for row, figures in rows.items():
        yield f"{row:{width}}" + "".join(f"{figures.get(name, np.nan):{max(len(name), 6) + 2}.2f}" for name in names)
    yield ""


def as_page(title: str, results: Sequence[Result]) -> str:
    """The worst frame comes first."""
    frames = (
        f"<h2>{escape(result.name)}: {result.error_mm:.1f} mm</h2><p>{escape(result.reason)}</p>"
        f'<img src="{result.picture}" loading="lazy" width="100%">'
        for result in sorted(results, key=lambda result: -result.error_mm)
    )
    head = f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title><h1>{escape(title)}</h1>'
    return "\n".join([head, f"<pre>{escape(as_text(means(results)))}</pre>", *frames])


def comparison(estimate: Estimate, truth: GroundTruth) -> np.ndarray:
    """Five labelled tiles in a row, as one uint8 RGB image."""
    truth_m = np.where(truth.depth_m > 0, truth.depth_m, np.nan)
    if estimate.depth is None:
        depth_m, label = fitted(resize_like(estimate.relative_depth, truth_m), truth.depth_m), "fitted depth"
    else:
        depth_m, label = resize_like(estimate.depth, truth_m), "depth"
    near, far = np.nanquantile(truth_m, [0.01, 0.97])
    error = np.nan_to_num((depth_m - truth_m) / _ERROR_RANGE_M).clip(-1, 1)
    error_colours = 255 * (1 - np.dstack([error.clip(0), np.abs(error), (-error).clip(0)]))
    tiles = {
        "image": estimate.image,
        "AoLP (hue), DoLP": polarization_colours(estimate),
        "true depth": depth_colours(truth_m, near, far),
        label: depth_colours(depth_m, near, far),
        "red 30 mm near, blue 30 mm far": error_colours.astype(np.uint8),
    }
    return np.hstack([labelled(resize_like(tile, truth_m), name) for name, tile in tiles.items()])
