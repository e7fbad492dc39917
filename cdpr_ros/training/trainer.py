"""The training loop. Each model brings its own losses and optimisers as a `Task`."""

from __future__ import annotations

import gc
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import Accelerator, InitProcessGroupKwargs, PartialState
from torch import Tensor, nn
from tqdm import trange

from cdpr_ros.core.errors import InputError, ModelError
from cdpr_ros.core.writing import atomically
from cdpr_ros.models.runtime import Runtime, prepare_cuda
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.pool import Batch, Source, batches
from cdpr_ros.training.recipes import TrainRecipe

Validation = Callable[[Path], dict[str, float]]  # scores the saved model, and writes its report to the folder

LOG_FILE = "losses.jsonl"
_STATE = "training_state.pt"
_WARM_UP_STEPS = 50


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def losses(self, network: nn.Module, batch: Batch, rng: BatchRng) -> dict[str, Tensor]: ...

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def save(self, folder: Path) -> None: ...


def train(
    task: Task,
    sources: Sequence[Source],
    recipe: TrainRecipe,
    out: Path,
    shares: Sequence[float] = (),
    validate: Validation | None = None,
    validates_start: bool = False,
) -> None:
    """Frames are drawn from the sources in the ratio of `shares`, or else equally."""
    shares = list(shares) or [1.0] * len(sources)
    has_gpu = torch.cuda.is_available()
    accelerator = Accelerator(
        cpu=not has_gpu,
        mixed_precision="bf16" if has_gpu or Runtime.choose("cpu", "auto").dtype == torch.bfloat16 else "no",
        dynamo_backend="no",  # compiled on a CPU, the compact network's deeper layers get no gradient
        kwargs_handlers=[InitProcessGroupKwargs(timeout=timedelta(hours=6))],  # the others wait while one validates
    )
    if has_gpu:  # only now does each process know which one is its own
        prepare_cuda(accelerator.device)
    torch.backends.cudnn.benchmark = True
    task.network.to(accelerator.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = task.optimisers()
    run = asdict(recipe) | {"data": [len(source) for source in sources], "shares": shares}
    first_step = _restore(task, optimisers, run, out)
    network, *steppers = accelerator.prepare(task.network, *optimisers)
    data = batches(sources, shares, recipe, first_step * recipe.accumulate)

    def save(step: int, means: dict[str, float]) -> None:
        _save(task, optimisers, run, step, out)
        means |= validate(out / "validation" / f"step_{step:06}") if validate else {}
        gc.collect()  # a validated model is held by a cycle
        with (out / LOG_FILE).open("a") as log:
            print(json.dumps({"step": step} | {name: round(mean, 4) for name, mean in means.items()}), file=log)

    if validates_start and validate and accelerator.is_main_process and not (out / LOG_FILE).exists():
        save(0, {})
    history = []
    quiet = not accelerator.is_main_process
    for step in trange(first_step, recipe.steps, initial=first_step, total=recipe.steps, unit="step", disable=quiet):
        seeds = np.random.default_rng([recipe.seed, step, accelerator.process_index])
        for to_come, batch in zip(reversed(range(recipe.accumulate)), data, strict=False):
            with accelerator.no_sync(network) if to_come else nullcontext():
                losses = task.losses(network, batch, BatchRng(batch[0], int(seeds.integers(2**62))))
                accelerator.backward(sum(losses.values()) / recipe.accumulate)
            history.append(torch.stack(list(losses.values())).detach())
        accelerator.clip_grad_norm_(network.parameters(), 5.0)
        for stepper in steppers:
            for group in stepper.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * _rate_factor(step, recipe)
            with accelerator.autocast():  # for Muon's matrix products
                stepper.step()
            stepper.zero_grad()

        if (done := step + 1) % recipe.save_every == 0 or done == recipe.steps:
            means = dict(zip(losses, torch.stack(history).mean(0).tolist(), strict=True))
            history.clear()
            if not np.isfinite(sum(means.values())):
                raise ModelError(f"training diverged before step {done}; lower the rates and --start from {out}")
            if accelerator.is_main_process:
                save(done, means)
    accelerator.end_training()


def _rate_factor(step: int, recipe: TrainRecipe) -> float:
    """A short warm-up, a plateau, and a fall."""
    warming = (step + 1) / min(_WARM_UP_STEPS, recipe.steps / 4)
    left = (recipe.steps - step) / max(recipe.decay_share * recipe.steps, 1)
    return min(warming, 1.0, left if recipe.decay == "linear" else 0.01 ** (1 - min(left, 1)))


def _save(task: Task, optimisers: list[torch.optim.Optimizer], run: dict[str, Any], step: int, out: Path) -> None:
    state = {
        "step": step,
        "recipe": run,
        "network": task.network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    try:
        with atomically(out / _STATE) as path, path.open("wb") as file:
            torch.save(state, file)
    except (OSError, RuntimeError) as error:  # older versions of torch hide the first behind the second
        raise OSError(f"cannot write {out / _STATE}; free some disk space, and run this again") from error
    task.save(out)


def _restore(task: Task, optimisers: list[torch.optim.Optimizer], run: dict[str, Any], out: Path) -> int:
    if not (out / _STATE).exists():
        if (out / "config.json").exists() or (out / "unet").exists():
            raise InputError(f"{out} already holds a model; choose another --out, and pass this one as --start")
        return 0
    try:
        state = torch.load(out / _STATE, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, UnpicklingError) as error:
        raise InputError(f"{out / _STATE} is damaged; choose another --out, and pass this one as --start") from error
    if changed := [name for name, value in run.items() if state["recipe"].get(name) != value and name != "steps"]:
        raise InputError(f"{out} holds a run with another {', '.join(changed)}; choose another --out")
    task.network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    if state["step"] >= run["steps"] and PartialState().is_main_process:  # stopped between its two last files?
        task.save(out)
    return int(state["step"])
