"""Train a model. Run it again to continue."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import read_config
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.training.recipes import (
    CompactRecipe,
    DereflectRecipe,
    DiffusionRecipe,
    StandInRecipe,
    TrainingData,
    TrainRecipe,
)

_RECIPES: dict[str, type[TrainRecipe]] = {
    "compact": CompactRecipe,
    "diffusion": DiffusionRecipe,
    "stand-in": StandInRecipe,
    "dereflect": DereflectRecipe,
}


def add_arguments(parser: ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    for name, recipe in _RECIPES.items():
        kind = kinds.add_parser(name, help=recipe.__doc__, description=recipe.__doc__)
        add_data_arguments(kind)
        kind.add_argument("--out", required=True, type=Path, metavar="DIR", help="Output folder for the model.")
        add_flags(kind, recipe, RawFormat)


def add_data_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="*", type=Path, metavar="DATA", help="A data set; see docs/training.md.")
    parser.add_argument(
        "--render", type=Path, metavar="YAML", help="A config of `cdpr render`, to render new scenes during training."
    )
    parser.add_argument(
        "--shares",
        nargs="+",
        type=float,
        default=(),
        metavar="N",
        help="Sampling weights of each DATA, and then of --render. Default: half for --render, and DATA as one set.",
    )
    parser.add_argument("--validate", type=Path, metavar="DATA", help="Other frames, to score the model on.")
    parser.add_argument("--workers", type=int, default=0, help="Processes that prepare frames. A GPU needs several.")


def read_data_arguments(given: Namespace, recipe: type[TrainRecipe]) -> TrainingData:
    if not (given.data or given.render):
        raise SettingError("there is nothing to train on; give data sets, --render, or both")
    count = len(given.data) + bool(given.render)
    if given.shares and (len(given.shares) != count or not all(0 < share < 1e9 for share in given.shares)):
        raise SettingError(f"--shares needs {count} numbers above 0, one for each data set")
    render = RenderRecipe.from_mapping(read_config(given.render)) if given.render else None
    return TrainingData(
        given.data, render, given.shares, given.validate, given.workers, read_flags(given, RawFormat, recipe)
    )


def run(arguments: Namespace) -> int:
    kind = _RECIPES[arguments.kind]
    recipe, data = read_flags(arguments, kind, RawFormat), read_data_arguments(arguments, kind)

    from cdpr_ros.training.runs import train_model

    train_model(recipe, data, arguments.out)
    return 0
