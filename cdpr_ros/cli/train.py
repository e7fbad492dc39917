"""Train the compact model on frame folders that have ground truth. Run it again to continue."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.training.recipes import TrainRecipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="A folder that holds frame folders.")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="Gets the model; pass it as --model.")
    parser.add_argument("--workers", type=int, default=0, help="Processes that prepare examples. A GPU needs several.")
    add_flags(parser, TrainRecipe)


def run(arguments: Namespace) -> int:
    recipe = read_flags(arguments, TrainRecipe)

    from cdpr_ros.training.compact_task import CompactTask
    from cdpr_ros.training.samples import find_folders
    from cdpr_ros.training.trainer import train

    train(CompactTask(find_folders(arguments.data), recipe), recipe, arguments.out, arguments.workers)
    return 0
