"""The settings of `cdpr train`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import Options, option
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.simulation.recipes import RenderRecipe

FUSIONS = ("learned", "fixed", "random", "early", "rgb", "polarization")
GATES = ("learned", "mlp", "resnet-18", "u-net", "transformer")  # fusions that learn a gate; the first is the small CNN
FUSIONS_AND_GATES = FUSIONS + GATES[1:]


@dataclass(frozen=True)
class TrainingData:
    paths: Sequence[Path]
    render: RenderRecipe | None = None
    shares: Sequence[float] = ()  # of each path, and then of `render`
    held_out: Path | None = None
    workers: int = 0
    raw_format: RawFormat | None = None

    @property
    def groups(self) -> list[Sequence[Path]]:
        """The paths that are drawn from as one."""
        return [self.paths] if self.paths and not self.shares else [[path] for path in self.paths]


@dataclass(frozen=True)
class TrainRecipe(Options):
    """What every model's training has."""

    steps: int = option(2000, "Optimiser steps.", limits=(1, 10**7))
    batch: int = option(6, "Frames at a time, on each process.", limits=(1, 1024))
    accumulate: int = option(1, "Batches whose gradients make up one step.", limits=(1, 1024))
    width: int = option(416, "Training width, a multiple of 16.", limits=(32, 2048))
    height: int = option(320, "Training height, a multiple of 16.", limits=(32, 2048))
    pool: int = option(1000, "Frames that each process holds on its device, at 27 bytes a pixel.", limits=(1, 10**6))
    reuse: int = option(8, "Times that a frame is shown before a new one takes its place.", limits=(1, 10**4))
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
    fusion: str = option(
        "learned", "All but learned are ablations, which only `cdpr ablate` runs.", choices=FUSIONS_AND_GATES
    )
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
