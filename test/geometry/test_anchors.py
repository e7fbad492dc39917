from dataclasses import replace

import numpy as np
import pytest
import torch

from cdpr_ros.core.errors import AnchorError
from cdpr_ros.geometry.anchors.depth import anchor_to_depth
from cdpr_ros.geometry.anchors.distance import anchor_to_distance
from cdpr_ros.geometry.anchors.edge_agreement import edge_agreement
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from cdpr_ros.geometry.anchors.support_plane import support_plane
from cdpr_ros.geometry.confidence import confidence_from_error
from support.analytic import CAMERA, BallOnTable, tensor

SCENE, SQUARE_ON = BallOnTable(), BallOnTable(tilt_deg=0)


def by_depth(scene, prediction):
    return anchor_to_depth(prediction, tensor(scene.table_m), CAMERA)  # the sensor sees through the ball


def by_plane(scene, prediction):
    return anchor_to_plane(prediction, scene.plane, CAMERA)


def worst_mm(anchored, scene=SCENE, where=...):
    return 1e3 * np.abs(anchored.depth_m.numpy() - scene.depth_m)[where].max()


def by_distance(scene, prediction):
    return anchor_to_distance(prediction, 0.6, CAMERA)  # the ball is in the way of the optical axis


each_anchor = pytest.mark.parametrize("anchor", [by_depth, by_plane, by_distance])


@each_anchor
@pytest.mark.parametrize("scene", [SCENE, SQUARE_ON])
def test_an_unknown_scale_is_recovered(anchor, scene):
    assert worst_mm(anchor(scene, scene.prediction(scene.depth_m / 1.7)), scene) < 0.1


@each_anchor
@pytest.mark.parametrize("guess", [None, 0.2])
def test_an_unknown_scale_and_shift_are_recovered(anchor, guess):
    anchored = anchor(SCENE, SCENE.prediction((SCENE.depth_m - 0.4) / 0.6, guess))
    assert worst_mm(anchored) < 0.1
    assert anchored.fit.residual_m < 1e-4


@each_anchor
def test_a_square_on_table_cannot_fix_a_shift(anchor):
    relative = (SQUARE_ON.depth_m - 0.4) / 0.6
    with pytest.raises(AnchorError, match="span"):
        anchor(SQUARE_ON, SQUARE_ON.prediction(relative, shift=None))
    assert worst_mm(anchor(SQUARE_ON, SQUARE_ON.prediction(relative, 0.4 / 0.6)), SQUARE_ON) < 0.1


@each_anchor
def test_a_model_that_misjudges_the_tilt_is_bent_onto_the_anchor(anchor):
    warp = 1 + 0.08 * np.linspace(-1, 1, CAMERA.width)
    assert worst_mm(anchor(SCENE, SCENE.prediction(SCENE.depth_m * warp)), where=SCENE.glass) < 4


@pytest.mark.parametrize("shift", [0.0, None])
def test_holes_and_a_quarter_of_wrong_readings_do_not_move_the_glass(shift):
    rng = np.random.default_rng(0)
    fault = rng.random(CAMERA.size)
    sensor_m = np.select(
        [fault < 0.25, fault > 0.9], [SCENE.table_m + rng.uniform(0.03, 0.5, CAMERA.size), np.nan], SCENE.table_m
    )
    anchored = anchor_to_depth(SCENE.prediction(SCENE.depth_m / 2, shift), tensor(sensor_m), CAMERA)
    assert worst_mm(anchored, where=SCENE.glass) < 1
    assert anchored.depth_m.isfinite().all()
    assert anchored.fit.inlier_share == pytest.approx(0.65 / 0.9, abs=0.03)


@pytest.mark.parametrize("anchor", [by_plane, by_distance])
@pytest.mark.parametrize("shift", [0.0, None])
def test_a_quarter_of_the_table_may_be_covered(anchor, shift):
    depth_m = SCENE.depth_m.copy()
    depth_m[:, :40] *= 0.85
    anchored = anchor(SCENE, SCENE.prediction(depth_m / 2 if shift == 0 else (depth_m - 0.3) / 0.7, shift))
    assert np.abs(anchored.depth_m.numpy() - depth_m).max() < 1e-3


def test_an_obstacle_that_only_the_sensor_sees_is_kept():
    sensor_m = SCENE.table_m.copy()
    sensor_m[10:30, 10:40] -= 0.1
    anchored = anchor_to_depth(SCENE.prediction(SCENE.depth_m), tensor(sensor_m), CAMERA)
    assert np.allclose(anchored.depth_m[10:30, 10:40], sensor_m[10:30, 10:40])
    assert worst_mm(anchored, where=SCENE.glass) < 0.1


@pytest.mark.parametrize("noise_at_1_m", [0.0003, 0.003])
def test_a_sensors_noise_is_lowered_and_a_step_of_ten_times_that_stays_sharp(noise_at_1_m):
    noise_m, truth_m = noise_at_1_m * SCENE.table_m**2, SCENE.table_m.copy()
    truth_m[:, :30] -= 10 * noise_m[:, :30]
    sensor_m = np.random.default_rng(0).normal(truth_m, noise_m)
    depth_m = anchor_to_depth(SCENE.prediction(SCENE.depth_m), tensor(sensor_m), CAMERA).depth_m.numpy()
    error = (depth_m - truth_m) / noise_m
    assert error[~SCENE.glass].std() < 0.7
    assert error[:, 29:31].std() < 1


def test_the_floor_beside_the_table_is_not_taken_for_it():
    depth_m = SCENE.depth_m.copy()
    depth_m[:, :40] *= 2.2
    anchored = by_plane(SCENE, SCENE.prediction(depth_m / 3))
    assert np.abs(anchored.depth_m.numpy() - depth_m).max() < 1e-3


@pytest.mark.parametrize("scene", [SCENE, SQUARE_ON])
@pytest.mark.parametrize("box", [np.s_[20:100, 30:130], np.s_[10:110, 15:145], np.s_[:90, 35:125]])
def test_the_top_of_a_large_box_is_not_taken_for_the_table(scene, box):
    depth_m = scene.table_m.copy()
    depth_m[box] *= 1 - 0.1 / scene.plane[3]
    flat = replace(scene.prediction(depth_m), transparency=torch.zeros(CAMERA.size))
    flat.normals[:] = tensor(scene.plane[:3])[:, None, None]
    assert np.abs(by_plane(scene, flat).depth_m.numpy() - depth_m).max() < 1e-3


def test_a_marker_on_a_riser_is_refused():
    depth_m = SCENE.table_m.copy()
    depth_m[40:80, 50:110] *= 1 - 0.1 / SCENE.plane[3]
    flat = replace(SCENE.prediction(depth_m), transparency=torch.zeros(CAMERA.size))
    flat.normals[:] = tensor(SCENE.plane[:3])[:, None, None]
    with pytest.raises(AnchorError, match="table itself"):
        anchor_to_plane(flat, (*SCENE.plane[:3], SCENE.plane[3] - 0.1), CAMERA, "marker", contact=(60, 80))


def test_a_plane_that_is_ten_degrees_off_shows_in_the_residual():
    assert anchor_to_plane(SCENE.prediction(SCENE.depth_m), BallOnTable(30).plane, CAMERA).fit.residual_m > 0.01


def test_a_fit_that_would_put_objects_behind_the_camera_is_refused():
    exaggerated = SCENE.table_m + 6 * (SCENE.depth_m - SCENE.table_m)
    with pytest.raises(AnchorError, match="behind the camera"):
        by_plane(SCENE, SCENE.prediction(exaggerated - exaggerated.min(), shift=None))


def test_a_plane_may_have_any_scale_and_sign():
    assert worst_mm(anchor_to_plane(SCENE.prediction(SCENE.depth_m), -3 * np.array(SCENE.plane), CAMERA)) < 0.1


@pytest.mark.parametrize(
    ("plane", "cause"),
    [
        ((0, 0, 1, 0), "through the camera"),
        ((0, 0, 0, 1), "no normal"),
        ((1, 0, 0, 0.5), "parallel"),
        ((*SCENE.plane[:3], -SCENE.plane[3]), "parallel"),
        ((*SCENE.plane[:3], 1000 * SCENE.plane[3]), "unit"),
    ],
)
def test_a_wrong_plane_is_refused(plane, cause):
    with pytest.raises(AnchorError, match=cause):
        anchor_to_plane(SCENE.prediction(SCENE.depth_m), plane, CAMERA)


@pytest.mark.parametrize(
    ("sensor_m", "cause"),
    [
        (SCENE.table_m * 1000, "unit"),
        (SCENE.table_m / 1000, "unit"),
        (SCENE.table_m * 10, "unit"),
        (SCENE.table_m * np.nan, "only 0%"),
        (np.random.default_rng(0).uniform(0.3, 2, CAMERA.size), "agrees"),
        (SCENE.table_m[::-1].copy(), "another way"),
    ],
)
def test_a_wrong_depth_image_is_refused(sensor_m, cause):
    with pytest.raises(AnchorError, match=cause):
        anchor_to_depth(SCENE.prediction(SCENE.depth_m), tensor(sensor_m), CAMERA)


@each_anchor
def test_a_model_that_gives_noise_gives_no_metres(anchor):
    with pytest.raises(AnchorError):
        anchor(SCENE, SCENE.prediction(np.random.default_rng(0).random(CAMERA.size), shift=None))


def test_a_hole_in_an_obstacle_that_the_model_missed_is_not_trusted():
    sensor_m = SCENE.table_m.copy()
    sensor_m[10:50, 10:40] -= 0.1
    sensor_m[20:40, 30:50] = np.nan  # across the obstacle's edge
    anchored = anchor_to_depth(SCENE.prediction(SCENE.depth_m), tensor(sensor_m), CAMERA)
    assert anchored.expected_error_m[20:40, 30:40].median() > 0.02


def test_a_markers_tilt_counts_for_more_with_the_distance_from_it():
    prediction = replace(SCENE.prediction(SCENE.depth_m), uncertainty=torch.full(CAMERA.size, 1e-3))
    error_m = anchor_to_plane(prediction, SCENE.plane, CAMERA, "marker", (100, 10)).expected_error_m
    assert error_m[100, 150] > 5 * error_m[100, 10]


def test_a_distance_gives_the_tables_plane_also_when_a_wall_fills_more_of_the_view():
    is_wall, prediction = np.indices(CAMERA.size)[0] < 75, SCENE.prediction(SCENE.depth_m)
    prediction.normals[:, is_wall] = tensor([[0], [0.766], [-0.643]])
    anchored = anchor_to_distance(replace(prediction, table=tensor(~is_wall & ~SCENE.glass)), 0.6, CAMERA)
    assert anchored.table_plane == pytest.approx(SCENE.plane, abs=1e-3)


def test_a_wrong_plane_that_the_model_agrees_with_gives_no_confident_wrong_point():
    true, believed = BallOnTable(40), BallOnTable(52)
    prediction = replace(believed.prediction(believed.depth_m), uncertainty=torch.full(CAMERA.size, 1e-3))
    anchored = anchor_to_plane(prediction, believed.plane, CAMERA)
    is_wrong = np.abs(anchored.depth_m.numpy() - true.depth_m) > 0.02
    assert anchored.reliability == 1
    assert is_wrong.mean() > 0.3
    assert (is_wrong & (confidence_from_error(anchored.unseen_error_m).numpy() >= 0.8)).mean() < 0.02


def test_a_doubtful_planes_error_covers_what_its_tilt_does_to_the_far_end_of_the_table():
    scene, given = BallOnTable(55), BallOnTable(63)
    prediction = replace(scene.prediction(scene.depth_m), uncertainty=torch.full(CAMERA.size, 1e-3))
    anchored = anchor_to_plane(prediction, given.plane, CAMERA)
    error_m, expected_m = np.abs(anchored.depth_m.numpy() - scene.depth_m)[5], anchored.expected_error_m.numpy()[5]
    assert np.median(error_m) > 0.01
    assert np.median(expected_m) > (1 - anchored.reliability) * np.median(error_m)


def test_a_faint_rail_beside_a_ribbed_belt_is_no_proof_of_misalignment():
    rows = np.indices((150, 200))[0]
    depth_m = np.where(rows < 40, 0.55, 0.6).astype("f4")
    grey = np.where(rows < 46, 0.5, 0.3 + 0.4 * (rows // 6 % 2)).astype("f4")
    edges = edge_agreement(depth_m, grey, np.zeros(rows.shape, bool))
    assert edges.is_doubtful
    assert not edges.is_misaligned


@pytest.mark.parametrize("upside_down", [False, True])
def test_a_crowded_table_is_told_from_a_wall_that_shows_more_of_itself(upside_down):
    up, rays = np.array(SCENE.plane[:3]), CAMERA.rays().numpy()
    wall_m = 0.44 / np.tensordot([0, up[2], -up[1]], rays, 1).clip(1e-3)
    is_wall, heap_m = wall_m < SCENE.table_m, np.random.default_rng(0).uniform(0.03, 0.12, CAMERA.size)
    heap_m[:, ::2] = 0
    sensor_m = np.where(is_wall, wall_m, SCENE.table_m * (1 - heap_m / SCENE.plane[3]))
    assert is_wall.mean() > (~is_wall & (heap_m == 0)).mean()
    if upside_down:
        sensor_m, up = sensor_m[::-1, ::-1].copy(), up * [-1, -1, 1]
    plane = support_plane(tensor(sensor_m), CAMERA.flipped(upside_down, upside_down))
    assert plane == pytest.approx([*up, SCENE.plane[3]], abs=0.01)


def test_a_far_wall_that_the_model_misjudges_does_not_move_the_glass():
    sensor_m = np.where(np.arange(CAMERA.height)[:, None] < 76, 2.0, 0.15 / CAMERA.rays()[1].numpy().clip(1e-3))
    glass = np.zeros(CAMERA.size, bool)
    glass[60:95, 90:105] = True
    true_m = np.where(glass, 0.62, sensor_m)
    prediction = replace(SCENE.prediction(np.where(true_m == 2, 1.5, true_m) / 3), transparency=tensor(glass))
    assert anchor_to_depth(prediction, tensor(sensor_m), CAMERA).depth_m[glass] == pytest.approx(0.62, abs=0.002)


def test_the_edges_of_a_thin_strip_are_checked_too():
    depth_m = np.tile(np.float32([0.5, 0.6]).repeat(51), (40, 6))
    assert not edge_agreement(depth_m, depth_m, depth_m < 0).is_misaligned
