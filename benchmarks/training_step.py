"""One optimiser step of the paper's recipe at full size, with random weights. Needs 20 GB of disk."""

import tempfile
import time
from pathlib import Path

from diffusion import write_random_checkpoint
from measuring import hardware, peak_memory_gb, reset_peak_memory

from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.training.recipes import DiffusionRecipe, TrainingData
from cdpr_ros.training.runs import train_model

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_random_checkpoint(start := Path(scratch, "start"))
        recipe = DiffusionRecipe(start=str(start), steps=1, batch=1, width=640, height=480, pool=1, recompute=True)
        reset_peak_memory()
        began = time.perf_counter()
        train_model(recipe, TrainingData([], RenderRecipe(scenes=1, samples=8)), Path(scratch, "out"))
        print(hardware(), Path(scratch, "out/losses.jsonl").read_text(), sep="\n")
        print(f"{time.perf_counter() - began:.0f} s with loading and saving, peak memory {peak_memory_gb():.1f} GB")
