"""Writes rclpy's messages into bags, and reads them back through rclpy."""

from collections import defaultdict

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs import msg

from cdpr_ros.cli.main import main
from cdpr_ros.msg import Objects
from support.analytic import CELL_A
from support.raw import message
from support.ros import header

STORE = get_typestore(Stores.ROS2_JAZZY)
QUICK = ["--model", "compact", "--resolution", "32"]
CELLS = np.tile(CELL_A, (16, 16))
CDPR = ["-c", "import sys, cdpr_ros.cli.main as cli; sys.exit(cli.main())"]


def write_bag(path, records, storage=StoragePlugin.MCAP):
    """`records` are (topic, seconds, message). A message may also be rosbags' own."""
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connections = {}
        for topic, seconds, content in records:
            kind = getattr(content, "__msgtype__", f"sensor_msgs/msg/{type(content).__name__}")
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            data = STORE.serialize_cdr(content, kind) if hasattr(content, "__msgtype__") else serialize_message(content)
            writer.write(connections[topic], round(seconds * 1e9), data)
    return path


def read_bag(path):
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            kind = (vars(msg) | {"Objects": Objects}).get(connection.msgtype.rpartition("/")[2])
            topics[connection.topic].append(deserialize_message(bytes(data), kind) if kind else data)
    return topics


def transform(parent, child, second=0, position=(0.0, 0.0, 0.0), quaternion=(0.0, 0.0, 0.0, 1.0)):
    def make(name, *fields):
        return STORE.types[name.replace("/", "/msg/")](*fields)

    stamp = make("std_msgs/Header", make("builtin_interfaces/Time", int(second), round(second % 1 * 1e9)), parent)
    motion = make(
        "geometry_msgs/Transform",
        make("geometry_msgs/Vector3", *position),
        make("geometry_msgs/Quaternion", *quaternion),
    )
    return make("tf2_msgs/TFMessage", [make("geometry_msgs/TransformStamped", stamp, child, motion)])


def stamped(image, second, frame_id="camera"):
    image.header = header(second, frame_id)
    return image


def small_bag(path, frames=3, topic="/image_raw", **options):
    return write_bag(path, [(topic, n, stamped(message(CELLS, "mono8"), n)) for n in range(1, frames + 1)], **options)


def bag(*arguments):
    return main(["bag", *map(str, arguments)])
