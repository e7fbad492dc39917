import os
from pathlib import Path

import pytest

from cdpr_ros import Estimator
from support.demo_bag import read_demo_frames

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 60)


@pytest.fixture(scope="session")
def data():
    """Real frames and validation scenes that are too large, or not ours, to ship."""
    if "CDPR_TEST_DATA" not in os.environ:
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
    return read_demo_frames()[1]
