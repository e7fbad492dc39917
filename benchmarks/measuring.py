"""What the benchmarks share: frames of three sizes, a clock and a memory gauge."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import torch

from cdpr_ros import Frame
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import render_frame
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import View
from cdpr_ros.simulation.scenes.shapes import rotation
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SIZES = {"1024 x 768": (512, 384, 2), "2448 x 2048": (612, 512, 4), "4112 x 3008": (514, 376, 8)}
CROWDED_SCENE = 38


def rendered_frame(size: str, sensor: str = "imx250myr", scene: int = 3, turn_deg: float = 0) -> Frame:
    """Glassware on a table, with its plane, a depth camera's image and a pose. The camera can go around it."""
    width, height, scale = SIZES[size]
    rng = np.random.default_rng([7, scene])
    tracer = Tracer(pack_scene(random_scene(rng, Assets(), with_fixtures=False)), DEVICE)
    view = View.looking_at(rotation(z=np.radians(turn_deg)) @ [-0.1, -0.4, 0.5], np.zeros(3), 50)
    recipe = RenderRecipe(width=width, height=height, raw_scale=scale, sensor=sensor)
    return render_frame(tracer, view, recipe, rng).frame


def median_ms(work: Callable[[], object], seconds: float = 2.0) -> float:
    """Of as many runs as fit into `seconds`, and at least one. Warm `work` up first."""
    runs: list[float] = []
    while sum(runs) < seconds:
        start = time.perf_counter()
        work()
        if DEVICE.type == "cuda":
            torch.cuda.synchronize()
        runs.append(time.perf_counter() - start)
    return 1e3 * median(runs)


def reset_peak_memory() -> None:
    if DEVICE.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    Path("/proc/self/clear_refs").write_text("5")


def peak_memory_gb() -> float:
    """Of the GPU if there is one, else of the whole process."""
    if DEVICE.type == "cuda":
        return torch.cuda.max_memory_reserved() / 1e9
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def hardware() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    card = [torch.cuda.get_device_name()] if DEVICE.type == "cuda" else []
    return ", ".join([*card, *processor, f"{torch.get_num_threads()} threads", f"torch {torch.__version__}"])
