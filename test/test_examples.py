import runpy
import sys
from pathlib import Path

import numpy as np

from support.analytic import CAMERA, BallOnTable

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_suction_cup_lands_on_the_side_of_a_ball_that_faces_the_camera():
    scene, pick = BallOnTable(), runpy.run_path(EXAMPLES / "suction_picker.py")["pick"]
    point, normal = pick(scene.depth_m, scene.normals, np.ones(CAMERA.size), scene.glass, CAMERA.matrix)
    centre = np.array([0, 0, 0.6]) + 0.07 * np.array(scene.plane[:3])
    assert np.allclose(point, centre + 0.07 * normal, atol=0.001)
    assert normal[2] < -0.98
    assert pick(scene.depth_m * np.nan, scene.normals, np.ones(CAMERA.size), scene.glass, CAMERA.matrix) is None


def test_the_graspnet_export_holds_metres_and_glass_segments(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["export", str(demo.write(tmp_path / "frame")), str(tmp_path / "scene.npz")])
    runpy.run_path(EXAMPLES / "export_contact_graspnet.py", run_name="__main__")
    scene = np.load(tmp_path / "scene.npz")
    assert np.median(np.abs(scene["depth"] - demo.truth_m)) < 0.002
    assert np.allclose(scene["K"], demo.camera.resized(*demo.truth_m.shape).matrix)
    assert ((scene["seg"] > 0) == demo.glass).mean() > 0.9
