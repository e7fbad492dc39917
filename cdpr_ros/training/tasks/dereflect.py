"""PolarFree's two stages. First a teacher that sees the clean picture supplies the prior; then it is generated."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from cdpr_ros.datasets.pictures import Pairs
from cdpr_ros.models.compact.checkpoint import CompactConfig, load_dinov2
from cdpr_ros.models.reflection.cues import cues, standardised
from cdpr_ros.models.reflection.network import ReflectionConfig, ReflectionNetwork, load_network
from cdpr_ros.models.storage import save_model
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.simulation.reflections import training_pairs
from cdpr_ros.training.optimiser import muon_and_adam
from cdpr_ros.training.recipes import DereflectRecipe

_RIM = 4  # pixels that the next picture's mosaic has bled into
_PERCEIVED = 3  # pictures of each batch, since DINOv2 costs more than the networks being trained


class DereflectTask:
    def __init__(self, recipe: DereflectRecipe) -> None:
        torch.manual_seed(recipe.seed)
        model = (
            load_network(recipe.start)
            if recipe.start
            else ReflectionNetwork(ReflectionConfig(channels=recipe.channels))
        )
        model.config = replace(
            model.config,
            stage=2 if recipe.start else 1,
            uses_polarization=model.config.uses_polarization and recipe.polarization,
            uses_prior=model.config.uses_prior and recipe.prior,
        )
        (model.teacher if recipe.start else model.generator).requires_grad_(False)
        self.network, self._recipe = _Training(model), recipe

    def losses(self, network: nn.Module, pairs: Pairs, rng: BatchRng) -> dict[str, Tensor]:
        stokes, clean = training_pairs(pairs, rng)
        stokes, level = standardised(self.network.model.allowed(stokes))
        light, prior_error, perceived_error = network(stokes, clean / level, rng)
        light, clean = (maps[..., _RIM:-_RIM, _RIM:-_RIM] for maps in (light, clean / level))
        error = light - clean
        return {
            "pixel": (error.abs() * (0.5 + 0.5 * (clean + 0.1).rsqrt())).mean(),  # the eye sees errors in the dark too
            "perceptual": 0.02 * perceived_error,
            "variation": 5e-4 * (light.diff(dim=2).abs().mean() + light.diff(dim=3).abs().mean()),
            "phase": self._recipe.phase_weight * phase_error(light, clean),
            "prior": 0.1 * prior_error,
        }

    def optimisers(self) -> list[torch.optim.Optimizer]:
        trained = [weight for weight in self.network.parameters() if weight.requires_grad]
        return muon_and_adam((trained, self._recipe.learning_rate))

    def save(self, folder: Path) -> None:
        save_model(folder, self.network.model.config, self.network.model.state_dict())


def phase_error(light: Tensor, clean: Tensor) -> Tensor:
    """1 - cos of the phase difference, which unlike the difference itself does not jump at pi.

    The floor mutes frequencies that hold only noise.
    """
    first, second = (torch.fft.rfft2(maps.mean(1), norm="ortho") for maps in (light, clean))
    product = first * second.conj()
    return ((product.abs() - product.real) / (product.abs() + 1e-3).detach()).mean()


class _Training(nn.Module):
    def __init__(self, model: ReflectionNetwork) -> None:
        super().__init__()
        self.model = model
        dinov2 = load_dinov2(CompactConfig()).requires_grad_(False)
        self.perception = nn.Sequential(dinov2.embeddings, *dinov2.encoder.layer[:2], nn.LayerNorm(384, 1e-6, False))

    def forward(self, stokes: Tensor, clean: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor, Tensor]:
        model, seen = self.model, cues(stokes)
        share = clean.mean(1, keepdim=True) / (stokes[:, 0].mean(1, keepdim=True) + 0.01)
        truth = nn.functional.avg_pool2d(torch.cat([clean.sqrt() - 1, 3 * (1 - share.clamp(max=2))], 1), 2)
        prior = taught = model.teacher(torch.cat([seen, truth], 1))
        if model.config.stage == 2:
            prior = model.generator(seen, rng.gaussian(*taught.shape[1:]))
        light = model.restorer(stokes, model.guide(prior, (clean.shape[2], clean.shape[3])))
        ours, wanted = (self.perception(2 * (maps[:_PERCEIVED].relu() + 0.01).sqrt() - 2) for maps in (light, clean))
        return light, (prior - taught).abs().mean(), (ours - wanted).square().mean()
