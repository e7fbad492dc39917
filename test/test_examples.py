import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cdpr_ros.geometry.objects.solid import TransparentObject

EXAMPLES = Path(__file__).parents[1] / "examples"
grasps = SimpleNamespace(**runpy.run_path(EXAMPLES / "grasps.py"))
UP = np.array([0, 0, 1.0])
TABLE = np.pad(np.mgrid[-0.2:0.2:0.004, -0.2:0.2:0.004].reshape(2, -1).T, ((0, 0), (0, 1)))


def beaker(id_, x, is_open=True, axis=UP):
    return TransparentObject(np.array([x, 0, 0.05]), axis, 0.1, np.full(17, 0.03), is_open, id_, 0.004, 1.0, True)


def test_a_cup_never_goes_into_an_opening_but_takes_the_bottom_of_an_inverted_beaker():
    def on_top(target):
        return [each for each in grasps.suction_grasps([target], TABLE, UP) if each.rotation[2, 2] < -0.9]

    assert not on_top(beaker(1, 0))
    for target in (beaker(1, 0, is_open=False), beaker(1, 0, axis=-UP)):
        assert np.allclose(on_top(target)[0].position, [0, 0, 0.1])


def test_a_cup_on_the_side_touches_the_wall_and_does_not_come_through_a_neighbour():
    found = [each for each in grasps.suction_grasps([beaker(1, 0), beaker(2, 0.061)], TABLE, UP) if each.object_id == 1]
    assert len(found) > 10
    for grasp in found:
        assert np.allclose(grasp.position[:2], -0.03 * grasp.rotation[:2, 2])
        assert grasp.position[0] < 0.025


def test_fingers_stay_out_of_the_gap_between_touching_beakers():
    found = grasps.jaw_grasps([beaker(1, -0.061), beaker(2, 0), beaker(3, 0.061)], TABLE, UP)
    middle = [grasp for grasp in found if grasp.object_id == 2]
    assert middle
    assert all(abs(grasp.rotation[1, 0]) > 0.7 and 0.06 < grasp.opening_m < 0.08 for grasp in middle)


def test_the_graspnet_export_holds_metres_and_a_segment_for_each_object(demo, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["export", str(demo.write(tmp_path / "frame")), str(tmp_path / "scene.npz")])
    runpy.run_path(EXAMPLES / "export_contact_graspnet.py", run_name="__main__")
    scene = np.load(tmp_path / "scene.npz")
    assert np.median(np.abs(scene["depth"] - demo.truth_m)) < 0.002
    assert np.allclose(scene["K"], demo.camera.resized(*demo.truth_m.shape).matrix)
    assert ((scene["seg"] > 0) == demo.glass).mean() > 0.9
    assert scene["seg"].max() > 2
