"""A graph of nuclei, with the scaling of its features."""

import numpy as np
import torch
from onnx import TensorProto

from evosearch_trainer.exporting.graph import Exported, Graph
from evosearch_trainer.nuclei.listening import Listener
from evosearch_trainer.nuclei.network import NucleusNetwork, restore
from evosearch_trainer.nuclei.using import row_posteriors
from evosearch_trainer.saved import Saved
from evosearch_trainer.speech.features import LEAST_VARIANCE, NEAR_FRAMES, PRIOR_FRAMES

_CPU = torch.device("cpu")
_TRIAL_ROWS = 300


def export_for_rows(saved: Saved) -> Exported:
    known, network = saved.configuration["input"], restore(saved, _CPU)
    # Single precision would lose a feature that is large and varies little, before it is scaled.
    graph = Graph("features", TensorProto.DOUBLE, ["rows", len(known["columns"])])
    scaled = graph.add("Div", graph.add("Sub", graph.input, known["mean"]), known["deviation"])
    logits = _add_nuclei(graph, network, graph.add("Cast", scaled, to=TensorProto.FLOAT))
    trial = np.random.default_rng(0).normal(
        known["mean"], known["deviation"], (_TRIAL_ROWS, len(known["mean"]))
    )
    model = graph.finish(logits, len(saved.configuration["classes"]))
    return Exported(model, {"columns": known["columns"]}, trial, row_posteriors(saved, "export", trial, _CPU))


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
