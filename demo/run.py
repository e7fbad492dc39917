"""Replay the bundled bag through the installed node and report what comes back over DDS."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from ament_index_python import get_package_prefix, get_package_share_path
from sensor_msgs.msg import Image, PointCloud2

from cdpr_ros.geometry.cloud import POINT
from cdpr_ros.io.files.images import write_png
from cdpr_ros.io.files.results import write_ply
from cdpr_ros.io.messages.decoding import depth_m_from_image, stamp_ns
from cdpr_ros.msg import Status

FRAMES = 3
TIMEOUT_S = 600  # the first run downloads the backbone
TOPICS = {
    "cdpr/points": PointCloud2,
    "cdpr/depth": Image,
    "cdpr/preview": Image,
    "cdpr/status": Status,
    "anchor/depth": Image,
    "truth/depth": Image,
    "truth/material": Image,
}


def start(stack: ExitStack, executable: str, *arguments: str) -> subprocess.Popen[bytes]:
    path = Path(get_package_prefix("cdpr_ros"), "lib", "cdpr_ros", executable)
    process = stack.enter_context(subprocess.Popen([path, "--ros-args", *arguments]))
    stack.callback(process.terminate)
    return process


def collect() -> list[dict[str, Any]]:
    """For each frame of the bag, the message of each topic."""
    frames: dict[int, dict[str, Any]] = defaultdict(dict)

    def keep(topic: str, message: Any) -> None:
        frames[stamp_ns(message)][topic] = message

    with ExitStack() as stack:
        rclpy.init()
        stack.callback(rclpy.try_shutdown)
        listener = rclpy.create_node("demo")
        for topic, kind in TOPICS.items():
            listener.create_subscription(kind, topic, partial(keep, topic), 10)
        bag = get_package_share_path("cdpr_ros") / "demo" / "glassware"
        processes = (
            start(stack, "depth_node", "-p", "model:=compact"),
            start(stack, "play_bag", "-p", f"bag:={bag}", "-p", "loop:=true"),
        )
        deadline = time.monotonic() + TIMEOUT_S
        while sum(len(frame) == len(TOPICS) for frame in frames.values()) < FRAMES:
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                sys.exit("The demo got no clouds; the log above says why.")
            rclpy.spin_once(listener, timeout_sec=0.1)
    return [frames[stamp] for stamp in sorted(frames)]


def describe(frame: dict[str, Any]) -> str:
    glass = np.frombuffer(frame["truth/material"].data, np.uint8) == 255
    truth, ours, sensor = (
        depth_m_from_image(frame[t]).ravel()[glass] for t in ("truth/depth", "cdpr/depth", "anchor/depth")
    )
    points = np.isfinite(np.frombuffer(frame["cdpr/points"].data, POINT)["z"]).sum()
    return (
        f"{points} points in {frame['cdpr/status'].latency_ms:.0f} ms. Error on glass: "
        f"{1e3 * np.nanmean(abs(ours - truth)):.0f} mm; the depth camera has "
        f"{1e3 * abs(sensor - truth)[sensor > 0].mean():.0f} mm and misses {(sensor == 0).mean():.0%} of it."
    )


def main(out: Path) -> None:
    os.environ["ROS_DOMAIN_ID"] = "87"  # away from a robot that runs on this machine
    frames = collect()
    print()
    for number, frame in enumerate(frames, 1):
        print(f"frame {number}: {describe(frame)}")
    out.mkdir(parents=True, exist_ok=True)
    preview = frames[-1]["cdpr/preview"]
    write_png(out / "preview.png", np.asarray(preview.data).reshape(preview.height, preview.width, 3))
    write_ply(out / "cloud.ply", np.frombuffer(frames[-1]["cdpr/points"].data, POINT))
    print(f"wrote {out / 'preview.png'} and {out / 'cloud.ply'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
