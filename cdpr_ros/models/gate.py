"""CDPR's learned gate."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class Gate(nn.Module):
    """Predicts, for each cell, the weight of the polarization features relative to the RGB features.

    Layer names and default widths are those of the authors' `confidence_predictor.pth`.
    """

    def __init__(self, channels: int = 4, widths: tuple[int, ...] = (64, 128, 64)) -> None:
        super().__init__()
        self.encoder = nn.Sequential()
        for inputs, outputs in zip((2 * channels, *widths), widths, strict=False):
            self.encoder.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU()])
        self.final = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, rgb: Tensor, polarization: Tensor) -> Tensor:
        """Maps two (B, C, H, W) encodings to the weight (B, 1, H, W), for `torch.lerp(rgb, polarization, weight)`."""
        return torch.sigmoid(self.final(self.encoder(torch.cat([rgb, polarization], 1))))
