"""CDPR's training: U-Net and gate learn together to denoise the latent of depth or of normals."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from diffusers import DDIMScheduler, DDPMScheduler
from torch import Tensor, nn

from cdpr_ros.core.resampling import resize
from cdpr_ros.geometry.interpolation import push_pull_fill
from cdpr_ros.models.diffusion.checkpoint import GATE_FILE, DiffusionParts, load_parts
from cdpr_ros.models.diffusion.sampler import encode_latent
from cdpr_ros.models.hub import load_named
from cdpr_ros.models.loading import BUILT_IN
from cdpr_ros.polarization.display import to_display
from cdpr_ros.polarization.stokes import encode_polarization
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.augmentation import randomly_mirrored
from cdpr_ros.training.fusion import fuse
from cdpr_ros.training.gate_designs import ENCODERS, OTHER_GATE_FILE, other_gate
from cdpr_ros.training.optimiser import muon_and_adam
from cdpr_ros.training.recipes import GATES, DiffusionRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.tasks.diffusion_saving import save_checkpoint

_NOISE_STRENGTH = 0.9
_CLIPPED_SHARE = 0.02


class DiffusionTask:
    def __init__(self, recipe: DiffusionRecipe) -> None:
        torch.manual_seed(recipe.seed)
        self._start, parts = load_named(recipe.start, lambda at: (at, load_parts(at, needs_gate=False)), BUILT_IN)
        if recipe.fusion in ENCODERS:
            parts = replace(parts, gate=other_gate(recipe.fusion))
        if parts.unet.config.in_channels == parts.unet.config.out_channels:
            _double_inputs(parts.unet)
        if recipe.recompute:
            parts.unet.enable_gradient_checkpointing()
        is_trailing = recipe.schedule == "trailing"
        schedule = {"timestep_spacing": "trailing" if is_trailing else "leading", "rescale_betas_zero_snr": is_trailing}
        if is_trailing:  # at zero SNR, the noise says nothing of the target
            schedule["prediction_type"] = "v_prediction"
        scheduler = DDIMScheduler.from_config(parts.scheduler.config, **schedule)
        self._parts = replace(parts, scheduler=scheduler, target=recipe.target, trained_side=max(recipe.size))
        self.network, self._recipe = _Denoising(self._parts, recipe.fusion), recipe

    def losses(self, network: nn.Module, samples: Samples, rng: BatchRng) -> dict[str, Tensor]:
        samples = randomly_mirrored(samples, rng)
        target, known = target_images(samples, self._recipe.target)
        error = network(*input_images(samples), target, rng).square()
        valid = 1 - nn.functional.adaptive_max_pool2d(1 - known, error.shape[-2:])
        return {"denoising": (error.mean(1, keepdim=True) * valid).sum() / valid.sum().clamp(min=1)}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        recipe, unet = self._recipe, self._parts.unet.parameters()
        gate = {"params": list(self._parts.gate.parameters()), "lr": recipe.gate_rate}
        if recipe.optimiser == "muon":
            return [*muon_and_adam((unet, recipe.learning_rate)), torch.optim.Adam([gate], fused=True)]
        return [torch.optim.Adam([{"params": unet, "lr": recipe.learning_rate}, gate], fused=True)]

    def save(self, folder: Path) -> None:
        gate_files = {"learned": GATE_FILE} | dict.fromkeys(ENCODERS, OTHER_GATE_FILE)
        save_checkpoint(folder, self._parts, self._start, gate_files.get(self._recipe.fusion))


def input_images(samples: Samples) -> tuple[Tensor, Tensor]:
    """RGB and polarization (B, 3, H, W), from -1 to 1."""
    stokes = torch.cat([torch.ones_like(samples.depth_m), samples.polarized], 1)
    return 2 * to_display(samples.light) - 1, encode_polarization(stokes)


def target_images(samples: Samples, target: str) -> tuple[Tensor, Tensor]:
    """(B, 3, H, W) from -1 to 1, and where (B, 1, H, W) it is known."""
    if target == "normals":
        return samples.normals, samples.normals.any(1, keepdim=True).float()
    known = samples.depth_m > 0
    # A hole would disturb the latents around it.
    depth_m = samples.depth_m.where(known, push_pull_fill(samples.depth_m, known.float()))
    shares = depth_m.new_tensor([_CLIPPED_SHARE, 1 - _CLIPPED_SHARE])
    quantiles = depth_m.where(known, torch.nan).flatten(1).nanquantile(shares, dim=1)
    near, far = quantiles.nan_to_num()[..., None, None, None]
    return (2 * (depth_m - near) / (far - near).clamp(min=1e-6) - 1).clamp(-1, 1).expand(-1, 3, -1, -1), known.float()


def multi_resolution_noise(like: Tensor, strength: Tensor, rng: BatchRng) -> Tensor:
    """With coarse layers, each `strength` times the last, since white noise cannot hide a depth map's large forms."""
    channels, height, width = like.shape[1:]
    noise, level = rng.gaussian(channels, height, width), 0
    while min(height, width) // 3**level:
        coarse = rng.gaussian(channels, height // 3**level, width // 3**level)
        noise, level = noise + strength**level * resize(coarse, (height, width)), level + 1
    return noise / noise.std()


class _Denoising(nn.Module):
    def __init__(self, parts: DiffusionParts, fusion: str) -> None:
        super().__init__()
        self.vae, self.unet = parts.vae.requires_grad_(False), parts.unet
        self.gate = parts.gate.requires_grad_(fusion in GATES)
        self.prompt = nn.Buffer(parts.empty_prompt, persistent=False)
        self._schedule, self._fusion = DDPMScheduler.from_config(parts.scheduler.config), fusion

    def forward(self, rgb: Tensor, polarization: Tensor, target: Tensor, rng: BatchRng) -> Tensor:
        """The error of the U-Net's prediction, at the latent's size."""
        schedule, encode = self._schedule, partial(encode_latent, self.vae)
        condition, _ = fuse(self._fusion, rgb, polarization, encode, self.gate, rng.generator)
        clean, progress = encode(target).float(), rng.uniform(0, 1)
        timesteps = (progress.flatten() * len(schedule)).long().clamp(max=len(schedule) - 1)
        noise = multi_resolution_noise(clean, _NOISE_STRENGTH * progress, rng)
        both = torch.cat([condition, schedule.add_noise(clean, noise, timesteps)], 1)
        predicted = self.unet(both, timesteps, self.prompt.expand(len(both), -1, -1)).sample
        wanted = {"v_prediction": schedule.get_velocity(clean, noise, timesteps), "epsilon": noise, "sample": clean}
        return predicted - wanted[schedule.config.prediction_type]


def _double_inputs(unet: Any) -> None:
    """For the condition beside the noisy latent. Halving the weights keeps the activations at their size."""
    unet.conv_in.weight = nn.Parameter(unet.conv_in.weight.detach().repeat(1, 2, 1, 1) / 2)
    unet.conv_in.in_channels *= 2
    unet.register_to_config(in_channels=unet.conv_in.in_channels)
