"""Calibrate a compact model of your own on typical frames, so that OpenVINO can run it in int8."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.settings import RawFormat

_LEAST_FRAMES = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="A folder that `cdpr train compact` wrote.")
    parser.add_argument("inputs", nargs="+", type=Path, metavar="FRAME", help="A frame folder that shows glass.")
    add_flags(parser, RawFormat)


def run(arguments: Namespace) -> int:
    raw_format = read_flags(arguments, RawFormat).values_of(RawFormat)
    if not arguments.model.is_dir():
        raise InputError(f"{arguments.model} is not a folder")
    if len(arguments.inputs) < _LEAST_FRAMES:
        raise InputError(f"give {_LEAST_FRAMES} or more different frames, or others would exceed the measured ranges")

    from tqdm import tqdm

    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.models.compact.model import CompactModel
    from cdpr_ros.models.compact.quantization import RANGES_FILE, recording_ranges, save_ranges
    from cdpr_ros.models.hub import load_named
    from cdpr_ros.models.runtime import Runtime
    from cdpr_ros.pipeline.estimator import Estimator

    model = load_named(str(arguments.model), lambda folder: CompactModel(folder, Runtime.choose("cpu", "float32")))
    estimator = Estimator(model, device="cpu")
    with recording_ranges(model.network) as ranges:
        paths = tqdm(arguments.inputs, unit="frame", disable=None, leave=False)
        anchors = [estimator.estimate(read_frame(path, **raw_format)).anchor for path in paths]
    with_depth = sum(bool(anchor and anchor.kind == "depth") for anchor in anchors)
    # Ranges that were measured without a depth camera would clip its image.
    save_ranges(arguments.model, {name: ranges[name] for name in ranges if with_depth or not name.startswith("depth_")})
    print(f"{arguments.model / RANGES_FILE}: from {len(anchors)} frames, {with_depth} of them with a depth camera")
    return 0
