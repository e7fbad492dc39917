import os
from pathlib import Path

import pytest

from cdpr_ros.ros.transport import use_large_message_profile

VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {"AMENT_PREFIX_PATH": os.environ["AMENT_PREFIX_PATH"]})


@pytest.mark.parametrize("variable", VARIABLES)
def test_the_users_own_profile_stays_in_charge(variable):
    os.environ[variable] = "mine.xml"
    use_large_message_profile()
    assert {os.environ.get(name) for name in VARIABLES} == {"mine.xml", None}


@pytest.mark.parametrize(("reach", "has_udp"), [("SUBNET", True), ("LOCALHOST", False)])
def test_our_profile_reaches_other_hosts_unless_ros_is_confined(reach, has_udp):
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = reach
    use_large_message_profile()
    assert ("<type>UDPv4</type>" in Path(os.environ[VARIABLES[0]]).read_text()) == has_udp


@pytest.mark.parametrize("transports", ["LARGE_DATA", "UDPv4"])
def test_the_users_choice_of_transports_stays_in_charge(transports):
    os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = transports
    use_large_message_profile()
    assert not os.environ.keys() & VARIABLES


@pytest.mark.parametrize("name", ["DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml"])
def test_a_default_profile_file_stays_in_charge(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name).touch()
    use_large_message_profile()
    assert not os.environ.keys() & VARIABLES
