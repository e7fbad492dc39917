"""How topics are named. The launch file uses this too, so it imports nothing."""

IMAGE, COMPRESSED_IMAGE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
CAMERA_INFO, POINT_CLOUD = "sensor_msgs/msg/CameraInfo", "sensor_msgs/msg/PointCloud2"
TRANSFORMS = "tf2_msgs/msg/TFMessage"


def info_beside(image_topic: str) -> str:
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{slash}camera_info"


def angle_topics(image_topic: str) -> list[str]:
    return [f"{image_topic}/angle_{angle}" for angle in (0, 45, 90, 135)]
