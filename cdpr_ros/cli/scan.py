"""Measure glass from several views: frame folders with poses, or one bag with TF."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cdpr_ros.cli.flags import add_camera_info_alias, add_flags, read_flags
from cdpr_ros.core.errors import InputError, SettingError
from cdpr_ros.core.paths import output_name, repeated_name
from cdpr_ros.core.settings import RawFormat, RecordingSettings, Settings

if TYPE_CHECKING:
    from cdpr_ros.frame import Frame

_SCENE = "scene"
_OF_TOPICS = {"steady", "depth_encoding", "cloud_fields"}  # settings that do not apply to a scan
_SOME_LEFT_OUT = 3  # as the exit status; 1 means that there is no result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("views", nargs="+", type=Path, metavar="VIEW", help="A frame folder with a pose, or one bag.")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder: one subfolder for each view, and scene."
    )
    parser.add_argument("--labels", type=Path, metavar="DIR", help="Also write the views here as training frames.")
    add_camera_info_alias(parser)
    add_flags(parser, RecordingSettings, only=dict(RecordingSettings.options()).keys() - _OF_TOPICS)


def run(arguments: Namespace) -> int:
    settings = read_flags(arguments, RecordingSettings)

    from cdpr_ros.datasets.labelling import write_labelled_frame
    from cdpr_ros.io.bags.reader import is_bag
    from cdpr_ros.io.files.results import write_results, write_scene
    from cdpr_ros.pipeline.estimator import Estimator
    from cdpr_ros.pipeline.scan import Scan

    if arguments.labels and arguments.labels.exists() and any(arguments.labels.iterdir()):
        raise InputError(f"{arguments.labels} is not empty; give each scan its own folder for --labels")
    is_one_bag = len(arguments.views) == 1 and is_bag(arguments.views[0])
    views = _bag_views(arguments, settings) if is_one_bag else _folder_views(arguments, settings)
    scan = Scan(Estimator(**settings.values_of(Settings)))
    for name, read in views:
        try:
            scan.add(read(), name)
        except InputError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)

    result = scan.result()
    for name, estimate in (scan.estimates | result.views).items():
        write_results(arguments.out / name, estimate)
    write_scene(arguments.out / _SCENE, result.points, result.objects)
    if arguments.labels:
        for name, estimate in result.views.items():
            write_labelled_frame(arguments.labels / name, estimate, result.poses[name])
    for name, reason in result.left_out.items():
        print(f"{name} is left out, and its results are from that view alone: {reason}", file=sys.stderr)
    print(f"{arguments.out / _SCENE}: {len(result.objects)} objects from {len(result.views)} views")
    if stale := sorted({path.name for path in arguments.out.iterdir()} - {_SCENE, *scan.estimates}):
        print(f"{arguments.out} also holds what is not from this scan: {', '.join(stale)}", file=sys.stderr)
    return _SOME_LEFT_OUT if len(result.views) < len(views) else 0


def _folder_views(arguments: Namespace, settings: RecordingSettings) -> list[tuple[str, Callable[[], Frame]]]:
    from cdpr_ros.io.files.frames import read_frame
    from cdpr_ros.io.files.intrinsics import read_named_camera
    from cdpr_ros.pipeline.scan import MAX_VIEWS

    names = [output_name(path) for path in arguments.views]
    if len(names) > MAX_VIEWS:
        raise InputError(f"a scan holds at most {MAX_VIEWS} views, not {len(names)}")
    if name := repeated_name([*names, _SCENE]):
        raise InputError(f"two outputs would be named {name}; rename a view")
    if any(
        (arguments.out / name).resolve() == path.resolve() for name, path in zip(names, arguments.views, strict=True)
    ):
        raise InputError("the results would overwrite the views; give another --out")
    if settings.depth_pose or settings.table_frame:
        raise SettingError("depth_pose and table_frame are for bags; a frame folder holds its own")
    camera = read_named_camera(settings.camera_info_file)
    read = partial(read_frame, camera=camera, **settings.values_of(RawFormat))
    return [(name, partial(read, path)) for name, path in zip(names, arguments.views, strict=True)]


def _bag_views(arguments: Namespace, settings: RecordingSettings) -> list[tuple[str, Callable[[], Frame]]]:
    from cdpr_ros.io.bags.replay import Replay
    from cdpr_ros.io.bags.viewpoints import choose_viewpoints

    if not settings.pose_frame:
        raise SettingError("a bag needs --pose-frame, a TF frame that is fixed to the scene, such as base_link")
    with closing(Replay(arguments.views[0], settings)) as replay:
        for damage in replay.damage:
            print(damage, file=sys.stderr)
        frames = choose_viewpoints(replay.frames())
    return [(f"{number:06}", partial(frames.__getitem__, number)) for number in frames]
