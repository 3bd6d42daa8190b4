"""A Lightning script that knows nothing of evosearch. It learns which side of a curve a point lies on."""

import argparse

import lightning
import torch
from lightning.pytorch.callbacks import RichProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self, lr):
        super().__init__()
        self.lr = lr
        self.network = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def loss(self, batch):
        points, labels = batch
        return torch.nn.functional.cross_entropy(self.network(points), labels)

    def training_step(self, batch):
        loss = self.loss(batch)
        self.log("train_loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch), prog_bar=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.lr)


def batches(count):
    points = torch.randn(count, 2)
    return DataLoader(TensorDataset(points, (points[:, 1] > points[:, 0].sin()).long()), batch_size=32)


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.001)
parser.add_argument("--epochs", type=int, default=9)
parser.add_argument("--bar", choices=["tqdm", "rich"], default="tqdm")
parser.add_argument("--out", default="lightning_logs")
args = parser.parse_args()

lightning.seed_everything(0)
trainer = lightning.Trainer(
    max_epochs=args.epochs,
    callbacks=[TQDMProgressBar() if args.bar == "tqdm" else RichProgressBar()],
    logger=CSVLogger(args.out, flush_logs_every_n_steps=1),
    enable_checkpointing=False,
)
trainer.fit(Classifier(args.lr), batches(4096), batches(512))
