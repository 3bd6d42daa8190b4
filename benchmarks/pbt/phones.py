"""A classifier of speech frames as one would write it in plain PyTorch: SGD, dropout and checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

Split = tuple[torch.Tensor, torch.Tensor]
_WINDOW, _WIDTH, _BATCH = 5, 128, 256


def read_split(corpus: Path, name: str) -> Split:
    """Each frame with its neighbours, and its phone."""
    features = torch.from_numpy(np.load(corpus / name / "features.npy")).float()
    labels = torch.from_numpy(np.load(corpus / name / "labels.npy"))
    return features.unfold(0, _WINDOW, 1).flatten(1).contiguous(), labels[_WINDOW // 2 : -(_WINDOW // 2)]


def network(data: Split, dropout: float = 0) -> nn.Module:
    inputs, classes = data[0].shape[1], int(data[1].max()) + 1
    return nn.Sequential(
        nn.Linear(inputs, _WIDTH), nn.ReLU(), nn.Dropout(dropout), nn.Linear(_WIDTH, classes)
    )


@torch.no_grad()
def accuracy(model: nn.Module, data: Split) -> float:
    return (model.eval()(data[0]).argmax(dim=1) == data[1]).float().mean().item()


def train(
    training: Split,
    validation: Split,
    options: dict[str, Any],
    epochs: int,
    seed: int,
    output: Path,
    resume: Path | None = None,
    cosine: bool = False,
) -> Iterator[dict[str, float]]:
    """Up to epoch `epochs`. It leaves `last.pt` to go on from, and the best epoch's weights in `best.pt`."""
    torch.manual_seed(seed)
    model = network(training, options["dropout"])
    optimizer = torch.optim.SGD(model.parameters(), options["lr"], 0.9, weight_decay=options["decay"])
    epochs_done, best = 0, 0.0
    if resume:
        checkpoint = torch.load(resume / "last.pt")
        model.load_state_dict(checkpoint["model"])
        epochs_done = checkpoint["epoch"]
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs) if cosine else None
    for epoch in range(epochs_done + 1, epochs + 1):
        model.train()
        for batch in torch.randperm(len(training[1])).split(_BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(training[0][batch]), training[1][batch]).backward()
            optimizer.step()
        if schedule:
            schedule.step()
        score = accuracy(model, validation)
        torch.save({"model": model.state_dict(), "epoch": epoch}, output / "last.pt")
        if score > best:
            best = score
            torch.save(model.state_dict(), output / "best.pt")
        yield {"epoch": epoch, "accuracy": score}
