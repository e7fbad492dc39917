"""Estimate depth, normals and confidence for raw mosaic files or frame folders."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import CdprError, InputError, describe
from cdpr_ros.core.overlap import overlapped
from cdpr_ros.core.paths import output_name
from cdpr_ros.core.settings import FileSettings, RawFormat, Settings

if TYPE_CHECKING:
    from cdpr_ros.frame import Frame
    from cdpr_ros.pipeline.estimate import Estimate


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="A raw mosaic file or a frame folder.")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder, with one subfolder for each input."
    )
    parser.add_argument("--camera-info", default="", metavar="YAML", help="ROS calibration file for all inputs.")
    add_flags(parser, FileSettings)


def run(arguments: Namespace) -> int:
    settings = read_flags(arguments, FileSettings)

    from tqdm import tqdm

    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.io.files.intrinsics import read_named_camera
    from cdpr_ros.io.files.results import with_arrays, write_results
    from cdpr_ros.pipeline.estimator import Estimator

    camera = read_named_camera(arguments.camera_info)
    arguments.out.mkdir(parents=True, exist_ok=True)
    estimator = Estimator(**settings.values_of(Settings))
    print(f"model: {estimator}", file=sys.stderr)

    owners: dict[Path, Path] = {}

    def read(path: Path) -> Frame:
        folder = arguments.out / output_name(path)
        if owners.setdefault(folder, path) != path:
            raise InputError(f"{folder} already holds the results of {owners[folder]}; give it another --out")
        if folder.exists() and folder.samefile(path):
            raise InputError("its results would overwrite its input files; give it another --out")
        return read_frame(path, camera, **settings.values_of(RawFormat))

    def write(path: Path, estimate: Estimate) -> None:
        write_results(folder := arguments.out / output_name(path), estimate)
        tqdm.write(f"{folder}: {'; '.join(_facts(estimate))}")

    failed = False
    outcomes = overlapped(arguments.inputs, read, lambda frame: with_arrays(estimator.estimate(frame)), write)
    for path, error in tqdm(outcomes, total=len(arguments.inputs), unit="frame", disable=None, leave=False):
        if isinstance(error, CdprError | OSError | RuntimeError):  # RuntimeError: torch is out of memory
            tqdm.write(f"{path}: {describe(error)}", sys.stderr)
            failed = True
        elif error:
            raise error
    return int(failed)


def _facts(estimate: Estimate) -> list[str]:
    facts = [f"read as {estimate.sensor}"] if estimate.sensor else []
    if estimate.aolp is None:
        facts.append("no polarization in the input, so the model ran on RGB alone")
    if fit := estimate.anchor:
        facts.append(f"{fit.kind} anchor, residual {1e3 * fit.residual_m:.1f} mm, {fit.inlier_share:.0%} inliers")
    if estimate.objects is not None:
        facts.append(f"{len(estimate.objects)} object{'s' * (len(estimate.objects) != 1)}")
    return facts + estimate.problems
