"""CDPR's latent diffusion: encode RGB and polarization, fuse them through the gate, denoise, decode."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from cdpr_ros.core.cuda_graphs import cuda_graphed
from cdpr_ros.core.memory import keep_freed_memory
from cdpr_ros.core.resampling import Size, with_longer_side
from cdpr_ros.models.diffusion.attention import use_chunked_attention
from cdpr_ros.models.diffusion.checkpoint import DiffusionParts
from cdpr_ros.models.diffusion.folding import (
    activate_in_place,
    average_channels,
    fold_prompt,
    fold_upsampling,
    last_layer,
    speed_up_group_norms,
)
from cdpr_ros.models.runtime import Runtime, initial_noise
from cdpr_ros.polarization.image import PolarImage
from cdpr_ros.polarization.stokes import encode_polarization


@dataclass(frozen=True)
class Generated:
    maps: Tensor  # (ensemble, 1 for depth or 3 for normals, H, W), -1 to 1; each depth has its own scale and shift
    gate: Tensor | None  # of the latent's size


def encode_latent(vae: Any, images: Tensor) -> Tensor:
    encoded = vae.encode(images)
    return (encoded.latents if "latents" in encoded else encoded.latent_dist.mean) * vae.config.scaling_factor


class DiffusionSampler:
    def __init__(
        self, parts: DiffusionParts, runtime: Runtime, steps: int = 0, seed: int = 0, resolution: int = -1
    ) -> None:
        self._parts, self._runtime, self._seed = parts, runtime, seed
        self._longer_side = parts.trained_side if resolution < 0 else resolution
        fold_prompt(parts.unet, parts.empty_prompt)
        fold_upsampling(parts.vae.decoder)
        activate_in_place(parts.vae)
        output_layer = last_layer(parts.vae.decoder)
        if parts.target == "depth":
            average_channels(output_layer)
        runtime.place(parts.vae, keep_float32=output_layer)
        runtime.place(parts.unet)
        runtime.place(parts.gate)
        if runtime.device.type == "cuda" and not runtime.compiles:
            speed_up_group_norms(parts.vae)
        if runtime.has_slow_attention:
            use_chunked_attention(parts.vae)
            use_chunked_attention(parts.unet)
        if runtime.device.type == "cpu":
            keep_freed_memory()  # otherwise page faults take a quarter of the time
        runtime.compile(parts.vae.encoder, parts.unet, parts.vae.decoder)
        self._prompt = parts.empty_prompt.to(runtime.device, runtime.dtype)
        parts.scheduler.set_timesteps(steps or parts.default_steps)
        self._timesteps = parts.scheduler.timesteps.to(runtime.device)
        self._graphed = cuda_graphed(self._encode_and_fuse), cuda_graphed(self._predict), cuda_graphed(self._decode)

    def input_size(self, frame_size: Size) -> Size:
        return with_longer_side(frame_size, self._longer_side or max(frame_size), multiple=8)

    def sample(self, image: PolarImage, ensemble: int) -> Generated:
        """`image` has sides that are multiples of 8."""
        (encode_and_fuse, predict, decode), scheduler = self._graphed, self._parts.scheduler
        condition, gate = encode_and_fuse(image.rgb, image.stokes)  # (1, 4, h, w), shared by the whole ensemble
        members = []
        # One member at a time keeps the memory the same for any ensemble.
        for latent in initial_noise((ensemble, *condition.shape[1:]), self._seed, condition.device).split(1):
            for timestep, on_device in zip(scheduler.timesteps.tolist(), self._timesteps, strict=True):
                latent = scheduler.step(predict(condition, latent, on_device), timestep, latent).prev_sample
            members.append(decode(latent))
        return Generated(torch.cat(members), gate)

    def _encode_and_fuse(self, rgb: Tensor, stokes: Tensor | None) -> tuple[Tensor, Tensor | None]:
        rgb = self._encode(2 * rgb[None] - 1)
        if stokes is None:
            return rgb, None
        polarization = self._encode(encode_polarization(stokes)[None])
        gate = self._parts.gate(rgb, polarization)
        return torch.lerp(rgb, polarization, gate), gate[0, 0].float()

    def _encode(self, images: Tensor) -> Tensor:
        return encode_latent(self._parts.vae, self._runtime.feed(images))

    def _predict(self, condition: Tensor, latent: Tensor, timestep: Tensor) -> Tensor:
        both = self._runtime.feed(torch.cat([condition.float(), latent], 1))
        return self._parts.unet(both, timestep, self._prompt).sample.float()

    def _decode(self, latent: Tensor) -> Tensor:
        vae = self._parts.vae
        return vae.decode(self._runtime.feed(latent / vae.config.scaling_factor)).sample.clamp(-1, 1)
