"""Render a bag like the bundled one: a wrist camera passes over glassware, with a depth camera that sees through it.

The scene changes with the scene generator, and some tests have bounds for the bundled one.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from cdpr_ros.core.camera import Camera
from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.io.files.frames import read_depth_m
from cdpr_ros.io.files.images import read_image
from cdpr_ros.io.files.intrinsics import read_camera
from cdpr_ros.io.files.numbers import read_pose
from cdpr_ros.simulation.folders import write_folder
from cdpr_ros.simulation.recipes import RenderRecipe
from cdpr_ros.simulation.renderer import render_frame
from cdpr_ros.simulation.scenes.assets import Assets
from cdpr_ros.simulation.scenes.layout import random_scene
from cdpr_ros.simulation.scenes.scene import View
from cdpr_ros.simulation.tracer.packed_scene import pack_scene
from cdpr_ros.simulation.tracer.tracer import Tracer

BAG = Path(__file__).with_name("glassware")
SCENE_SEED = [7, 9]  # not among the training scenes
RECIPE = RenderRecipe(width=512, height=384, samples=128, raw_scale=2, sensor="imx250myr")
STORE = get_typestore(Stores.ROS2_JAZZY)


def message(name: str, *fields: Any) -> Any:
    return STORE.types[name.replace("/", "/msg/")](*fields)


def image(header: Any, pixels: np.ndarray, encoding: str) -> Any:
    data = pixels.view(np.uint8).ravel()
    return message("sensor_msgs/Image", header, *pixels.shape, encoding, 0, pixels[0].nbytes, data)


def info(header: Any, camera: Camera) -> Any:
    matrices = (np.zeros(5), camera.matrix.ravel(), np.eye(3).ravel(), camera.projection.ravel())
    whole_frame = message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return message("sensor_msgs/CameraInfo", header, *camera.size, "plumb_bob", *matrices, 0, 0, whole_frame)


def transform(header: Any, pose: np.ndarray) -> Any:
    numbers, base = pose_numbers(pose), message("std_msgs/Header", header.stamp, "base_link")
    parts = message("geometry_msgs/Vector3", *numbers[:3]), message("geometry_msgs/Quaternion", *numbers[3:])
    link = message("geometry_msgs/TransformStamped", base, header.frame_id, message("geometry_msgs/Transform", *parts))
    return message("tf2_msgs/TFMessage", [link])


def messages(folder: Path, second: int) -> dict[str, Any]:
    header = message("std_msgs/Header", message("builtin_interfaces/Time", second, 0), "camera_optical_frame")
    camera, depth_mm = read_camera(folder / "camera_info.yaml"), read_image(folder / "sensor_depth.png")
    return {
        "/tf": transform(header, read_pose(folder / "camera_pose.txt")),
        "/camera_info": info(header, camera),
        "/anchor/camera_info": info(header, camera.resized(*depth_mm.shape)),
        "/anchor/depth": image(header, depth_mm, "16UC1"),
        "/image_raw": image(header, read_image(folder / "raw.png"), "bayer_rggb8"),
        "/truth/depth": image(header, read_depth_m(folder / "depth.png", units_per_metre=10_000), "32FC1"),
        "/truth/material": image(header, read_image(folder / "material.png"), "mono8"),
    }


def main() -> None:
    rng = np.random.default_rng(SCENE_SEED)
    tracer = Tracer(pack_scene(random_scene(rng, Assets(), with_fixtures=False)), torch.device("cpu"))
    shutil.rmtree(BAG, ignore_errors=True)
    writer = Writer(BAG, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer, tempfile.TemporaryDirectory() as scratch:
        connections: dict[str, Any] = {}
        for second, x in enumerate((-0.12, 0.0, 0.12), 1):
            folder = Path(scratch, str(second))
            view = View.looking_at(np.array([x, -0.42, 0.45]), np.array([0, 0, 0.03]), 50)
            write_folder(folder, render_frame(tracer, view, RECIPE, rng))
            for topic, content in messages(folder, second).items():
                kind = content.__msgtype__
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                writer.write(connections[topic], second * 10**9, STORE.serialize_cdr(content, kind))


if __name__ == "__main__":
    main()
