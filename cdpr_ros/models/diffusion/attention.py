"""Self-attention for CPUs that have bfloat16 but no AMX, on which torch's own kernel is three times slower."""

from __future__ import annotations

from typing import Any

import torch
from diffusers.models.attention_processor import Attention
from torch import Tensor, nn

_CACHED_SCORES = 2**21


def use_chunked_attention(network: nn.Module) -> None:
    """`network` has self-attention only."""
    for layer in network.modules():
        if isinstance(layer, Attention):
            layer.set_processor(_ChunkedAttention())


class _ChunkedAttention:
    def __call__(self, layer: Any, maps: Tensor, *_: Any, temb: None = None, **__: Any) -> Tensor:
        """`maps` are a U-Net's tokens (B, N, C), or an autoencoder's (B, C, H, W)."""
        tokens = maps if maps.ndim == 3 else layer.group_norm(maps).flatten(2).mT
        queries, keys, values = (layer.head_to_batch_dim(to(tokens)) for to in (layer.to_q, layer.to_k, layer.to_v))
        heads = torch.stack(
            [_chunked_attention(*head) for head in zip(layer.scale * queries, keys, values, strict=True)]
        )
        tokens = layer.to_out[0](layer.batch_to_head_dim(heads))
        return tokens if maps.ndim == 3 else (maps + tokens.mT.view_as(maps)) / layer.rescale_output_factor


def _chunked_attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    chunks = queries.split(max(64, _CACHED_SCORES // len(keys)))
    return torch.cat([(chunk @ keys.T).softmax(-1) @ values for chunk in chunks])
