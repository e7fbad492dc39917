"""Finds frames with ground truth: frame folders, the CDPR authors' list files, raw HAMMER, and Booster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import InputError
from cdpr_ros.core.options import Options, option, read_config
from cdpr_ros.core.paths import all_files
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.datasets.booster import DISPARITY_FILE, read_booster
from cdpr_ros.datasets.ground_truth import DEPTH_FILES, GroundTruth, read_ground_truth
from cdpr_ros.frame import Frame
from cdpr_ros.io.files.frames import read_depth_m, read_developed, read_frame

_HAMMER_CAMERA = Camera(1088, 832, 706.755, 707.513, 545.633, 389.930)
_HAMMER_RANGE_M = 1.5


@dataclass(frozen=True)
class Example:
    path: Path  # identifies the example, and is the same however it was found
    read: Callable[[], tuple[Frame, GroundTruth]]


@dataclass(frozen=True)
class ListedData(Options):
    """A data set in the CDPR authors' layout. Relative paths start at the YAML file that holds these."""

    list: str = option("", "A text file with the rgb, depth, aolp and dolp files of one frame on each line.")
    root: str = option("", "The folder that those paths are relative to.")
    max_depth_m: float = option(65.0, "Ground truth beyond this depth is ignored.", limits=(0.1, 66))


def find_examples(paths: Sequence[Path], raw_format: RawFormat | None = None) -> list[Example]:
    """`raw_format` applies to frame folders."""
    found: dict[Path, Example] = {}
    for path in paths:
        if not (examples := list(_in_folder(path, raw_format or RawFormat()) if path.is_dir() else _in_file(path))):
            raise InputError(
                f"{path} holds no frame folder with a depth.png, no HAMMER or Booster scene and no list of frames"
            )
        found |= {example.path.resolve(): example for example in examples}
    return list(found.values())


def _in_folder(root: Path, raw_format: RawFormat) -> Iterator[Example]:
    files = all_files(root)
    for folder in sorted({path.parent for path in files if path.name in DEPTH_FILES}):
        yield Example(folder, partial(_read_folder, folder, raw_format))
    for path in (path for path in files if path.relative_to(root).match("pol/*.png")):
        yield Example(path, partial(_read_hammer, path))
    for disparity in (path for path in files if path.name == DISPARITY_FILE):
        for path in sorted(disparity.parent.glob("camera_00/[!.]*.png")):
            yield Example(path, partial(read_booster, path))


def _in_file(path: Path) -> Iterator[Example]:
    is_list = path.suffix.lower() not in (".yaml", ".yml")
    data = ListedData(path.name) if is_list else ListedData.from_mapping(read_config(path))
    listing = path.parent / Path(data.list).expanduser()
    root = path.parent / Path(data.root).expanduser()
    for number, line in enumerate(listing.read_text(encoding="utf-8-sig", errors="replace").splitlines(), 1):
        files = [root / name for name in line.split()]
        if len(files) not in (0, 4):
            raise InputError(f"line {number} of {listing} must name four files: rgb, depth, aolp and dolp")
        if files and not files[0].exists():
            raise InputError(f"{files[0]} is missing; name {listing} and its root in a YAML file, and give that")
        if files:
            yield Example(
                files[0].parent if files[0].name == "rgb.png" else files[0],
                partial(_read_listed, files, data.max_depth_m),
            )


def _read_folder(folder: Path, raw_format: RawFormat) -> tuple[Frame, GroundTruth]:
    return read_frame(folder, **asdict(raw_format)), read_ground_truth(folder)


def _read_listed(files: Sequence[Path], range_m: float) -> tuple[Frame, GroundTruth]:
    rgb, depth, aolp, dolp = files
    return Frame(read_developed(rgb, aolp, dolp)), _millimetres(depth, range_m)


def _read_hammer(quadrants: Path) -> tuple[Frame, GroundTruth]:
    picture = read_frame(quadrants, raw_form="tiles").picture
    truth = _millimetres(quadrants.parent.parent / "_gt" / quadrants.name, _HAMMER_RANGE_M)
    return Frame(picture, _HAMMER_CAMERA.resized(*picture.size)), truth


def _millimetres(path: Path, range_m: float) -> GroundTruth:
    depth_m = read_depth_m(path, units_per_metre=1000)
    return GroundTruth(depth_m * (depth_m <= range_m))
