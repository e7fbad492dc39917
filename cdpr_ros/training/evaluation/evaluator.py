"""Runs an estimator over frame folders, and writes their scores and the report."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from cdpr_ros.errors import InputError
from cdpr_ros.estimator import Estimator
from cdpr_ros.frame import Frame
from cdpr_ros.io.frames import read_frame
from cdpr_ros.training.evaluation.metrics import score
from cdpr_ros.training.evaluation.report import Result, as_page, comparison, means
from cdpr_ros.training.truth import read_truth


def evaluate(
    estimator: Estimator, folders: Sequence[Path], out: Path, change: Callable[[Frame], Frame] = lambda frame: frame
) -> list[Result]:
    """A folder that cannot be read is reported and has no result."""
    out.mkdir(parents=True, exist_ok=True)
    results = []
    for number, folder in enumerate(tqdm(folders, unit="frame", disable=None, leave=False)):
        try:
            truth, estimate = read_truth(folder), estimator.estimate(change(read_frame(folder)))
        except InputError as error:
            tqdm.write(f"{folder}: {error}", sys.stderr)
            continue
        results.append(Result(str(folder), score(estimate, truth), estimate.reason, f"frame_{number:05}.jpg"))
        Image.fromarray(comparison(estimate, truth)).save(out / results[-1].picture, quality=88)
    scores = {"mean": means(results), "frames": {result.name: result.tables for result in results}}
    (out / "scores.json").write_text(json.dumps(scores, indent=1))
    (out / "report.html").write_text(as_page(str(estimator), results), encoding="utf-8", errors="replace")
    return results
