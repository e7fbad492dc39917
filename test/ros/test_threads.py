import os
import subprocess
import sys
from pathlib import Path

import pytest
from ament_index_python import get_package_prefix

from support.bags import CDPR

NODE = [Path(get_package_prefix("cdpr_ros"), "lib", "cdpr_ros", "depth_node"), "--ros-args", "-p", "device:=none"]


@pytest.mark.parametrize("command", [NODE, [sys.executable, *CDPR, "check", "no_such_frame.png"]])
def test_openmp_is_told_not_to_spin_before_it_starts(command):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    result = subprocess.run(command, env=environment | {"OMP_DISPLAY_ENV": "verbose"}, capture_output=True, text=True)
    assert "GOMP_SPINCOUNT = '3000'" in result.stderr
