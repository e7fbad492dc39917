"""Writes rclpy's messages into bags, and reads them back through rclpy."""

from collections import defaultdict

from rclpy.serialization import deserialize_message, serialize_message
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from sensor_msgs import msg

STORE = get_typestore(Stores.ROS2_JAZZY)


def write_bag(path, records, storage=StoragePlugin.MCAP):
    """`records` are (topic, seconds, message). A message may also be rosbags' own."""
    with Writer(path, version=8, storage_plugin=storage) as writer:
        connections = {}
        for topic, seconds, message in records:
            kind = getattr(message, "__msgtype__", f"sensor_msgs/msg/{type(message).__name__}")
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
            data = STORE.serialize_cdr(message, kind) if hasattr(message, "__msgtype__") else serialize_message(message)
            writer.write(connections[topic], round(seconds * 1e9), data)
    return path


def read_bag(path):
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            kind = getattr(msg, connection.msgtype.rpartition("/")[2], None)
            topics[connection.topic].append(deserialize_message(bytes(data), kind) if kind else data)
    return topics


def transform(parent, child, second=0, position=(0.0, 0.0, 0.0), quaternion=(0.0, 0.0, 0.0, 1.0)):
    def make(name, *fields):
        return STORE.types[name.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", int(second), round(second % 1 * 1e9)), parent)
    motion = make(
        "geometry_msgs/Transform",
        make("geometry_msgs/Vector3", *position),
        make("geometry_msgs/Quaternion", *quaternion),
    )
    return make("tf2_msgs/TFMessage", [make("geometry_msgs/TransformStamped", header, child, motion)])
