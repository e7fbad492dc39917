"""The settings of `cdpr render` and `cdpr synthesize`."""

from __future__ import annotations

from dataclasses import dataclass

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import Options, option


@dataclass(frozen=True)
class RenderRecipe(Options):
    scenes: int = option(100, "Number of scenes.", limits=(1, 100_000))
    views: int = option(4, "Frames of each scene.", limits=(1, 100))
    seed: int = option(0, "Different seeds give different scenes.", limits=(0, 2**31 - 1))
    room: bool = option(True, "Off leaves only a wide table and its objects, which a small model can learn.")
    upright: float = option(0.95, "Share of the views that are not rolled at random.", limits=(0, 1))
    close_ups: float = option(0.0, "Share of the views that are narrow crops around one glass object.", limits=(0, 1))
    width: int = option(416, "Width of the traced image and of the ground truth.", limits=(16, 2048))
    height: int = option(320, "Height of the traced image and of the ground truth.", limits=(16, 2048))
    samples: int = option(16, "Paths per pixel, a multiple of 8.", limits=(8, 1024))
    caustics: float = option(
        0.6, "Maximum strength of caustics in a frame. 1 is exact, but needs many samples.", limits=(0, 1)
    )
    raw_scale: int = option(0, "Raw pixels along each side of a traced pixel; 0 varies it.", limits=(0, 8))
    sensor: str = option("mixed", "Mono or colour mosaic.", choices=("mixed", "imx250mzr", "imx250myr"))
    textures: str = option("", "Folder of PNG or JPEG pictures to put on surfaces, besides generated patterns.")
    lighting: str = option("", "Folder of Radiance .hdr panoramas to light scenes with, besides generated skies.")
    glass_meshes: str = option("", "Folder of closed STL, OBJ, PLY or GLB meshes in metres, z up, to render as glass.")
    glass_mesh_share: float = option(
        0.6, "Share of the loose glass objects that come from glass_meshes.", limits=(0, 1)
    )
    opaque_meshes: str = option("", "Folder of such meshes to render with their texture, or else as plastic and metal.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples % 8:
            raise SettingError(f"samples must be a multiple of 8, not {self.samples}")


@dataclass(frozen=True)
class SynthesisRecipe(Options):
    noise: float = option(3.0, "Standard deviation of the angle images' noise, in grey levels of 255.", limits=(0, 255))
    seed: int = option(0, "Seed of that noise.", limits=(0, 2**31 - 1))
