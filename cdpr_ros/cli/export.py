"""Write a compact model's network as an ONNX file, for TensorRT or another runtime."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from cdpr_ros.core.errors import SettingError
from cdpr_ros.core.writing import require_new


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="FILE", help="The ONNX file to write.")
    parser.add_argument("--model", default="compact", help="compact, or the folder or hub name of such a model.")


def run(arguments: Namespace) -> int:
    require_new(arguments.out)
    if not find_spec("onnxscript"):
        raise SettingError("export needs onnxscript; install the onnx extra, as docs/install.md says")

    from cdpr_ros.models.compact.checkpoint import BUNDLED, Checkpoint
    from cdpr_ros.models.compact.export import export_onnx
    from cdpr_ros.models.hub import load_named

    network = load_named(
        arguments.model, lambda folder: Checkpoint.read(folder).inference_network(), {"compact": BUNDLED}
    )
    export_onnx(network, arguments.out)
    print(f"{arguments.out}: {arguments.out.stat().st_size / 1e6:.0f} MB")
    return 0
