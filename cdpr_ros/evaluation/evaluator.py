"""Runs an estimator over frames with ground truth, and writes their scores and the report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.writing import write_json
from cdpr_ros.datasets.examples import Example
from cdpr_ros.evaluation.metrics import score
from cdpr_ros.evaluation.objects import object_figures
from cdpr_ros.evaluation.report import Result, as_page, comparison, means
from cdpr_ros.frame import Frame
from cdpr_ros.pipeline.estimator import Estimator


def evaluate(
    estimator: Estimator,
    examples: Sequence[Example],
    out: Path,
    change: Callable[[Frame], Frame] = lambda frame: frame,
    baseline_m: float = 0.0,
) -> list[Result]:
    """An example that cannot be read is reported and has no result."""
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for number, example in enumerate(tqdm(examples, unit="frame", disable=None, leave=False)):
        try:
            frame, truth = example.read()
            estimate, truth = estimator.estimate(change(frame)), truth.rectified(frame.camera)
        except InputError as error:
            tqdm.write(f"{example.path}: {error}", sys.stderr)
            continue
        tables = score(estimate, truth, baseline_m)
        objects = object_figures(estimate.instances, estimate.objects or (), truth)
        results.append(Result(str(example.path), tables, estimate.reason, f"frame_{number:05}.jpg", objects))
        Image.fromarray(comparison(estimate, truth)).save(out / results[-1].picture, quality=88)
    scores = {"mean": means(results), "frames": {result.name: result.tables for result in results}}
    write_json(out / "scores.json", scores)
    (out / "report.html").write_text(as_page(str(estimator), results), encoding="utf-8", errors="replace")
    return results
