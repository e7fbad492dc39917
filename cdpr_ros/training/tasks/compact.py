"""What the compact model learns from: its inputs and its optimisers."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdpr_ros.models.compact.checkpoint import BUNDLED, CompactConfig, build_network, load_network, save_network
from cdpr_ros.models.compact.inputs import network_input
from cdpr_ros.models.hub import load_named
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.augmentation import corrupted, photographed, randomly_reframed, with_more_faults
from cdpr_ros.training.optimiser import muon_and_adam
from cdpr_ros.training.recipes import CompactRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.tasks.compact_losses import depth_losses, object_losses, surface_losses

_ABSENT_SHARE, _CORRUPT_SHARE = 0.26, 0.03  # of the polarization
_SENSOR_SHARE = 0.55
_PLANE_SHARE = 0.35  # of the frames without a depth camera
_WHOLE_VIEW_SHARE = 0.25  # of the frames with one
_LEAST_GATE = 0.5


class CompactTask:
    def __init__(self, recipe: CompactRecipe) -> None:
        self._recipe = recipe
        torch.manual_seed(recipe.seed)
        if recipe.start:
            self.network, config = load_named(recipe.start, load_network, {"compact": BUNDLED})
        else:
            config = CompactConfig()
            self.network = build_network(config)
        if not torch.cuda.is_available() and Runtime.choose("cpu", "auto").has_slow_attention:
            self.network.backbone.pretrained.set_attn_implementation("eager")
        self._config = replace(
            config, trained_pixels=recipe.width * recipe.height, uses_polarization=recipe.polarization, uses_depth=True
        )

    def losses(self, network: nn.Module, samples: Samples, rng: BatchRng) -> dict[str, Tensor]:
        samples = randomly_reframed(samples, rng)
        rng = BatchRng(samples.light, rng.generator.initial_seed() + 1)  # for the new size
        rgb, polarization = photographed(samples, rng)
        is_corrupt, is_kept = rng.chance(_CORRUPT_SHARE), ~rng.chance(_ABSENT_SHARE).flatten()
        polarization = corrupted(polarization, is_corrupt * rng.uniform(0.3, 1), rng)
        has_polarization = samples.polarized.flatten(1).any(1) & is_kept & self._recipe.polarization

        has_sensor = samples.sensor_m.flatten(1).any(1)[:, None, None, None] & rng.chance(_SENSOR_SHARE)
        plane = _plane_hint(samples, has_sensor.flatten(1), rng)
        sensor_m = with_more_faults(samples.sensor_m, rng) * has_sensor
        inputs = network_input(rgb, polarization, has_polarization, samples.rays(), plane, sensor_m)
        maps = network(inputs.converted(lambda maps: maps.contiguous(memory_format=torch.channels_last)))

        # Left alone, the gate of a one-pass model closes for good.
        gate = maps.gate.mean((1, 2, 3))
        gate_error = gate.where(is_corrupt.flatten(), (_LEAST_GATE - gate).relu()) * has_polarization
        return (
            depth_losses(maps, samples, inputs.rays, sensor_m > 0)
            | surface_losses(maps, samples)
            | object_losses(maps, samples, inputs.rays)
            | {"gate": 0.5 * gate_error.mean()}
        )

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decoder = [weight for name, weight in self.network.named_parameters() if not name.startswith("backbone.")]
        adapters = self.network.backbone.adapters.parameters()
        return muon_and_adam((decoder, self._recipe.learning_rate), (adapters, self._recipe.adapter_rate))

    def save(self, folder: Path) -> None:
        save_network(folder, self.network, self._config)


def _plane_hint(samples: Samples, has_sensor: Tensor, rng: BatchRng) -> Tensor:
    """The plane (B, 4) that the network is given. It is often missing, since a plane is checked without it."""
    normal, distance_m = samples.table_plane.split([3, 1], 1)
    measured = functional.normalize(normal + rng.normal(0, 0.01, 3).flatten(1)) * normal.any(1, keepdim=True)
    given = torch.cat([measured, distance_m], 1) * rng.chance(_PLANE_SHARE).flatten(1)
    # A close-up gets the whole view's plane, which need not be the one found in its own part of the depth image.
    in_depth_image = samples.table_plane.where(rng.chance(_WHOLE_VIEW_SHARE).flatten(1), samples.sensor_plane)
    return in_depth_image.where(has_sensor, given)
