"""Gives each kind of model its task, its data and its validation."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from accelerate import PartialState

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.datasets.examples import Example, find_examples
from cdpr_ros.datasets.pictures import CropSource, find_pictures
from cdpr_ros.evaluation import reflections
from cdpr_ros.evaluation.evaluator import evaluate
from cdpr_ros.evaluation.report import means
from cdpr_ros.models.reflection.remover import ReflectionRemover
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.pipeline.estimator import Estimator
from cdpr_ros.training.pool import Source
from cdpr_ros.training.recipes import (
    CompactRecipe,
    DereflectRecipe,
    DiffusionRecipe,
    StandInRecipe,
    TrainingData,
    TrainRecipe,
)
from cdpr_ros.training.sources import CALIBRATION, MATERIAL, NORMALS, RenderedSource, StoredSource
from cdpr_ros.training.tasks.compact import CompactTask
from cdpr_ros.training.tasks.dereflect import DereflectTask
from cdpr_ros.training.tasks.diffusion import DiffusionTask
from cdpr_ros.training.tasks.stand_in import StandInTask
from cdpr_ros.training.trainer import LOG_FILE, Task, train

_REPORTED = {
    "glass_error_mm": ("metric", "glass", "error mm"),
    "fitted_absrel": ("fitted", "all", "AbsRel"),
    "normals_deg": ("normals", "all", "mean"),
    "gate": ("mask", "all", "mean gate"),
}


def train_model(recipe: TrainRecipe, data: TrainingData, out: Path) -> None:
    if data.held_out and not recipe.can_validate:
        raise SettingError("what this recipe trains does not run on its own, so leave out --validate")
    out = out.resolve()  # or a folder named compact would be validated as the bundled model
    if isinstance(recipe, DereflectRecipe):
        _train_remover(recipe, data, out)
        return
    task: Task
    model: dict[str, str | Path] = {"model": out}
    if isinstance(recipe, CompactRecipe):
        sources, task = depth_sources(data, (CALIBRATION, MATERIAL)), CompactTask(recipe)
    elif isinstance(recipe, DiffusionRecipe):
        sources, task = depth_sources(data, [NORMALS] if recipe.target == "normals" else []), DiffusionTask(recipe)
        model = model if recipe.target == "depth" else {"model": "compact", "normals_model": out}
    else:
        assert isinstance(recipe, StandInRecipe)
        sources, task = depth_sources(data, ()), StandInTask(recipe)
    held_out = find_examples([data.held_out], data.raw_format) if data.held_out else []
    validate = partial(_validate_depth, model, held_out) if held_out else None
    is_adaptation = isinstance(recipe, CompactRecipe) and bool(recipe.start)
    train(task, sources, recipe, out, data.shares, validate, validates_start=is_adaptation)
    if is_adaptation and validate and PartialState().is_main_process:
        log = (out / LOG_FILE).read_text().splitlines()
        errors_mm = [json.loads(line).get("validation_glass_error_mm", np.nan) for line in (log[0], log[-1])]
        print("glass error on the held-out frames: {:.1f} mm before, {:.1f} mm after".format(*errors_mm))


def depth_sources(data: TrainingData, needs: Collection[str]) -> list[Source]:
    sets = [find_examples(paths, data.raw_format) for paths in data.groups]
    if data.held_out:
        _check_apart([one.path for one in find_examples([data.held_out])], [one.path for each in sets for one in each])
    stored: list[Source] = [StoredSource(examples, needs, data.workers) for examples in sets]
    return [*stored, RenderedSource(data.render, data.workers)] if data.render else stored


def _train_remover(recipe: DereflectRecipe, data: TrainingData, out: Path) -> None:
    if data.render:
        raise SettingError("the reflection remover learns from files; write the scenes with `cdpr render` first")
    sets = [[picture for path in paths for picture in find_pictures(path)] for paths in data.groups]
    held_out = find_pictures(data.held_out) if data.held_out else []
    _check_apart(held_out, [picture for pictures in sets for picture in pictures])
    sources = [CropSource(pictures, data.raw_format, data.workers) for pictures in sets]
    validate = partial(_validate_remover, out, held_out, data.raw_format) if held_out else None
    train(DereflectTask(recipe), sources, recipe, out, data.shares, validate)


def _check_apart(held_out: Sequence[Path], trained_on: Sequence[Path]) -> None:
    if shared := {path.resolve() for path in held_out} & {path.resolve() for path in trained_on}:
        raise SettingError(f"{min(shared)} is for validation, but is among the training data; keep the two apart")


def _validate_depth(model: dict[str, str | Path], examples: Sequence[Example], report: Path) -> dict[str, float]:
    """Through the saved model, as a user would run it."""
    tables = means(evaluate(Estimator(backend="torch", **model), examples, report))
    figures = {
        name: tables.get(table, {}).get(row, {}).get(key, np.nan) for name, (table, row, key) in _REPORTED.items()
    }
    return {f"validation_{name}": value for name, value in figures.items() if np.isfinite(value)}


def _validate_remover(
    model: Path, pictures: Sequence[Path], raw_format: RawFormat | None, report: Path
) -> dict[str, float]:
    remover = ReflectionRemover(str(model), Runtime.choose("auto", "auto"))
    tables = reflections.evaluate(remover, pictures, report, raw_format)
    return {"validation_psnr_db": tables["pane"]["ours"]["PSNR dB"]}
