"""Draw docs/demo.jpg: a frame of the demo bag, and from one side the depth camera's cloud and ours."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from cdpr_ros import Estimate, Estimator
from cdpr_ros.core.poses import moved_pose, pose_matrix, untransform_points
from cdpr_ros.core.settings import RecordingSettings
from cdpr_ros.io.bags.replay import Replay
from cdpr_ros.pipeline.preview import draw_wire_frame, labelled, object_colour

ROOT = Path(__file__).resolve().parents[1]
ORBIT_RAD, LOWERING_RAD, RETREAT = 0.45, 0.2, 1.2


def side_view(estimate: Estimate) -> np.ndarray:
    """The pose of a camera that has gone around the objects."""
    pivot = np.eye(4)
    pivot[:3, 3] = np.mean([each.center for each in estimate.objects], 0)
    turned = moved_pose(pivot, np.append([0, 0, 0], ORBIT_RAD * estimate.table_plane[:3]))
    return moved_pose(turned, np.array([0, 0, 0, LOWERING_RAD, 0, 0])) @ pose_matrix(
        [*-pivot[:3, 3] * RETREAT, 0, 0, 0, 1]
    )


def cloud_picture(estimate: Estimate, depth_m: np.ndarray, colours: np.ndarray) -> np.ndarray:
    camera = estimate.camera
    points = untransform_points(side_view(estimate), camera.rays().numpy().transpose(1, 2, 0) * depth_m[..., None])
    rows, columns, in_view = camera.pixels_of(points)
    far_first = (-points[in_view][:, 2]).argsort()
    picture = np.full((*camera.size, 3), 24, np.uint8)
    picture[rows[in_view][far_first], columns[in_view][far_first]] = colours[in_view][far_first]
    return cv2.medianBlur(cv2.morphologyEx(picture, cv2.MORPH_CLOSE, np.ones((2, 2), np.uint8)), 3)


def main() -> None:
    _, recorded, _ = Replay(ROOT / "demo" / "glassware", RecordingSettings()).frames()
    estimate = Estimator().estimate(recorded.frame)
    shading = 0.75 - 0.25 * estimate.normals @ [[0.8], [0.3], [0.5]]
    colours = np.where(estimate.instances[..., None], object_colour(estimate.instances) * shading, estimate.image)
    ours = cloud_picture(estimate, estimate.points["z"], colours)
    for each in estimate.objects:
        draw_wire_frame(ours, each.transformed(np.linalg.inv(side_view(estimate))), estimate.camera)
    sensor = cloud_picture(estimate, estimate.observation.anchors[0].depth_m.numpy(), estimate.image)
    tiles = {"the camera's image": estimate.image, "the depth camera's cloud": sensor, "our cloud and objects": ours}
    Image.fromarray(np.hstack([labelled(tile, name) for name, tile in tiles.items()])).save(
        ROOT / "docs" / "demo.jpg", quality=92
    )


if __name__ == "__main__":
    main()
