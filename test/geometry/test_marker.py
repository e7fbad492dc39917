import numpy as np
import pytest

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.errors import AnchorError
from cdpr_ros.geometry.anchors.marker import find_marker_plane
from cdpr_ros.geometry.anchors.plane import anchor_to_plane
from support.analytic import BallOnTable, marker_on_table

CAMERA = Camera.centred(1224, 1024, 1200)


def seen(tilt_deg):
    scene = BallOnTable(tilt_deg, CAMERA)
    cover, marker = marker_on_table(CAMERA, scene.plane, (0.1, 0.08), 0.08)
    light = 0.3 * (1 - cover) + marker + np.random.default_rng(0).normal(0, 0.005, CAMERA.size)
    return scene, light.clip(0, 1).astype(np.float32)


@pytest.mark.parametrize("tilt_deg", [0, 20, 55])
def test_the_table_is_placed_within_one_percent(tilt_deg):
    scene, light = seen(tilt_deg)
    (*normal, offset), _ = find_marker_plane(light, CAMERA, "apriltag_36h11", -1, 0.08)
    table_m = -offset / np.tensordot(normal, CAMERA.rays().numpy(), 1)
    assert np.abs(table_m / scene.table_m - 1).max() < 0.01


@pytest.mark.parametrize("shift", [0.0, None])
def test_metres_are_recovered_though_a_quarter_of_the_table_is_covered(shift):
    scene, light = seen(40)
    plane, _ = find_marker_plane(light, CAMERA, "apriltag_36h11", -1, 0.08)
    depth_m = scene.depth_m.copy()
    depth_m[:, : CAMERA.width // 4] *= 0.85
    prediction = scene.prediction(depth_m / 2 if shift == 0 else (depth_m - 0.3) / 0.7, shift)
    assert np.abs(anchor_to_plane(prediction, plane, CAMERA).depth_m.numpy() / depth_m - 1).max() < 0.01


@pytest.mark.parametrize(
    ("family", "number", "cause"),
    [("aruco_5x5_250", -1, "no aruco_5x5_250"), ("apriltag_36h11", 9, "with id 9")],
)
def test_another_marker_is_not_used(family, number, cause):
    with pytest.raises(AnchorError, match=cause):
        find_marker_plane(seen(20)[1], CAMERA, family, number, 0.08)
