"""What the compact model learns from: its inputs, its losses and its optimisers."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.geometry.interpolation import fill_smoothly
from cdpr_ros.models.compact.checkpoint import BUNDLED, CompactConfig, build_network, load_network, save_network
from cdpr_ros.models.compact.network import Maps
from cdpr_ros.models.hub import load_named
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.augmentation import corrupted, photographed, randomly_reframed
from cdpr_ros.training.optimiser import muon_and_adam
from cdpr_ros.training.recipes import CompactRecipe
from cdpr_ros.training.samples import Samples

_GLASS_WEIGHT = 6.0
_ABSENT_SHARE, _CORRUPT_SHARE = 0.15, 0.05
_TABLE_SHARE, _WRONG_TABLE_SHARE = 0.55, 0.12
_LEAST_GATE = 0.5
_ON_TABLE_M = 0.003


class CompactTask:
    def __init__(self, recipe: CompactRecipe) -> None:
        self._recipe = recipe
        torch.manual_seed(recipe.seed)
        if recipe.start:
            self.network, config = load_named(recipe.start, load_network, {"compact": BUNDLED})
        else:
            config = CompactConfig()
            self.network = build_network(config)
        if Runtime.choose("auto", "auto").has_slow_attention:
            self.network.backbone.pretrained.set_attn_implementation("eager")
        self._config = replace(
            config, trained_pixels=recipe.width * recipe.height, uses_polarization=recipe.polarization
        )

    def losses(self, network: nn.Module, samples: Samples, rng: BatchRng) -> dict[str, Tensor]:
        samples = randomly_reframed(samples, rng)
        rgb, polarization = photographed(samples, rng)
        is_corrupt, is_kept = rng.chance(_CORRUPT_SHARE), ~rng.chance(_ABSENT_SHARE).flatten()
        polarization = corrupted(polarization, is_corrupt * rng.uniform(0.3, 1), rng)
        has_polarization = samples.polarized.flatten(1).any(1) & is_kept & self._recipe.polarization

        rays = samples.rays()
        images = (maps.contiguous(memory_format=torch.channels_last) for maps in (rgb, polarization))
        maps = network(*images, has_polarization, rays, _table_hint(samples.table_plane[:, :3], rng))

        # Left alone, the gate of a one-pass model closes for good.
        gate = maps.gate.mean((1, 2, 3))
        gate_error = gate.where(is_corrupt.flatten(), (_LEAST_GATE - gate).relu()) * has_polarization
        return _depth_losses(maps, samples, rays) | _surface_losses(maps, samples) | {"gate": 0.5 * gate_error.mean()}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decoder = [weight for name, weight in self.network.named_parameters() if not name.startswith("backbone.")]
        adapters = self.network.backbone.adapters.parameters()
        return muon_and_adam((decoder, self._recipe.learning_rate), (adapters, self._recipe.adapter_rate))

    def save(self, folder: Path) -> None:
        save_network(folder, self.network, self._config)


def _table_hint(normal: Tensor, rng: BatchRng) -> Tensor:
    """Often missing and sometimes wrong, so that the network checks it against what it sees."""
    deviation = rng.uniform(0.15, 1).where(rng.chance(_WRONG_TABLE_SHARE), 0.004)
    hint = functional.normalize(normal + (deviation * rng.normal(0, 1, 3)).flatten(1))
    return hint * (normal.any(1, keepdim=True) & rng.chance(_TABLE_SHARE).flatten(1))


def _depth_losses(maps: Maps, samples: Samples, rays: Tensor) -> dict[str, Tensor]:
    known = (samples.depth_m > 0).float()
    weight = known * (1 + (_GLASS_WEIGHT - 1) * samples.glass)
    error = (maps.log_depth - samples.depth_m.clamp(min=1e-3).log()) * known
    plane = samples.table_plane[..., None, None]
    height_m = (plane[:, :3] * rays).sum(1, keepdim=True) * samples.depth_m + plane[:, 3:]
    support = known * ((height_m.abs() < _ON_TABLE_M) * (samples.glass == 0) + 1e-4)
    # What is left once an anchor has pinned the table is the error that a gripper meets.
    anchored = (error - fill_smoothly(error, support)).abs()
    return {
        "depth": 2 * _mean((error - _mean(error, known)).abs(), known).mean(),
        "anchored": 1.6 * _mean(torch.log1p(anchored / 0.08), weight).mean(),
        "slope": 8 * _slope_error(error, weight),
        "uncertainty": 0.05 * _mean(_laplace_loss(anchored.detach(), maps.log_uncertainty), weight).mean(),
    }


def _surface_losses(maps: Maps, samples: Samples) -> dict[str, Tensor]:
    weight = samples.normals.any(1, keepdim=True) * (samples.depth_m > 0) * (1 + (_GLASS_WEIGHT - 1) * samples.glass)
    normal_error = ((maps.normals - samples.normals).square().sum(1, keepdim=True) + 1e-5).sqrt()
    glass = maps.glass_logit.sigmoid()
    overlap = (glass * samples.glass).sum()
    return {
        "normals": _mean(normal_error, weight).mean(),
        "glass": 2 * functional.binary_cross_entropy_with_logits(maps.glass_logit, samples.glass),
        "overlap": 0.4 * (1 - overlap / (glass.sum() + samples.glass.sum() - overlap + 1)),
    }


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    """One weighted mean for each frame of the batch."""
    return (values * weight).sum((1, 2, 3), keepdim=True) / weight.sum((1, 2, 3), keepdim=True).clamp(min=1)


def _laplace_loss(error: Tensor, log_scale: Tensor) -> Tensor:
    return (error + 5e-4) * torch.exp(-log_scale) + log_scale


def _slope_error(error: Tensor, weight: Tensor) -> Tensor:
    """Differences of the error between neighbours, at three spacings: keeps planes flat and edges sharp."""
    terms = []
    for spacing in (1, 3, 9):
        coarse, coarse_weight = error[..., ::spacing, ::spacing], weight[..., ::spacing, ::spacing]
        for axis in (-1, -2):
            pairs = torch.minimum(*coarse_weight.unfold(axis, 2, 1).unbind(-1))
            terms.append(_mean(coarse.diff(dim=axis).abs(), pairs).mean())
    return torch.stack(terms).mean()
