"""How much a cell's own scans lower its one-view error, by the route of docs/adapting.md.

python benchmarks/adaptation.py DIR    renders, scans, trains and scores in DIR, and continues where it stopped

The cell is unlike any training scene: amber and frosted glass on a ribbed belt, between steel rails, under strip lamps.
Its ground truth serves only for the score, on scenes that were not scanned.
"""

import json
import time
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from cdpr_ros.cli.main import main as cdpr
from cdpr_ros.simulation.folders import write_folder
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import render_frame
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.glassware import glassware
from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View
from cdpr_ros.simulation.scenes.tabletop import Tabletop, turn
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

CONFIGS = Path(__file__).parents[1] / "config/training"
SCANS, VIEWS, TEST_SCENES = 20, 5, 30
RECIPE = RenderRecipe(width=384, height=288, samples=8, raw_scale=2, sensor="imx250myr")
AMBER, CLEAR = np.array([[[0.95, 0.6, 0.25]]]), np.ones((1, 1, 3))
PRODUCTS = (("bottle", AMBER, 0.0), ("jar", AMBER, 0.0), ("tumbler", CLEAR, 0.3), ("beaker", CLEAR, 0.0))


def random_cell(rng: Generator) -> tuple[Scene, Tabletop]:
    """Only the number and the places of the products vary."""
    tabletop = Tabletop(np.full(2, -0.15), np.full(2, 0.15))
    for number in rng.integers(len(PRODUCTS), size=rng.integers(3, 6)):
        kind, tint, haze = PRODUCTS[number]
        body, *others = glassware(np.random.default_rng(number), Assets(), kind)
        tabletop.drop(rng, [([replace(body, texture=tint, roughness=haze), *others], turn(0, rng.uniform(0, 6.3)))])
    ribs = np.where(np.arange(256) % 4 < 2, 1, 0.35)[:, None, None] * np.full((256, 256, 3), [0.1, 0.35, 0.2])
    belt = Part(shapes.box(2, 2, 0.02).moved(0, 0, -0.02), Material.PLASTIC, ribs, 0.05)
    rails = [
        Part(shapes.box(2, 0.03, 0.03).moved(0, y, 0), Material.METAL, CLEAR, 0.05, 2.8, 3.2) for y in (-0.25, 0.25)
    ]
    sky = np.full((256, 512, 3), 0.3, np.float32)
    sky[20:110:30] = sky[21:110:30] = sky[22:110:30] = 20
    return Scene([belt, *rails, *tabletop.parts], sky / sky.mean()), tabletop


def render(folder: Path, scene_number: int, views: int) -> None:
    rng = np.random.default_rng(scene_number)
    scene, tabletop = random_cell(rng)
    tracer, first_rad = Tracer(pack_scene(scene), torch.device("cpu")), rng.uniform(0, 2 * np.pi)
    for number in range(views):
        azimuth, elevation = first_rad + np.radians(35) * number, np.radians(rng.uniform(35, 65))
        position = 0.6 * np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
        view = View.looking_at(position, np.array([0, 0, 0.04]), fov_deg=48)
        write_folder(folder / f"view{number}", render_frame(tracer, view, RECIPE, rng, tabletop.objects))


def run(*arguments: str | Path) -> None:
    if cdpr(list(map(str, arguments))) and arguments[0] != "scan":  # a user would go on without a refused scan
        raise SystemExit(1)


def glass_error_mm(model: str | Path, frames: Path, out: Path) -> float:
    run("eval", frames, "--model", model, "--anchor", "depth", "--precision", "float32", "--out", out)
    return json.loads((out / "scores.json").read_text())["mean"]["metric"]["glass"]["error mm"]


def main(folder: Path) -> None:
    for number in range(SCANS + TEST_SCENES):
        scene, views = (folder / f"scans/{number:02}", VIEWS) if number < SCANS else (folder / f"test/{number}", 1)
        if not (scene / f"view{views - 1}").exists():
            render(scene, number, views)
    for number, scan in enumerate(sorted((folder / "scans").iterdir()), 1):
        if not (labels := folder / "labels" / ("train" if number % 5 else "aside") / scan.name).exists():
            results = folder / "results" / scan.name
            run("scan", *sorted(scan.iterdir()), "--anchor", "depth", "--out", results, "--labels", labels)
    data = folder / "labels/train", "--validate", folder / "labels/aside", "--render", CONFIGS / "scenes.yaml"
    start = time.perf_counter()
    run("train", "compact", *data, "--shares", "3", "1", "--config", CONFIGS / "adapt.yaml", "--out", folder / "model")
    print(f"training took {(time.perf_counter() - start) / 60:.0f} minutes with {torch.get_num_threads()} threads")
    before_mm = glass_error_mm("compact", folder / "test", folder / "before")
    after_mm = glass_error_mm(folder / "model", folder / "test", folder / "after")
    print(f"true error on glass in {TEST_SCENES} other scenes: {before_mm:.1f} mm before, {after_mm:.1f} mm after")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
