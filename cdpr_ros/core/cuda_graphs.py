"""Runs a function as one CUDA graph, because at camera rate launching kernels takes longer than running them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from threading import RLock
from typing import Any, TypeVar, cast
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

from cdpr_ros.core.errors import ModelError

Function = TypeVar("Function", bound=Callable[..., Any])

_MAX_CACHED_GRAPHS = 4
_lock = RLock()  # a captured graph has only one set of input and output buffers
_graphs: WeakSet[torch.cuda.CUDAGraph] = WeakSet()  # they run one at a time, so they can share their memory
_failures: list[str] = []
_is_on = ContextVar("cuda_graphs", default=False)


@contextmanager
def recording_graphs(is_on: bool) -> Iterator[None]:
    """Outside this context, functions that are marked `cuda_graphed` run as they are."""
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)


def cuda_graphed(function: Function) -> Function:
    """From its second call with the same shapes, launch all of `function`'s kernels as one CUDA graph.

    `function` must take and return only tensors and hashable values, or tuples of them. It must not copy a value
    to the CPU. Any tensor that it uses and that may be freed later must be passed as an argument.
    """
    graph_for: Callable[[Hashable], _CapturedGraph] = lru_cache(_MAX_CACHED_GRAPHS)(lambda _: _CapturedGraph(function))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        leaves, _ = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        if not (tensors[0].is_cuda and _is_on.get()):
            return function(*arguments)
        key = tuple((leaf.shape, leaf.dtype, leaf.device) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        with _lock, torch.inference_mode(), torch.cuda.device(tensors[0].device):
            return graph_for(key).run(arguments, tensors)

    return cast(Function, call)


class _CapturedGraph:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._calls = function, 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def run(self, arguments: tuple[Any, ...], tensors: list[Tensor]) -> Any:
        self._calls += 1
        if self._calls == 2 and not _failures:
            try:
                self._capture(tree_map_only(Tensor, torch.clone, arguments))
            except RuntimeError as error:
                _failures.append(str(error))
        if _failures:  # torch's allocator may be left in a bad state, so nothing more is computed
            raise ModelError(f"a CUDA graph failed ({_failures[0]}); restart with cuda_graphs set to false")
        if not self._graph:
            return self._function(*arguments)
        for buffer, tensor in zip(self._inputs, tensors, strict=True):
            buffer.copy_(tensor)
        self._graph.replay()
        return tree_map_only(Tensor, torch.clone, self._outputs)

    def _capture(self, arguments: tuple[Any, ...]) -> None:
        graph, stream = torch.cuda.CUDAGraph(), _capture_stream(torch.cuda.current_device())
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._function(*arguments)  # warm-up: cuBLAS and cuDNN initialize per thread, and cannot during capture
            with torch.cuda.graph(
                graph,
                pool=next((each.pool() for each in _graphs), None),
                stream=stream,
                capture_error_mode="thread_local",
            ):
                self._outputs = self._function(*arguments)
        self._inputs = [leaf for leaf in tree_flatten(arguments)[0] if isinstance(leaf, Tensor)]
        self._graph = graph
        _graphs.add(graph)


@cache
def _capture_stream(device: int) -> torch.cuda.Stream:
    """Graphs reuse each other's memory only if they were captured on the same stream."""
    return torch.cuda.Stream(device)
