"""Detect the sensor type of a frame or a bag, and report camera setup problems. Loads no model."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_camera_info_alias, add_flags, read_flags
from cdpr_ros.core.settings import BagSettings, RawFormat

_TOPICS = ("image_topic", "depth_topic", "camera_info_topic", "depth_info_topic")
_HEADERS = ("frame_id", "stamp", "depth_pose", "max_anchor_offset_s", "table_frame")
_SETTINGS = ("sensor", "anchor", "camera_info_file", *_TOPICS, *_HEADERS, *dict(RawFormat.options()))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="A raw file, a frame folder or a bag.")
    parser.add_argument(
        "--polarizer-deg",
        type=float,
        metavar="N",
        help="A polarizer in the image's centre passes light at this angle, counter-clockwise as displayed. Use 30.",
    )
    add_camera_info_alias(parser)
    add_flags(parser, BagSettings, only=_SETTINGS)


def run(arguments: Namespace) -> int:
    settings, path = read_flags(arguments, BagSettings), arguments.input

    from cdpr_ros.calibration.checking import check_bag, check_frame
    from cdpr_ros.io.bags.reader import is_bag
    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.io.files.intrinsics import read_named_camera

    if is_bag(path):
        findings = list(check_bag(path, settings, arguments.polarizer_deg))
    else:
        camera = read_named_camera(settings.camera_info_file)
        frame = read_frame(path, camera, **settings.values_of(RawFormat))
        findings = list(check_frame(frame, settings, arguments.polarizer_deg))
    problems = dict.fromkeys(finding.text for finding in findings if finding.is_problem)
    print(*(finding.text for finding in findings if not finding.is_problem), sep="\n")
    print("\n".join(f"problem: {text}" for text in problems) or "no problem found")
    return int(bool(problems))
