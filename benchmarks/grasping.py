"""How many of the example's grasps succeed against the true meshes, and how well known parts are named and placed.

cdpr render --config scenes.yaml --out frames && python benchmarks/grasping.py frames --config scenes.yaml
"""

import runpy
import tempfile
from argparse import ArgumentParser
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import trimesh

from cdpr_ros import Estimate, Estimator
from cdpr_ros.core.options import read_config
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.datasets.ground_truth import GroundTruth, resize_like
from cdpr_ros.evaluation.objects import LEAST_VISIBLE_SHARE
from cdpr_ros.geometry.objects.parts import read_parts
from cdpr_ros.geometry.objects.solid import PROFILE_STEPS, TransparentObject, frame_around
from cdpr_ros.geometry.surfaces import reaches_border
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import Renderer
from cdpr_ros.simulation.scenes.scene import Scene

grasps = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / "grasps.py")))
SPACING_M = 0.001
REACH_M = np.array([[-0.07, -0.02, -0.16], [0.07, 0.02, 0.02]])  # two corners of the box that either tool stays in
CUP_TRAVEL_M, CUP_FLEX_M, MAX_TILT_DEG = 0.01, 0.004, 25
MAX_OFF_CENTRE_M = 0.008  # the first finger to touch pushes the object this far


class TrueSurface:
    """Points on all meshes that the tool could reach, in the grasp's own frame."""

    def __init__(self, scene: Scene, grasp: grasps.Grasp) -> None:
        self.grasp, parts = grasp._replace(position=np.zeros(3), rotation=np.eye(3)), []
        for part in scene.parts:
            vertices, faces = (part.mesh.vertices - grasp.position) @ grasp.rotation, part.mesh.faces
            for inward, corner in zip([*np.eye(3), *-np.eye(3)], REACH_M.repeat(3, 0), strict=True):
                vertices, faces, _ = trimesh.intersections.slice_faces_plane(vertices, faces, inward, corner)
            if (mesh := trimesh.Trimesh(vertices, faces, process=False)).area:
                points, faces = trimesh.sample.sample_surface(mesh, int(mesh.area / SPACING_M**2) + 1, seed=0)
                parts.append((points, mesh.face_normals[faces], np.full(len(points), part.instance)))
        nothing = np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0)
        self.points, self.normals, self.instances = map(np.concatenate, zip(nothing, *parts, strict=True))

    def holds_cup(self) -> bool:
        """The first thing that the cup meets is a transparent object, where expected, and its whole lip touches."""
        x, y, z = self.points.T
        ahead = (np.hypot(x, y) < grasps.CUP_RADIUS_M) & (z > -grasps.APPROACH_M)
        if not ahead.any() or abs(first_m := z[ahead].min()) > CUP_TRAVEL_M:
            return False
        touched = ahead & (z < first_m + CUP_FLEX_M)
        lip = touched & (np.hypot(x, y) > 0.5 * grasps.CUP_RADIUS_M)
        sectors = np.unique((np.arctan2(y[lip], x[lip]) % (2 * np.pi) // (np.pi / 3)).astype(int))
        is_square = np.median(np.abs(self.normals[touched, 2])) > np.cos(np.radians(MAX_TILT_DEG))
        return len(sectors) == 6 and is_square and self._is_one_object(touched)

    def holds_jaws(self) -> bool:
        """Nothing is hit on the way in, and both fingers close on the same transparent object."""
        grasp, (x, y, z) = self.grasp, self.points.T
        between = (np.abs(x) < grasp.opening_m / 2) & (np.abs(y) < grasps.FINGER_WIDTH_M / 2)
        between &= (z < 0) & (z > -grasps.FINGER_LENGTH_M)
        if grasps.swept_by_jaws(grasp, self.points).any() or not between.any():
            return False
        low, high = x[between].min(), x[between].max()
        touched = between & ((x < low + SPACING_M) | (x > high - SPACING_M))
        return abs(low + high) / 2 < MAX_OFF_CENTRE_M and self._is_one_object(touched)

    def _is_one_object(self, points: np.ndarray) -> bool:
        return 0 < self.instances[points].min() == self.instances[points].max()


def objects_from_cloud(estimate: Estimate) -> list[TransparentObject]:
    """What a user can get from the cloud and the glass mask alone: an upright cylinder around each patch of glass."""
    up, points = estimate.table_plane[:3], estimate.observation.camera.rays().numpy() * estimate.view.labelled.depth_m
    count, patches = cv2.connectedComponents((estimate.transparency > 0.5).astype(np.uint8))
    axes, objects = frame_around(up), []
    for patch in (patch for patch in range(1, count) if (patches == patch).sum() > 100):
        local = points[:, (patches == patch) & (estimate.confidence > 0.1)].T @ axes
        if len(local):
            middle, radius_m = cv2.minEnclosingCircle(np.float32(1e3 * local[:, :2]))
            low, high = -estimate.table_plane[3], max(np.quantile(local[:, 2], 0.99), 0.01 - estimate.table_plane[3])
            centre, radii_m = axes @ [*np.divide(middle, 1e3), (low + high) / 2], np.full(PROFILE_STEPS, radius_m / 1e3)
            objects.append(TransparentObject(centre, up, high - low, radii_m, True, patch, 0.01, 1.0, True))
    return objects


def grasp_outcomes(estimate: Estimate, scene: Scene) -> dict[str, bool]:
    """For the best grasp of each tool, where there is one."""
    pose, outcomes = estimate.observation.frame.pose, {}
    others = grasps.opaque_points(estimate.points, estimate.instances), estimate.table_plane[:3]
    for source, objects in {"objects": estimate.objects, "the cloud alone": objects_from_cloud(estimate)}.items():
        for tool, choose in {"suction": grasps.suction_grasps, "jaws": grasps.jaw_grasps}.items():
            for grasp in choose(objects, *others)[:1]:
                position, rotation = (pose @ [*grasp.position, 1])[:3], pose[:3, :3] @ grasp.rotation
                surface = TrueSurface(scene, grasp._replace(position=position, rotation=rotation))
                outcomes[f"{tool}, from {source}"] = surface.holds_jaws() if grasp.opening_m else surface.holds_cup()
    return outcomes


def write_parts(scene: Scene, folder: Path) -> None:
    """One mesh for each kind of object in the scene, named after its size."""
    for each in (each for each in scene.workspace.objects if max(each.length_m, each.diameter_m) < 0.5):  # no panes
        meshes = [part.mesh for part in scene.parts if part.instance == each.id]
        upright = [
            trimesh.Trimesh((mesh.vertices - each.center) @ frame_around(np.array(each.axis)), mesh.faces)
            for mesh in meshes
        ]
        trimesh.util.concatenate(upright).export(folder / f"{part_name(each)}.stl")


def part_name(true: object) -> str:
    return f"{1e3 * true.length_m:.0f} x {1e3 * true.diameter_m:.0f}"


def part_outcomes(estimate: Estimate, truth: GroundTruth) -> list[tuple[bool, bool]]:
    """For each object that is wholly in view and mostly visible: is it named rightly, and also placed within 3 mm?"""
    labels, by_id, outcomes = resize_like(estimate.instances, truth.instances), {o.id: o for o in estimate.objects}, []
    for true in truth.objects:
        mask = truth.instances == true.id
        if true.visible_share >= LEAST_VISIBLE_SHARE and not reaches_border(mask):
            found = by_id.get(np.bincount(labels[mask]).argmax())
            is_named = bool(found) and found.name == part_name(true)
            outcomes.append((is_named, is_named and np.linalg.norm(found.center - true.center) < 0.003))
    return outcomes


def main(frames: Path, config: Path, model: str) -> None:
    renderer, estimator = (
        Renderer(RenderRecipe.from_mapping(read_config(config))),
        Estimator(model=model, anchor="depth"),
    )
    outcomes, examples = defaultdict(list), find_examples([frames])
    for example in examples:
        (frame, truth), scene = example.read(), renderer.scene(int(example.path.name.split("-")[1]))
        estimator.parts = []
        if not (estimate := estimator.estimate(frame)).objects or estimate.table_plane is None or not truth.objects:
            continue
        for name, holds in grasp_outcomes(estimate, scene).items():
            outcomes[name].append(holds)
        with tempfile.TemporaryDirectory() as folder:
            write_parts(scene, Path(folder))
            estimator.parts = read_parts(folder)
        for is_named, is_placed in part_outcomes(estimator.estimate(frame), truth):
            outcomes["known parts named rightly"].append(is_named)
            outcomes["known parts also placed within 3 mm"].append(is_placed)
    print(f"{len(examples)} frames")
    for name, each in sorted(outcomes.items()):
        print(f"{name}: {sum(each)} of {len(each)}, {np.mean(each):.0%}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--config", type=Path, required=True)
    parser.add_argument("--model", default="compact")
    main(**vars(parser.parse_args()))
