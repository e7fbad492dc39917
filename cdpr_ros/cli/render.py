"""Render random table-top scenes with glassware as frame folders. Run it again to continue."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.simulation.recipes import RenderRecipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder, with one subfolder for each frame."
    )
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N. auto uses CUDA if it is available.")
    parser.add_argument("--workers", type=int, default=0, help="Processes that render. A GPU needs several.")
    add_flags(parser, RenderRecipe)


def run(arguments: Namespace) -> int:
    recipe = read_flags(arguments, RenderRecipe)

    from cdpr_ros.models.runtime import Runtime
    from cdpr_ros.simulation.folders import render_folders

    render_folders(arguments.out, recipe, Runtime.choose(arguments.device, "float32").device, arguments.workers)
    return 0
