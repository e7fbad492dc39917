"""What the compact model learns from: its examples, its losses and its optimisers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.geometry.interpolation import fill_smoothly
from cdpr_ros.models.compact_checkpoint import BUNDLED, CompactConfig, build_network, load_network, save_network
from cdpr_ros.training import augmentation
from cdpr_ros.training.optimiser import Muon
from cdpr_ros.training.recipes import TrainRecipe
from cdpr_ros.training.samples import read_sample

_GLASS_WEIGHT = 5.0
_ABSENT_SHARE, _CORRUPT_SHARE = 0.17, 0.06
_OPEN_GATE = 0.7
_CACHED_PIXELS = 160_000_000  # about 9 GB of decoded samples


class CompactTask:
    def __init__(self, folders: Sequence[Path], recipe: TrainRecipe) -> None:
        self._folders, self._recipe = folders, recipe
        self._read = lru_cache(_CACHED_PIXELS // (recipe.width * recipe.height))(read_sample)
        torch.manual_seed(recipe.seed)
        if recipe.start:
            self.network, config = load_network(BUNDLED if recipe.start == "compact" else Path(recipe.start))
        else:
            config = CompactConfig()
            self.network = build_network(config)
        self._config = replace(config, trained_pixels=recipe.width * recipe.height)

    def example(self, index: int) -> dict[str, Tensor]:
        recipe = self._recipe
        epoch, place = divmod(index, len(self._folders))
        folder = self._folders[np.random.default_rng([recipe.seed, epoch]).permutation(len(self._folders))[place]]
        rng = np.random.default_rng([recipe.seed, epoch, place + 1])
        sample = self._read(folder, (recipe.height, recipe.width))
        if rng.random() < 0.5:
            sample = augmentation.mirrored(sample)
        if rng.random() < 0.6:
            sample = augmentation.zoomed(sample, rng.uniform(1, 1.4), rng)
        rgb, polarization = augmentation.photographed(sample, rng)

        has_polarization = recipe.polarization and bool(sample.polarized.any()) and rng.random() > _ABSENT_SHARE
        is_corrupt = rng.random() < _CORRUPT_SHARE
        if is_corrupt:
            polarization = augmentation.corrupted(polarization, rng.uniform(0.3, 1), rng)
        return vars(sample) | {
            "rgb": rgb,
            "polarization": polarization,
            "has_polarization": torch.tensor(has_polarization),
            "gate": torch.tensor(_OPEN_GATE if has_polarization and not is_corrupt else 0.0),
        }

    def losses(self, network: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        images = (batch[name].contiguous(memory_format=torch.channels_last) for name in ("rgb", "polarization"))
        maps = network(*images, batch["has_polarization"], batch["rays"])
        known = (batch["depth_m"] > 0).float()
        weight = known * (1 + (_GLASS_WEIGHT - 1) * batch["glass"])
        error = (maps.log_depth - batch["depth_m"].clamp(min=1e-3).log()) * known
        # What is left once an anchor has pinned the table is the error that a gripper meets.
        anchored = (error - fill_smoothly(error, batch["support"] + 1e-4 * known)).abs()
        glass = maps.glass_logit.sigmoid()
        overlap = (glass * batch["glass"]).sum()
        normal_error = ((maps.normals - batch["normals"]).square().sum(1, keepdim=True) + 1e-4).sqrt()
        return {
            "depth": 3 * _mean((error - _mean(error, known)).abs(), known).mean(),
            "anchored": 0.6 * _mean(torch.log1p(anchored / 0.04), weight).mean(),
            "slope": 6 * _slope_error(error, weight),
            "normals": _mean(normal_error, weight).mean(),
            "glass": 2 * functional.binary_cross_entropy_with_logits(maps.glass_logit, batch["glass"]),
            "overlap": 0.4 * (1 - overlap / (glass.sum() + batch["glass"].sum() - overlap + 1)),
            "uncertainty": 0.05 * _mean(_laplace_loss(anchored.detach(), maps.log_uncertainty), weight).mean(),
            # Left alone, the gate of a one-pass model closes for good.
            "gate": 0.5 * (maps.gate.mean((1, 2, 3)) - batch["gate"]).abs().mean(),
        }

    def optimisers(self) -> list[torch.optim.Optimizer]:
        adapters = list(self.network.backbone.adapters.parameters())
        decoder = [weight for name, weight in self.network.named_parameters() if not name.startswith("backbone.")]
        is_matrix = {weight: weight.ndim > 1 and min(weight.shape[:2]) > 8 for weight in decoder}
        rate = self._recipe.learning_rate
        matrices = {"params": [weight for weight in decoder if is_matrix[weight]], "lr": rate}
        return [
            Muon([matrices, {"params": adapters, "lr": self._recipe.adapter_rate}]),
            torch.optim.AdamW(
                [weight for weight in decoder if not is_matrix[weight]], rate, (0.9, 0.98), weight_decay=0
            ),
        ]

    def save(self, folder: Path) -> None:
        save_network(folder, self.network, self._config)


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    """One weighted mean for each frame of the batch."""
    return (values * weight).sum((1, 2, 3), keepdim=True) / weight.sum((1, 2, 3), keepdim=True).clamp(min=1)


def _laplace_loss(error: Tensor, log_scale: Tensor) -> Tensor:
    return (error + 5e-4) * torch.exp(-log_scale) + log_scale


def _slope_error(error: Tensor, weight: Tensor) -> Tensor:
    """Differences of the error between neighbours, at three spacings: keeps planes flat and edges sharp."""
    terms = []
    for spacing in (2, 4, 8):
        coarse, coarse_weight = error[..., ::spacing, ::spacing], weight[..., ::spacing, ::spacing]
        for axis in (-1, -2):
            pairs = coarse_weight.unfold(axis, 2, 1).amin(-1)
            terms.append(_mean(coarse.diff(dim=axis).abs(), pairs).mean())
    return torch.stack(terms).mean()
