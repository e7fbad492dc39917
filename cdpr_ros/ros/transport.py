"""Configures DDS for messages of several megabytes."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from ament_index_python import get_package_share_path
from rclpy.utilities import get_rmw_implementation_identifier

_PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_DEFAULT_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# CYCLONEDDS_URI is a list, so this adds to the user's configuration and does not replace it.
_CYCLONE_FIX = (
    "sudo sysctl -w net.core.rmem_max=67108864 && export CYCLONEDDS_URI=${CYCLONEDDS_URI:+$CYCLONEDDS_URI,}"
    """'<Internal><SocketReceiveBufferSize min="32MB"/></Internal>'"""
)


def use_large_message_profile() -> None:
    """Call before `rclpy.init`. Does nothing if the user has chosen a Fast DDS profile or its transports."""
    is_chosen = any(map(os.environ.get, [*_PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"]))
    if not is_chosen and not any(map(os.path.exists, _DEFAULT_FILES)):
        os.environ.update(dict.fromkeys(_PROFILE_VARIABLES, str(_profile())))


def large_frame_advice() -> str:
    cause = "The default transport loses large best-effort frames. Make the driver publish reliably, or"
    if "cyclone" in get_rmw_implementation_identifier():
        return f"{cause} restart this node after: {_CYCLONE_FIX}"
    return f"{cause} start the driver after: export {_PROFILE_VARIABLES[0]}={shlex.quote(str(_profile()))}"


def _profile() -> Path:
    # Each ROS distribution reads its own variable for localhost-only discovery. If only the other variable
    # is set, the localhost profile would disable UDP completely.
    distro = os.environ.get("ROS_DISTRO", "jazzy")
    by_range = distro != "humble" and os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    local = by_range or (distro in ("humble", "iron", "jazzy") and os.environ.get("ROS_LOCALHOST_ONLY") == "1")
    return Path(get_package_share_path("cdpr_ros"), "config", "fastdds_localhost.xml" if local else "fastdds.xml")
