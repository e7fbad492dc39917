"""CDPR's latent diffusion: encode RGB and polarization, fuse them through the gate, denoise, decode."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from cdpr_ros.models.diffusion_checkpoint import DiffusionParts
from cdpr_ros.models.runtime import Runtime
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import encode_polarization

_ACCELERATED_STEPS, _STANDARD_STEPS = 4, 50


@dataclass(frozen=True)
class Samples:
    relative_depths: Tensor  # (ensemble, H, W), 0 to 1, each with its own scale and shift
    gate: Tensor | None  # (H / 8, W / 8)


class DiffusionSampler:
    def __init__(self, parts: DiffusionParts, runtime: Runtime, steps: int, seed: int) -> None:
        self._parts, self._runtime, self._seed = parts, runtime, seed
        runtime.place(parts.vae, keep_float32=parts.vae.decoder.conv_out)
        runtime.place(parts.unet)
        runtime.place(parts.gate)
        self._prompt = parts.empty_prompt.to(runtime.device, runtime.dtype)
        accelerated = parts.scheduler.config.timestep_spacing == "trailing"
        parts.scheduler.set_timesteps(steps or (_ACCELERATED_STEPS if accelerated else _STANDARD_STEPS))

    def sample(self, image: PolarImage, ensemble: int) -> Samples:
        """`image` has sides that are multiples of 8."""
        condition, gate = self._encode_and_fuse(image)  # (1, 4, h, w), shared by the whole ensemble
        starts = _start_noise((ensemble, *condition.shape[1:]), self._seed, condition.device)
        # One member at a time keeps the memory the same for any ensemble.
        depths = [self._decode(self._denoise(condition, start)) for start in starts.split(1)]
        return Samples(torch.cat(depths), gate)

    def _encode_and_fuse(self, image: PolarImage) -> tuple[Tensor, Tensor | None]:
        if image.stokes is None:
            return self._encode(2 * image.rgb[None] - 1), None
        rgb, polarization = self._encode(torch.stack([2 * image.rgb - 1, encode_polarization(image.stokes)])).split(1)
        gate = self._parts.gate(rgb, polarization)
        return torch.lerp(rgb, polarization, gate), gate[0, 0].float()

    def _encode(self, images: Tensor) -> Tensor:
        vae = self._parts.vae
        return vae.encode(self._runtime.feed(images)).latent_dist.mean * vae.config.scaling_factor

    def _denoise(self, condition: Tensor, latent: Tensor) -> Tensor:
        scheduler = self._parts.scheduler
        for timestep in scheduler.timesteps.tolist():
            both = self._runtime.feed(torch.cat([condition.float(), latent], 1))
            prediction = self._parts.unet(both, timestep, self._prompt).sample
            latent = scheduler.step(prediction.float(), timestep, latent).prev_sample
        return latent

    def _decode(self, latent: Tensor) -> Tensor:
        vae = self._parts.vae
        decoded = vae.decode(self._runtime.feed(latent / vae.config.scaling_factor)).sample
        return (decoded.mean(1).clamp(-1, 1) + 1) / 2


@lru_cache(maxsize=2)
def _start_noise(shape: tuple[int, ...], seed: int, device: torch.device) -> Tensor:
    """Drawn on the CPU, so that it is the same on every device, and reused, so that depth does not flicker."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device)
