"""The compact model through each interface: time a frame and start-up time. Run it after `make setup`."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import cv2
from measuring import SIZES, hardware, median_ms, rendered_frame
from rclpy.serialization import serialize_message
from rig import messages_of, running_node

from cdpr_ros import Estimator, Frame
from cdpr_ros.io.bags.storage import Record
from cdpr_ros.io.bags.writer import Recorder
from cdpr_ros.io.files.images import depth_as_uint16
from cdpr_ros.io.files.intrinsics import write_camera

FRAMES = 12


def infer_arguments(frame: Frame, count: int, scratch: Path) -> list[object]:
    folder = scratch / "0"
    folder.mkdir()
    cv2.imwrite(str(folder / "raw.png"), frame.picture.pixels)
    cv2.imwrite(str(folder / "sensor_depth.png"), depth_as_uint16(frame.depth.depth_m, 1000))
    write_camera(folder / "camera_info.yaml", frame.camera)
    for number in range(1, count):
        (scratch / str(number)).symlink_to(folder)
    return ["infer", *(scratch / str(number) for number in range(count)), "--out", scratch / "out"]


def bag_arguments(frame: Frame, count: int, scratch: Path) -> list[object]:
    with Recorder(scratch / "in") as recorder:
        for second in range(count):
            for topic, message in messages_of(frame).items():
                message.header.stamp.sec, kind = second, f"sensor_msgs/msg/{type(message).__name__}"
                recorder.write(Record(f"/{topic}", second * 10**9, serialize_message(message)), kind)
    return ["bag", scratch / "in", scratch / "out"]


def time_command(prepare: Callable[[Frame, int, Path], list[object]], frame: Frame) -> str:
    """From the difference between a run on one frame and a run on many."""
    seconds = []
    for count in (1, 1 + FRAMES):
        with tempfile.TemporaryDirectory() as scratch:
            command = ["cdpr", *map(str, prepare(frame, count, Path(scratch))), "--model", "compact"]
            start = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            seconds.append(time.perf_counter() - start)
    frame_ms = 1e3 * (seconds[1] - seconds[0]) / FRAMES
    return f"{frame_ms:.0f} ms a frame, one frame in {seconds[0]:.1f} s"


def time_node(frame: Frame) -> str:
    """From publishing the raw image until the cloud has arrived."""
    start, messages = time.perf_counter(), messages_of(frame)
    with running_node() as rig:
        ready_s = time.perf_counter() - start
        rig.pause(1)
        for count in range(FRAMES):
            rig.send(messages)
            rig.spin_until(lambda count=count: len(rig.delays_ms) > count)
        memory_gb = rig.process.memory_info().rss / 1e9
    return f"{median(rig.delays_ms):.0f} ms a frame, ready in {ready_s:.1f} s, {memory_gb:.2f} GB"


if __name__ == "__main__":
    estimator = Estimator(model="compact")
    print(f"{estimator}; {hardware()}")
    for size in SIZES:
        frame = rendered_frame(size)
        print(f"{size}, Python: {median_ms(lambda frame=frame: estimator.estimate(frame).points, 4):.0f} ms a frame")
        print(f"{size}, node: {time_node(frame)}")
        print(f"{size}, cdpr infer: {time_command(infer_arguments, frame)}")
        print(f"{size}, cdpr bag: {time_command(bag_arguments, frame)}")
