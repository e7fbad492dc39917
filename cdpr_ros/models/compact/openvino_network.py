"""Runs the compact network on OpenVINO, which is faster than torch on a CPU."""

from __future__ import annotations

import hashlib
import inspect
import os
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn

from cdpr_ros.core.writing import atomically
from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.export import INPUT_NAMES, export_onnx
from cdpr_ros.models.compact.inputs import NetworkInput
from cdpr_ros.models.compact.network import Maps
from cdpr_ros.models.compact.quantization import Ranges
from cdpr_ros.models.gate import Gate
from cdpr_ros.models.openvino_graphs import compile_graph, read_graph

_CACHED_SIZES = 4
# These weights stay an input. As a constant they would be resized while compiling, by code that takes seconds.
_POSITIONS = "backbone.pretrained.embeddings.position_embeddings"


class OpenVinoNetwork:
    def __init__(self, network: nn.Module, ranges: Ranges) -> None:
        """`network` is in float32 on the CPU. The layers that have `ranges` run in int8."""
        weights = {name: value.detach() for name, value in network.named_parameters()}
        graph, self._positions = _graph(network, weights), weights.pop(_POSITIONS).numpy()
        self._request_for = lru_cache(_CACHED_SIZES)(
            lambda *shapes: compile_graph(graph, dict(zip(INPUT_NAMES, shapes, strict=True)), weights, ranges)
        )
        self._lock = Lock()

    def __call__(self, inputs: NetworkInput) -> Maps:
        arrays = {name: each.contiguous().numpy() for name, each in zip(INPUT_NAMES, inputs, strict=True)}
        with self._lock:
            request = self._request_for(*(array.shape for array in arrays.values()))
            maps = request.infer(arrays | {_POSITIONS: self._positions}, share_inputs=True).to_tuple()
        return Maps._make(map(torch.from_numpy, maps))


def _graph(network: nn.Module, weights: dict[str, Tensor]) -> Any:
    """Exporting takes half a minute. So the graph is kept, without weights, and then serves every checkpoint."""
    sources = [Path(inspect.getfile(part)) for part in (Gate, Backbone, NetworkInput, Maps, export_onnx)]
    versions = [metadata.version(name) for name in ("torch", "transformers")]
    shapes = [(name, tuple(weight.shape)) for name, weight in weights.items()]
    key = hashlib.sha256(repr([versions, shapes, [path.read_bytes() for path in sources]]).encode()).hexdigest()
    cached = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cdpr_ros", f"compact-{key[:16]}.onnx")
    with suppress(RuntimeError):  # missing or damaged
        return read_graph(cached)
    with TemporaryDirectory() as scratch:
        export_onnx(network, exported := Path(scratch, cached.name), weights)
        with suppress(OSError), atomically(cached) as file:  # a robot's home may be read-only
            file.write_bytes(exported.read_bytes())
        return read_graph(exported)
