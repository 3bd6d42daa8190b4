"""Train individuals with the bundled trainers' code, in this process, to save importing torch for each."""

import functools
import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from benchmarks.papers.experiments import Schedule
from evosearch_trainer.gated_cnn import training as gated_cnn
from evosearch_trainer.gated_cnn import using as using_gated_cnn
from evosearch_trainer.gated_cnn.network import Shape
from evosearch_trainer.nuclei import using as using_nuclei
from evosearch_trainer.nuclei.graph import graph_from_json
from evosearch_trainer.nuclei.network import NucleusNetwork
from evosearch_trainer.nuclei.tasks import load_task
from evosearch_trainer.nuclei.training import NucleusTraining, Settings
from evosearch_trainer.saved import Saved


@dataclass(frozen=True)
class Trainer:
    data: Path
    schedule: Schedule
    device: torch.device

    def scores(self, parameters, seed):
        """The validation metrics."""
        training = self.trained(parameters, seed)
        return training.evaluate() if math.isfinite(training.loss) else {}

    def test_scores(self, parameters, seed):
        return self.tested(self.trained(parameters, seed))

    def tested(self, training):
        """The size, and the metrics of each test set."""
        using = using_nuclei if isinstance(training, NucleusTraining) else using_gated_cnn
        records = using.score_test_sets(self.saved(training), str(self.data), self.device)
        return {"size": training.network.size} | {record["split"]: _numbers(record) for record in records}

    def size_of(self, network):
        graph = graph_from_json(network)
        task = _speech_task(self.data, graph.frames, self.schedule.stride, self.device)
        return NucleusNetwork(graph, task.frame_width, len(task.classes)).size

    def saved(self, training):
        return Saved(training.configuration, [], training.network.state_dict(), training.seen)

    def trained(self, parameters, seed, parent=None):
        epochs, batch_size = self.schedule.epochs, self.schedule.batch_size
        if "kernels" in parameters:
            task = _text_task(self.data, self.device)
            settings = gated_cnn.Settings(epochs, batch_size, seed=seed)
            training = gated_cnn.GatedCnnTraining(Shape(parameters["kernels"]), task, settings)
        else:
            graph = graph_from_json(parameters["network"])
            task = _speech_task(self.data, graph.frames, self.schedule.stride, self.device)
            training = NucleusTraining(graph, task, Settings(epochs, batch_size, seed=seed))
        if parent:
            training.take_warm_start(parent)
        for epoch in range(1, epochs + 1):
            training.train_epoch(epoch)
        return training


def _numbers(record):
    return {name: value for name, value in record.items() if isinstance(value, int | float)}


@functools.cache
def _text_task(data, device):
    return gated_cnn.load_task(data, gated_cnn.Reading(), device)


@functools.cache
def _speech_task(data, frames, stride, device):
    task = load_task(str(data), frames, "", device)
    return replace(task, train=replace(task.train, rows=task.train.rows[::stride]))
