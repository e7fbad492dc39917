"""Feeds the node 5 MB frames at 20 Hz, with bad frames and driver restarts, and watches its delay and memory."""

import copy
import itertools
import sys
import time
from argparse import ArgumentParser
from statistics import median

from measuring import rendered_frame
from rclpy.qos import qos_profile_sensor_data
from rig import Rig, messages_of, running_node
from sensor_msgs.msg import Image

PERIOD_S = 0.05
BAD_EVERY = 37
ROUND_S = 30


def feed(rig: Rig, good: dict, bad: dict) -> int:
    end = time.monotonic() + ROUND_S
    for sent in itertools.count(1):
        start = time.monotonic()
        rig.send(good if sent % BAD_EVERY else bad)
        rig.pause(PERIOD_S - (time.monotonic() - start))
        if start > end:
            return sent
    raise AssertionError


def restart_driver(rig: Rig, best_effort: bool) -> None:
    rig.peer.destroy_publisher(rig.publishers["image_raw"])
    rig.pause(0.5)
    qos = qos_profile_sensor_data if best_effort else 5
    rig.publishers["image_raw"] = rig.peer.create_publisher(Image, "image_raw", qos)
    rig.pause(1)


def main(minutes: float) -> bool:
    good = messages_of(rendered_frame("2448 x 2048"))
    bad = copy.deepcopy(good)
    bad["image_raw"].encoding = "mono16"
    rounds, sent = [], 0
    with running_node() as rig:
        for number in range(max(4, round(minutes * 60 / ROUND_S))):
            restart_driver(rig, best_effort=number % 2 == 1)
            rig.delays_ms.clear()
            sent += feed(rig, good, bad)
            rig.pause(1.5)
            rounds.append((median(rig.delays_ms), rig.process.memory_info().rss / 1e6))
            print(f"round {number + 1}: {len(rig.delays_ms)} clouds, {rounds[-1][0]:.0f} ms, {rounds[-1][1]:.0f} MB")
        status = rig.status
    fates = status.frames_processed, status.frames_skipped, status.frames_rejected
    print(f"sent {sent}, received {status.frames_received}; processed, skipped and rejected: {fates}")

    delays_ms, memory_mb = zip(*rounds[2:], strict=True)  # after one round with each kind of driver
    half = len(delays_ms) // 2
    growth, spread = median(delays_ms[half:]) / median(delays_ms[:half]) - 1, max(memory_mb) / min(memory_mb) - 1
    print(f"delay in the second half: {growth:+.1%}; memory varies by {spread:.1%}")
    return sent == status.frames_received == sum(fates) and growth < 0.1 and spread < 0.05


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    sys.exit(not main(parser.parse_args().minutes))
