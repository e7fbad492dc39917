"""Fast allocation of large images, and fast copies from a GPU."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def to_numpy(values: Tensor) -> np.ndarray:
    """Copies through pinned (page-locked) memory, which is several times faster."""
    array = values.contiguous().to("cpu", non_blocking=True).numpy()
    if values.is_cuda:
        torch.cuda.current_stream(values.device).synchronize()
    return array


def empty(*shape: int, device: torch.device) -> Tensor:
    """An uninitialized float32 tensor.

    On a CPU, NumPy allocates it: its huge pages make the first write to a large image twice as fast.
    """
    return torch.from_numpy(np.empty(shape, np.float32)) if device.type == "cpu" else torch.empty(shape, device=device)
