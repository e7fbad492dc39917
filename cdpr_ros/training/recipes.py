"""The settings of `cdpr render`, `cdpr synthesize` and `cdpr train`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cdpr_ros.errors import SettingError
from cdpr_ros.options import Options, option

FUSIONS = ("learned", "fixed", "random", "early", "rgb", "polarization")


@dataclass(frozen=True)
class RenderRecipe(Options):
    scenes: int = option(100, "Number of scenes.", limits=(1, 100_000))
    views: int = option(4, "Frames of each scene.", limits=(1, 100))
    seed: int = option(0, "Different seeds give different scenes.", limits=(0, 2**31 - 1))
    room: bool = option(True, "Off leaves only a wide table and its objects, which a small model can learn.")
    upright: float = option(0.95, "Share of the views that are not rolled at random.", limits=(0, 1))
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
class SynthesisRecipe(Options):
    noise: float = option(3.0, "Deviation of the angle images' noise, in grey levels of 255.", limits=(0, 255))
    seed: int = option(0, "Seed of that noise.", limits=(0, 2**31 - 1))


@dataclass(frozen=True)
class TrainingData:
    paths: Sequence[Path]
    render: RenderRecipe | None = None
    shares: Sequence[float] = ()  # of each path, and then of `render`
    held_out: Path | None = None
    workers: int = 0

    @property
    def groups(self) -> list[Sequence[Path]]:
        """The paths that are drawn from as one."""
        return [self.paths] if self.paths and not self.shares else [[path] for path in self.paths]


@dataclass(frozen=True)
class ListedData(Options):
    """A data set in the CDPR authors' layout. Relative paths start at the YAML file that holds these."""

    list: str = option("", "A text file with the rgb, depth, aolp and dolp files of one frame on each line.")
    root: str = option("", "The folder at which those paths start.")
    max_depth_m: float = option(65.0, "Farther truth is ignored.", limits=(0.1, 66))


@dataclass(frozen=True)
class TrainRecipe(Options):
    """What every model's training has."""

    steps: int = option(2000, "Optimiser steps.", limits=(1, 10**7))
    batch: int = option(6, "Frames at a time, on each process.", limits=(1, 1024))
    accumulate: int = option(1, "Batches whose gradients make up one step.", limits=(1, 1024))
    width: int = option(416, "Training width, a multiple of 16.", limits=(32, 2048))
    height: int = option(320, "Training height, a multiple of 16.", limits=(32, 2048))
    pool: int = option(1000, "Frames that each process holds on its device, at 24 bytes a pixel.", limits=(1, 10**6))
    reuse: int = option(8, "Times that each is shown before the pool is refilled.", limits=(1, 10**4))
    learning_rate: float = option(1.2e-3, "Peak learning rate.", limits=(0, 1))
    decay: str = option("linear", "The rates fall to zero, or exponentially to 1%.", choices=("linear", "exponential"))
    decay_share: float = option(0.6, "Last share of the steps, over which they fall.", limits=(0, 1))
    seed: int = option(0, "Seed of the initial weights, the order and the augmentation.", limits=(0, 2**31 - 1))
    save_every: int = option(100, "Steps between saves. A stopped run continues from the last.", limits=(1, 10**7))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % 16 or self.height % 16:
            raise SettingError(f"width and height must be multiples of 16, not {self.width} x {self.height}")

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def can_validate(self) -> bool:
        return True


@dataclass(frozen=True)
class CompactRecipe(TrainRecipe):
    """The compact model."""

    batch: int = option(6, "Frames at a time, on each process.", limits=(2, 1024))
    adapter_rate: float = option(3e-4, "Peak learning rate of the backbone's adapters.", limits=(0, 1))
    start: str = option("", "Model to continue from: 'compact' or a folder. Empty starts from the bare backbone.")
    polarization: bool = option(True, "Off trains the same network on RGB alone, for comparison.")


@dataclass(frozen=True)
class DiffusionRecipe(TrainRecipe):
    """The paper's diffusion model, for depth or for normals."""

    start: str = option("", "Folder or hub name of Stable Diffusion 2, a CDPR checkpoint or a trained stand-in.")
    target: str = option("depth", "What it learns to generate.", choices=("depth", "normals"))
    schedule: str = option(
        "trailing",
        "trailing has zero terminal SNR and samples in 4 steps; standard needs 50.",
        choices=("trailing", "standard"),
    )
    fusion: str = option("learned", "All but learned are ablations, which only `cdpr ablate` runs.", choices=FUSIONS)
    learning_rate: float = option(3e-5, "Peak learning rate of the U-Net.", limits=(0, 1))
    gate_rate: float = option(1e-4, "Peak learning rate of the gate.", limits=(0, 1))
    optimiser: str = option("adam", "The paper's, or muon for a U-Net that starts untrained.", choices=("adam", "muon"))
    recompute: bool = option(False, "Recompute the U-Net's activations for the gradients, to save memory.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.start:
            raise SettingError("start must name Stable Diffusion 2, a CDPR checkpoint or a trained stand-in")

    @property
    def can_validate(self) -> bool:
        return self.fusion == "learned"


@dataclass(frozen=True)
class StandInRecipe(TrainRecipe):
    """A small stand-in for Stable Diffusion 2, to try diffusion training without a GPU."""

    channels: int = option(64, "Width of its U-Net's first level, a multiple of 32.", limits=(32, 320))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.channels % 32:
            raise SettingError(f"channels must be a multiple of 32, not {self.channels}")

    @property
    def can_validate(self) -> bool:
        return False


@dataclass(frozen=True)
class DereflectRecipe(TrainRecipe):
    """The reflection remover: its first stage or, with --start, its second."""

    batch: int = option(12, "Pictures at a time, on each process.", limits=(3, 1024))
    width: int = option(96, "Training width, a multiple of 16.", limits=(32, 2048))
    height: int = option(96, "Training height, a multiple of 16.", limits=(32, 2048))
    start: str = option("", "A first stage's folder, or 'bundled' to fine-tune. Empty trains the first stage.")
    channels: int = option(32, "Width of a first stage's networks.", limits=(16, 256))
    polarization: bool = option(True, "Off trains the same networks on RGB alone, for comparison.")
    prior: bool = option(True, "Off trains the restoration without the prior, for comparison.")
    phase_weight: float = option(0.1, "Weight of the Fourier-phase loss.", limits=(0, 10))

    @property
    def can_validate(self) -> bool:
        return bool(self.start)
