"""Runs the compact network on OpenVINO, which is faster than torch on a CPU."""

from __future__ import annotations

import inspect
from functools import cached_property, lru_cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import torch
from safetensors.numpy import load
from safetensors.torch import save
from torch import Tensor, nn

from cdpr_ros.core.errors import ModelError
from cdpr_ros.models.cache import LASTING, cache_key, cached
from cdpr_ros.models.compact.backbone import Backbone
from cdpr_ros.models.compact.checkpoint import Checkpoint
from cdpr_ros.models.compact.export import INPUT_NAMES, export_onnx
from cdpr_ros.models.compact.inputs import NetworkInput
from cdpr_ros.models.compact.network import Maps
from cdpr_ros.models.compact.quantization import Ranges
from cdpr_ros.models.gate import Gate
from cdpr_ros.models.openvino_graphs import compile_graph, compiler_identity, inference_request
from cdpr_ros.models.storage import checksum

_LOADED_SIZES = 4
# These weights stay an input. As a constant they would be resized while compiling, by code that takes seconds.
_POSITIONS = "backbone.pretrained.embeddings.position_embeddings"


class OpenVinoNetwork:
    """It is compiled for each size of image, and kept on disk. A later start then needs no network in torch."""

    def __init__(self, checkpoint: Checkpoint, ranges: Ranges) -> None:
        """The layers that have `ranges` run in int8."""
        self._checkpoint, self._ranges, self._lock = checkpoint, ranges, Lock()
        self._request_for = lru_cache(_LOADED_SIZES)(self._load)
        content = checkpoint.config, checksum(checkpoint.weights), checksum(ranges)
        self._name = f"compiled-{cache_key(content, _code(Checkpoint, compile_graph), compiler_identity())}"
        # Unless these weights have run before, this builds the network, and so refuses those that do not fit it.
        self._positions = load(cached(self._name, lambda: save({_POSITIONS: self._graph[1][_POSITIONS]})))

    def __call__(self, inputs: NetworkInput) -> Maps:
        arrays = {name: each.contiguous().numpy() for name, each in zip(INPUT_NAMES, inputs, strict=True)}
        with self._lock:
            request = self._request_for(*(array.shape for array in arrays.values()))
            maps = request.infer(arrays | self._positions, share_inputs=True).to_tuple()
        return Maps._make(map(torch.from_numpy, maps))

    def _load(self, *shapes: tuple[int, ...]) -> Any:
        def compiled() -> bytes:
            onnx, weights = self._graph
            constants = {name: weight for name, weight in weights.items() if name != _POSITIONS}
            return compile_graph(onnx, dict(zip(INPUT_NAMES, shapes, strict=True)), constants, self._ranges)

        try:
            return inference_request(cached(f"{self._name}-{cache_key(shapes)}", compiled))
        except RuntimeError as error:
            raise ModelError(f"OpenVINO cannot compile the model; set backend to torch. {error}") from error

    @cached_property
    def _graph(self) -> tuple[bytes, dict[str, Tensor]]:
        """The graph and its weights. Exporting takes half a minute, so one graph serves every checkpoint."""
        with torch.inference_mode(False):
            network = self._checkpoint.inference_network()
            weights = {name: value.detach() for name, value in network.named_parameters()}
            shapes = [(name, tuple(weight.shape)) for name, weight in weights.items()]
            onnx = cached(f"{LASTING}graph-{cache_key(shapes, _code())}", lambda: _exported(network, weights))
        return onnx, weights


def _code(*parts: Any) -> list[object]:
    """What the exported graph depends on, and the source of further `parts`."""
    parts += (Gate, Backbone, NetworkInput, Maps, export_onnx)
    sources = [Path(inspect.getfile(part)) for part in parts]
    return [*map(metadata.version, ("torch", "transformers")), *map(Path.read_bytes, sources)]


def _exported(network: nn.Module, weights: dict[str, Tensor]) -> bytes:
    with TemporaryDirectory() as scratch:
        export_onnx(network, path := Path(scratch, "compact.onnx"), weights)
        return path.read_bytes()
