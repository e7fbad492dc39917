"""The settings of `cdpr render` and `cdpr train`."""

from __future__ import annotations

from dataclasses import dataclass

from cdpr_ros.errors import SettingError
from cdpr_ros.options import Options, option


@dataclass(frozen=True)
class RenderRecipe(Options):
    scenes: int = option(100, "Number of scenes.", limits=(1, 100_000))
    views: int = option(4, "Frames of each scene.", limits=(1, 100))
    seed: int = option(0, "Different seeds give different scenes.", limits=(0, 2**31 - 1))
    width: int = option(416, "Traced width, which is also that of the truth.", limits=(16, 2048))
    height: int = option(320, "Traced height.", limits=(16, 2048))
    samples: int = option(16, "Paths a pixel, a multiple of 8.", limits=(8, 1024))
    caustics: float = option(0.6, "The most that a frame has; 1 is exact, but needs many samples.", limits=(0, 1))
    raw_scale: int = option(0, "Raw pixels along each side of a traced pixel; 0 varies it.", limits=(0, 8))
    sensor: str = option("mixed", "Mono or colour mosaic.", choices=("mixed", "imx250mzr", "imx250myr"))
    textures: str = option("", "Folder of PNG or JPEG pictures to put on surfaces, beside generated patterns.")
    lighting: str = option("", "Folder of Radiance .hdr panoramas to light scenes with, beside generated skies.")
    glass_meshes: str = option("", "Folder of closed STL, OBJ, PLY or GLB meshes in metres, z up, to render as glass.")
    opaque_meshes: str = option("", "Folder of such meshes to render as plastic and metal.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples % 8:
            raise SettingError(f"samples must be a multiple of 8, not {self.samples}")


@dataclass(frozen=True)
class TrainRecipe(Options):
    steps: int = option(2000, "Optimiser steps.", limits=(1, 10**7))
    batch: int = option(6, "Frames a step, on each process.", limits=(2, 1024))
    width: int = option(416, "Training width, a multiple of 16.", limits=(32, 2048))
    height: int = option(320, "Training height, a multiple of 16.", limits=(32, 2048))
    pool: int = option(1000, "Frames that each process holds on its device, at 24 bytes a pixel.", limits=(1, 10**6))
    reuse: int = option(8, "Times that each is shown before the pool is refilled.", limits=(1, 10**4))
    learning_rate: float = option(1.2e-3, "Peak learning rate of the decoder.", limits=(0, 1))
    adapter_rate: float = option(3e-4, "Peak learning rate of the backbone's adapters.", limits=(0, 1))
    decay_share: float = option(0.6, "Last share of the steps, over which the rates fall to zero.", limits=(0, 1))
    start: str = option("", "Model to continue from: 'compact' or a folder. Empty starts from the bare backbone.")
    polarization: bool = option(True, "Off trains the same network on RGB alone, for comparison.")
    seed: int = option(0, "Seed of the initial weights, the order and the augmentation.", limits=(0, 2**31 - 1))
    save_every: int = option(100, "Steps between saves. A stopped run continues from the last.", limits=(1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 16 or self.height % 16:
            raise SettingError(f"width and height must be multiples of 16, not {self.width} x {self.height}")
