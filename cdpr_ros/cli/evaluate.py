"""Score a model on frame folders that have ground truth: tables, and a report with pictures."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.settings import Settings

if TYPE_CHECKING:
    from cdpr_ros.frame import Frame


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="A frame folder, or a folder of them.")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="Gets report.html and scores.json.")
    test = parser.add_mutually_exclusive_group()
    test.add_argument("--without-polarization", action="store_true", help="Show the model only the RGB image.")
    test.add_argument("--noise", type=float, metavar="BETA", help="Add noise of this deviation to the polarization.")
    add_flags(parser, Settings)


def run(arguments: Namespace) -> int:
    settings = read_flags(arguments, Settings)

    from cdpr_ros.estimator import Estimator
    from cdpr_ros.training.evaluation.disturbance import with_noise, without_polarization
    from cdpr_ros.training.evaluation.evaluator import evaluate
    from cdpr_ros.training.evaluation.report import as_text, means
    from cdpr_ros.training.truth import find_folders

    folders, estimator = find_folders(arguments.data), Estimator(**asdict(settings))

    def change(frame: Frame) -> Frame:
        if arguments.without_polarization:
            return without_polarization(frame, estimator)
        return with_noise(frame, estimator, arguments.noise) if arguments.noise else frame

    results = evaluate(estimator, folders, arguments.out, change)
    print(f"{estimator}, mean of {len(results)} frames; shares and AbsRel in percent\n\n{as_text(means(results))}")
    print(f"pictures: {arguments.out / 'report.html'}")
    return int(len(results) < len(folders))
