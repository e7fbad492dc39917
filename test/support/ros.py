"""The installed node as a process, and a peer that talks to it over DDS."""

import itertools
import signal
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rclpy
from ament_index_python import get_package_prefix
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.duration import Duration
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from cdpr_ros.msg import Objects, Status

MAPS = {"relative_depth", "normals", "confidence", "transparency", "gate", "image", "preview"}
MAPS |= {"aolp", "dolp", "stokes", "exposure", "instances"}
OUTPUTS = dict.fromkeys([*MAPS, "depth"], Image) | {"points": PointCloud2, "camera_info": CameraInfo, "status": Status}
OUTPUTS["objects"] = Objects
INPUTS = {"image_raw": Image, "camera_info": CameraInfo, "anchor/depth": Image, "anchor/camera_info": CameraInfo}

_numbers = itertools.count()


def header(second=0, frame_id="camera"):
    return Header(stamp=Time(sec=second), frame_id=frame_id)


def image_message(pixels, encoding):
    message = Image(height=pixels.shape[0], width=pixels.shape[1], encoding=encoding, step=pixels[0].nbytes)
    message.data.frombytes(pixels.tobytes())
    return message


def info_message(camera):
    k = camera.matrix
    return CameraInfo(height=camera.height, width=camera.width, k=k.ravel(), p=(k @ np.eye(3, 4)).ravel())


def pixels_from_image(message):
    kinds = {"32FC1": ("<f4", 1), "32FC3": ("<f4", 3), "16UC1": ("<u2", 1), "rgb8": ("u1", 3), "mono8": ("u1", 1)}
    dtype, channels = kinds[message.encoding]
    assert message.step * message.height == len(message.data)
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width, channels).squeeze()


def fields_of(cloud):
    layout = {
        "names": [field.name for field in cloud.fields],
        "formats": ["<f4"] * len(cloud.fields),
        "offsets": [field.offset for field in cloud.fields],
        "itemsize": cloud.point_step,
    }
    return np.frombuffer(cloud.data, np.dtype(layout)).reshape(cloud.height, cloud.width)


class Bench:
    def __init__(self, folder, has_depth_camera=True, environment=None, outputs=OUTPUTS, **parameters):
        self.namespace, self._log = f"/bench{next(_numbers)}", folder / "node.log"
        self.peer = rclpy.create_node("peer", namespace=self.namespace)
        self.inputs = {
            topic: self.peer.create_publisher(kind, topic, 10)
            for topic, kind in INPUTS.items()
            if has_depth_camera or "anchor" not in topic
        }
        self.received = defaultdict(dict)  # by stamp, then by output
        self._listeners = [
            self.peer.create_subscription(kind, f"cdpr/{name}", self._keeper(name), 10)
            for name, kind in outputs.items()
        ]
        self.diagnostics = []
        self.peer.create_subscription(DiagnosticArray, "/diagnostics", self._keep_diagnostics, 10)
        self._clients = {}
        self._seconds = itertools.count(100)
        arguments = [item for name, value in parameters.items() for item in ("-p", f"{name}:={value}")]
        executable = Path(get_package_prefix("cdpr_ros"), "lib", "cdpr_ros", "depth_node")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [executable, "--ros-args", "-r", f"__ns:={self.namespace}", *arguments],
                stdout=log,
                stderr=log,
                env=environment,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.peer.destroy_node()

    @property
    def log(self):
        return self._log.read_text()

    def _keeper(self, name):
        return lambda message: self.received[message.header.stamp.sec].update({name: message})

    def _keep_diagnostics(self, array):
        self.diagnostics += [report for report in array.status if report.name.startswith(f"{self.namespace}/")]

    def wait_for_diagnosis(self, text, timeout_s=60):
        self.diagnostics.clear()
        self.wait_until(lambda: self.diagnostics and text in self.diagnostics[-1].message, timeout_s)
        return self.diagnostics[-1]

    def wait_until(self, condition, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, self.log
            assert self.process.poll() is None, self.log
            rclpy.spin_once(self.peer, timeout_sec=0.02)

    def pause(self, seconds):
        end = time.monotonic() + seconds
        self.wait_until(lambda: time.monotonic() > end)

    def wait_until_connected(self):
        self.wait_until(lambda: all(publisher.get_subscription_count() for publisher in self.inputs.values()))
        self.wait_until(lambda: all(self.peer.count_publishers(listener.topic_name) for listener in self._listeners))
        self.pause(0.5)

    def send(self, image, depth=None, depth_frame="camera", depth_age_s=0, second=None, frame_id="camera"):
        second = next(self._seconds) if second is None else second
        if depth:
            depth.header = header(second - depth_age_s, depth_frame)
            self.inputs["anchor/depth"].publish(depth)
            # On the default transport, the image overwrites a depth frame that a busy node has not yet taken.
            assert self.inputs["anchor/depth"].wait_for_all_acked(Duration(seconds=30))
        image.header = header(second, frame_id)
        self.inputs["image_raw"].publish(image)
        return second

    def outputs(self, second, expected=()):
        """What was published for a frame. The status is sent last, but topics may overtake each other."""
        received = self.received[second]
        self.wait_until(lambda: "status" in received)
        assert "points" not in expected or received["status"].has_cloud, received["status"].reason
        self.wait_until(lambda: received.keys() >= set(expected))
        self.pause(0.2)
        return received

    def start_call(self, kind, service, **fields):
        if service not in self._clients:
            self._clients[service] = self.peer.create_client(kind, f"cdpr/{service}", qos_profile=QoSProfile(depth=64))
            self.wait_until(self._clients[service].service_is_ready)
            self.pause(0.3)  # the node may not yet know where to send its answer
        return self._clients[service].call_async(kind.Request(**fields))

    def call(self, kind, service, **fields):
        answer = self.start_call(kind, service, **fields)
        self.wait_until(answer.done)
        return answer.result()

    def set(self, name, value):
        parameter = Parameter(name, value=value).to_parameter_msg()
        return self.call(SetParameters, "set_parameters", parameters=[parameter]).results[0]

    @contextmanager
    def settings(self, **during_and_after):
        for name, (value, _) in during_and_after.items():
            assert self.set(name, value).successful
        try:
            yield
        finally:
            for name, (_, value) in during_and_after.items():
                self.set(name, value)

    def listen(self, kind, topic):
        """The list that the topic's messages will be added to."""
        messages = []
        listener = self.peer.create_subscription(kind, topic, messages.append, 100)
        self.pause(1 if self.peer.count_publishers(listener.topic_name) else 0)
        return messages

    @contextmanager
    def example(self, name, topic):
        """Runs an example node, from the time at which it offers the topic."""
        path = Path(__file__).parents[2] / "examples" / name
        with subprocess.Popen([sys.executable, path, "--ros-args", "-r", f"__ns:={self.namespace}"]) as process:
            try:
                self.wait_until(lambda: self.peer.count_publishers(f"{self.namespace}/{topic}"))
                self.pause(1)
                yield
            finally:
                process.kill()

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)
