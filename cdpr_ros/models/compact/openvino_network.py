"""Runs the compact network on OpenVINO, which is faster than torch on a CPU."""

from __future__ import annotations

import hashlib
import os
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn

from cdpr_ros.core.writing import atomically
from cdpr_ros.models import gate
from cdpr_ros.models.compact.export import INPUT_NAMES, export_onnx
from cdpr_ros.models.compact.inputs import NetworkInput
from cdpr_ros.models.compact.network import Maps

# Importing OpenVINO would report to Intel. Without this package, it uses a stand-in that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402


class OpenVinoNetwork:
    def __init__(self, network: nn.Module) -> None:
        """`network` is in float32 on the CPU."""
        weights = {name: value.detach() for name, value in network.named_parameters()}
        model = _graph(network, weights)
        for parameter in model.get_parameters():
            if (weight := weights.get(parameter.friendly_name)) is not None:
                parameter.output(0).replace(openvino.op.Constant(weight.contiguous().numpy()).output(0))
                model.remove_parameter(parameter)
        model.validate_nodes_and_infer_types()
        options = {
            "INFERENCE_PRECISION_HINT": "f32",  # its bfloat16 would include the last layer, and give depth in steps
            "ENABLE_CPU_PINNING": False,  # the robot's other processes need cores too
        }
        self._request = openvino.Core().compile_model(model, "CPU", options).create_infer_request()
        self._lock = Lock()

    def __call__(self, inputs: NetworkInput) -> Maps:
        arrays = {name: each.contiguous().numpy() for name, each in zip(INPUT_NAMES, inputs, strict=True)}
        with self._lock:
            return Maps._make(map(torch.from_numpy, self._request.infer(arrays, share_inputs=True).to_tuple()))


def _graph(network: nn.Module, weights: dict[str, Tensor]) -> Any:
    """Exporting takes half a minute. So the graph is kept, without weights, and then serves every checkpoint."""
    sources = [*sorted(Path(__file__).parent.glob("*.py")), Path(gate.__file__)]
    versions = [metadata.version(name) for name in ("torch", "transformers")]
    shapes = [(name, tuple(weight.shape)) for name, weight in weights.items()]
    key = hashlib.sha256(repr([versions, shapes, [path.read_bytes() for path in sources]]).encode()).hexdigest()
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cdpr_ros", f"compact-{key[:16]}.onnx")
    with suppress(RuntimeError):  # missing or damaged
        return openvino.Core().read_model(cached)
    with TemporaryDirectory() as scratch:
        export_onnx(network, exported := Path(scratch, cached.name), weights)
        with suppress(OSError), atomically(cached) as file:  # a robot's home may be read-only
            file.write_bytes(exported.read_bytes())
        return openvino.Core().read_model(exported)
