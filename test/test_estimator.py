from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros import Estimator
from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.settings import Settings
from cdpr_ros.frame import Developed, Frame, Mosaic
from cdpr_ros.geometry.surfaces import normals_from_depth
from support.analytic import marker_on_table
from support.raw import colours


@pytest.fixture(scope="module")
def estimate(compact, demo):
    return compact.estimate(demo.frame)


def test_glass_is_found_and_placed_far_better_than_by_the_depth_camera(estimate, demo):
    found, seen = estimate.transparency > 0.5, demo.glass & (demo.sensor_mm > 0)
    assert (found & demo.glass).sum() / (found | demo.glass).sum() > 0.8
    assert demo.glass_error_mm(estimate.depth) < np.abs(demo.sensor_mm - 1e3 * demo.truth_m)[seen].mean() / 3


def test_the_plane_alone_gives_metres(compact, demo):
    estimate = compact.estimate(replace(demo.frame, depth=None, table_plane=demo.table_plane))
    assert estimate.anchor.kind == "plane"
    assert demo.glass_error_mm(estimate.depth) < 30


def test_normals_on_glass_agree_with_the_published_depth(estimate, demo):
    of_depth = normals_from_depth(torch.tensor(estimate.depth), estimate.camera.rays()).permute(1, 2, 0).numpy()
    assert np.median((of_depth * estimate.normals).sum(-1)[demo.glass]) > np.cos(np.radians(11))


def test_glass_keeps_its_distance_at_another_resolution(demo):
    small, large = (Estimator(model="compact", resolution=side).estimate(demo.frame).depth for side in (304, 432))
    assert abs(np.median((large - small)[demo.glass])) < 0.006


def test_confidence_is_the_share_of_pixels_within_ten_millimetres(estimate, demo):
    right = np.abs(estimate.depth - demo.truth_m) < 0.01
    assert abs((estimate.confidence - right)[demo.glass].mean()) < 0.15
    assert right[estimate.confidence > 0.8].mean() > 0.9


def test_the_cloud_is_the_depth_back_projected_with_its_colours(estimate):
    points, camera = estimate.points, estimate.camera
    rows, columns = np.nonzero(np.isfinite(points["z"]))
    depth = estimate.depth[rows, columns]
    assert len(rows) > 0.9 * points.size
    assert np.allclose(points["x"][rows, columns], (columns - camera.cx) / camera.fx * depth, atol=1e-6)
    assert np.allclose(points["y"][rows, columns], (rows - camera.cy) / camera.fy * depth, atol=1e-6)
    assert np.array_equal(colours(points), estimate.image)
    assert np.allclose(np.linalg.norm(estimate.normals, axis=-1), 1, atol=1e-4)
    assert (np.einsum("yxc,cyx->yx", estimate.normals, camera.rays().numpy()) < 0).all()


def test_without_an_anchor_nothing_is_metric(compact, demo):
    estimate = compact.estimate(replace(demo.frame, depth=None))
    assert estimate.depth is None
    assert estimate.points is None
    assert "table_plane" in estimate.reason
    assert np.corrcoef(estimate.relative_depth.ravel(), demo.truth_m.ravel())[0, 1] > 0.9


def test_without_a_calibration_there_is_no_cloud(compact, demo):
    estimate = compact.estimate(replace(demo.frame, camera=None))
    assert estimate.depth is not None
    assert estimate.points is None
    assert "calibration" in estimate.reason
    assert compact.estimate(Frame(Mosaic(demo.raw), table_plane=demo.table_plane)).depth is None


def test_a_distorting_lens_still_gives_a_flat_table(compact, demo):
    lens = replace(demo.camera, distortion=(0.3, 0.0, 0.0, 0.0, 0.0))
    small, ideal = lens.resized(192, 256), demo.camera.resized(192, 256)
    x, y, _ = small.rays().numpy()
    blocks = demo.raw.reshape(192, 4, 256, 4).transpose(0, 2, 1, 3).reshape(192, 256, 16)
    blocks = cv2.remap(blocks, x * ideal.fx + ideal.cx, y * ideal.fy + ideal.cy, cv2.INTER_NEAREST)
    raw = blocks.reshape(192, 256, 4, 4).transpose(0, 2, 1, 3).reshape(768, 1024)

    estimate = compact.estimate(Frame(Mosaic(raw), lens, table_plane=demo.table_plane))
    points = np.stack([estimate.points[axis] for axis in "xyz"], -1)
    assert not estimate.camera.distortion
    (x, y, _), ideal = estimate.camera.rays().numpy(), demo.camera.resized(*demo.glass.shape)
    true_points = ideal.rays().permute(1, 2, 0).numpy() * demo.truth_m[..., None]
    glass, table = (
        cv2.remap(mask.astype("u1"), x * ideal.fx + ideal.cx, y * ideal.fy + ideal.cy, cv2.INTER_NEAREST) > 0
        for mask in (demo.glass, np.abs(true_points @ demo.table_plane[:3] + demo.table_plane[3]) < 0.001)
    )
    assert np.nanmedian(np.abs(points @ demo.table_plane[:3] + demo.table_plane[3])[table]) < 0.002
    found = estimate.transparency > 0.5
    assert (found & glass).sum() / (found | glass).sum() > 0.8  # this image is resampled in blocks of 4 x 4
    border = ~estimate.observation.valid.numpy()
    assert 0 < border.mean() < 0.1
    assert np.isnan(estimate.depth[border]).all()


@pytest.mark.parametrize(("size", "expected"), [((2048, 2448), (512, 612)), ((9, 11), (9, 11)), ((8, 4000), (2, 571))])
def test_frames_of_any_size_give_finite_maps(compact, size, expected):
    estimate = compact.estimate(Frame(Mosaic(np.zeros(size, np.uint8))))
    for values in (estimate.relative_depth, estimate.confidence, estimate.aolp, estimate.dolp, estimate.gate):
        assert values.shape == expected
        assert np.isfinite(values).all()


def test_only_live_settings_can_be_updated(demo):
    estimator = Estimator(model="compact")
    estimator.update(output_size="full", anchor="none")
    estimate = estimator.estimate(demo.frame)
    assert estimate.relative_depth.shape == demo.raw.shape
    assert estimate.depth is None
    with pytest.raises(SettingError, match="model cannot change"):
        estimator.update(model="cdpr")


def test_a_marker_or_a_distance_gives_nearly_what_the_plane_does(demo):
    cover, marker = marker_on_table(demo.camera, demo.table_plane, (-0.33, 0.25), 0.06)
    frame = Frame(Mosaic((demo.raw * (1 - cover) + 255 * marker).astype(np.uint8)), demo.camera)
    estimator = Estimator(
        model="compact", table_plane=demo.table_plane, marker_size_m=0.06, table_distance_m=0.45 * 2**0.5
    )
    by_plane = estimator.estimate(frame).depth
    for kind, tolerance_m in (("marker", 0.004), ("distance", 0.022)):
        estimator.update(anchor=kind)
        estimate = estimator.estimate(frame)
        assert estimate.anchor.kind == kind
        assert np.nanmean(np.abs(estimate.depth - by_plane)[demo.glass]) < tolerance_m


@pytest.mark.parametrize(("dtype", "gain", "value"), [("u1", 1, 0), ("u1", 1, 255), ("u2", 256, 32), ("u2", 16, 4095)])
def test_what_the_camera_cannot_see_is_not_passed_off_as_empty_table(compact, demo, dtype, gain, value):
    raw = demo.raw.astype(dtype) * gain
    raw[500:, :400] = value
    estimate = compact.estimate(Frame(Mosaic(raw), demo.camera, table_plane=demo.table_plane))
    assert np.isnan(estimate.points["z"][270:, :180]).all()
    clean = compact.estimate(Frame(Mosaic(demo.raw), demo.camera, table_plane=demo.table_plane))
    assert np.isfinite(estimate.points["z"][:, 220:])[np.isfinite(clean.points["z"][:, 220:])].mean() > 0.8


def test_high_quality_is_the_same_for_a_mirrored_scene(compact, demo):
    stokes, rgb = compact.estimate(demo.frame).stokes, compact.estimate(demo.frame).image.astype(np.float32) / 255
    aolp_rad, dolp = (
        np.arctan2(stokes[..., 2], stokes[..., 1]) / 2,
        np.hypot(stokes[..., 1], stokes[..., 2]) / stokes[..., 0],
    )
    pictures = (
        Developed(rgb, aolp_rad, dolp),
        Developed(*(np.flip(maps, 1).copy() for maps in (rgb, np.pi - aolp_rad, dolp))),
    )
    plain, mirrored = (compact.estimate(Frame(picture), high_quality=True) for picture in pictures)
    assert np.abs(plain.normals - mirrored.normals[:, ::-1] * [-1, 1, 1]).mean() < 0.003


def test_the_cloud_can_be_thinned_and_cut_off(demo, estimate):
    points = Estimator(model="compact", cloud_stride=4, max_range_m=0.6).estimate(demo.frame).points
    full = estimate.points["z"][::4, ::4]
    assert np.array_equal(points["z"], np.where(full > 0.6, np.nan, full), equal_nan=True)


def test_a_cloud_with_no_point_is_no_cloud(demo):
    estimate = Estimator(model="compact", max_range_m=0.1).estimate(demo.frame)
    assert estimate.points is None
    assert "max_range_m" in estimate.reason


def test_numpy_values_serve_as_well_as_pythons_own(demo):
    camera = replace(demo.camera, distortion=np.array([[0.1, 0, 0, 0, 0]]))
    assert camera == replace(demo.camera, distortion=(0.1, 0, 0, 0, 0))
    assert replace(demo.frame, table_plane=np.array([0, 0, -1, 0.6])).table_plane == (0, 0, -1, 0.6)
    assert Settings(table_distance_m=np.float64(0.6), seed=np.int64(3)) == Settings(table_distance_m=0.6, seed=3)
