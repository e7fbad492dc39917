"""Failures that users of similar packages have reported in public. Those on transport and time are in `ros/`."""

import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from sensor_msgs.msg import CameraInfo, RegionOfInterest

from cdpr_ros import Estimator, Frame
from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import ModelError
from cdpr_ros.core.settings import StreamSettings
from cdpr_ros.frame import DepthReading, Mosaic
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.io.files.intrinsics import write_camera
from cdpr_ros.pipeline.stream import Stream
from cdpr_ros.polarization.stokes import aolp_from_stokes, dolp_from_stokes, encode_polarization
from support.analytic import CAMERA, CELL_A, BallOnTable
from support.raw import colours, developed, frame_of, message
from support.ros import info_message

CELLS = np.tile(CELL_A, (8, 8))
GREY = Mosaic(np.full(CAMERA.size, 100, np.uint8))


def angle_and_degree(frame):
    stokes = developed(frame).stokes
    return pytest.approx(
        (float(aolp_from_stokes(stokes).rad2deg().mean()), float(dolp_from_stokes(stokes).mean())), 1e-3
    )


class Oracle:
    """A model that knows the scene, up to a scale and a shift, so that only the geometry is under test."""

    best_augment, max_zoom = staticmethod(lambda _: "none"), 1

    def __init__(self, *predictions):
        self.predictions = list(predictions)

    def input_size(self, size):
        return size

    def predict(self, *_):
        return self.predictions.pop(0) if len(self.predictions) > 1 else self.predictions[0]


def knowing(*predictions, **settings):
    return Estimator(Oracle(*predictions), device="cpu", **settings)


def test_a_bayer_label_and_an_odd_window_do_not_change_the_angle():
    pixels = CELLS.astype(np.uint16) * 256
    assert angle_and_degree(frame_of(message(pixels, "bayer_rggb16"))) == (26.565, 0.5)
    assert developed(frame_of(message(pixels, "bayer_rggb16"))).rgb.std(0).max() < 1e-5
    info = info_message(Camera.centred(16, 16, 20))
    info.roi = RegionOfInterest(x_offset=1, width=15, height=16)
    assert angle_and_degree(frame_of(message(pixels[:, 1:], "bayer_rggb16"), info=info)) == (26.565, 0.5)


@pytest.mark.parametrize("encoding", ["mono8", "rgb8"])
def test_a_data_sets_tiles_have_their_own_order(encoding):
    quadrants = np.array([[130, 140], [70, 60]], np.uint8).repeat(8, 0).repeat(8, 1)
    image = message(np.dstack([quadrants] * 3) if encoding == "rgb8" else quadrants, encoding)
    assert angle_and_degree(frame_of(image, raw_form="tiles")) == (26.565, 0.5)


def test_an_angle_beyond_ninety_degrees_is_published_and_encoded_alike():
    frame = frame_of(message(CELLS.T, "mono8"))
    assert angle_and_degree(frame) == (153.435, 0.5)
    assert encode_polarization(developed(frame).stokes)[:, 0, 0] == pytest.approx([0, 0.6, -0.8], abs=1e-4)


@pytest.mark.parametrize(("cell", "flag"), [([[0, 255], [0, 255]], 255), ([[0, 1], [1, 0]], 0), (CELL_A, 128)])
def test_saturated_and_dark_cells_are_flagged(cell, flag):
    assert (developed(frame_of(message(np.tile(np.array(cell, "u1"), (4, 4)), "mono8"))).exposure() == flag).all()


def test_the_first_cell_is_red_in_the_cloud():
    scene, block = BallOnTable(), np.full((4, 4), 10, np.uint8)
    block[:2, :2] = 200
    frame = Frame(Mosaic(np.tile(block, (30, 40)), "rggb"), CAMERA, table_plane=scene.plane)
    red, green, blue = colours(knowing(scene.prediction(scene.depth_m)).estimate(frame).points).mean((0, 1))
    assert red > 2 * max(green, blue)


def test_a_box_on_a_tilted_table_keeps_its_right_angles_under_an_unknown_shift():
    scene = BallOnTable()
    up, rays = np.array(scene.plane[:3]), CAMERA.rays().permute(1, 2, 0).numpy()
    axes = np.array([[1, 0, 0], np.cross(up, [1, 0, 0]), up])
    faces = axes @ [0, 0, 0.6] + [[-0.06, -0.05, 0], [0.06, 0.05, 0.1]]
    slabs = np.sort(faces / (rays @ axes.T + 1e-12)[..., None, :], axis=-2)
    box = slabs[..., 0, :].max(-1) < slabs[..., 1, :].min(-1)
    scene.depth_m, scene.glass = np.where(box, slabs[..., 0, :].max(-1), scene.table_m), box
    scene.normals[:] = up
    estimator = knowing(scene.prediction((scene.depth_m - 0.4) / 0.6, shift=None))
    estimate = estimator.estimate(Frame(GREY, CAMERA, table_plane=scene.plane))
    assert np.abs(estimate.depth - scene.depth_m).max() < 1e-3
    top, front = (np.median(estimate.normals[box & (slabs[..., 0, :].argmax(-1) == axis)], axis=0) for axis in (2, 1))
    assert top @ front == pytest.approx(0, abs=0.01)


def test_anchors_at_one_depth_give_no_metres_to_a_model_without_a_shift():
    scene = BallOnTable(tilt_deg=0)
    estimate = knowing(scene.prediction(scene.depth_m - 0.4, shift=None)).estimate(
        Frame(GREY, CAMERA, None, scene.plane)
    )
    assert (estimate.depth, estimate.points) == (None, None)
    assert "span too little depth" in estimate.reason
    assert np.ptp(estimate.relative_depth) > 0.1


def test_a_wall_has_the_same_depth_in_its_corners_and_in_both_units():
    scene = BallOnTable(tilt_deg=0)
    scene.glass[:], scene.normals[:] = False, (0, 0, -1)
    estimator = knowing(scene.prediction(np.ones(CAMERA.size)))
    estimate = estimator.estimate(Frame(GREY, CAMERA, DepthReading(np.full(CAMERA.size, 0.75, np.float32))))
    assert np.allclose(estimate.points["z"], 0.75)
    assert np.allclose(estimate.normals, (0, 0, -1), atol=1e-4)
    assert depth_as_uint16(np.array([0.75, np.nan, 70]), 1000).tolist() == [750, 0, 0]


def test_equal_frames_give_equal_depth_and_a_moving_background_leaves_the_glass_still():
    scene = BallOnTable()
    moved_m = scene.depth_m.copy()
    moved_m[:25, :40] -= 0.3  # a new nearest point also rescales the whole relative depth
    predictions = [scene.prediction((m - m.min()) / np.ptp(m), None) for m in [scene.depth_m] * 10 + [moved_m]]
    stream, frame = Stream(knowing(*predictions)), Frame(GREY, CAMERA, table_plane=scene.plane)
    depths = [stream.estimate(frame).depth[scene.glass] for _ in range(11)]
    assert np.ptp(depths, axis=0).max() < 1e-4


def test_nan_from_the_model_spoils_only_its_own_frame():
    scene = BallOnTable()
    good = scene.prediction(scene.depth_m)
    stream = Stream(knowing(good, replace(good, relative_depth=good.relative_depth * torch.nan), good))
    frame = Frame(GREY, CAMERA, table_plane=scene.plane)
    before = stream.estimate(frame)
    with pytest.raises(ModelError, match="set precision to float32"):
        stream.estimate(frame)
    assert np.array_equal(stream.estimate(frame).depth, before.depth)


def test_a_patch_of_background_in_the_depth_camera_does_not_move_the_glass():
    scene = BallOnTable()
    sensor_m = np.where(scene.glass, 0, scene.table_m).astype("f4")
    sensor_m[:, :40] = 2.5
    estimate = knowing(scene.prediction(scene.depth_m / 2)).estimate(Frame(GREY, CAMERA, DepthReading(sensor_m)))
    assert np.abs(estimate.depth - scene.depth_m)[scene.glass].mean() < 1e-3


def test_no_point_hangs_between_the_ball_and_the_table():
    scene = BallOnTable(camera=CAMERA.resized(480, 640))
    frame = Frame(Mosaic(np.full((480, 640), 100, np.uint8)), scene.camera, table_plane=scene.plane)
    blurred_m = cv2.blur(scene.depth_m, (3, 3))  # as a network draws a step
    estimate = knowing(scene.prediction(blurred_m)).estimate(frame)
    in_the_air = np.abs(estimate.depth - scene.depth_m) > 0.02
    assert in_the_air.sum() > 50
    assert np.isfinite(estimate.depth).all()
    assert np.isnan(estimate.points["z"][in_the_air]).all()
    assert estimate.confidence[in_the_air].mean() < 0.75 * np.median(estimate.confidence[scene.glass])


def test_a_bent_model_meets_the_depth_camera_without_a_step():
    scene = BallOnTable()
    scene.depth_m, scene.normals[:] = scene.table_m, scene.plane[:3]  # a pane that lies on the table
    bent = scene.depth_m * (1 + 0.03 * np.sin(np.arange(CAMERA.width) / 40))
    sensor = DepthReading(np.where(scene.glass, 0, scene.table_m).astype("f4"))
    error_m = knowing(scene.prediction(bent)).estimate(Frame(GREY, CAMERA, sensor)).depth - scene.table_m
    assert np.abs(np.diff(error_m)).max() < 0.003


def test_holes_and_wrong_readings_reach_neither_the_glass_nor_the_table():
    scene, rng = BallOnTable(), np.random.default_rng(0)
    wrong = rng.random(CAMERA.size) < 0.25
    sensor_m = scene.table_m + wrong * rng.uniform(0.03, 1.5, CAMERA.size)
    sensor_m[scene.glass & (rng.random(CAMERA.size) < 0.5)] = 0
    estimator = knowing(scene.prediction((scene.depth_m - 0.4) / 0.6, shift=None))
    error_m = np.abs(estimator.estimate(Frame(GREY, CAMERA, DepthReading(sensor_m.astype("f4")))).depth - scene.depth_m)
    assert error_m[scene.glass].max() < 1e-3
    assert (error_m < 1e-3).mean() > 0.97


def test_a_large_cloud_becomes_a_message_without_a_pass_through_python():
    from cdpr_ros.ros.outputs import Messages

    scene = BallOnTable(camera=CAMERA.resized(1024, 1224))
    frame = Frame(Mosaic(np.full((1024, 1224), 100, np.uint8)), scene.camera, table_plane=scene.plane)
    estimate = knowing(scene.prediction(scene.depth_m), output_size="full").estimate(frame)
    assert estimate.points is not None
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        cloud = Messages(estimate, CameraInfo(), StreamSettings())["points"]
    finally:
        sys.setprofile(None)
    assert len(cloud.data) == 1224 * 1024 * 32
    assert len(calls) < 50_000


def test_halving_the_image_halves_the_calibration_exactly():
    assert Camera.centred(2448, 2048, 2400).resized(1024, 1224) == Camera(1224, 1024, 1200, 1200, 611.5, 511.5)


@pytest.mark.parametrize("value", [0.0, np.nan, None])
def test_without_usable_intrinsics_polarization_goes_on_and_a_file_stands_in(tmp_path, value):
    info = None if value is None else CameraInfo(width=16, height=16, k=np.full(9, value), p=np.full(12, value))
    frame = frame_of(message(CELLS, "mono8"), info=info)
    assert frame.camera is None
    assert angle_and_degree(frame) == (26.565, 0.5)
    write_camera(tmp_path / "camera.yaml", camera := Camera.centred(16, 16, 20))
    assert frame_of(message(CELLS, "mono8"), info=info, camera_info_file=tmp_path / "camera.yaml").camera == camera


def test_a_stream_keeps_the_colour_and_the_bit_depth_that_a_dark_frame_hides(demo):
    scene = BallOnTable(camera=demo.camera)
    stream = Stream(knowing(scene.prediction(scene.depth_m)))
    stream.estimate(Frame(Mosaic(demo.raw.astype(np.uint16) * 257)))
    dark = stream.estimate(Frame(Mosaic(np.full(demo.raw.shape, 655, np.uint16))))
    assert dark.sensor == "imx250myr"
    assert dark.stokes[..., 0].mean() == pytest.approx(0.01, rel=0.01)
