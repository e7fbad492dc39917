"""The prior: 16 tokens that say, for a 4 x 4 grid over the frame, what is reflection."""

from __future__ import annotations

import torch
from torch import Tensor, nn

GRID = 4
TOKEN_WIDTH = 16
_STEPS = 8


class _Mixer(nn.Module):
    """An MLP-Mixer block: mixes across the tokens, and then across their channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.tokens = nn.Linear(GRID**2, GRID**2)
        nn.init.constant_(self.tokens.weight, 1 / GRID**2)
        self.channels = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.tokens(self.norms[0](tokens).mT).mT
        return tokens + self.channels(self.norms[1](tokens))


class Encoder(nn.Module):
    """Maps (B, C, h, w) of any size to tokens (B, 16, outputs), from -1 to 1."""

    def __init__(self, inputs: int, channels: int, outputs: int) -> None:
        super().__init__()
        self.maps = nn.Sequential(
            nn.Conv2d(inputs, channels, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, 3, padding=1),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(GRID),
            nn.Flatten(2),
        )
        width = 2 * channels
        self.tokens = nn.Sequential(nn.LayerNorm(width), _Mixer(width), _Mixer(width), nn.Linear(width, outputs))

    def forward(self, maps: Tensor) -> Tensor:
        return (0.5 * self.tokens(self.maps(maps).mT)).tanh()


class Generator(nn.Module):
    """A conditional diffusion model, small enough to be trained through all of its steps."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        width = 2 * channels
        self.condition = Encoder(inputs, channels, width)
        self.steps = nn.Parameter(torch.zeros(_STEPS, width))
        self.noisy = nn.Linear(TOKEN_WIDTH, width, bias=False)
        nn.init.zeros_(self.noisy.weight)
        self.denoiser = nn.Sequential(_Mixer(width), nn.Linear(width, TOKEN_WIDTH), nn.Tanh())

    def forward(self, cues: Tensor, noise: Tensor) -> Tensor:
        condition, prior = self.condition(cues), noise
        for step, (clean_weight, noisy_weight) in reversed(list(enumerate(_POSTERIOR))):
            clean = self.denoiser(condition + self.noisy(prior.to(condition.dtype)) + self.steps[step])
            prior = clean_weight * clean + noisy_weight * prior
        return prior


def _posterior_weights() -> list[list[float]]:
    """For each step of DDPM, the weights of the clean estimate and of the noisy prior in the posterior's mean."""
    beta = torch.linspace(0.1, 0.99, _STEPS, dtype=torch.float64)
    alpha_bar = (1 - beta).cumprod(0)
    alpha_bar_previous = alpha_bar / (1 - beta)
    return (
        torch.stack([beta * alpha_bar_previous.sqrt(), (1 - alpha_bar_previous) * (1 - beta).sqrt()]) / (1 - alpha_bar)
    ).T.tolist()


_POSTERIOR = _posterior_weights()
