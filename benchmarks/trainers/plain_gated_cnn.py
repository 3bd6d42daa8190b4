"""The peer for `gated-cnn`: the 2-2 network as one would first write it, on the same words and rows.

python benchmarks/trainers/plain_gated_cnn.py TABLE OUT EPOCHS
"""

import json
import sys
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

from evosearch_trainer.gated_cnn.texts import PAD, UNKNOWN, build_vocabulary, read_texts, split_words
from evosearch_trainer.splits import split_rows

KERNELS, BATCH, RATE = (2, 2), 100, 0.0003
FIELD = 1 + sum(width - 1 for width in KERNELS)


class PlainGatedCnn(nn.Module):
    def __init__(self, words, classes):
        super().__init__()
        self.embedding = nn.Embedding(words, 256)
        self.convolutions = nn.ModuleList(nn.Conv1d(256, 512, width) for width in KERNELS)
        self.head = nn.Sequential(nn.Linear(256, 100), nn.Sigmoid(), nn.Linear(100, classes))
        nn.init.normal_(self.embedding.weight, std=0.1)
        for convolution in self.convolutions:
            nn.init.normal_(convolution.weight, std=2 / convolution.weight[0].numel() ** 0.5)
            nn.init.zeros_(convolution.bias)

    def forward(self, words):
        values = self.embedding(words).transpose(1, 2)
        for convolution in self.convolutions:
            values = nn.functional.glu(convolution(values), dim=1)
        beyond = words[:, FIELD - 1 :] == PAD
        beyond[:, 0] = False
        return self.head(values.masked_fill(beyond[:, None], -torch.inf).max(dim=2).values)


def collate(examples):
    """Pad to the longest text of the batch."""
    texts, labels = zip(*examples, strict=True)
    return nn.utils.rnn.pad_sequence(texts, batch_first=True, padding_value=PAD), torch.tensor(labels)


def read_examples(path):
    texts, given = read_texts(path, "text", "label")
    labelled = split_rows(given)
    words = {row: split_words(texts[row], 256) for s in ("train", "validation") for row in labelled.rows[s]}
    vocabulary = build_vocabulary([words[row] for row in labelled.rows["train"]], 3)
    numbers = {word: number for number, word in enumerate(vocabulary)}
    train, validation = (
        [(torch.tensor([numbers.get(w, UNKNOWN) for w in words[r]]), labelled.labels[r]) for r in rows]
        for rows in (labelled.rows["train"], labelled.rows["validation"])
    )
    return train, validation, PlainGatedCnn(len(vocabulary), len(labelled.classes))


def main(path, out, epochs):
    torch.manual_seed(0)
    train, validation, network = read_examples(path)
    optimiser = torch.optim.Adam(network.parameters(), lr=RATE)
    for _ in range(epochs):
        for words, labels in DataLoader(train, BATCH, shuffle=True, drop_last=True, collate_fn=collate):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(words), labels).backward()
            optimiser.step()
        with torch.no_grad():
            batches = DataLoader(validation, BATCH, collate_fn=collate)
            right = sum(int((network(words).argmax(1) == labels).sum()) for words, labels in batches)
        print(json.dumps({"accuracy": right / len(validation)}))
    torch.save(network.state_dict(), out / "model.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
