"""What keeps a training step of a small network quick: fused Adam, and CUDA graphs.

`torch.optim.Adam` is avoided, since its first use spends seconds importing the compiler. A CUDA graph
launches all the kernels of a step in one call, where a GPU would otherwise mostly wait for Python.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

# The CUDA kernel gives 65,536 elements to one block of threads, which would leave most of a GPU idle on
# a small network. Cut into pieces, a tensor gets a block for each.
_PIECE = 8192
_MOST_PIECES = 16


class Adam:
    """One group of parameters with one learning rate. Steps can be recorded in a CUDA graph."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters = list(parameters)
        device = self.parameters[0].device
        self._full_rate = rate
        self._rate = torch.full((), rate, device=device)
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._counts = [1] * len(self.parameters)  # of pieces on a GPU
        if sum(map(Tensor.numel, self.parameters)) < 65536 * _MOST_PIECES:
            self._counts = [min(_MOST_PIECES, 1 + p.numel() // _PIECE) for p in self.parameters]
        self._pieces = [self._cut(tensors) for tensors in (self.parameters, self._means, self._squares)]
        self._steps = torch.zeros(len(self._pieces[0]), device=device)
        self._step_of_each = list(self._steps.unbind())

    def scale_rate(self, factor: float) -> None:
        self._rate.fill_(self._full_rate * factor)

    def step(self, gradients: Sequence[Tensor]) -> None:
        parameters, means, squares = self._pieces
        adam(
            parameters,
            self._cut(gradients),
            means,
            squares,
            [],
            self._step_of_each,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )

    def state(self) -> dict[str, Tensor]:
        """The live tensors: save them, or copy into them to resume."""
        moments = {f"moment.{i}": moment for i, moment in enumerate(self._means + self._squares)}
        return moments | {"steps": self._steps}

    def _cut(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        if not tensors[0].is_cuda:
            return [tensor.detach().float().contiguous() for tensor in tensors]
        pairs = zip(tensors, self._counts, strict=True)
        return [piece for tensor, count in pairs for piece in tensor.detach().reshape(-1).chunk(count)]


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
