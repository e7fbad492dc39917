"""A small stand-in for Stable Diffusion 2: an autoencoder that is trained here, and an untrained U-Net."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel

from cdpr_ros.core.writing import write_json
from cdpr_ros.simulation.batch_rng import BatchRng
from cdpr_ros.training.optimiser import muon_and_adam
from cdpr_ros.training.recipes import StandInRecipe
from cdpr_ros.training.samples import Samples
from cdpr_ros.training.tasks.diffusion import input_images, target_images
from cdpr_ros.training.tasks.diffusion_saving import save_network

_PROMPT_WIDTH = 16
_LATENT_NOISE = 0.1  # the decoder must forgive a U-Net's errors


class StandInTask:
    def __init__(self, recipe: StandInRecipe) -> None:
        torch.manual_seed(recipe.seed)
        self._recipe, self.network = recipe, _Reconstruction()

    def losses(self, network: nn.Module, samples: Samples, rng: BatchRng) -> dict[str, Tensor]:
        """Each frame is shown as one of the four kinds of image that the diffusion model encodes."""
        kinds = [*input_images(samples), *(target_images(samples, name)[0] for name in ("depth", "normals"))]
        images = torch.stack([kinds[index % len(kinds)][index] for index in range(len(samples.light))])
        latent, decoded = network(images, rng)
        return {"image": (decoded - images).abs().mean(), "scale": 0.05 * (latent.square().mean() - 1).square()}

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return muon_and_adam((self.network.parameters(), self._recipe.learning_rate))

    def save(self, folder: Path) -> None:
        torch.manual_seed(self._recipe.seed)
        save_network(folder / "vae", self.network.vae)
        save_network(folder / "unet", _unet(self._recipe.channels))
        stable_diffusion = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
        scheduler = DDIMScheduler(**stable_diffusion, prediction_type="v_prediction", clip_sample=False, steps_offset=1)
        scheduler.save_config(folder / "scheduler")
        write_json(folder / "tokenizer" / "vocab.json", {"<|startoftext|>": 0, "<|endoftext|>": 1})
        (folder / "tokenizer" / "merges.txt").write_text("#version: 0.2\n")
        sizes = {"hidden_size": _PROMPT_WIDTH, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
        text = CLIPTextConfig(vocab_size=2, bos_token_id=0, eos_token_id=1, **sizes)
        CLIPTextModel(text).save_pretrained(folder / "text_encoder")


class _Reconstruction(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vae = AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 3,
            up_block_types=["UpDecoderBlock2D"] * 3,
            block_out_channels=(16, 32, 32),
            norm_num_groups=4,
            scaling_factor=1.0,
            mid_block_add_attention=False,
        )

    def forward(self, images: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        latent = self.vae.encode(images).latent_dist.mean
        return latent, self.vae.decode(latent + _LATENT_NOISE * rng.gaussian(*latent.shape[1:])).sample


def _unet(channels: int) -> Any:
    return UNet2DConditionModel(
        down_block_types=["DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"],
        up_block_types=["CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"],
        block_out_channels=(channels, channels, 2 * channels),
        layers_per_block=1,
        norm_num_groups=8,
        attention_head_dim=4,
        cross_attention_dim=_PROMPT_WIDTH,
        use_linear_projection=True,
    )
