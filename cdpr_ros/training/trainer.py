"""The training loop. Each model brings its own losses and optimisers as a `Task`."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from tqdm import trange

from cdpr_ros.errors import InputError, ModelError
from cdpr_ros.estimator import Estimator
from cdpr_ros.models.compact_checkpoint import write_atomically
from cdpr_ros.training.augmentation import Dice
from cdpr_ros.training.evaluation.evaluator import evaluate
from cdpr_ros.training.pool import Pool
from cdpr_ros.training.recipes import TrainRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.sources import Source

_STATE = "training_state.pt"
_WARM_UP_STEPS = 50


class Task(Protocol):
    @property
    def network(self) -> nn.Module: ...

    def losses(self, network: nn.Module, samples: Samples, dice: Dice) -> dict[str, Tensor]: ...

    def optimisers(self) -> list[torch.optim.Optimizer]: ...

    def save(self, folder: Path) -> None: ...


def train(task: Task, sources: Sequence[Source], recipe: TrainRecipe, out: Path, held_out: Sequence[Path] = ()) -> None:
    """Each source fills an equal share of every batch. `held_out` frame folders are scored at each save."""
    on_gpu = torch.cuda.is_available()
    accelerator = Accelerator(cpu=not on_gpu, mixed_precision="bf16" if on_gpu else "no")
    torch.backends.cudnn.benchmark = True
    task.network.to(accelerator.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimisers = task.optimisers()
    run = asdict(recipe) | {"data": [len(source) for source in sources]}
    first_step = _restore(task, optimisers, run, out)
    network, *steppers = accelerator.prepare(task.network, *optimisers)
    pools = [Pool(source, max(1, recipe.pool // len(sources)), recipe) for source in sources]
    counts = [len(range(index, recipe.batch, len(pools))) for index in range(len(pools))]

    history = []
    quiet = not accelerator.is_main_process
    for step in trange(first_step, recipe.steps, initial=first_step, total=recipe.steps, unit="step", disable=quiet):
        shares = [pool.batch(step, count) for pool, count in zip(pools, counts, strict=True)]
        samples = Samples._make(map(torch.cat, zip(*shares, strict=True)))
        seed = np.random.default_rng([recipe.seed, step, accelerator.process_index]).integers(2**62)
        losses = task.losses(network, samples, Dice(samples, int(seed)))
        history.append(torch.stack(list(losses.values())).detach())
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(network.parameters(), 5.0)
        for stepper in steppers:
            for group in stepper.param_groups:
                group["lr"] = group.setdefault("peak_lr", group["lr"]) * _rate_factor(step, recipe)
            stepper.step()
            stepper.zero_grad()

        if (done := step + 1) % recipe.save_every == 0 or done == recipe.steps:
            means = dict(zip(losses, torch.stack(history).mean(0).tolist(), strict=True))
            history.clear()
            if not np.isfinite(sum(means.values())):
                raise ModelError(f"training diverged before step {done}; lower the rates and --start from {out}")
            if accelerator.is_main_process:
                _save(task, optimisers, run, done, out)
                means |= _validate(out, held_out, done)
                with (out / "losses.jsonl").open("a") as log:
                    print(json.dumps({"step": done} | {name: round(mean, 4) for name, mean in means.items()}), file=log)
    accelerator.end_training()


def _rate_factor(step: int, recipe: TrainRecipe) -> float:
    """A short warm-up, a plateau, and a linear fall."""
    warming = (step + 1) / min(_WARM_UP_STEPS, recipe.steps / 4)
    return min(warming, 1.0, (recipe.steps - step) / max(recipe.decay_share * recipe.steps, 1))


def _validate(out: Path, folders: Sequence[Path], step: int) -> dict[str, float]:
    """Through the saved model, as a user would run it."""
    if not folders:
        return {}
    results = evaluate(Estimator(model=out), folders, out / "validation" / f"step_{step:06}")
    return {"validation_glass_error_mm": float(np.mean([result.glass_error_mm for result in results]))}


def _save(task: Task, optimisers: list[torch.optim.Optimizer], run: dict[str, Any], step: int, out: Path) -> None:
    state = {
        "step": step,
        "recipe": run,
        "network": task.network.state_dict(),
        "optimisers": [optimiser.state_dict() for optimiser in optimisers],
    }
    out.mkdir(parents=True, exist_ok=True)
    torch.save(state, content := io.BytesIO())
    write_atomically(out / _STATE, content.getvalue())
    task.save(out)


def _restore(task: Task, optimisers: list[torch.optim.Optimizer], run: dict[str, Any], out: Path) -> int:
    if not (out / _STATE).exists():
        if (out / "config.json").exists():
            raise InputError(f"{out} already holds a model; choose another --out, and pass this one as --start")
        return 0
    state = torch.load(out / _STATE, map_location="cpu", weights_only=True)
    if changed := [name for name, value in run.items() if state["recipe"].get(name) != value and name != "steps"]:
        raise InputError(f"{out} holds a run with another {', '.join(changed)}; choose another --out")
    task.network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    if state["step"] >= run["steps"]:  # it may have been stopped between its two last files
        task.save(out)
    return int(state["step"])
