"""The bundled bag, whose frames come with exact depth."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from rosbags.highlevel import AnyReader

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.poses import pose_matrix
from cdpr_ros.frame import DepthReading, Frame, Mosaic
from cdpr_ros.geometry.surfaces import normals_from_depth
from cdpr_ros.io.files.intrinsics import write_camera

BAG = Path(__file__).parents[2] / "demo" / "glassware"


@dataclass
class DemoFrame:
    raw: np.ndarray
    camera: Camera
    sensor_mm: np.ndarray
    truth_m: np.ndarray
    glass: np.ndarray
    pose: np.ndarray  # of the camera over the table, which is z = 0

    @property
    def frame(self):
        return Frame(Mosaic(self.raw), self.camera, DepthReading(self.sensor_mm.astype(np.float32) / 1000))

    @property
    def table_plane(self):
        """The middle frame's camera stands 0.45 m above the table and looks down by 45 degrees."""
        return (0.0, -(0.5**0.5), -(0.5**0.5), 0.45)

    def glass_error_mm(self, depth_m):
        assert np.isfinite(depth_m[self.glass]).mean() > 0.99
        return 1e3 * np.nanmean(np.abs(depth_m - self.truth_m)[self.glass])

    def write(self, folder, with_truth=False):
        folder.mkdir(parents=True)
        cv2.imwrite(str(folder / "raw.png"), self.raw)
        cv2.imwrite(str(folder / "sensor_depth.png"), self.sensor_mm)
        write_camera(folder / "camera_info.yaml", self.camera)
        if with_truth:
            rays = self.camera.resized(*self.truth_m.shape).rays()
            normals = normals_from_depth(torch.tensor(self.truth_m), rays).permute(1, 2, 0).numpy()
            cv2.imwrite(str(folder / "depth.png"), (self.truth_m * 1e4).round().astype(np.uint16))
            cv2.imwrite(str(folder / "normals.png"), ((normals[..., ::-1] + 1) * 127.5).round().astype(np.uint8))
            cv2.imwrite(str(folder / "material.png"), self.glass.astype(np.uint8) * 255)
        return folder


def read_demo_frames():
    frames = defaultdict(dict)
    with AnyReader([BAG]) as reader:
        for connection, time_ns, data in reader.messages():
            frames[time_ns][connection.topic] = reader.deserialize(data, connection.msgtype)
    return [_frame(topics) for topics in frames.values()]


def _frame(topics):
    def pixels(topic, dtype):
        return topics[topic].data.view(dtype).reshape(topics[topic].height, -1)

    info, link = topics["/camera_info"], topics["/tf"].transforms[0].transform
    return DemoFrame(
        raw=pixels("/image_raw", np.uint8),
        camera=Camera(info.width, info.height, *info.k[[0, 4, 2, 5]].tolist()),
        sensor_mm=pixels("/anchor/depth", np.uint16),
        truth_m=pixels("/truth/depth", np.float32),
        glass=pixels("/truth/material", np.uint8) == 255,
        pose=pose_matrix(
            [link.translation.x, link.translation.y, link.translation.z, *(getattr(link.rotation, n) for n in "xyzw")]
        ),
    )
