"""All four anchors on the same rendered scenes, with a real marker lying on the table."""

from argparse import ArgumentParser
from collections import defaultdict
from dataclasses import replace

import cv2
import numpy as np
from measuring import DEVICE

from cdpr_ros import Estimator
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import render_frame
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import Material, Part, View
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

MARKER_M = 0.06
SHEET_M = MARKER_M * 12 / 8
RECIPE = RenderRecipe(width=612, height=512, raw_scale=4, samples=16)


def with_marker(parts: list[Part], spot: np.ndarray) -> list[Part]:
    """Whatever stood near `spot` is cleared away."""
    cells = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_APRILTAG_36H11), 3, 8)
    paper = 0.02 + 0.7 * np.pad(cells / 255, 2, constant_values=1)[::-1, :, None].repeat(3, 2)
    sheet = Part(shapes.box(SHEET_M, SHEET_M, 1e-4).moved(spot[0], spot[1], 0), Material.PLASTIC, paper, 0.5)

    def is_in_the_way(vertices: np.ndarray) -> bool:
        low, high = vertices.min(0), vertices.max(0)
        return bool(low[2] > 0 and (low[:2] < spot + 0.06).all() and (high[:2] > spot - [0.06, 0.2]).all())

    return [sheet, *(part for part in parts if not is_in_the_way(part.mesh.vertices))]


def main(scenes: int) -> None:
    estimator, errors_mm = Estimator(model="compact", marker_size_m=MARKER_M), defaultdict(list)
    for number in range(scenes):
        rng = np.random.default_rng([998, number])
        scene = random_scene(rng, Assets(), with_fixtures=False)
        scene = replace(scene, parts=with_marker(scene.parts, np.array([rng.choice([-0.11, 0.11]), -0.08])))
        elevation, distance_m = np.radians(rng.uniform(40, 80)), rng.uniform(0.5, 0.75)
        view = View.looking_at(distance_m * np.array([0, -np.cos(elevation), np.sin(elevation)]), np.zeros(3), 52)
        rendered = render_frame(Tracer(pack_scene(scene), DEVICE), view, RECIPE, rng)
        frame = rendered.frame
        truth_m, glass = rendered.traced.depth_m.cpu().numpy(), rendered.traced.glass.cpu().numpy()
        for anchor in ("depth", "plane", "marker", "distance") if glass.any() else ():
            estimator.update(anchor=anchor, table_distance_m=distance_m)
            if (estimate := estimator.estimate(frame)).depth is None:
                print(f"scene {number}: {estimate.reason}")
            else:
                error_mm = 1e3 * np.abs(estimate.depth - truth_m)
                errors_mm[anchor].append((error_mm[glass].mean(), error_mm[truth_m > 0].mean()))
    for anchor, rows in errors_mm.items():
        on_glass, overall = np.mean(rows, axis=0)
        print(f"{anchor}: {on_glass:.1f} mm on glass, {overall:.1f} mm over all pixels, in {len(rows)} scenes")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=12)
    main(parser.parse_args().scenes)
