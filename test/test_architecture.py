import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "cdpr_ros"

# Each may import only from the rows above.
LAYERS = [
    {"core", "__version__", "msg", "srv"},
    {"frame"},
    {"polarization"},
    {"geometry"},
    {"models"},
    {"pipeline"},
    {"io"},
    {"ros", "calibration"},
    {"datasets"},
    {"simulation"},
    {"evaluation"},
    {"training"},
    {"cli", "__init__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}".split(".")) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)


def test_imports_point_one_way():
    across = [(part, name[1]) for part, name in imports() if name[0] == "cdpr_ros" and name[1] != part]
    assert not [(part, other) for part, other in across if RANK[other] >= RANK[part]]


def test_only_the_ros_folder_imports_ros():
    ros = ("rcl", "ament", "tf2", "message_filters", "cv_bridge")
    assert {part for part, name in imports() if name[0].startswith(ros) or name[0].endswith("_msgs")} == {"ros"}


def test_help_does_not_wait_for_torch():
    code = "import sys, cdpr_ros.cli.main; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_each_stage_imports_only_earlier_stages():
    stages = [
        "anchors",
        "anchor_choice",
        "image_quality",
        "observation",
        "inference",
        "metric_view",
        "estimate",
        "estimator",
        "stream",
    ]
    for number, stage in enumerate(stages):
        source = (PACKAGE / "pipeline" / f"{stage}.py").read_text()
        assert not [later for later in stages[number + 1 :] if f"cdpr_ros.pipeline.{later} " in source]
