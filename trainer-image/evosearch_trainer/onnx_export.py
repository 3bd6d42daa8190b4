"""Export a saved model as ONNX, and write it only if onnxruntime computes the same from it.

The graphs are written out by hand, since training takes shortcuts that ONNX lacks.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from evosearch_trainer.gated_cnn.network import Shape
from evosearch_trainer.gated_cnn.network import restore as restore_gated_cnn
from evosearch_trainer.gated_cnn.texts import PAD, number_words, word_pattern
from evosearch_trainer.gated_cnn.training import probabilities
from evosearch_trainer.messages import TrainerError
from evosearch_trainer.nuclei.encoding import UNKNOWN_WORD, Encoding
from evosearch_trainer.nuclei.listening import Listener
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.network import restore as restore_nuclei
from evosearch_trainer.nuclei.using import row_posteriors
from evosearch_trainer.saved import Saved
from evosearch_trainer.speech.features import LEAST_VARIANCE, NEAR_FRAMES, PRIOR_FRAMES

_OPSET, _IR_VERSION = 18, 8  # those of ONNX 1.13, which runtimes have read since 2023
OUTPUT = "probabilities"

_CPU = torch.device("cpu")
_TRIAL_ROWS = 300
_TRIAL_TEXTS = 40
_TRIAL_GAPS = 0.1
_TOLERANCE = 1e-4  # of a probability
_MOST_WEIGHTS = 500_000_000  # One file holds 2 GiB.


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


def export_for_rows(saved: Saved) -> Exported:
    encoding, network = Encoding.from_json(saved.configuration["input"]), restore_nuclei(saved, _CPU)
    # Single precision would lose a feature that is large and varies little, before it is scaled.
    graph = Graph("features", TensorProto.DOUBLE, ["rows", len(encoding.columns)])
    logits = _add_nuclei(graph, network, _add_encoding(graph, encoding, network.graph.frames))
    model = graph.finish(logits, len(saved.configuration["classes"]))

    random = np.random.default_rng(0)
    trial = random.normal(encoding.mean, encoding.deviation, (_TRIAL_ROWS, len(encoding.columns)))
    for name, words in encoding.words.items():
        trial[:, encoding.columns.index(name)] = random.integers(UNKNOWN_WORD, len(words), _TRIAL_ROWS)
    trial[random.random(trial.shape) < _TRIAL_GAPS] = np.nan
    metadata = {"columns": encoding.columns, "words": encoding.words}
    return Exported(model, metadata, trial, row_posteriors(saved, trial, _CPU))


def _add_encoding(graph: Graph, encoding: Encoding, frames: int) -> str:
    """As `Encoding.encoded` does."""
    inputs = encoding.inputs(frames)
    scaled = graph.add("Div", graph.add("Sub", graph.input, encoding.mean), encoding.deviation)
    read = graph.add("Gather", graph.add("Cast", scaled, to=TensorProto.FLOAT), inputs.column, axis=1)
    flags = graph.add("Cast", graph.add("Equal", read, inputs.word), to=TensorProto.FLOAT)
    known = graph.add("Where", inputs.is_flag, flags, read)
    return graph.add("Where", graph.add("IsNaN", read), inputs.at_a_gap, known)


def export_for_speech(saved: Saved) -> Exported:
    front_end, listener = saved.configuration["input"]["speech"], Listener(saved, _CPU)
    network = listener.network
    graph = Graph("mfcc", TensorProto.FLOAT, ["frames", network.frame_width])
    windows = _add_windows(graph, _add_normalising(graph, front_end["prior"]), network.graph.frames)
    model = graph.finish(_add_nuclei(graph, network, windows), len(saved.configuration["classes"]))
    mean, square = np.array(front_end["prior"])
    deviation = np.sqrt(np.maximum(square - mean**2, LEAST_VARIANCE))
    # Unlike the training set, as a new voice is, so that the normalising has something to do.
    trial = np.random.default_rng(0).normal(mean + deviation, 2 * deviation, (_TRIAL_ROWS, len(mean)))
    trial[: _TRIAL_ROWS // 3, 0] -= 10 * deviation[0]  # a long pause
    features = trial.astype(np.float32)
    return Exported(model, {"recipe": front_end["recipe"]}, features, listener.hear_features(features))


def _add_nuclei(graph: Graph, network: NucleusNetwork, windows: str) -> str:
    outputs, width = {"input": windows}, network.frame_width
    used = {name for nucleus in network.graph.nuclei for name in nucleus.inputs}
    for name, frame in network.frame_of.items():
        if name in used:
            outputs[name] = graph.add("Slice", windows, [frame * width], [(frame + 1) * width], [1])
    for nucleus, layer in zip(network.graph.nuclei, network.layers, strict=True):
        sums = graph.linear(layer, graph.add("Concat", *(outputs[name] for name in nucleus.inputs), axis=1))
        outputs[nucleus.name] = graph.add("Sigmoid", sums) if nucleus.size else sums
    return outputs[network.graph.nuclei[-1].name]


def _add_normalising(graph: Graph, prior: list[list[float]]) -> str:
    """As `speech.features.normalise` does."""
    features = graph.add("Cast", graph.input, to=TensorProto.DOUBLE)
    counted = _add_near_speech(graph, features)
    count = graph.add("Add", graph.add("ReduceSum", counted), float(PRIOR_FRAMES))

    def blended_mean(values: str, of_training: list[float]) -> str:
        total = graph.add("ReduceSum", graph.add("Mul", values, counted), [0])
        return graph.add("Div", graph.add("Add", total, PRIOR_FRAMES * np.array(of_training)), count)

    mean = blended_mean(features, prior[0])
    square = blended_mean(graph.add("Mul", features, features), prior[1])
    variance = graph.add("Max", graph.add("Sub", square, graph.add("Mul", mean, mean)), LEAST_VARIANCE)
    scaled = graph.add("Div", graph.add("Sub", features, mean), graph.add("Sqrt", variance))
    return graph.add("Cast", scaled, to=TensorProto.FLOAT)


def _add_near_speech(graph: Graph, features: str) -> str:
    """A column of ones and zeros, as `speech.features.near_speech` gives."""
    energy = graph.add("Gather", features, 0, axis=1)
    is_loud = graph.add("GreaterOrEqual", energy, graph.add("ReduceMean", energy))
    signal = graph.add("Unsqueeze", graph.add("Cast", is_loud, to=TensorProto.FLOAT), [0, 1])
    near = graph.add("MaxPool", signal, kernel_shape=[2 * NEAR_FRAMES + 1], pads=[NEAR_FRAMES] * 2)
    return graph.add("Cast", graph.add("Reshape", near, [-1, 1]), to=TensorProto.DOUBLE)


def _add_windows(graph: Graph, features: str, frames: int) -> str:
    """A window around every frame, with the first and last frame repeated to fill it."""
    padded = graph.add("Pad", features, [frames // 2, 0, (frames - 1) // 2, 0], mode="edge")
    count = graph.add("Shape", features, end=1)
    shifted = [graph.add("Slice", padded, [n], graph.add("Add", count, n), [0]) for n in range(frames)]
    return graph.add("Concat", *shifted, axis=1)


def export_for_texts(saved: Saved) -> Exported:
    configuration, network = saved.configuration, restore_gated_cnn(saved, _CPU)
    shape, vocabulary = network.shape, configuration["vocabulary"]
    graph = Graph("words", TensorProto.INT64, ["texts", "length"])
    # Even an empty text must fill one window.
    padded = graph.add("Pad", graph.input, [0, 0, 0, shape.field])
    vectors = graph.add("Gather", network.embedding.detach().numpy(), padded)
    values = graph.add("Transpose", vectors, perm=[0, 2, 1])
    for width, layer in zip(shape.kernels, network.layers, strict=True):
        values = _add_gated_convolution(graph, layer, width, values)
    hidden = graph.add("Sigmoid", graph.linear(network.hidden, _add_pooling(graph, shape, values)))
    model = graph.finish(graph.linear(network.output, hidden), len(configuration["classes"]))

    metadata = {
        "vocabulary": vocabulary,
        "wordPattern": word_pattern(saved.version).pattern,
        "maxWords": configuration["reading"]["max_words"],
    }
    trial = np.random.default_rng(0).integers(1, len(vocabulary), size=(_TRIAL_TEXTS, shape.field + 20))
    lengths = np.linspace(0, trial.shape[1], _TRIAL_TEXTS).astype(int)
    trial[np.arange(trial.shape[1]) >= lengths[:, None]] = PAD
    texts = [[vocabulary[word] for word in row if word != PAD] for row in trial]
    expected = probabilities(network, number_words(texts, vocabulary, shape.field))
    return Exported(model, metadata, trial, expected.numpy())


def _add_gated_convolution(graph: Graph, layer: nn.Linear, width: int, values: str) -> str:
    filters = torch.unflatten(layer.weight.detach(), 1, (width, -1)).transpose(1, 2).numpy()
    halves = zip(np.split(filters, 2), np.split(layer.bias.detach().numpy(), 2), strict=True)
    content, gate = (graph.add("Conv", values, weight, bias) for weight, bias in halves)
    return graph.add("Mul", content, graph.add("Sigmoid", gate))


def _add_pooling(graph: Graph, shape: Shape, values: str) -> str:
    """Over the windows that lie inside each text, or over the first alone if the text is too short."""
    is_word = graph.add("Cast", graph.add("Greater", graph.input, PAD), to=TensorProto.INT64)
    lengths = graph.add("ReduceSum", is_word, [1])
    counts = graph.add("Max", graph.add("Sub", lengths, shape.field - 1), 1)
    places = graph.add("Range", 0, graph.add("Gather", graph.add("Shape", values), 2), 1)
    inside = graph.add("Less", places, graph.add("Unsqueeze", counts, [2]))
    if shape.pooling == "max":
        lowest = np.finfo(np.float32).min
        return graph.add("ReduceMax", graph.add("Where", inside, values, lowest), [2], keepdims=0)
    sums = graph.add("ReduceSum", graph.add("Where", inside, values, np.float32(0)), [2], keepdims=0)
    return graph.add("Div", sums, graph.add("Cast", counts, to=TensorProto.FLOAT))


def export_checked(saved: Saved, path: Path) -> float:
    """Returns the greatest difference between a probability of ours and onnxruntime's."""
    if path.suffix.lower() != ".onnx":  # A slip must not replace the model itself.
        raise TrainerError(f"--out: {path} must end with .onnx")
    if (size := sum(tensor.numel() for tensor in saved.tensors.values())) > _MOST_WEIGHTS:
        raise TrainerError(f"the network has {size:,} weights, and an ONNX file takes {_MOST_WEIGHTS:,}")
    exported = _export(saved)
    metadata = {"classes": saved.configuration["classes"], **exported.metadata}
    onnx.helper.set_model_props(exported.model, {name: json.dumps(value) for name, value in metadata.items()})
    content = exported.model.SerializeToString()
    onnx.checker.check_model(content, full_check=True)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (theirs,) = session.run([OUTPUT], {session.get_inputs()[0].name: exported.trial})
    difference = float(np.abs(theirs - exported.expected).max())
    if not difference <= _TOLERANCE:
        raise TrainerError(
            f"{path}: was not written, since onnxruntime's probabilities are {difference:.2g} off"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return difference


def _export(saved: Saved) -> Exported:
    if saved.configuration["trainer"] == "gated-cnn":
        return export_for_texts(saved)
    return export_for_speech(saved) if saved.is_for_speech else export_for_rows(saved)
