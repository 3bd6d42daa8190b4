"""Run a training step as a CUDA graph.

These networks are so small that a GPU would mostly wait for Python to launch the next kernel. A graph
launches all the kernels of a step in one call.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class Replay:
    """Calls steps, recording one graph for each shape of input on a GPU.

    Give it the same step every time. The step must leave its results in tensors that outlive it, and must
    never read a value back to the CPU.
    """

    def __init__(self) -> None:
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, step: Callable[..., None], *inputs: Tensor) -> None:
        if not inputs[0].is_cuda:
            step(*inputs)
            return
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._graphs:
            self._graphs[shapes] = self._run_and_record(step, inputs)
            return
        graph, slots = self._graphs[shapes]
        for slot, tensor in zip(slots, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()

    def _run_and_record(
        self, step: Callable[..., None], inputs: Sequence[Tensor]
    ) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        slots = [tensor.clone() for tensor in inputs]
        graph = torch.cuda.CUDAGraph()
        # No step leaves anything in its scratch memory, so all the graphs can share one pool.
        pool = next((earlier.pool() for earlier, _ in self._graphs.values()), None)
        # The allocator hands a block on only within its stream, so graphs share memory only if one stream
        # records them all. The default stream cannot be recorded.
        if self._stream is None:
            self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream, current = self._stream, torch.cuda.current_stream()
        stream.wait_stream(current)
        with torch.cuda.stream(stream):
            step(*slots)  # The real step, which also loads the libraries. Recording runs nothing.
            graph.capture_begin(pool)
            try:
                step(*slots)
            finally:
                graph.capture_end()
        current.wait_stream(stream)
        return graph, slots
