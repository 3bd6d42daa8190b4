"""Write an ONNX graph as a sequence of calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import nn

_OPSET, _IR_VERSION = 18, 8  # those of ONNX 1.13, which runtimes have read since 2023
OUTPUT = "probabilities"


class Graph:
    """Has one input, whose first axis is also that of the output."""

    def __init__(self, name: str, kind: int, shape: Sequence[str | int]) -> None:
        self.input, self._rows = name, shape[0]
        self._declared = helper.make_tensor_value_info(name, kind, shape)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """An input is the name of an earlier result, or a constant. Returns the name of this result."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def linear(self, layer: nn.Linear, values: str) -> str:
        return self.add("Gemm", values, layer.weight.detach().numpy(), layer.bias.detach().numpy(), transB=1)

    def finish(self, logits: str, classes: int) -> onnx.ModelProto:
        nodes = [*self._nodes, helper.make_node("Softmax", [logits], [OUTPUT], axis=1)]
        output = helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [self._rows, classes])
        return helper.make_model(
            helper.make_graph(nodes, "evosearch", [self._declared], [output], self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="evosearch",
        )

    def _constant(self, value: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


@dataclass(frozen=True)
class Exported:
    model: onnx.ModelProto
    metadata: dict[str, Any]  # what it takes to make the input
    trial: NDArray[Any]  # a made-up input
    expected: NDArray[np.float32]  # what `predict` computes from it
