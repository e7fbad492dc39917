"""Scores a diffusion checkpoint of any fusion by the paper's protocol, also under its noise test."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from cdpr_ros.core.errors import InputError
from cdpr_ros.core.resampling import Size, resize
from cdpr_ros.datasets.examples import Example
from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.evaluation.disturbance import noisy
from cdpr_ros.evaluation.metrics import Figures, Tables, angle_figures, depth_figures, fitted
from cdpr_ros.evaluation.report import mean_tables
from cdpr_ros.models.diffusion.checkpoint import DiffusionParts, load_parts
from cdpr_ros.models.diffusion.sampler import DiffusionSampler
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.image import decode
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.training.fusion import fuse
from cdpr_ros.training.gate_designs import ENCODERS, OTHER_GATE_FILE, other_gate
from cdpr_ros.training.pool import Source
from cdpr_ros.training.recipes import GATES

NOISE_DEVIATIONS = (0.0, 0.1, 0.3, 0.5, 0.7, 1.0)
_AVERAGED_FRAMES = 1000


class _AblatedSampler(DiffusionSampler):
    def __init__(self, parts: DiffusionParts, runtime: Runtime, fusion: str) -> None:
        super().__init__(parts, runtime)
        self._fusion, self._generator = fusion, torch.Generator(runtime.device).manual_seed(0)
        self.deviation = 0.0

    def _encode_and_fuse(self, rgb: Tensor, stokes: Tensor | None) -> tuple[Tensor, Tensor | None]:
        if stokes is None:
            raise InputError("the ablations need frames with polarization")
        polarization = noisy(encode_polarization(stokes), self.deviation)[None]
        return fuse(self._fusion, 2 * rgb[None] - 1, polarization, self._encode, self._parts.gate, self._generator)


@torch.inference_mode()
def score_checkpoint(folder: Path, fusion: str, examples: Sequence[Example]) -> Tables:
    """The row `fusion` of the tables fusion, noise and gate."""
    runtime = Runtime.choose("auto", "auto")
    parts = load_parts(folder, runtime.dtype, needs_gate=fusion == "learned")
    if fusion in ENCODERS:
        parts = replace(parts, gate=other_gate(fusion))
        parts.gate.load_state_dict(torch.load(folder / OTHER_GATE_FILE, weights_only=True))
    sampler, scored = _AblatedSampler(parts, runtime, fusion), list[Tables]()
    for frame, truth in (example.read() for example in tqdm(examples, unit="frame", disable=None, leave=False)):
        size = sampler.input_size(frame.picture.size)
        image = decode(frame.picture, size, "auto", runtime.device).resized(size)
        for sampler.deviation in NOISE_DEVIATIONS:
            generated, column = sampler.sample(image, 1), f"beta {sampler.deviation:g}"
            figures = _figures(generated.maps[0], truth)
            scored.append({"noise": {fusion: {column: next(iter(figures.values()))}}})
            if not sampler.deviation:
                scored.append({"fusion": {fusion: figures}})
            if fusion in GATES and generated.gate is not None:
                scored.append({"gate": {fusion: {column: float(generated.gate.mean())}}})
    return mean_tables(scored)


def score_mean_map(sources: Sequence[Source], target: str, size: Size, examples: Sequence[Example]) -> Tables:
    """What a model scores that ignores its input, and gives the mean of the training set."""
    total, count = torch.zeros(3 if target == "normals" else 1, *size), torch.zeros(1, *size)
    for source in sources:
        for sample in source.samples(range(min(len(source), _AVERAGED_FRAMES)), size, torch.device("cpu")):
            maps = (sample.normals if target == "normals" else sample.depth_m)[0]
            total, count = total + maps, count + maps.any(0)
    mean_map = total / count.clamp(min=1)
    return mean_tables([{"fusion": {"mean map": _figures(mean_map, example.read()[1])}} for example in examples])


def _figures(maps: Tensor, truth: GroundTruth) -> Figures:
    """The main figure comes first."""
    values = resize(maps.float(), (truth.depth_m.shape[0], truth.depth_m.shape[1])).permute(1, 2, 0).cpu().numpy()
    if len(maps) == 3:
        if truth.normals is None:
            raise InputError("a normals model is scored on frames that have a normals.png")
        return angle_figures(values[truth.normals.any(2)], truth.normals[truth.normals.any(2)])
    known = truth.depth_m > 0
    depth_m = fitted(values[..., 0], truth.depth_m).clip(1e-3)
    figures = depth_figures(depth_m[known], truth.depth_m[known])
    return {name: figures[name] for name in ("AbsRel", "within 1.05", "within 1.25")}
