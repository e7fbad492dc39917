"""The paper's model at full size with random weights, against its recipe on stock diffusers. Needs 6 GB of disk."""

import ctypes
import gc
import shutil
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL, AutoencoderTiny, UNet2DConditionModel
from measuring import DEVICE, hardware, median_ms, peak_memory_gb, rendered_frame, reset_peak_memory
from transformers import CLIPTextConfig, CLIPTextModel

from cdpr_ros import Estimator, Frame
from cdpr_ros.models.diffusion.checkpoint import load_parts
from cdpr_ros.polarization.image import decode
from cdpr_ros.polarization.stokes import encode_polarization

GOLDEN = Path(__file__).parents[1] / "test/data/golden/checkpoint/depth/CDPR-CNNv1"
SIZE = (576, 768)


def write_random_checkpoint(folder: Path) -> None:
    """Stable Diffusion 2's sizes, but a text encoder of one layer, since neither side keeps it."""
    torch.manual_seed(0)
    shutil.copytree(GOLDEN, folder, ignore=shutil.ignore_patterns("unet", "vae", "text_encoder"), dirs_exist_ok=True)
    text = CLIPTextConfig.from_pretrained(GOLDEN / "text_encoder", hidden_size=1024, num_hidden_layers=1)
    CLIPTextModel(text).save_pretrained(folder / "text_encoder")
    UNet2DConditionModel(
        in_channels=8, cross_attention_dim=1024, attention_head_dim=(5, 10, 20, 20), use_linear_projection=True
    ).save_pretrained(folder / "unet")
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    AutoencoderKL(**blocks, block_out_channels=(128, 256, 512, 512), layers_per_block=2).save_pretrained(folder / "vae")
    AutoencoderTiny().save_pretrained(folder / "tiny")


def stock_recipe(folder: Path, frame: Frame) -> Callable[[], np.ndarray]:
    """Float32 under torch's defaults, eager, two encodings, four steps. Its inputs are ready on the device."""
    parts = load_parts(folder)
    vae, unet, gate, prompt = (part.to(DEVICE) for part in (parts.vae, parts.unet, parts.gate, parts.empty_prompt))
    image = decode(frame.picture, SIZE, "auto", DEVICE).resized(SIZE)
    inputs = [maps[None].contiguous() for maps in (2 * image.rgb - 1, encode_polarization(image.stokes))]

    @torch.inference_mode()
    @torch.backends.cudnn.flags(enabled=True, allow_tf32=True)
    def run() -> np.ndarray:
        rgb, polarization = (vae.encode(maps).latent_dist.mean * vae.config.scaling_factor for maps in inputs)
        fused = torch.lerp(rgb, polarization, gate(rgb, polarization))
        latent = torch.randn(fused.shape, generator=torch.Generator().manual_seed(0)).to(DEVICE)
        parts.scheduler.set_timesteps(4)
        for timestep in parts.scheduler.timesteps:
            prediction = unet(torch.cat([fused, latent], 1), timestep, prompt).sample
            latent = parts.scheduler.step(prediction, timestep, latent).prev_sample
        return ((vae.decode(latent / vae.config.scaling_factor).sample[0].mean(0).clamp(-1, 1) + 1) / 2).cpu().numpy()

    return run


def ours(folder: Path, frame: Frame, **settings: object) -> Callable[[], np.ndarray]:
    """From the raw frame, and with the compact model that runs beside it."""
    estimator = Estimator(model=folder, tiny_autoencoder=folder / "tiny", output_size=768, anchor="none", **settings)
    return lambda: estimator.estimate(frame).relative_depth


def main(compile_networks: bool) -> None:
    print(hardware())
    frame, results = rendered_frame("1024 x 768"), {}
    with tempfile.TemporaryDirectory() as scratch:
        write_random_checkpoint(folder := Path(scratch))
        for name, prepare in {
            "stock": lambda: stock_recipe(folder, frame),  # first, since ours tunes the process's allocator
            "paper": lambda: ours(folder, frame, compile=compile_networks),
            "fast": lambda: ours(folder, frame, compile=compile_networks, preset="fast"),
        }.items():
            gc.collect()
            ctypes.CDLL("libc.so.6").malloc_trim(0)
            reset_peak_memory()
            start, run = time.perf_counter(), prepare()
            loading_gb, loading_s = peak_memory_gb(), time.perf_counter() - start
            reset_peak_memory()
            results[name] = run(), median_ms(run)
            memory = f"{peak_memory_gb():.1f} GB; loaded in {loading_s:.0f} s and {loading_gb:.1f} GB"
            print(f"{name}: {results[name][1]:.1f} ms in {memory}")
            del run
    (stock, stock_ms), (paper, paper_ms), (_, fast_ms) = results.values()
    print(f"paper is {stock_ms / paper_ms:.1f} times as fast as stock, and fast {stock_ms / fast_ms:.1f} times")
    print(f"paper's depth differs from stock's by {np.abs(paper - stock).mean():.1e}; its spread is {stock.std():.1e}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--compile", action="store_true")
    main(parser.parse_args().compile)
