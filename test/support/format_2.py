"""A compact checkpoint in format 2 with seeded weights, and a picture to run it on."""

import json

import numpy as np
from safetensors.numpy import save_file


def write_checkpoint(folder, layout):
    """`layout` holds the config and the tensors' shapes, as the release that wrote format 2 had them."""
    rng = np.random.RandomState(0)  # whose numbers never change between NumPy's versions
    weights = {}
    for name, shape in layout["shapes"].items():
        is_gain = len(shape) <= 1 and not name.endswith(("bias", "mean"))
        weights[name] = np.array(is_gain + rng.normal(0, 0.3, shape) / np.prod(shape[1:] or [9]) ** 0.5, "f4")
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(layout["config"]))


def mosaic():
    cells = np.random.RandomState(1).uniform(40, 150, (12, 16)).repeat(16, 0).repeat(16, 1)
    return (cells * np.tile([[0.8, 1.1], [0.9, 1.2]], (96, 128))).astype(np.uint8)
