from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.core.poses import pose_matrix
from cdpr_ros.frame import DepthReading
from cdpr_ros.geometry.rectification import rectification
from cdpr_ros.geometry.registration import register
from cdpr_ros.geometry.surfaces import depth_edges, normals_from_depth
from support.analytic import CAMERA, BallOnTable, tensor

CPU = torch.device("cpu")


def test_resizing_keeps_pixel_centres():
    assert Camera.centred(2448, 2048, 2400).resized(1024, 1224) == Camera(1224, 1024, 1200, 1200, 611.5, 511.5)


def test_normals_of_a_ball_and_a_table():
    scene = BallOnTable()
    normals = normals_from_depth(tensor(scene.depth_m), CAMERA.rays()).permute(1, 2, 0).numpy()
    error_deg = np.degrees(np.arccos((normals * scene.normals).sum(-1).clip(-1, 1)))
    assert np.median(error_deg[scene.glass]) < 1
    assert np.median(error_deg[~scene.glass]) < 0.1


def test_only_the_outline_of_the_ball_is_an_edge():
    scene = BallOnTable()
    edges = depth_edges(tensor(scene.depth_m), CAMERA)[0].numpy()
    outline = cv2.morphologyEx(scene.glass.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert not (edges & ~outline).any()
    assert edges.sum() > 0.5 * outline.sum()


@pytest.mark.parametrize(
    ("distortion", "fisheye"), [((-0.25, 0.06, 0.002, -0.001, 0), False), ((0.05, 0.01, 0, 0), True)]
)
def test_rectification_undoes_the_lens_and_loses_no_corner(distortion, fisheye):
    lens = replace(CAMERA, distortion=distortion, fisheye=fisheye)
    rectified = rectification(lens, CPU)
    error = (rectified.apply(lens.rays()) - rectified.camera.rays()).abs().amax(0)
    inside = rectified.grid.abs().amax(-1) < 0.98
    assert error[inside].max() * lens.fx < 0.1
    assert lens.rays()[:2].abs().amax((1, 2)).le(rectified.camera.rays()[:2].abs().amax((1, 2)) + 0.01).all()
    assert not rectified.valid.all()


def test_a_pose_turns_as_its_quaternion_says():
    quarter_turn_about_z = pose_matrix([1, 2, 3, 0, 0, 0.5**0.5, 0.5**0.5])
    assert np.allclose(quarter_turn_about_z @ [1, 0, 0, 1], [1, 3, 3, 1])


def test_a_separate_depth_camera_is_brought_into_view():
    scene, source = BallOnTable(), Camera.centred(400, 300, 260)
    pose = pose_matrix([0.06, 0.01, -0.02, 0, -np.sin(0.04), 0, np.cos(0.04)])
    plane = np.array(scene.plane) @ pose
    depth_m = -plane[3] / np.tensordot(plane[:3], source.rays().numpy(), 1)
    registered = register(DepthReading(depth_m, source, pose), CAMERA, CAMERA, CPU).numpy()
    assert np.isfinite(registered).mean() > 0.99
    assert np.nanmean(np.abs(registered - scene.table_m)) < 0.0015


def test_a_depth_image_of_another_shape_needs_its_calibration():
    with pytest.raises(AnchorError, match="same view"):
        register(DepthReading(np.ones((90, 160), np.float32)), CAMERA, CAMERA, CPU)
