"""Runs the compact network on OpenVINO, which is faster than torch on a CPU."""

from __future__ import annotations

import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cdpr_ros.core.writing import atomically
from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.export import INPUT_NAMES, export_onnx
from cdpr_ros.models.compact.inputs import NetworkInput
from cdpr_ros.models.compact.network import Maps
from cdpr_ros.models.compact.quantization import Ranges
from cdpr_ros.models.gate import Gate

# Importing OpenVINO would report to Intel. Without this package, it uses a stand-in that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402
from openvino import opset13 as operations  # noqa: E402

_OPTIONS = {
    "INFERENCE_PRECISION_HINT": "f32",  # its bfloat16 would include the last layer, and give depth in steps
    "ENABLE_CPU_PINNING": False,  # the robot's other processes need cores too
}
_CACHED_SIZES = 4
# These weights stay an input. As a constant they would be resized while compiling, by code that takes seconds.
_POSITIONS = "backbone.pretrained.embeddings.position_embeddings"
_WEIGHT_STEPS = 100  # with all 127, sums of two products too often saturate on a CPU without VNNI
_SMOOTHING = 0.4


class OpenVinoNetwork:
    def __init__(self, network: nn.Module, ranges: Ranges) -> None:
        """`network` is in float32 on the CPU. The layers that have `ranges` run in int8."""
        self._weights = {name: value.detach() for name, value in network.named_parameters()}
        self._model, self._ranges = _graph(network, self._weights), ranges
        self._request_for = lru_cache(_CACHED_SIZES)(self._compile)
        self._lock = Lock()

    def __call__(self, inputs: NetworkInput) -> Maps:
        arrays = {name: each.contiguous().numpy() for name, each in zip(INPUT_NAMES, inputs, strict=True)}
        arrays[_POSITIONS] = self._weights[_POSITIONS].numpy()
        with self._lock:
            request = self._request_for(tuple(tuple(each.shape) for each in inputs))
            return Maps._make(map(torch.from_numpy, request.infer(arrays, share_inputs=True).to_tuple()))

    def _compile(self, shapes: tuple[tuple[int, ...], ...]) -> Any:
        """This takes seconds for each image size, and runs a sixth faster than one graph for all sizes."""
        model = self._model.clone()
        model.reshape(dict(zip(INPUT_NAMES, shapes, strict=True)))
        for parameter in model.get_parameters():
            if (name := parameter.friendly_name) in self._weights and name != _POSITIONS:
                weight = self._weights[name].contiguous().numpy()
                if name in self._ranges:
                    quantize = _quantize_linear if weight.ndim == 2 else _quantize_convolution
                    quantize(_reader(parameter), weight, self._ranges[name].numpy())
                else:
                    parameter.output(0).replace(openvino.op.Constant(weight).output(0))
                model.remove_parameter(parameter)
        model.validate_nodes_and_infer_types()
        return openvino.Core().compile_model(model, "CPU", _OPTIONS).create_infer_request()


def _quantize_convolution(layer: Any, weight: np.ndarray, ranges: np.ndarray) -> None:
    maps, gains = _uint8(layer.input_value(0), ranges[..., None, None])
    layer.set_arguments([maps.output(0), _int8_kernel(weight * gains).output(0)])


def _quantize_linear(product: Any, weight: np.ndarray, ranges: np.ndarray) -> None:
    """It becomes a 1 x 1 convolution, which in int8 is twice as fast as OpenVINO's matrix product."""
    addition, (tokens, gains) = _reader(product), _uint8(product.input_value(0), ranges)
    maps = operations.transpose(operations.unsqueeze(tokens, 1), [0, 3, 1, 2])
    maps = operations.convolution(maps, _int8_kernel((weight * gains)[..., None, None]), [1, 1], [0, 0], [0, 0], [1, 1])
    maps = operations.add(maps, operations.reshape(addition.input_value(1), [1, -1, 1, 1], False))
    addition.output(0).replace(operations.squeeze(operations.transpose(maps, [0, 2, 3, 1]), 1).output(0))


def _uint8(values: Any, ranges: np.ndarray) -> tuple[Any, np.ndarray]:
    """`values / gains` in 256 steps, of which one is exactly zero, and those gains for each channel.

    As in SmoothQuant: a few channels are far larger than the rest, so the weights take over a part of that spread.
    """
    largest = np.abs(ranges).max(0)
    gains = largest.clip(0.01 * largest.max()) ** _SMOOTHING
    lowest = min((ranges / gains).min(), np.float32(0))
    step = ((ranges / gains).max() - lowest) / 255
    low = step * np.round(lowest / step)
    high = low + 255 * step
    return operations.fake_quantize(values, low * gains, high * gains, low, high, 256), gains


def _int8_kernel(weight: np.ndarray) -> Any:
    steps = np.abs(weight).max((1, 2, 3), keepdims=True).clip(1e-12) / _WEIGHT_STEPS
    counts = openvino.op.Constant(np.round(weight / steps).astype(np.int8, order="C"))
    return operations.multiply(operations.convert(counts, "f32"), steps)


def _reader(node: Any) -> Any:
    [target] = node.output(0).get_target_inputs()
    return target.get_node()


def _graph(network: nn.Module, weights: dict[str, Tensor]) -> Any:
    """Exporting takes half a minute. So the graph is kept, without weights, and then serves every checkpoint."""
    sources = [Path(inspect.getfile(part)) for part in (Gate, Backbone, NetworkInput, Maps, export_onnx)]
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
