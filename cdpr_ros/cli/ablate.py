"""Train the diffusion model with each kind of fusion, and print the paper's ablation tables. Rerun it to resume."""

from __future__ import annotations

import gc
import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from cdpr_ros.cli.flags import add_flags, read_flags
from cdpr_ros.cli.train import add_data_arguments, read_data_arguments
from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.training.recipes import FUSIONS, FUSIONS_AND_GATES, DiffusionRecipe


def add_arguments(parser: ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        "--out", required=True, type=Path, metavar="DIR", help="Output folder for the models and scores.json."
    )
    parser.add_argument(
        "--fusions",
        nargs="+",
        choices=FUSIONS_AND_GATES,
        default=FUSIONS,
        help="The last four are other designs of the learned gate. Default: the first six.",
    )
    add_flags(
        parser,
        DiffusionRecipe,
        RawFormat,
        only={*dict(DiffusionRecipe.options()), *dict(RawFormat.options())} - {"fusion"},
    )


def run(arguments: Namespace) -> int:
    recipe = read_flags(arguments, DiffusionRecipe, RawFormat)
    data, out = read_data_arguments(arguments, DiffusionRecipe), arguments.out
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise SettingError("cdpr ablate runs in one process; to use several machines, give each different --fusions")
    if not data.held_out:
        raise SettingError("give the frames to score on as --validate")

    from cdpr_ros.core.writing import write_json
    from cdpr_ros.datasets.examples import find_examples
    from cdpr_ros.evaluation.report import as_text, mean_tables
    from cdpr_ros.training.ablation import score_checkpoint, score_mean_map
    from cdpr_ros.training.runs import depth_sources, train_model

    sources, examples = depth_sources(data, ()), find_examples([data.held_out], data.raw_format)
    scored = [score_mean_map(sources, recipe.target, recipe.size, examples)]
    for fusion in arguments.fusions:
        train_model(replace(recipe, fusion=fusion), replace(data, held_out=None), out / fusion)
        scored.append(score_checkpoint(out / fusion, fusion, examples))
        gc.collect()  # the scored model is held by a reference cycle
    write_json(out / "scores.json", mean_tables(scored))
    print(f"{recipe.target}, mean of {len(examples)} frames\n\n{as_text(mean_tables(scored))}")
    return 0
