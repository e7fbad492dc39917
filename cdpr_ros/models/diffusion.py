"""CDPR's latent diffusion: encode RGB and polarization, fuse them through the gate, denoise, decode."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from cdpr_ros.gpu import replayed
from cdpr_ros.models.diffusion_checkpoint import DiffusionParts
from cdpr_ros.models.folding import fold_decoder, fold_prompt, speed_up_group_norms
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
        fold_prompt(parts.unet, parts.empty_prompt)
        last_layer = fold_decoder(parts.vae.decoder)
        runtime.place(parts.vae, keep_float32=last_layer)
        runtime.place(parts.unet)
        runtime.place(parts.gate)
        if runtime.device.type == "cuda" and not runtime.compiles:
            speed_up_group_norms(parts.vae)
        runtime.compile(parts.vae.encoder, parts.unet, parts.vae.decoder)
        self._prompt = parts.empty_prompt.to(runtime.device, runtime.dtype)
        parts.scheduler.set_timesteps(steps or (_ACCELERATED_STEPS if parts.is_accelerated else _STANDARD_STEPS))
        self._timesteps = parts.scheduler.timesteps.to(runtime.device)
        self._replayed = replayed(self._encode_and_fuse), replayed(self._predict), replayed(self._decode)

    def sample(self, image: PolarImage, ensemble: int) -> Samples:
        """`image` has sides that are multiples of 8."""
        (encode_and_fuse, predict, decode), scheduler = self._replayed, self._parts.scheduler
        condition, gate = encode_and_fuse(image.rgb, image.stokes)  # (1, 4, h, w), shared by the whole ensemble
        depths = []
        # One member at a time keeps the memory the same for any ensemble.
        for latent in _start_noise((ensemble, *condition.shape[1:]), self._seed, condition.device).split(1):
            for timestep, on_device in zip(scheduler.timesteps.tolist(), self._timesteps, strict=True):
                latent = scheduler.step(predict(condition, latent, on_device), timestep, latent).prev_sample
            depths.append(decode(latent))
        return Samples(torch.cat(depths), gate)

    def _encode_and_fuse(self, rgb: Tensor, stokes: Tensor | None) -> tuple[Tensor, Tensor | None]:
        rgb = self._encode(2 * rgb - 1)
        if stokes is None:
            return rgb, None
        polarization = self._encode(encode_polarization(stokes))
        gate = self._parts.gate(rgb, polarization)
        return torch.lerp(rgb, polarization, gate), gate[0, 0].float()

    def _encode(self, image: Tensor) -> Tensor:
        vae = self._parts.vae
        encoded = vae.encode(self._runtime.feed(image[None]))
        return (encoded.latents if "latents" in encoded else encoded.latent_dist.mean) * vae.config.scaling_factor

    def _predict(self, condition: Tensor, latent: Tensor, timestep: Tensor) -> Tensor:
        both = self._runtime.feed(torch.cat([condition.float(), latent], 1))
        return self._parts.unet(both, timestep, self._prompt).sample.float()

    def _decode(self, latent: Tensor) -> Tensor:
        vae = self._parts.vae
        decoded = vae.decode(self._runtime.feed(latent / vae.config.scaling_factor)).sample
        return (decoded[:, 0].clamp(-1, 1) + 1) / 2


@lru_cache(maxsize=2)
def _start_noise(shape: tuple[int, ...], seed: int, device: torch.device) -> Tensor:
    """Drawn on the CPU, so that it is the same on every device, and reused, so that depth does not flicker."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device)
