"""The compact network as an ONNX model, for one image whose sides are multiples of 16."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.func import functional_call

from cdpr_ros.core.writing import atomically
from cdpr_ros.models.compact.backbone import CELL
from cdpr_ros.models.compact.inputs import NetworkInput, network_input
from cdpr_ros.models.compact.network import Maps

INPUT_NAMES = [f"{name}_input" for name in NetworkInput._fields]  # "view" alone is the name of an operation
_OPSET = 18
_MAX_CELLS = 2048 // CELL


class _Flat(nn.Module):
    def __init__(self, network: nn.Module, weight_names: list[str]) -> None:
        super().__init__()
        self.network, self._weight_names = network, weight_names

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs, weights = NetworkInput(*tensors[: len(INPUT_NAMES)]), tensors[len(INPUT_NAMES) :]
        return tuple(functional_call(self.network, dict(zip(self._weight_names, weights, strict=True)), (inputs,)))


def export_onnx(network: nn.Module, path: Path, open_weights: Mapping[str, Tensor] | None = None) -> None:
    """`network` is in float32 on the CPU. The model's inputs are those of `NetworkInput`, and its outputs `Maps`.

    The `open_weights` become inputs too, and are left out of the file.
    """
    maps, weights = torch.rand(1, 3, 5 * CELL, 7 * CELL), dict(open_weights or {})
    example = network_input(maps, maps, torch.ones(1, dtype=torch.bool), maps, torch.ones(1, 4), maps[:, :1])
    rows, columns = (torch.export.Dim(name, min=2, max=_MAX_CELLS) for name in ("rows", "columns"))
    by_width = {7 * CELL: {2: CELL * rows, 3: CELL * columns}, 7: {2: rows, 3: columns}}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), atomically(path) as file:
        warnings.simplefilter("ignore")  # about torch's own internals
        torch.onnx.export(
            _Flat(network, list(weights)).eval(),
            tuple(each.clone(memory_format=torch.contiguous_format) for each in (*example, *weights.values())),
            file,
            input_names=[*INPUT_NAMES, *weights],
            output_names=Maps._fields,
            dynamic_shapes=((*(by_width.get(each.shape[-1]) for each in example), *[None] * len(weights)),),
            opset_version=_OPSET,
            dynamo=True,
            external_data=False,
            verbose=False,
        )
