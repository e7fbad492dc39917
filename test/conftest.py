import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cdpr_ros import Estimator

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # as Humble always does
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 60)


@pytest.fixture(scope="session")
def data():
    """Real frames and validation scenes that are too large, or not ours, to ship."""
    if not os.environ.get("CDPR_TEST_DATA"):
        pytest.skip("CDPR_TEST_DATA is not set")
    return Path(os.environ["CDPR_TEST_DATA"])


@pytest.fixture(scope="session")
def golden():
    return Path(__file__).parent / "data" / "golden"


@pytest.fixture(scope="session")
def compact():
    return Estimator(model="compact")


@pytest.fixture(scope="session")
def demo():
    from support.demo_bag import read_demo_frames  # the GPU tests do without rosbags

    return read_demo_frames()[1]


@pytest.fixture
def launch_two():
    """Runs Python in two processes that meet on the loopback interface, as `accelerate launch` would start them."""

    def launch(*arguments):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
        shared = os.environ | meeting | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        processes = [
            subprocess.Popen([sys.executable, *arguments], env=shared | {"RANK": rank, "LOCAL_RANK": rank})
            for rank in "01"
        ]
        try:
            assert [process.wait(300) for process in processes] == [0, 0]
        finally:
            for process in processes:
                process.kill()

    return launch
