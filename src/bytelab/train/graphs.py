"""A whole training step as one CUDA graph. A small model otherwise waits for the host to launch each kernel."""

from collections.abc import Callable

import torch
from torch import Tensor

from bytelab.errors import UserError

WARM_CALLS = 2  # they compile, and allocate the libraries' workspaces, which a recording may not do


class Replayed:
    """Calls `step` a few times, then records it once and replays that. Every call does the step exactly once."""

    def __init__(self, step: Callable[[dict[str, Tensor]], None]) -> None:
        self._step, self._calls = step, 0
        self._inputs: dict[str, Tensor] = {}
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, tensors: dict[str, Tensor]) -> None:
        if not self._inputs:
            self._inputs = {name: torch.empty_like(values) for name, values in tensors.items()}
        for name, values in tensors.items():
            self._inputs[name].copy_(values)
        if self._calls < WARM_CALLS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._step(self._inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            if self._calls == WARM_CALLS:
                self._record()
            self._graph.replay()
        self._calls += 1

    def _record(self) -> None:
        try:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._step(self._inputs)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise UserError(
                f"The step cannot be recorded as a CUDA graph: {str(error).partition(chr(10))[0]}. A hook may be "
                "reading a tensor's value in Python. Remove that, or set `training: {compile: false}`."
            ) from error
