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

from cdpr_ros.core.poses import pose_numbers
from cdpr_ros.io.bags.serialization import serialize
from cdpr_ros.io.files.frames import read_depth_m
from cdpr_ros.io.files.images import read_image
from cdpr_ros.io.files.intrinsics import read_camera
from cdpr_ros.io.files.numbers import read_pose
from cdpr_ros.io.messages.outputs import header_fields, image_fields, info_fields
from cdpr_ros.io.messages.topics import CAMERA_INFO, IMAGE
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


def messages(folder: Path, second: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """The type and the fields for each topic."""
    header = header_fields(second * 10**9, "camera_optical_frame")
    camera, depth_mm = read_camera(folder / "camera_info.yaml"), read_image(folder / "sensor_depth.png")
    pose = pose_numbers(read_pose(folder / "camera_pose.txt"))
    position, rotation = dict(zip("xyz", pose[:3], strict=True)), dict(zip("xyzw", pose[3:], strict=True))
    link = {
        "header": header | {"frame_id": "base_link"},
        "child_frame_id": header["frame_id"],
        "transform": {"translation": position, "rotation": rotation},
    }
    stamped = {
        "/camera_info": (CAMERA_INFO, info_fields(camera)),
        "/anchor/camera_info": (CAMERA_INFO, info_fields(camera.resized(*depth_mm.shape))),
        "/anchor/depth": (IMAGE, image_fields(depth_mm, "16UC1")),
        "/image_raw": (IMAGE, image_fields(read_image(folder / "raw.png"), "bayer_rggb8")),
        "/truth/depth": (IMAGE, image_fields(read_depth_m(folder / "depth.png", units_per_metre=10_000), "32FC1")),
        "/truth/material": (IMAGE, image_fields(read_image(folder / "material.png"), "mono8")),
    }
    transforms = {"/tf": ("tf2_msgs/msg/TFMessage", {"transforms": [link]})}
    return transforms | {topic: (kind, fields | {"header": header}) for topic, (kind, fields) in stamped.items()}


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
            for topic, (kind, fields) in messages(folder, second).items():
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                writer.write(connections[topic], second * 10**9, serialize(kind, fields))


if __name__ == "__main__":
    main()
