"""Score a model on frames that have ground truth: tables, and a report with pictures."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.settings import RawFormat, Settings

if TYPE_CHECKING:
    from cdpr_ros.frame import Frame


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="A data set; see docs/training.md.")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder for scores.json and pictures."
    )
    parser.add_argument(
        "--baseline-m", type=float, default=0, metavar="N", help="Also score as a stereo pair's disparity."
    )
    test = parser.add_mutually_exclusive_group()
    test.add_argument("--without-polarization", action="store_true", help="Show the model only the RGB image.")
    test.add_argument(
        "--noise", type=float, metavar="BETA", help="Add noise of this standard deviation to the polarization."
    )
    test.add_argument(
        "--reflections", action="store_true", help="Score the reflection remover, on pictures or PolaRGB."
    )
    add_flags(parser, Settings, RawFormat)


def run(arguments: Namespace) -> int:
    if not 0 <= arguments.baseline_m <= 5:
        raise SettingError(f"--baseline-m is in metres, from 0 to 5, not {arguments.baseline_m}")
    if arguments.noise is not None and not 0 <= arguments.noise <= 10:
        raise SettingError(f"--noise must be from 0 to 10, not {arguments.noise}")
    score = _score_reflections if arguments.reflections else _score_depth
    return score(arguments, read_flags(arguments, Settings, RawFormat), read_flags(arguments, RawFormat, Settings))


def _score_depth(arguments: Namespace, settings: Settings, raw_format: RawFormat) -> int:
    from cdpr_ros.datasets.examples import find_examples
    from cdpr_ros.evaluation.disturbance import with_noise, without_polarization
    from cdpr_ros.evaluation.evaluator import evaluate
    from cdpr_ros.evaluation.report import as_text, means
    from cdpr_ros.pipeline.estimator import Estimator

    examples = find_examples(arguments.data, raw_format)
    estimator = Estimator(**asdict(settings))

    def change(frame: Frame) -> Frame:
        if arguments.without_polarization:
            return without_polarization(frame, estimator)
        return frame if arguments.noise is None else with_noise(frame, estimator, arguments.noise)

    results = evaluate(estimator, examples, arguments.out, change, arguments.baseline_m)
    print(f"{estimator}, mean of {len(results)} frames; shares and AbsRel in percent\n\n{as_text(means(results))}")
    print(f"pictures: {arguments.out / 'report.html'}")
    return int(len(results) < len(examples))


def _score_reflections(arguments: Namespace, settings: Settings, raw_format: RawFormat) -> int:
    from cdpr_ros.datasets.pictures import find_pictures
    from cdpr_ros.evaluation.reflections import evaluate
    from cdpr_ros.evaluation.report import as_text
    from cdpr_ros.models.reflection.remover import ReflectionRemover
    from cdpr_ros.models.runtime import Runtime

    if any(arguments.out.resolve().is_relative_to(root.resolve()) for root in arguments.data):
        raise SettingError(f"{arguments.out} lies among the pictures to score; choose another --out")
    pictures = [picture for root in arguments.data for picture in find_pictures(root)]
    remover = ReflectionRemover(settings.dereflect_model, Runtime.choose(settings.device, settings.precision))
    print(f"{as_text(evaluate(remover, pictures, arguments.out, raw_format))}\npictures: {arguments.out}")
    return 0
