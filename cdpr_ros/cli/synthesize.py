"""Compute polarization for Hypersim, or for frame folders with rgb.png and normals.png. Run it again to continue."""

from __future__ import annotations

import sys
import zlib
from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import InputError, describe
from cdpr_ros.core.paths import all_files
from cdpr_ros.simulation.recipes import SynthesisRecipe

_LISTED = ("rgb.png", "depth_mm.png", "aolp.png", "dolp.png")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="A folder of scenes or of frame folders.")
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder for the frame folders and list.txt."
    )
    parser.add_argument("--cameras", type=Path, metavar="CSV", help="Hypersim's metadata_camera_parameters.csv.")
    add_flags(parser, SynthesisRecipe)


def run(arguments: Namespace) -> int:
    recipe, out = read_flags(arguments, SynthesisRecipe), arguments.out

    import numpy as np
    from tqdm import tqdm

    from cdpr_ros.simulation.hyperpol import read_plain_folder, write_synthetic
    from cdpr_ros.simulation.hypersim import read_camera_parameters, read_hypersim

    lenses, failed = read_camera_parameters(arguments.cameras) if arguments.cameras else {}, False
    for name, path in tqdm(_inputs(arguments.data, out).items(), unit="frame", disable=None):
        try:
            if not (out / name).exists():
                frame = read_plain_folder(path) if path.is_dir() else read_hypersim(path, lenses)
                rng = np.random.default_rng([recipe.seed, zlib.crc32(name.encode(errors="replace"))])
                write_synthetic(out / name, frame, recipe.noise, rng)
        except (InputError, OSError) as error:
            tqdm.write(f"{path}: {describe(error)}", sys.stderr)
            failed = True
    names = sorted(path.parent.name for path in out.glob("[!.]*/depth_mm.png"))
    if names:
        (out / "list.txt").write_text("".join(" ".join(f"{n}/{file}" for file in _LISTED) + "\n" for n in names))
    return int(failed)


def _inputs(roots: list[Path], out: Path) -> dict[str, Path]:
    """The inputs, keyed by the name of their output folder."""
    from cdpr_ros.simulation.hypersim import frame_name

    inputs: dict[str, Path] = {}
    for root in (root.resolve() for root in roots):
        if out.resolve().is_relative_to(root) or root.is_relative_to(out.resolve()):
            raise InputError(f"{out} and {root} lie within each other; choose another --out")
        files = all_files(root)
        found = [(frame_name(path), path) for path in files if path.match("*_final_hdf5/frame.*.color.hdf5")]
        found += [("-".join(p.parent.relative_to(root.parent).parts), p.parent) for p in files if p.name == "rgb.png"]
        if not found:
            raise InputError(f"{root} holds neither Hypersim's frame.*.color.hdf5 files nor a folder with an rgb.png")
        for name, path in found:
            if inputs.setdefault("_".join(name.split()), path) != path:  # a list file's paths have no spaces
                raise InputError(f"{path} would get the same name as another input; give each its own --out")
    return inputs
