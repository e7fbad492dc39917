"""Replay the bundled bag through the installed node and report what comes back over DDS. Then scan it."""

import json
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

from cdpr_ros.cli.main import main as cdpr
from cdpr_ros.geometry.cloud import POINT
from cdpr_ros.io.files.images import write_png
from cdpr_ros.io.files.results import write_ply
from cdpr_ros.io.messages.decoding import depth_m_from_image, stamp_ns
from cdpr_ros.msg import Objects, Status

BAG = get_package_share_path("cdpr_ros") / "demo" / "glassware"
FRAMES = 3
TIMEOUT_S = 600  # the first run downloads the backbone
TOPICS = {
    "cdpr/points": PointCloud2,
    "cdpr/depth": Image,
    "cdpr/objects": Objects,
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
        processes = (
            start(stack, "depth_node", "-p", "model:=compact"),
            start(stack, "play_bag", "-p", f"bag:={BAG}", "-p", "loop:=true"),
        )
        deadline = time.monotonic() + TIMEOUT_S
        while sum(len(frame) == len(TOPICS) for frame in frames.values()) < FRAMES:
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                sys.exit("The demo got no clouds; the log above says why.")
            rclpy.spin_once(listener, timeout_sec=0.1)
    return [frames[stamp] for stamp in sorted(frames)]


def glass_error_mm(frame: dict[str, Any], depth_m: np.ndarray) -> float:
    errors_m = abs(np.where(depth_m > 0, depth_m, np.nan) - depth_m_from_image(frame["truth/depth"]))
    return 1e3 * float(np.nanmean(errors_m.ravel()[true_glass(frame)]))


def true_glass(frame: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(frame["truth/material"].data, np.uint8) == 255


def describe(frame: dict[str, Any]) -> str:
    ours, sensor = (depth_m_from_image(frame[topic]) for topic in ("cdpr/depth", "anchor/depth"))
    points = np.isfinite(np.frombuffer(frame["cdpr/points"].data, POINT)["z"]).sum()
    missed, objects = (sensor.ravel()[true_glass(frame)] == 0).mean(), frame["cdpr/objects"].objects
    return (
        f"{points} points and {len(objects)} objects in {frame['cdpr/status'].latency_ms:.0f} ms. Error on glass: "
        f"{glass_error_mm(frame, ours):.0f} mm; the depth camera has {glass_error_mm(frame, sensor):.0f} mm "
        f"and misses {missed:.0%} of it."
    )


def scan(out: Path, frames: list[dict[str, Any]]) -> None:
    """The same three frames as one scan, with the poses from the bag's TF."""
    if cdpr(["scan", str(BAG), "--pose-frame", "base_link", "--out", str(out)]):
        sys.exit("The scan failed; the log above says why.")
    for each in json.loads((out / "scene" / "objects.json").read_text()):
        sizes_mm = (f"{1e3 * each[name]:.0f} mm" for name in ("length_m", "diameter_m", "margin_m"))
        top = "open" if each["is_open"] else "closed"
        print("  object {}: {} long, {} wide, with a margin of {}, {}".format(each["id"], *sizes_mm, top))
    errors_mm = [
        glass_error_mm(frame, np.load(out / f"{number:06}" / "depth.npy")) for number, frame in enumerate(frames)
    ]
    print(f"Error on glass after the scan: {np.mean(errors_mm):.0f} mm")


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
    print(f"wrote {out / 'preview.png'} and {out / 'cloud.ply'}\n")
    scan(out / "scan", frames)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
