"""Write the settings page and the default config from `cdpr_ros/core/settings.py`."""

import json
import textwrap
from pathlib import Path

from cdpr_ros.core.settings import BagSettings, NodeSettings, RawFormat, RecordingSettings, Settings, StreamSettings

ROOT = Path(__file__).resolve().parents[1]

PAGE_HEAD = """\
<!-- Written by tools/write_reference.py. -->
# Settings

Each setting of the node is a ROS parameter and a launch argument (`anchor:=plane`). Its topics are
[launch arguments](topics.md#launch-arguments) only, and cannot be set in `params_file`. Live settings can be changed
with `ros2 param set` while the node runs, and the others only while it is unconfigured.

A setting is also a flag (`--output-size full`) of the commands in the heading of its table. As a flag, a list takes no
quotes (`--table-plane 0 0 -1 0.6`), and `--no-` turns a switch off (`--no-white-balance`). `cdpr check`, `dereflect`
and `fetch` accept a few more settings; see their `--help`.
"""
GROUPS = {
    "Raw format: the node, `read_frame`, and every command but `fetch`, `export`, `render` and `synthesize`": RawFormat,
    "Estimation: the node, `cdpr infer`, `bag`, `scan`, `eval`, and `Estimator`": Settings,
    "Messages: the node, `cdpr bag`, and `scan` except for the last three": StreamSettings,
    "The node only": NodeSettings,
    "Reading a bag: `cdpr bag` and `scan`": RecordingSettings,
    "`cdpr bag` only": BagSettings,
}


def page() -> str:
    text, listed = PAGE_HEAD, set()
    for title, group in GROUPS.items():
        options = {name: rules for name, rules in group.options() if name not in listed}
        listed |= options.keys()
        text += f"\n## {title}\n\n| Name | Default | Allowed | Live | Meaning |\n|---|---|---|---|---|\n"
        for name, rules in options.items():
            default = "" if rules.default in ("", ()) else f"`{json.dumps(rules.default).strip(chr(34))}`"
            text += f"| `{name}` | {default} | {rules.allowed} | {'yes' if rules.live else ''} | {rules.help} |\n"
    return text


def config() -> str:
    text = "# The defaults, written by tools/write_reference.py. Copy this file and pass it as params_file.\n"
    text += "/**:\n  ros__parameters:"
    for name, rules in NodeSettings.options():
        comment = rules.help + (f" Allowed: {rules.allowed}." if rules.allowed else "")
        text += "\n" + textwrap.fill(comment, 110, initial_indent="    # ", subsequent_indent="    # ")
        text += f"\n    {name}: {json.dumps('' if rules.default == () else rules.default)}\n"
    return text


FILES = {ROOT / "docs" / "settings.md": page, ROOT / "config" / "default.yaml": config}

if __name__ == "__main__":
    for path, write in FILES.items():
        path.write_text(write())
