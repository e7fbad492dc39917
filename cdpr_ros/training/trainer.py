"""The training loop. Each model brings its own examples, losses and optimisers as a `Task`."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Protocol

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from cdpr_ros.errors import InputError
from cdpr_ros.training.recipes import TrainRecipe

_STATE = "training_state.pt"


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def example(self, index: int) -> dict[str, Tensor]:
        """The same index always gives the same example, so a continued run sees what an unbroken one would."""

    def losses(self, network: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]: ...

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def save(self, folder: Path) -> None: ...


class _Examples(Dataset[dict[str, Tensor]]):
    def __init__(self, task: Task) -> None:
        self._task = task

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return self._task.example(index)


def train(task: Task, recipe: TrainRecipe, out: Path, workers: int = 0) -> None:
    accelerator = Accelerator()
    task.network.to(accelerator.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = task.optimisers()
    first_step = _restore(task, optimisers, recipe, out)
    network, *steppers = accelerator.prepare(task.network, *optimisers)

    step_size = recipe.batch * accelerator.num_processes
    indices = range(
        first_step * step_size + accelerator.process_index, recipe.steps * step_size, accelerator.num_processes
    )
    batches = DataLoader(_Examples(task), recipe.batch, sampler=indices, num_workers=workers)
    progress = tqdm(
        batches, initial=first_step, total=recipe.steps, unit="step", disable=not accelerator.is_main_process
    )
    history: dict[str, list[float]] = defaultdict(list)
    for step, batch in enumerate(progress, first_step + 1):
        losses = task.losses(network, {name: value.to(accelerator.device) for name, value in batch.items()})
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(network.parameters(), 5.0)
        for stepper in steppers:
            for group in stepper.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * _rate_factor(step, recipe.steps)
            stepper.step()
            stepper.zero_grad()
        for name, loss in losses.items():
            history[name].append(loss.item())
        if accelerator.is_main_process and (step % recipe.save_every == 0 or step == recipe.steps):
            _save(task, optimisers, recipe, step, out)
            with (out / "losses.jsonl").open("a") as log:
                print(json.dumps({"step": step} | {k: round(fmean(v), 4) for k, v in history.items()}), file=log)
            history.clear()


def _rate_factor(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a linear fall over the last 60%."""
    return min(step / min(30, steps), 1.0, (steps - step + 1) / (0.6 * steps))


def _save(task: Task, optimisers: list[torch.optim.Optimizer], recipe: TrainRecipe, step: int, out: Path) -> None:
    state = {
        "step": step,
        "recipe": asdict(recipe),
        "network": task.network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    out.mkdir(parents=True, exist_ok=True)
    torch.save(state, out / f"{_STATE}.new")
    (out / f"{_STATE}.new").replace(out / _STATE)
    task.save(out)


def _restore(task: Task, optimisers: list[torch.optim.Optimizer], recipe: TrainRecipe, out: Path) -> int:
    if not (out / _STATE).exists():
        if (out / "config.json").exists():
            raise InputError(f"{out} already holds a model; choose another --out, and pass this one as --start")
        return 0
    state = torch.load(out / _STATE, map_location="cpu", weights_only=True)
    if changed := [
        name for name, value in asdict(recipe).items() if state["recipe"].get(name) != value and name != "steps"
    ]:
        raise InputError(f"{out} holds a run with another {', '.join(changed)}; choose another --out")
    task.network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return int(state["step"])
