"""How topics are named. The launch file uses this too, so it imports nothing slow."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from cdpr_ros.core.settings import ANGLES_DEG

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, POINT_CLOUD = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
TRANSFORMS, DISPARITY = "tf2_msgs/msg/TFMessage", "stereo_msgs/msg/DisparityImage"
STATUS, OBJECTS = "cdpr_ros/msg/Status", "cdpr_ros/msg/Objects"
MARKERS, DETECTIONS = "visualization_msgs/msg/MarkerArray", "vision_msgs/msg/Detection3DArray"
RECORDED_TYPES = (IMAGE, COMPRESSED_IMAGE, CAMERA_INFO, DISPARITY, TRANSFORMS)


@dataclass(frozen=True)
class Topics:
    images: list[str]  # one, or one for each angle
    camera_info: str
    depth: str  # empty if there is none
    depth_info: str


def base_topic(image_topic: str) -> str:
    """Without the suffix of an image transport."""
    return re.sub("/(compressed|compressedDepth|zstd)$", "", image_topic)


def camera_info_topic_for(image_topic: str) -> str:
    """The CameraInfo topic of an image topic. A disparity from stereo_image_proc uses the left camera's."""
    folder, slash, name = base_topic(image_topic).rpartition("/")
    return f"{folder}{slash}{'left/' if name == 'disparity' else ''}camera_info"


def is_own_output(topic: str, recorded: Collection[str] = ()) -> bool:
    """Whether this node published a recorded topic. Its relative depth could be mistaken for metric depth.

    A camera may share the node's namespace. Its raw image is then among the `recorded` topics.
    """
    folder, _, name = base_topic(topic).rpartition("/")
    has_camera = f"{folder}/image_raw" in map(base_topic, recorded)
    is_cameras = name.startswith("image_raw") or (name == "camera_info" and has_camera)
    return name == "relative_depth" or (folder.endswith("/cdpr") and not is_cameras)


def is_static_tf(topic: str) -> bool:
    return topic.endswith("tf_static")


def angle_topics(image_topic: str) -> list[str]:
    return [f"{image_topic}/angle_{angle}" for angle in ANGLES_DEG]
