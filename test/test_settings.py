import runpy
from pathlib import Path

import pytest
import yaml

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.options import read_config
from cdpr_ros.core.settings import BagSettings, NodeSettings, Settings

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("typed", ["0 0 -1 0.5", "[0, 0, -1, 0.5]", " 0,0,-1,5e-1\r\n", [0, 0, -1, 0.5]])
def test_a_plane_is_read_however_it_is_typed(typed):
    assert Settings(table_plane=typed).table_plane == (0, 0, -1, 0.5)


def test_a_number_in_the_form_that_yaml_takes_for_text_is_read():
    assert Settings.from_mapping(yaml.safe_load("marker_size_m: 5e-2")).marker_size_m == 0.05


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ancor": "plane"}, "did you mean 'anchor'"),
        ({"anchor": "table"}, "one of auto, depth"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": True}, "whole number"),
        ({"min_confidence": float("nan")}, "from 0 to 1"),
        ({"table_plane": "0 0 1"}, "4 numbers"),
        ({"table_plane": "0 0 nan 1"}, "4 numbers"),
        ({"output_size": "half"}, "auto, full or a number"),
        ({"depth_pose": [0.1, 0, 0, 0, 0, 0, 0]}, "unit quaternion"),
    ],
)
def test_a_wrong_setting_says_what_is_allowed(values, message):
    with pytest.raises(SettingError, match=message):
        NodeSettings.from_mapping(values)


def test_the_reference_page_and_the_default_config_are_current():
    for path, write in runpy.run_path(ROOT / "tools" / "write_reference.py")["FILES"].items():
        assert path.read_text() == write(), "run tools/write_reference.py"
    defaults = yaml.safe_load((ROOT / "config" / "default.yaml").read_text())["/**"]["ros__parameters"]
    assert NodeSettings.from_mapping(defaults) == NodeSettings()


@pytest.mark.parametrize("path", sorted((ROOT / "config" / "cameras").iterdir()), ids=lambda path: path.stem)
def test_a_preset_holds_valid_settings_also_when_saved_on_windows(path, tmp_path):
    copy = tmp_path / path.name
    copy.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert BagSettings.from_mapping(read_config(copy)).image_topic.startswith("/")
    assert read_config(copy) == read_config(path)
