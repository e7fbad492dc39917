"""Compiles an ONNX graph for OpenVINO, with its large layers in int8."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from cdpr_ros.models.runtime import cpu_flags

# Importing OpenVINO would report to Intel. Without this package, it uses a stand-in that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402
from openvino import opset13 as operations  # noqa: E402

_OPTIONS = {
    "INFERENCE_PRECISION_HINT": "f32",  # its bfloat16 would include the last layer, and give depth in steps
    "ENABLE_CPU_PINNING": False,  # the robot's other processes need cores too
}
_WEIGHT_STEPS = 100  # with all 127, sums of two products too often saturate on a CPU without VNNI
_SMOOTHING = 0.4


def compiler_identity() -> list[str]:
    """A compiled graph is of use only where this is the same."""
    return [openvino.get_version(), openvino.Core().get_property("CPU", "FULL_DEVICE_NAME"), cpu_flags()]


def inference_request(compiled: bytes) -> Any:
    return openvino.Core().import_model(compiled, "CPU", _OPTIONS).create_infer_request()


def compile_graph(
    onnx: bytes, shapes: Mapping[str, tuple[int, ...]], weights: Mapping[str, Tensor], ranges: Mapping[str, Tensor]
) -> bytes:
    """For inputs of these `shapes`, since a graph for any shape takes a fifth longer to run.

    The inputs that `weights` names become constants. The layers whose weights have `ranges` run in int8.
    """
    graph = openvino.Core().read_model(onnx)
    graph.reshape(dict(shapes))
    for parameter in graph.get_parameters():
        if (name := parameter.friendly_name) in weights:
            weight = weights[name].contiguous().numpy()
            if name in ranges:
                quantize = _quantize_linear if weight.ndim == 2 else _quantize_convolution
                quantize(_reader(parameter), weight, ranges[name].numpy())
            else:
                parameter.output(0).replace(openvino.op.Constant(weight).output(0))
            graph.remove_parameter(parameter)
    graph.validate_nodes_and_infer_types()
    return openvino.Core().compile_model(graph, "CPU", _OPTIONS).export_model().getvalue()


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
    lowest = min((ranges / gains).min(), 0)
    step = ((ranges / gains).max() - lowest) / 255
    low, high = (step * (np.round(lowest / step) + np.array([0, 255]))).astype(np.float32)
    return operations.fake_quantize(values, low * gains, high * gains, low, high, 256), gains


def _int8_kernel(weight: np.ndarray) -> Any:
    steps = np.abs(weight).max((1, 2, 3), keepdims=True).clip(1e-12) / _WEIGHT_STEPS
    counts = openvino.op.Constant(np.round(weight / steps).astype(np.int8, order="C"))
    return operations.multiply(operations.convert(counts, "f32"), steps)


def _reader(node: Any) -> Any:
    """The one operation that uses a node's result. A linear layer's weights may be transposed on their way."""
    [reader] = (target.get_node() for target in node.output(0).get_target_inputs())
    return _reader(reader) if reader.get_type_name() == "Transpose" else reader
