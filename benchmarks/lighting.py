"""The error on glass in the same rendered cells, under different lamps and at different exposures."""

from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from measuring import DEVICE

from cdpr_ros import Estimator, Frame
from cdpr_ros.evaluation.metrics import score
from cdpr_ros.frame import Mosaic
from cdpr_ros.simulation.polarization_camera import FULL_WELL_ELECTRONS
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import RenderedFrame, render_frame
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Scene, View
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

CAMERA = np.array([0, -0.45, 0.55])
# The direction of each lamp, and its angular radius in degrees.
LAMPS = {
    "diffuse light from all sides": ((0, 0, 1), 90),
    "a large panel overhead": ((0, 0, 1), 35),
    "a small lamp at the side": ((1, 0, 1), 6),
    "a ring light at the camera": (CAMERA, 8),
    "a panel opposite the camera": (CAMERA * [1, -1, 1], 25),
}
EXPOSURES = (1 / 64, 1 / 16, 1 / 4, 2, 4)  # under the first lamp
AMBIENT_SHARE = 0.1
READ_NOISE_ELECTRONS = 2.3  # of an IMX250


def sky(direction: np.ndarray, radius_deg: float) -> np.ndarray:
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 128), np.linspace(-np.pi, np.pi, 256), indexing="ij")
    rays = np.dstack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])
    lamp = rays @ direction / np.linalg.norm(direction) > np.cos(np.radians(radius_deg))
    radiance = AMBIENT_SHARE + (1 - AMBIENT_SHARE) * lamp / np.average(lamp, weights=np.sin(polar))
    return radiance[..., None].repeat(3, 2).astype(np.float32)


def rendered(scene: Scene, number: int) -> RenderedFrame:
    view, recipe = View.looking_at(CAMERA, np.zeros(3), 45), RenderRecipe(width=384, height=288, samples=8, raw_scale=3)
    return render_frame(Tracer(pack_scene(scene), DEVICE), view, recipe, np.random.default_rng(number))


def exposed(frame: Frame, factor: float, rng: np.random.Generator) -> Frame:
    electrons = rng.poisson(frame.picture.pixels / 255 * factor * FULL_WELL_ELECTRONS)
    light = rng.normal(electrons, READ_NOISE_ELECTRONS) / FULL_WELL_ELECTRONS
    return replace(frame, picture=Mosaic((255 * light).round().clip(0, 255).astype(np.uint8)))


def cases(number: int) -> Iterator[tuple[str, Frame, RenderedFrame]]:
    rng = np.random.default_rng([91, number])
    scene = random_scene(rng, Assets(), in_room=False, with_fixtures=False)
    lit = {name: rendered(replace(scene, sky=sky(*lamp)), number) for name, lamp in LAMPS.items()}
    yield from ((name, each.frame, each) for name, each in lit.items())
    first = next(iter(lit.values()))
    yield from ((f"{factor:g} times the exposure", exposed(first.frame, factor, rng), first) for factor in EXPOSURES)


def main(scenes: int) -> None:
    estimator, rows = Estimator(anchor="depth"), defaultdict(list)
    for number in range(scenes):
        for name, frame, rendering in cases(number):
            tables = score(estimator.estimate(frame), rendering.ground_truth)
            if glass := tables["metric"].get("glass"):
                rows[name].append((glass.get("error mm", np.nan), tables["mask"]["all"]["glass IoU"]))
    for name, row in rows.items():
        (error_mm, iou), refused = np.nanmean(row, 0), np.isnan(row).any(1).sum()
        print(f"{name}: {error_mm:.1f} mm, mask IoU {iou:.0f}%; {refused} of {len(row)} refused")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=16)
    main(parser.parse_args().scenes)
