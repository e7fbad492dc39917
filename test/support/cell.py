"""A traced table with glass of known shapes, and a model that knows the truth but misjudges sizes and distances."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from cdpr_ros import Estimator, Frame
from cdpr_ros.core.prediction import Prediction
from cdpr_ros.frame import DepthReading, Developed
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import render_frame
from cdpr_ros.simulation.scenes import shapes
from cdpr_ros.simulation.scenes.scene import Material, Part, Scene, View
from cdpr_ros.simulation.scenes.tabletop import Tabletop, translation, turn
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

BEAKER = shapes.hollow(np.array([[0.03, 0], [0.03, 0.09]]), 0.0015, 0.004)
BOTTLE = shapes.solid(np.array([[0.032, 0], [0.032, 0.09], [0.012, 0.12], [0.012, 0.16]]))
VIAL = shapes.cylinder(0.014, 0.08)
BLOCK = shapes.box(0.09, 0.04, 0.03)
LAYOUT = {
    "beaker": (BEAKER, translation(-0.1, 0, 0.0003)),
    "touching beaker": (BEAKER, translation(-0.0395, 0, 0.0003)),
    "bottle": (BOTTLE, translation(0.08, 0.05, 0.0003)),
    "lying vial": (VIAL, translation(0.0, -0.08, 0.0143) @ turn(np.pi / 2, 1.2)),
    "block": (BLOCK, translation(-0.08, 0.15, 0.0003)),
}
TOO_FAR_M, TOO_LARGE = 0.012, 1.12


def view_from(heading_deg, elevation_deg=50.0):
    heading, elevation = np.radians([heading_deg, elevation_deg])
    direction = np.array([np.sin(heading) * np.cos(elevation), -np.cos(heading) * np.cos(elevation), np.sin(elevation)])
    return View.looking_at(0.6 * direction, np.array([0, 0.02, 0.03]), 45)


class Cell:
    def __init__(self, layout=LAYOUT):
        tabletop = Tabletop(np.full(2, -0.3), np.full(2, 0.3))
        for mesh, pose in layout.values():
            tabletop.put([Part(mesh, Material.GLASS, np.ones((1, 1, 3)), 0.01)], pose)
        print_ = cv2.resize(np.random.default_rng(0).random((64, 64, 3)), (512, 512), interpolation=cv2.INTER_NEAREST)
        table = Part(shapes.box(1.6, 1.6, 0.02).moved(0, 0, -0.02), Material.PLASTIC, print_, 0.5)
        self.objects = dict(zip(layout, tabletop.objects, strict=True))
        self._tracer = Tracer(pack_scene(Scene([table, *tabletop.parts], np.ones((8, 16, 3)))), torch.device("cpu"))

    def render(self, view):
        recipe = RenderRecipe(width=400, height=304, samples=8, raw_scale=2)
        return render_frame(self._tracer, view, recipe, np.random.default_rng(0), list(self.objects.values()))


class BiasedModel:
    """Its masks are exact. It takes glass to be 12 mm too far away and 12% too large."""

    best_augment, max_zoom = staticmethod(lambda _: "none"), 1.0

    def __init__(self):
        self._known = []

    def estimator(self, **settings):
        return Estimator(self, **settings)

    def frame(self, rendered, believed=None):
        """It has a depth camera that sees through glass. The model recognises it by its picture.

        If a `believed` image is given, the model predicts that one, and not the truth.
        """
        rgb = (rendered.traced.stokes[0].permute(1, 2, 0).numpy().clip(0, 1) ** 0.45).astype(np.float32)
        rgb = rgb * np.float32(0.9 if believed else 1)  # so that it is told from the same view with true beliefs
        self._known.append((rgb, replace(rendered, traced=believed or rendered.traced)))
        depth = DepthReading(rendered.traced.depth_behind_glass_m.numpy())
        return Frame(Developed(rgb), rendered.view.camera(400, 304), depth, pose=rendered.view.pose)

    def input_size(self, frame_size):
        return frame_size

    def predict(self, inputs, size):
        seen = inputs.image.rgb.permute(1, 2, 0).numpy()
        _, rendered = min(self._known, key=lambda known: np.abs(known[0] - seen).mean())
        traced, rays = rendered.traced, inputs.camera.rays()
        depth_m = traced.depth_m.where(traced.depth_m > 0, 2) + TOO_FAR_M * traced.glass
        votes = torch.ones(10, *size)
        for each in rendered.objects:
            sizes = np.array([each.length_m * TOO_LARGE, each.diameter_m * TOO_LARGE, 0.008]) / each.center[2]
            centre = np.array(each.center) * (1 + TOO_FAR_M / each.center[2])
            votes[:, traced.instances == each.id] = torch.tensor([*centre, *each.axis, *sizes, each.is_open]).float()[
                :, None
            ]
        instances = traced.instances.numpy()
        outline = cv2.morphologyEx(instances, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        return Prediction(
            relative_depth=depth_m / depth_m.max(),
            uncertainty=0.002 + 0.02 * traced.glass,
            normals=traced.normals,
            transparency=traced.glass.float(),
            gate=None,
            table=((traced.depth_m > 0) & ~traced.glass).float(),
            object_mask=(traced.instances > 0).float(),
            object_outline=torch.from_numpy(outline).float(),
            object_offset=votes[:3] / depth_m - rays,
            object_axis=votes[3:6],
            object_size=votes[6:9],
            object_open=votes[9],
        )


def nearest(objects, true):
    return min(objects, key=lambda each: np.linalg.norm(each.center - true.center))


def glass_error_mm(estimate, rendered):
    return 1e3 * np.abs(estimate.depth - rendered.traced.depth_m.numpy())[rendered.traced.glass.numpy()].mean()


def with_pose_error(frame, rng, shift_m, turn_deg):
    error = translation(*(shift_m * _direction(rng)))
    error[:3, :3] = shapes.rotation(*(np.radians(turn_deg) * _direction(rng)))
    return replace(frame, pose=frame.pose @ error)


def _direction(rng):
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)
