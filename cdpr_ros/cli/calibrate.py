"""Calibrate the sensor, the lens, a depth camera's extrinsics, the table plane or the hand-eye transform."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.core.writing import require_new

_STEPS = {
    "board": "Write the ChArUco board to print.",
    "sensor": "Dark and flat-field corrections.",
    "lens": "Intrinsics and distortion, from frames of the board at different tilts.",
    "depth": "The depth camera's extrinsics, from pairs of images of the board.",
    "table": "The table's plane, from a frame in which the board lies on it.",
    "hand-eye": "The camera's pose on a robot, from frames of the board and the flange's pose in each.",
}


def add_arguments(parser: ArgumentParser) -> None:
    steps = parser.add_subparsers(dest="step", required=True)
    board, sensor, lens, depth, table, hand_eye = (
        steps.add_parser(n, help=h, description=h) for n, h in _STEPS.items()
    )
    for flag, content in (("--dark", "with the lens capped"), ("--flat", "of evenly lit paper, out of focus")):
        sensor.add_argument(flag, nargs="+", required=True, type=Path, metavar="FRAME", help=f"Frames {content}.")
    for step, count in ((lens, "+"), (depth, "+"), (table, 1), (hand_eye, "+")):
        step.add_argument("frames", nargs=count, type=Path, metavar="FRAME", help="A raw frame of the board.")
    depth.add_argument(
        "--depth-images",
        nargs="+",
        required=True,
        type=Path,
        metavar="PNG",
        help="For each frame, the rectified infrared or colour image that the depth is registered to.",
    )
    depth.add_argument("--depth-info", required=True, type=Path, metavar="YAML", help="Intrinsics of those images.")
    for step in (depth, table, hand_eye):
        step.add_argument(
            "--camera-info", required=True, type=Path, metavar="YAML", help="Intrinsics from the lens step."
        )
        step.add_argument("--square-m", required=True, type=float, metavar="N", help="Side of a printed square.")
    table.add_argument(
        "--thickness-m", required=True, type=float, metavar="N", help="Thickness of the printed board with its backing."
    )
    hand_eye.add_argument(
        "--robot-poses",
        required=True,
        type=Path,
        metavar="TXT",
        help="For each frame, a line x y z qx qy qz qw: the flange's pose in the base frame, in metres.",
    )
    hand_eye.add_argument(
        "--mount",
        required=True,
        choices=("wrist", "fixed"),
        help="wrist: the robot holds the camera. fixed: the camera stands still, and the robot holds the board.",
    )
    for step, kind in ((board, "PNG"), (sensor, "NPZ"), (lens, "YAML")):
        step.add_argument("--out", required=True, type=Path, metavar=kind, help="The new file.")
    for step in (sensor, lens, depth, table, hand_eye):
        add_flags(step, RawFormat)


def run(arguments: Namespace) -> int:
    if "out" in arguments:
        require_new(arguments.out)
    if "square_m" in arguments and not 0.002 <= arguments.square_m <= 0.5:
        raise SettingError(f"--square-m is in metres, from 0.002 to 0.5, not {arguments.square_m}")
    if "thickness_m" in arguments and not 0 <= arguments.thickness_m <= 0.05:
        raise SettingError(f"--thickness-m is in metres, from 0 to 0.05, not {arguments.thickness_m}")
    print(_run_step(arguments))
    return 0


def _run_step(given: Namespace) -> str:
    from cdpr_ros.calibration import commands

    if given.step == "board":
        return commands.board(given.out)
    form = read_flags(given, RawFormat)
    if given.step == "sensor":
        return commands.sensor(given.dark, given.flat, given.out, form)
    if given.step == "lens":
        return commands.lens(given.frames, given.out, form)
    if given.step == "depth":
        return commands.depth(
            given.frames, given.camera_info, given.depth_images, given.depth_info, given.square_m, form
        )
    if given.step == "hand-eye":
        return commands.hand_eye(given.frames, given.robot_poses, given.mount, given.camera_info, given.square_m, form)
    return commands.table(given.frames[0], given.camera_info, given.square_m, given.thickness_m, form)
