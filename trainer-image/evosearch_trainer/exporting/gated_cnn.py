"""A gated CNN over a batch of numbered words, padded at the end with zeros."""

import numpy as np
import torch
from onnx import TensorProto
from torch import nn

from evosearch_trainer.exporting.graph import Exported, Graph
from evosearch_trainer.gated_cnn.network import Shape, restore
from evosearch_trainer.gated_cnn.texts import PAD, number_words, word_pattern
from evosearch_trainer.gated_cnn.training import probabilities
from evosearch_trainer.saved import Saved

_TRIAL_TEXTS = 40


def export_for_texts(saved: Saved) -> Exported:
    configuration, network = saved.configuration, restore(saved, torch.device("cpu"))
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
