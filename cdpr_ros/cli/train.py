"""Train the compact model on frame folders, on scenes rendered as it goes, or both. Run it again to continue."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_config, read_flags
from cdpr_ros.errors import SettingError
from cdpr_ros.training.recipes import RenderRecipe, TrainRecipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", type=Path, metavar="DATA", help="A folder that holds frame folders.")
    parser.add_argument("--render", type=Path, metavar="YAML", help="A config of `cdpr render`, for fresh scenes.")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="Gets the model; pass it as --model.")
    parser.add_argument("--validate", type=Path, metavar="DIR", help="Other frame folders, to score at each save.")
    parser.add_argument("--workers", type=int, default=0, help="Processes that prepare frames. A GPU needs several.")
    add_flags(parser, TrainRecipe)


def run(arguments: Namespace) -> int:
    recipe = read_flags(arguments, TrainRecipe)
    if not (arguments.data or arguments.render):
        raise SettingError("there is nothing to train on; give frame folders, --render, or both")

    from cdpr_ros.training.compact_task import CompactTask
    from cdpr_ros.training.sources import FolderSource, RenderedSource, Source
    from cdpr_ros.training.trainer import train
    from cdpr_ros.training.truth import find_folders

    sources: list[Source] = [FolderSource(arguments.data, arguments.workers)] if arguments.data else []
    if arguments.render:
        sources.append(RenderedSource(RenderRecipe.from_mapping(read_config(arguments.render)), arguments.workers))
    held_out = find_folders([arguments.validate]) if arguments.validate else []
    if held_out and arguments.data and _resolved(held_out) & _resolved(find_folders(arguments.data)):
        raise SettingError(f"frames of {arguments.validate} are among the training data; keep the two apart")
    train(CompactTask(recipe), sources, recipe, arguments.out, held_out)
    return 0


def _resolved(folders: list[Path]) -> set[Path]:
    return {folder.resolve() for folder in folders}
