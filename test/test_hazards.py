"""Ordinary faults of a camera or an anchor must not give a cloud that looks good."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from cdpr_ros import Estimator, read_frame
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.settings import Settings
from cdpr_ros.datasets.ground_truth import read_ground_truth, resize_like
from cdpr_ros.frame import DepthReading, Developed, Frame, Mosaic
from cdpr_ros.pipeline.anchor_choice import choose_anchors
from cdpr_ros.pipeline.anchors import DepthAnchor, PlaneAnchor
from cdpr_ros.pipeline.metric_view import finished_view
from support.analytic import mosaic_by_malus


def through_lens(demo, change, **parts):
    """Optics act on each of the mosaic's 16 interleaved images. The sensor then adds its noise."""
    raw = demo.raw.astype(np.float32)
    for row, column in np.ndindex(4, 4):
        raw[row::4, column::4] = change(raw[row::4, column::4].copy())
    raw += np.random.default_rng(0).normal(0, 1, raw.shape)
    return replace(demo.frame, picture=Mosaic(raw.round().clip(0, 255).astype(np.uint8)), **parts)


def overconfident(estimate, demo):
    return (estimate.confidence >= 0.8) & (np.abs(estimate.depth - demo.truth_m) > 0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda image: 0 * image + 4, "lens cap"),
        (lambda image: 0 * image + 12, "lens cap"),
        (lambda image: np.random.default_rng(int(image.sum())).normal(40, 12, image.shape), "lens cap"),
        (lambda image: 0 * image + 300, "saturated"),
        (lambda image: cv2.GaussianBlur(image, (0, 0), 4), "blurred"),
        (lambda image: cv2.blur(image, (20, 1)), "blurred"),
        (lambda image: cv2.filter2D(image, -1, np.eye(14) / 14), "blurred"),
    ],
    ids=["capped", "black level", "high gain", "burnt out", "defocus", "motion", "diagonal motion"],
)
def test_a_blind_camera_gives_no_cloud_and_no_confidence(compact, demo, change, cause):
    estimate = compact.estimate(through_lens(demo, change))
    assert estimate.depth is None
    assert cause in estimate.reason
    assert estimate.confidence.max() == 0


@pytest.mark.parametrize("change", [lambda image: image / 6, lambda image: cv2.GaussianBlur(image, (0, 0), 0.6)])
def test_a_dim_or_slightly_soft_image_still_gives_a_good_cloud(compact, demo, change):
    assert demo.glass_error_mm(compact.estimate(through_lens(demo, change)).depth) < 25


@pytest.mark.parametrize("with_depth", [True, False])
@pytest.mark.parametrize(
    "cover", [lambda image: 0 * image + 4, lambda image: cv2.GaussianBlur(image, (0, 0), 6)], ids=["dark", "fogged"]
)
def test_a_half_covered_lens_is_not_trusted_there(compact, demo, cover, with_depth):
    def change(image):
        image[:, :128] = cover(image)[:, :128]
        return image

    frame = through_lens(demo, change, **({} if with_depth else {"depth": None, "table_plane": demo.table_plane}))
    estimate = compact.estimate(frame)
    if estimate.depth is not None:
        assert overconfident(estimate, demo)[:, :256][demo.glass[:, :256]].mean() < 0.1
        reliability = estimate.view.anchored.reliability
        assert np.median(estimate.confidence[:, 300:]) > (0.5 if with_depth else 0.2) * reliability


def test_a_plain_empty_table_in_good_light_is_no_fault(compact, demo):
    x, y, _ = demo.camera.rays().numpy()
    light = 140 / (1 + x**2 + y**2) ** 2  # with the lens's natural fall-off
    raw = np.random.default_rng(0).normal(mosaic_by_malus(light, 0, 0.03), 1.5).round().astype(np.uint8)
    estimate = compact.estimate(Frame(Mosaic(raw), demo.camera, DepthReading(np.full((96, 128), 0.6, np.float32))))
    assert np.isfinite(estimate.points["z"]).mean() > 0.95
    assert np.median(estimate.confidence) > 0.9


def test_a_blurred_colour_picture_is_refused_too(compact, demo):
    rgb = cv2.GaussianBlur(compact.estimate(demo.frame).image / np.float32(255), (0, 0), 8)
    frame = Frame(Developed(rgb), demo.camera.resized(*rgb.shape[:2]), demo.frame.depth)
    assert "blurred" in compact.estimate(frame).reason


@pytest.mark.parametrize(("turn_deg", "offset_m"), [(1, 0), (0, 0.02)])
def test_a_misaligned_depth_camera_is_refused_or_distrusted(compact, demo, turn_deg, offset_m):
    pose = np.eye(4)
    pose[:3, :3], pose[0, 3] = Rotation.from_euler("y", turn_deg, degrees=True).as_matrix(), offset_m
    reading = replace(demo.frame.depth, camera=demo.camera.resized(*demo.sensor_mm.shape), pose=pose)
    estimate = compact.estimate(replace(demo.frame, depth=reading))
    assert "extrinsics" in estimate.reason or overconfident(estimate, demo).mean() < 0.005


@pytest.mark.parametrize("factor", [4, 0.25, 1.1])
def test_a_depth_camera_and_a_plane_that_disagree_give_no_cloud(compact, demo, factor):
    depth = DepthReading(factor * demo.frame.depth.depth_m)
    assert "disagree" in compact.estimate(replace(demo.frame, depth=depth, table_plane=demo.table_plane)).reason


def test_a_plane_and_a_tape_measurement_are_compared_too(demo):
    estimator = Estimator(table_plane=demo.table_plane, table_distance_m=0.45 * 2**0.5)
    assert estimator.estimate(replace(demo.frame, depth=None)).anchor.kind == "plane"
    estimator.update(table_distance_m=0.45)
    assert "0.636 and 0.450 m" in estimator.estimate(replace(demo.frame, depth=None)).reason


def test_depth_in_quarter_millimetres_is_read_with_its_unit(compact, demo, tmp_path):
    folder = replace(demo, sensor_mm=4 * demo.sensor_mm).write(tmp_path / "frame")
    frame = replace(read_frame(folder, depth_unit_m=0.00025), table_plane=demo.table_plane)
    assert np.abs(compact.estimate(frame).depth - compact.estimate(demo.frame).depth).mean() < 1e-4


def tilted(plane, degrees):
    normal = Rotation.from_euler("x", degrees, degrees=True).apply(plane[:3])
    return (*normal, normal[2] * plane[3] / plane[2])


@pytest.mark.parametrize("degrees", [-25, -15, 15, 25])
def test_a_tilted_plane_is_refused_or_distrusted(compact, demo, degrees):
    estimate = compact.estimate(replace(demo.frame, depth=None, table_plane=tilted(demo.table_plane, degrees)))
    assert estimate.depth is None or overconfident(estimate, demo).mean() < 0.02


def test_a_wild_guess_is_withheld_only_where_it_shows_no_obstacle(compact, demo):
    estimate = compact.estimate(replace(demo.frame, depth=None, table_plane=demo.table_plane))
    unsure = replace(estimate.view.anchored, expected_error_m=torch.full(estimate.depth.shape, 0.3))
    depth_m = finished_view(estimate.observation, estimate.prediction, unsure).depth_m.numpy()
    *normal, distance_m = unsure.table_plane
    height_m = np.tensordot(normal, estimate.observation.camera.rays(), 1) * unsure.depth_m.numpy() + distance_m
    assert np.isfinite(depth_m[demo.glass]).mean() > 0.97
    table_m = unsure.depth_m.numpy()[np.abs(height_m) < 0.01]
    is_obstacle = (height_m > 0.02) & ~demo.glass & (unsure.depth_m.numpy() < np.quantile(table_m, 0.8))
    assert is_obstacle.sum() > 1000
    assert np.isfinite(depth_m[is_obstacle]).all()
    assert np.isnan(depth_m[~demo.glass & (height_m < 0)]).mean() > 0.9


def test_a_slightly_tilted_plane_is_caught_by_a_depth_camera(compact, demo):
    assert "degrees" in compact.estimate(replace(demo.frame, table_plane=tilted(demo.table_plane, 6))).reason


def test_no_output_rests_on_a_refused_plane(compact, demo):
    refused, without = (
        compact.estimate(replace(demo.frame, depth=None, table_plane=plane)) for plane in ((1, 0, 0, 0.5), ())
    )
    assert "refused" in refused.reason
    assert np.array_equal(refused.normals, without.normals)


def test_a_refused_anchor_gives_way_only_to_a_named_fallback(demo):
    estimator = Estimator(table_plane=demo.table_plane)
    frame = replace(demo.frame, depth=DepthReading(np.zeros((96, 128), np.float32)))
    assert estimator.estimate(frame).depth is None
    estimator.update(fallback_anchor="plane")
    estimate = estimator.estimate(frame)
    assert "the depth anchor was refused" in estimate.warnings[0]
    assert np.array_equal(estimate.depth, estimator.estimate(replace(frame, depth=None)).depth, equal_nan=True)


def test_a_depth_image_that_the_picture_confirms_needs_no_model_that_understands_it(compact, demo):
    class Confused:
        best_augment, max_zoom, input_size = staticmethod(lambda _: "none"), 1, staticmethod(compact.input_size)

        def predict(self, inputs, size):
            honest = compact.estimate(demo.frame).prediction.resized(size)
            return replace(honest, relative_depth=honest.relative_depth.flip(0))

    estimate = Estimator(Confused()).estimate(demo.frame)
    assert np.nanmedian(np.abs(estimate.points["z"] - demo.truth_m)) < 0.002
    assert np.median(estimate.confidence[demo.glass]) < 0.3


def test_no_field_of_a_valid_point_is_nan_however_bright_it_is(compact, demo):
    estimate = compact.estimate(demo.frame)
    valid = estimate.points[np.isfinite(estimate.points["z"])]
    assert (estimate.image[..., 0] > 128).mean() > 0.1
    assert all(np.isfinite(valid[name]).all() for name in valid.dtype.names)


@pytest.mark.parametrize("kind", ["real/*", "no_glass/*", "scans/real/*/*", "cells/*"])
def test_the_guards_pass_good_frames(compact, data, kind):
    reasons = {folder.name: compact.estimate(read_frame(folder)).reason for folder in sorted(data.glob(kind))}
    assert not {name: reason for name, reason in reasons.items() if reason}


def test_the_guards_pass_a_true_plane_in_every_cell_also_on_a_small_table(compact, data):
    frames = {folder.name: replace(read_frame(folder), depth=None) for folder in data.glob("cells/*")}
    assert not {name: reason for name, frame in frames.items() if (reason := compact.estimate(frame).reason)}


def test_a_floor_that_is_taken_for_the_table_gets_no_confidence(compact, data):
    folder = data / "cells" / "0808"
    estimate, truth_m = compact.estimate(replace(read_frame(folder), depth=None)), read_ground_truth(folder).depth_m
    is_wrong = np.abs(resize_like(estimate.depth, truth_m) - truth_m) > 0.02
    assert (is_wrong & (resize_like(estimate.confidence, truth_m) >= 0.8)).mean() < 0.01


@pytest.mark.parametrize("name", ["deep_tote", "large_carton"])
def test_a_plane_finds_the_table_in_a_tote_and_beside_a_carton_or_says_why_not(compact, data, name):
    folder = data / "hard" / name
    estimate, truth = compact.estimate(replace(read_frame(folder), depth=None)), read_ground_truth(folder)
    if estimate.depth is None:
        assert "use a depth camera" in estimate.reason
    else:
        assert np.nanmean(np.abs(resize_like(estimate.depth, truth.depth_m) - truth.depth_m)[truth.glass]) < 0.035


@pytest.mark.parametrize("unit_error", [1, 4, 10])
def test_a_wrong_depth_unit_is_caught_also_when_a_wall_is_the_largest_plane(unit_error):
    camera, (sine, cosine) = Camera.centred(160, 128, 150), (3**0.5 / 2, 0.5)
    table, wall = np.array([0, -sine, -cosine, 0.3]), np.array([0, cosine, -sine, 0.5])
    inverse = np.maximum(*(-np.tensordot(plane[:3], camera.rays().numpy(), 1) / plane[3] for plane in (table, wall)))
    sensor = DepthAnchor(torch.tensor(unit_error / inverse), wall * [1, 1, 1, unit_error])
    anchors, _ = choose_anchors({"depth": sensor, "plane": PlaneAnchor(table)}, camera, Settings())
    assert bool(anchors) == (unit_error == 1)


def test_a_fallback_is_checked_like_any_anchor_and_is_never_silent(compact, demo):
    frame = replace(demo.frame, depth=None, table_plane=demo.table_plane)
    estimate = compact.with_settings(anchor="depth", fallback_anchor="plane").estimate(frame)
    assert estimate.anchor.kind == "plane"
    assert estimate.warnings == ["the frame has no depth anchor"]
    stopped = replace(frame, failed_anchors={"depth": "it has stopped"})
    assert "disagree" in compact.with_settings(fallback_anchor="plane", table_distance_m=2).estimate(stopped).reason
