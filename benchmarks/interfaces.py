"""Frames and scans through each interface. Run it after `make setup`."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib.util import find_spec
from io import StringIO
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import numpy as np
from measuring import CROWDED_SCENE, SIZES, hardware, median_ms, rendered_frame
from rclpy.serialization import serialize_message
from rig import Rig, messages_of, running_node

from cdpr_ros import Estimator, Frame, Scan
from cdpr_ros.cli.main import main as cdpr
from cdpr_ros.core.settings import RawFormat
from cdpr_ros.io.bags.storage import Record
from cdpr_ros.io.bags.writer import Recorder
from cdpr_ros.io.files.frame_export import export_frame
from cdpr_ros.srv import Scan as ScanService

FRAMES, ROUNDS = 7, 3
Arguments = Callable[[Sequence[Frame], Path], list[object]]


def folders(frames: Sequence[Frame], scratch: Path) -> list[object]:
    for number, frame in enumerate(frames):
        export_frame(scratch / str(number), frame, RawFormat())
    return [*(scratch / str(number) for number in range(len(frames))), "--out", scratch / "out"]


def bag(frames: Sequence[Frame], scratch: Path) -> list[object]:
    with Recorder(scratch / "in") as recorder:
        for second, frame in enumerate(frames, 1):
            for topic, message in messages_of(frame).items():
                message.header.stamp.sec, kind = second, f"sensor_msgs/msg/{type(message).__name__}"
                recorder.write(Record(f"/{topic}", second * 10**9, serialize_message(message)), kind)
    return [scratch / "in", scratch / "out"]


def command_times_s(command: str, arguments: Arguments, frames: Sequence[Frame]) -> list[float]:
    """When each frame's estimate was ready, and when the command ended. That leaves out its start, which varies."""
    times_s, estimate = [], Estimator.estimate

    def clocked(*given: Any) -> Any:
        result = estimate(*given)
        times_s.append(time.perf_counter())
        return result

    with tempfile.TemporaryDirectory() as scratch, patch.object(Estimator, "estimate", clocked):
        words = [command, *map(str, arguments(frames, Path(scratch)))]
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
            assert cdpr(words) == 0, errors.getvalue()
        return [*times_s, time.perf_counter()]


def command_ms(command: str, arguments: Arguments, frame: Frame) -> float:
    return 1e3 * median(np.diff(command_times_s(command, arguments, [frame] * FRAMES)[:-1]))


def node_ms(rig: Rig, frame: Frame) -> float:
    """From publishing the raw image until the cloud has arrived."""
    messages = messages_of(frame)
    rig.delays_ms.clear()
    for count in range(FRAMES):
        rig.send(messages)
        rig.spin_until(lambda count=count: len(rig.delays_ms) > count)
    return median(rig.delays_ms)


def time_frames(estimator: Estimator, rig: Rig) -> None:
    frames = {size: rendered_frame(size) for size in SIZES}
    frames["2448 x 2048, crowded"] = rendered_frame("2448 x 2048", scene=CROWDED_SCENE)
    for name, frame in frames.items():
        print(f"{name}, {len(estimator.estimate(frame).objects)} objects")
        interfaces = {
            "node": lambda frame: node_ms(rig, frame),
            "cdpr infer": lambda frame: command_ms("infer", folders, frame),
            "cdpr bag": lambda frame: command_ms("bag", bag, frame),
        }
        library = partial(median_ms, lambda frame=frame: estimator.estimate(frame).points, 1.5)
        for interface, measure in interfaces.items():  # in turns with the library, since the machine's load changes
            library_ms, ms = np.array([(library(), measure(frame)) for _ in range(ROUNDS)]).T
            print(f"    {interface}: {median(ms / library_ms) - 1:+.0%} over the library's {median(library_ms):.0f} ms")


def node_scan_s(rig: Rig, views: Sequence[Frame]) -> float:
    """For the result alone, since adding a view mostly waits for the camera."""
    client = rig.peer.create_client(ScanService, "cdpr/scan")
    rig.spin_until(client.service_is_ready)

    def call(command: int, view: Frame | None = None) -> None:
        answer = client.call_async(ScanService.Request(command=command))
        while view and not answer.done():
            rig.send(messages_of(view), view.pose)
            rig.pause(0.1)
        rig.spin_until(answer.done)
        assert answer.result().success, answer.result().reason

    call(ScanService.Request.RESET)
    for view in views:
        call(ScanService.Request.ADD_VIEW, view)
    start = time.perf_counter()
    call(ScanService.Request.RESULT)
    return time.perf_counter() - start


def time_scans(estimator: Estimator) -> None:
    """From the last view's own estimate to the result."""
    for size in list(SIZES)[:2]:
        views = [rendered_frame(size, scene=CROWDED_SCENE, turn_deg=turn) for turn in (-40, -20, 0, 20, 40)]
        scan = Scan(estimator)
        for view in views:
            scan.add(view)
        print(f"{size}, five views of {len(scan.result().objects)} objects")
        print(f"    library: {median_ms(lambda scan=scan: scan.result().points) / 1e3:.1f} s")
        print(f"    cdpr scan, with its files: {np.diff(command_times_s('scan', folders, views))[-1]:.1f} s")
        if find_spec("tf2_msgs"):  # the ROS wheels lack it
            with running_node("pose_frame:=world", "on_request:=true") as rig:
                print(f"    node: {node_scan_s(rig, views):.1f} s")


def time_start() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        arguments, start = folders([rendered_frame("1024 x 768")], Path(scratch)), time.perf_counter()
        subprocess.run(["cdpr", "infer", *map(str, arguments)], capture_output=True, check=True)
        print(f"cdpr infer on one frame, with its start: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    model = Estimator()
    print(f"{model}; {hardware()}")
    time_start()
    with running_node() as node:
        node.pause(1)
        time_frames(model, node)
    time_scans(model)
