import json

import numpy as np
import pytest

from cdpr_ros import Frame
from cdpr_ros.cli.main import main
from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.frame import Mosaic
from cdpr_ros.io.bags.replay import RecordedFrame
from cdpr_ros.io.bags.viewpoints import choose_viewpoints
from support.demo_bag import BAG, read_demo_frames


def scan(*arguments):
    return main(["scan", *map(str, arguments)])


@pytest.fixture
def views(tmp_path):
    frames = read_demo_frames()
    for number, frame in enumerate(frames):
        np.savetxt(frame.write(tmp_path / f"view{number}") / "camera_pose.txt", [pose_numbers(frame.pose)])
    return [tmp_path / f"view{number}" for number in range(len(frames))]


def test_folders_and_a_bag_give_the_same_objects_and_views_that_are_better_than_alone(views, tmp_path, compact):
    exact = ("--precision", "float32")  # in int8, the last bit of an input can tip a rounding
    assert scan(*views, *exact, "--out", tmp_path / "a", "--labels", tmp_path / "labels") == 0
    assert scan(BAG, *exact, "--pose-frame", "base_link", "--out", tmp_path / "b") == 0
    first, second = (json.loads((tmp_path / name / "scene" / "objects.json").read_text()) for name in "ab")
    assert np.allclose([each["center"] for each in first], [each["center"] for each in second], atol=1e-3)
    gains_mm = [
        view.glass_error_mm(compact.estimate(view.frame).depth)
        - view.glass_error_mm(np.load(tmp_path / "a" / f"view{number}" / "depth.npy"))
        for number, view in enumerate(read_demo_frames())
    ]
    assert np.mean(gains_mm) > 0
    assert (tmp_path / "labels" / "view2" / "depth.png").exists()


def test_a_view_without_a_pose_is_named_and_the_others_are_scanned(views, tmp_path, capsys):
    (views[1] / "camera_pose.txt").unlink()
    assert scan(*views, "--out", tmp_path / "out") == 3
    assert "view1 is left out: it has no pose" in capsys.readouterr().err
    assert (tmp_path / "out" / "scene" / "cloud.ply").exists()


def test_mistakes_are_refused_before_anything_is_written(views, tmp_path, capsys):
    for arguments, message in {
        (*views, "--out", tmp_path): "would overwrite the views",
        (views[0], views[0], "--out", tmp_path / "out"): "two outputs would be named view0",
        (*views, "--out", tmp_path / "out", "--labels", views[0]): "is not empty",
        (BAG, "--out", tmp_path / "out"): "--pose-frame",
        (BAG, "--out", tmp_path / "out", "--pose-frame", "base"): "and 'base'",
    }.items():
        assert scan(*arguments) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_from_a_long_recording_the_frames_at_its_stops_are_chosen():
    positions_m = np.concatenate(
        [[*[stop] * 30, *np.linspace(stop, stop + 0.3, 60)[1:-1]] for stop in (0, 0.3, 0.6, 0.9)]
    )
    poses = [np.eye(4) + x * np.eye(4, k=3) for x in positions_m]
    picture = Mosaic(np.zeros((8, 8), np.uint8))
    chosen = choose_viewpoints(RecordedFrame(0, None, Frame(picture, pose=pose)) for pose in poses)
    assert [frame.pose[0, 3] for frame in chosen.values()] == [0, 0.3, 0.6, 0.9]


@pytest.mark.parametrize(("rest", "way_back"), [(0, 0), (30, 0), (30, 300)])
def test_a_sweep_gives_at_most_twenty_views_along_its_path_even_if_the_arm_rests_at_its_ends(rest, way_back):
    picture = Mosaic(np.zeros((8, 8), np.uint8))
    path_m = np.pad(np.append(np.linspace(0, 2, 300), np.linspace(2, 0, way_back)), rest, mode="edge")
    frames = [Frame(picture, pose=np.eye(4) + x * np.eye(4, k=3)) for x in path_m]
    chosen = choose_viewpoints(RecordedFrame(0, None, frame) for frame in frames)
    assert 10 <= len(chosen) <= 20
    assert np.ptp([frame.pose[0, 3] for frame in chosen.values()]) > 1.7
