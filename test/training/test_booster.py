import json

import cv2
import numpy as np
import pytest

from cdpr_ros.cli.main import main
from cdpr_ros.datasets.examples import find_examples
from cdpr_ros.evaluation.metrics import fitted_in_inverse


@pytest.fixture
def booster(tmp_path, demo, compact):
    scene, camera = tmp_path / "balanced" / "Glasses", demo.camera.resized(*demo.truth_m.shape)
    (scene / "camera_00").mkdir(parents=True)
    cv2.imwrite(str(scene / "camera_00" / "im0.png"), compact.estimate(demo.frame).image[..., ::-1])
    np.save(scene / "disp_00.npy", np.pad((camera.fx * 0.04 / demo.truth_m)[8:], ((8, 0), (0, 0))))
    cv2.imwrite(str(scene / "mask_cat.png"), 2 * demo.glass.astype(np.uint8) + (np.arange(camera.width) > 200))
    calibration = cv2.FileStorage(str(scene / "calib_00-02.xml"), cv2.FILE_STORAGE_WRITE)
    calibration.write("proj_matL", camera.projection)
    calibration.write("baselineLR", 40.0)
    calibration.release()
    return tmp_path / "balanced"


def test_a_scene_is_read_at_a_quarter_of_its_size_and_scored(booster, demo, tmp_path):
    [example] = find_examples([booster])
    _, truth = example.read()
    assert not truth.depth_m[:2].any()
    assert np.allclose(truth.depth_m[2:], demo.truth_m[8::4, ::4])
    assert np.array_equal(truth.glass, demo.glass[::4, ::4])
    assert main(["eval", str(booster), "--out", str(tmp_path / "report")]) == 0
    assert json.loads((tmp_path / "report/scores.json").read_text())["mean"]["fitted"]["glass"]["AbsRel"] < 5


def test_a_scale_and_a_shift_of_the_disparity_cost_nothing(demo):
    assert np.allclose(fitted_in_inverse(1 / (3 / demo.truth_m + 2), demo.truth_m), demo.truth_m, rtol=1e-3)
