"""The device and floating-point precision that the networks run with."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from cdpr_ros.core.errors import SettingError

_TURING_WITHOUT_TENSOR_CORES = r"GTX 16\d\d|\bT\d{3,4}\b|MX[45]50"  # cuDNN's float16 convolutions give NaN on these


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    compiles: bool = False
    uses_openvino: bool = False  # for the compact network
    allows_int8: bool = False  # for that network on OpenVINO, if its checkpoint is calibrated

    @classmethod
    def choose(cls, device: str, precision: str, compiles: bool = False, backend: str = "torch") -> Runtime:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
            raise SettingError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}")
        chosen = torch.device(device)
        if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
            raise SettingError(f"torch {torch.__version__} finds no device {device}; check the driver, or choose cpu")
        if chosen.type == "cuda":
            prepare_cuda(chosen)
        uses_openvino, allows_int8 = _uses_openvino(backend, chosen, precision, compiles), precision == "auto"
        if precision == "auto":
            precision = (
                "float16" if chosen.type == "cuda" else "bfloat16" if _cpu_has("(avx512|amx)_bf16") else "float32"
            )
        return cls(chosen, getattr(torch, precision), compiles, uses_openvino, allows_int8)

    def __str__(self) -> str:
        return f"{self.device} in {str(self.dtype).removeprefix('torch.')}{' with OpenVINO' * self.uses_openvino}"

    @property
    def has_slow_attention(self) -> bool:
        return (self.device.type, self.dtype) == ("cpu", torch.bfloat16) and not _cpu_has("amx_bf16")

    def place(self, network: nn.Module, keep_float32: nn.Module | None = None) -> None:
        """Prepare `network` for inference. Its last layer stays float32, or depth would be visibly quantized."""
        network.eval().requires_grad_(False).to(self.device)
        float32_weights = set(keep_float32.parameters()) if keep_float32 else set()
        for weight in (*network.parameters(), *filter(torch.is_floating_point, network.buffers())):
            layout = torch.channels_last if weight.ndim == 4 else torch.preserve_format
            weight.data = weight.data.to(
                torch.float32 if weight in float32_weights else self.dtype, memory_format=layout
            )
        if keep_float32:
            keep_float32.register_forward_pre_hook(lambda _, inputs: inputs[0].float())

    def compile(self, *networks: nn.Module) -> None:
        for network in networks if self.compiles else ():
            network.compile(dynamic=False)

    def feed(self, images: Tensor) -> Tensor:
        """Convert (B, C, H, W) to the networks' dtype and memory layout."""
        return images.to(self.dtype).contiguous(memory_format=torch.channels_last)


@lru_cache(maxsize=4)
def initial_noise(shape: tuple[int, ...], seed: int, device: torch.device) -> Tensor:
    """Drawn on the CPU, so that it is the same on every device, and reused, so that results do not flicker."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device)


def prepare_cuda(device: torch.device) -> None:
    name = torch.cuda.get_device_name(device)
    try:
        torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise SettingError(
            f"torch {torch.__version__} cannot run on the {name} ({cause}); install a build of torch for compute "
            f"capability {'.'.join(map(str, torch.cuda.get_device_capability(device)))}, or set device to cpu"
        ) from error
    torch.backends.cudnn.allow_tf32 = False  # TF32 would keep only 10 mantissa bits in convolutions
    if re.search(_TURING_WITHOUT_TENSOR_CORES, name):
        torch.backends.cudnn.enabled = False


def _uses_openvino(backend: str, device: torch.device, precision: str, compiles: bool) -> bool:
    is_possible = device.type == "cpu" and precision in ("auto", "float32") and not compiles
    is_installed = all(map(find_spec, ("openvino", "onnxscript")))
    if backend == "openvino" and not is_possible:
        raise SettingError("backend openvino needs device cpu, precision auto or float32, and compile off")
    if backend == "openvino" and not is_installed:
        raise SettingError("backend openvino is not installed; install that extra, as docs/install.md says")
    # It is measured to be faster only on x86.
    return backend == "openvino" or (backend == "auto" and is_possible and is_installed and _cpu_has("avx2"))


def cpu_flags() -> str:
    description = Path("/proc/cpuinfo")
    return "".join(re.findall(r"flags.*", description.read_text())[:1]) if description.exists() else ""


def _cpu_has(flag: str) -> bool:
    """torch's own check for bfloat16 also accepts emulation, which is slower than float32."""
    return re.search(rf"\b{flag}\b", cpu_flags()) is not None
