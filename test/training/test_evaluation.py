import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros.cli.main import main
from cdpr_ros.datasets.ground_truth import GroundTruth
from cdpr_ros.evaluation.metrics import (
    angle_figures,
    calibration_gaps,
    confidence_figures,
    depth_figures,
    disparity_figures,
    fitted,
)
from cdpr_ros.evaluation.report import Result, means
from cdpr_ros.geometry.rectification import rectification
from support.analytic import CAMERA
from support.raw import planes


def test_depth_figures_match_a_sum_by_hand():
    figures = depth_figures(np.array([1.005, 1.9, 0.6, np.nan]), np.array([1.0, 2.0, 0.5, 1.0]))
    assert figures == pytest.approx(
        {
            "error mm": 205 / 3,
            "bias mm": 5 / 3,
            "RMSE mm": (20025 / 3) ** 0.5,
            "AbsRel": (0.5 + 5 + 20) / 3,
            "coverage": 75,
            "within 10 mm": 25,
            "within 1.05": 25,
            "within 1.15": 50,
            "within 1.25": 75,
            "within 1.56": 75,
            "within 1.95": 75,
        }
    )


def test_angle_figures_match_a_sum_by_hand():
    angles = np.radians([0, 10, 25, 45])
    normals = 3 * np.column_stack([np.sin(angles), 0 * angles, -np.cos(angles)])
    assert angle_figures(normals, np.tile([0, 0, -1], (4, 1))) == pytest.approx(
        {"mean": 20, "median": 17.5, "RMSE": 687.5**0.5, "within 11.25": 50, "within 22.5": 50, "within 30": 75}
    )


def test_confidence_figures_match_a_sum_by_hand():
    figures = confidence_figures(np.array([0.9, 0.9, 0.2, 0.2]), np.array([0.001, 0.003, 0.016, 0.02]))
    assert list(figures.values()) == pytest.approx([0.2, 0])
    assert confidence_figures(np.array([0.9, 0.9, 0.7, 0.2]), np.array([0.03, 0.015, 0.03, 0]))["overconfident"] == 25


@pytest.mark.parametrize(("right_frames", "expected"), [(3, 0), (1, 0.5)])
def test_calibration_is_pooled_over_frames_that_are_each_wholly_right_or_wrong(right_frames, expected):
    gaps = [calibration_gaps(np.full(9, 0.75), np.full(9, 0.02 * (n >= right_frames))) for n in range(4)]
    results = [Result("", {"calibration": {"glass": each}}, "", "") for each in gaps]
    assert means(results)["confidence"]["glass"]["calibration error"] == pytest.approx(expected)


def test_the_fit_forgives_scale_and_shift_but_not_an_inverted_depth():
    truth_m = np.array([0.5, 0.7, 0.0, 1.1])
    assert fitted(3 * truth_m - 1, truth_m) == pytest.approx(truth_m)
    assert fitted(-truth_m, truth_m) == pytest.approx([2.3 / 3] * 4)  # a constant, so that it stays in the mean


def test_the_truth_of_a_distorting_lens_is_brought_into_the_estimates_view():
    lens = replace(CAMERA, distortion=(-0.2, 0.0, 0.0, 0.0, 0.0))
    ideal = rectification(lens, torch.device("cpu")).camera
    as_recorded_m, expected_m = (0.6 / (1 + camera.rays()[1].numpy()) for camera in (lens, ideal))  # a sloping plane
    depth_m = GroundTruth(as_recorded_m).rectified(lens).depth_m
    assert (depth_m > 0).mean() > 0.85
    assert np.abs(depth_m / expected_m - 1)[depth_m > 0].max() < 0.01


def scores(folder, out, *flags):
    assert main(["eval", str(folder), "--model", "compact", "--out", str(out), *flags]) == 0
    return json.loads((out / "scores.json").read_text())["mean"]


def test_the_report_holds_what_a_robot_gets_and_a_folders_name_stays_text(compact, demo, tmp_path):
    folder = demo.write(tmp_path / "<script>", with_truth=True)
    glass = scores(folder, tmp_path / "out")["metric"]["glass"]
    assert glass["error mm"] == pytest.approx(demo.glass_error_mm(compact.estimate(demo.frame).depth), abs=0.05)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_frames_are_read_in_the_given_raw_format(demo, tmp_path):
    folder = demo.write(tmp_path / "frame", with_truth=True)
    expected = scores(folder, tmp_path / "sony")["metric"]["glass"]["error mm"]
    cv2.imwrite(str(folder / "raw.png"), np.dstack(planes(demo.raw, order=(0, 135, 90, 45)))[..., [2, 1, 0, 3]])
    found = scores(folder, tmp_path / "other", "--angles", "0", "135", "90", "45", "--bayer-order", "rggb")
    assert found["metric"]["glass"]["error mm"] == pytest.approx(expected, abs=1e-3)


def test_the_gate_closes_on_noise_and_the_error_stays_near_that_of_rgb_alone(demo, tmp_path):
    folder = demo.write(tmp_path / "frame", with_truth=True)
    clean, noisy, withheld = (
        scores(folder, tmp_path / "out", *flags) for flags in ([], ["--noise", "1"], ["--without-polarization"])
    )
    assert noisy["mask"]["all"]["mean gate"] < clean["mask"]["all"]["mean gate"] / 2
    assert noisy["metric"]["glass"]["error mm"] < 1.25 * withheld["metric"]["glass"]["error mm"]


def test_disparity_figures_match_a_sum_by_hand():
    figures = disparity_figures(np.array([11.0, 23, 25, 47, np.nan]), np.array([10.0, 20, 30, 40, 50]))
    assert figures == pytest.approx(
        {"bad-2": 80, "bad-4": 60, "bad-6": 40, "bad-8": 20, "error px": 4, "RMSE px": 21**0.5}
    )


def test_disparity_is_focal_length_times_baseline_over_depth(compact, demo, tmp_path):
    glass = scores(demo.write(tmp_path / "frame", with_truth=True), tmp_path, "--baseline-m", "0.1")["disparity"][
        "glass"
    ]
    at_1_m = 0.1 * demo.camera.fx * demo.truth_m.shape[1] / demo.camera.width
    error_px = np.abs(at_1_m / compact.estimate(demo.frame).depth - at_1_m / demo.truth_m)[demo.glass]
    assert (glass["error px"], glass["bad-2"]) == pytest.approx(
        (error_px.mean(), 100 * (error_px > 2).mean()), rel=0.01
    )
