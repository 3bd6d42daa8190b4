"""A Hydra script that knows nothing of evosearch. It learns which side of a curve a point lies on."""

import logging

import hydra
import torch
from hydra.core.config_store import ConfigStore

log = logging.getLogger(__name__)
ConfigStore.instance().store("config", {"epochs": 9, "model": {"width": 16}, "optimizer": {"lr": 0.001}})


def sample(count):
    points = torch.randn(count, 2)
    return points, (points[:, 1] > points[:, 0].sin()).long()


@hydra.main(version_base=None, config_name="config")
def main(config):
    torch.manual_seed(0)
    width = config.model.width
    network = torch.nn.Sequential(torch.nn.Linear(2, width), torch.nn.Tanh(), torch.nn.Linear(width, 2))
    optimizer = torch.optim.Adam(network.parameters(), config.optimizer.lr)
    held_out, held_out_labels = sample(512)
    for epoch in range(1, config.epochs + 1):
        for _ in range(400):
            points, labels = sample(32)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(points), labels).backward()
            optimizer.step()
        loss = torch.nn.functional.cross_entropy(network(held_out), held_out_labels)
        log.info("Epoch %d/%d val_loss=%.4f", epoch, config.epochs, loss.item())


main()
