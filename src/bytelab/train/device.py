"""What differs between a CPU and a GPU."""

import ctypes
import platform
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from bytelab.errors import UserError, unknown
from bytelab.train.data import Arrays


def _keep_freed_memory() -> None:
    """glibc hands each step's tensors back to the system, and the next step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)


@dataclass(frozen=True)
class Device:
    name: str
    precision: str = "fp32"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.name):
            raise unknown("device", self.name, ["cpu", "cuda"])
        if self.is_gpu and not torch.cuda.is_available():
            raise UserError("The config asks for cuda, and torch finds no GPU. Set `training: {device: cpu}`.")
        if not self.is_gpu:
            torch.set_num_threads(1)  # sums depend on the thread count; cores go to other runs instead
            torch.set_flush_denormal(True)
            _keep_freed_memory()

    @property
    def is_gpu(self) -> bool:
        return self.name.startswith("cuda")

    @property
    def description(self) -> str:
        return torch.cuda.get_device_name() if self.is_gpu else f"CPU ({torch.backends.cpu.get_cpu_capability()})"

    @property
    def resident_positions(self) -> int:
        """How much text is moved to the device at once. The host prepares more while a GPU works through it."""
        return 1 << 22 if self.is_gpu else 1 << 18

    def autocast(self) -> AbstractContextManager[Any]:
        kind = "cuda" if self.is_gpu else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=self.precision == "bf16", cache_enabled=False)

    def tensors(self, arrays: Arrays) -> dict[str, Tensor]:
        return {name: torch.from_numpy(values).to(self.name) for name, values in arrays.items()}

    def compiled(self, loss: Callable[..., Tensor]) -> Callable[..., Tensor]:
        """Only on a GPU. A CPU has `model.cpu`, which is faster and needs no wait."""
        if not self.is_gpu:
            return loss
        # Past its limit, dynamo would run later shapes eagerly, and a result would depend on the runs before it.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 4096
        return torch.compile(loss, dynamic=False)

    def seed(self, seed: int) -> None:
        """Cheaper than torch.manual_seed, which a step cannot afford."""
        if self.is_gpu:
            torch.cuda.manual_seed(seed)
        torch.default_generator.manual_seed(seed)
