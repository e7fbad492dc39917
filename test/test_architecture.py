import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "cdpr_ros"

# Each may import only from its own row and the rows above.
LAYERS = [
    {"errors", "resampling", "pairing", "gpu", "memory", "writing", "__version__"},
    {"options", "prediction"},
    {"settings", "camera"},
    {"frame"},
    {"polarization", "geometry"},
    {"models", "estimate"},
    {"estimator", "io"},
    {"stream"},
    {"ros", "msg", "srv", "training", "offline", "calibration"},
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
    upward = [(part, name) for part, name in imports() if name[0] == "cdpr_ros" and RANK[name[1]] > RANK[part]]
    assert not upward


def test_only_the_ros_folder_imports_ros():
    assert {
        part for part, name in imports() if name[0].startswith(("rcl", "ament", "tf2")) or name[0].endswith("_msgs")
    } == {"ros"}


def test_help_does_not_wait_for_torch():
    code = "import sys, cdpr_ros.cli.main; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
