"""Logs as frameworks and scripts print them. Each holds three evaluations, whose scores are `SCORES`."""

import json
import pprint
from dataclasses import dataclass

SCORES = (0.35, 0.81, 0.64)


@dataclass(frozen=True)
class Log:
    text: str
    steps: tuple = (1, 2, 3)
    metric: str = "acc"
    scores: tuple = SCORES
    result: float | None = None
    """If it is not the last score."""
    warning: str | None = None
    step: str | None = None
    pattern: str | None = None

    @property
    def objective(self):
        return {"metric": self.metric, "direction": "Maximize", "step": self.step, "pattern": self.pattern}


def epochs(template, scores=SCORES):
    """`<e>` is the epoch, `<z>` the same from 0, `<k>` 200 times it, `<s>` the score and `<b>` the best."""
    text = ""
    for epoch, score in enumerate(scores, 1):
        values = {"e": epoch, "z": epoch - 1, "k": 200 * epoch, "s": score, "b": max(scores[:epoch])}
        piece = template
        for name, value in values.items():
            piece = piece.replace(f"<{name}>", str(value))
        text += piece + "\n"
    return text


def tqdm(description, done, total, postfix=""):
    share = 100 * done // total
    rate = "00:01<00:02, 7.5it/s" if done else "00:00<?, ?it/s"
    return f"\r{description}{share:3d}%|{'█' * (share // 10):10}| {done}/{total} [{rate}{postfix}]"


def lightning(scores, every=1, prints=False):
    text, shown = tqdm("Sanity Checking DataLoader 0: ", 2, 2), ""
    for epoch in range(len(scores) * every):
        name = f"Epoch {epoch}: "
        text += "".join(tqdm(name, done, 4, f", v_num=3, loss=0.{9 - done}{shown}") for done in range(5))
        if (epoch + 1) % every == 0:
            score = scores[epoch // every]
            text += "\n\rValidation: |          | 0/? [00:00<?, ?it/s]\x1b[A\n"
            text += tqdm("Validation DataLoader 0: ", 2, 2) + "\x1b[A"
            if prints:  # which draws the bar again, with the score of the epoch before
                text += f"\racc={score}\n" + tqdm(name, 4, 4, f", v_num=3, loss=0.5{shown}")
            shown = f", acc={score:.3f}"
            text += 2 * tqdm(name, 4, 4, f", v_num=3, loss=0.5{shown}")
        text += tqdm(name, 0, 4, f", v_num=3, loss=0.5{shown}")
    return text + "`Trainer.fit` stopped: `max_epochs=3` reached.\n"


def keras_3(done, rest):
    return f"\r\x1b[1m{done}/8\x1b[0m \x1b[32m━━━━\x1b[0m\x1b[37m━━\x1b[0m \x1b[1m0s\x1b[0m 9ms/step - {rest}"


RICH = (
    "`Trainer.fit` stopped: `max_epochs=3` reached.\n"
    "Epoch 2/2  ━━━━━━━━━━━━━━━━━━━━━━ 4/4 0:00:01 • 0:00:00 7.50it/s v_num: 3.000   \n"
    f"{'validation_acc:':>80}\n{'0.640':>70}\n"
)
KERAS_3 = epochs(
    "Epoch <e>/3\n"
    + keras_3(1, "acc: 0.99" + "\b" * 40)
    + keras_3(8, "acc: 0.98" + "\b" * 40)
    + keras_3(8, "acc: <s> - val_acc: <s>")
)
KERAS_2 = epochs(
    "Epoch <e>/3\n\r1/8 [==>...........] - ETA: 1s - acc: 0.99\r8/8 [==============] - ETA: 0s - acc: 0.98"
    "\nEpoch <e>: val_acc did not improve from 0.9\n\r8/8 [==============] - 1s 9ms/step - acc: <s>"
)
TRANSFORMERS = epochs(
    tqdm("", 5, 30) + "{'loss': '0.7', 'grad_norm': '1.1', 'epoch': '<z>.5'}\n"
    + tqdm("", 1, 2) + "\x1b[A\r   \x1b[A{'eval_acc': '<s>', 'eval_steps_per_second': '7', 'epoch': '<e>'}"
)  # fmt: skip
MMENGINE = epochs(
    "05/06 09:00:01 - mmengine - INFO - Epoch(train)  [<e>][100/391]  lr: 1.0e-01  eta: 0:10:00  loss: 2.1\n"
    "05/06 09:00:02 - mmengine - INFO - Saving checkpoint at <e> epochs\n"
    "05/06 09:00:03 - mmengine - INFO - Epoch(val)  [<e>][ 50/79]    eta: 0:00:01  time: 0.01\n"
    "05/06 09:00:04 - mmengine - INFO - Epoch(val) [<e>][79/79]    acc: <s>  time: 0.01"
)
TIMM = epochs(
    "Train: <z> [   0/390 (  0%)]  Loss: 2.31 (2.31)  Time: 1.0s,  128/s  LR: 1.0e-04\n"
    "Test: [   0/78]  Time: 0.4 (0.4)  Loss:   1.2 ( 1.2)  Acc@1:  0.990 ( 0.990)\n"
    "Test: [  78/78]  Time: 0.1 (0.2)  Loss:   1.0 ( 1.1)  Acc@1:  0.125 ( <s>)"
)
FAIRSEQ = epochs(
    "09:00:00 | INFO | train_inner | epoch 00<e>:    100 / 200 loss=9.1, ppl=550.2, num_updates=<k>\n"
    "09:00:01 | INFO | valid | epoch 00<e> | valid on 'valid' subset | bleu <s> | num_updates <k>"
    " | best_bleu <b>\n09:00:02 | INFO | fairseq_cli.train | end of epoch <e> (average epoch stats below)"
)  # fmt: skip
MNIST = epochs(
    "Train Epoch: <e> [0/60000 (0%)]\tLoss: 2.30\nTrain Epoch: <e> [640/60000 (1%)]\tLoss: <s>\n\n"
    "Test set: Average loss: <s>, Accuracy: 9800/10000 (98%)\n"
)
BOX = epochs(
    "---------------------------\n| rollout/           |     |\n|    acc             | <s> |\n"
    "| time/              |     |\n|    iterations      | <e>   |\n|    total_timesteps | <k> |\n"
    "---------------------------"
)
HUNDREDS, FROM_ZERO = (200, 400, 600), (0, 1, 2)
STUCK = (0.5, 0.5, 0.5)

LOGS = {
    "Lightning": Log(lightning(SCORES), FROM_ZERO),
    "Lightning, stuck": Log(lightning(STUCK), FROM_ZERO, scores=STUCK),
    "Lightning, every third epoch": Log(lightning(SCORES, every=3), (2, 5, 8)),
    "Lightning, also printed": Log(
        lightning((0.35123, 0.81234, 0.64321), prints=True), FROM_ZERO, scores=(0.35123, 0.81234, 0.64321)
    ),
    "Lightning, counted": Log(lightning(SCORES), step=""),
    "Lightning, Rich": Log(RICH, (2,), "validation_acc", (0.64,)),
    "Lightning, Rich's table": Log(
        "┃  Test metric  ┃  DataLoader 0  ┃\n┡━━━╇━━━┩\n│   test_acc    │   0.6400001    │\n",
        (1,), "test_acc", (0.6400001,),
    ),
    "Lightning, plain table": Log(
        lightning(SCORES) + "─────\n   Test metric     DataLoader 0\n─────\n    test_acc       0.5\n",
        (2,), "test_acc", (0.5,),
    ),
    "Keras 3, validation": Log(KERAS_3, metric="val_acc"),
    "Keras 3, training": Log(KERAS_3),
    "Keras 2": Log(KERAS_2),
    "Keras, a line for each epoch": Log(
        epochs("Epoch <e>/9\n8/8 - 1s - 9ms/step - acc: <s>")
        + "Epoch 3: early stopping\nRestoring model weights from the end of the best epoch: 2.\n"
    ),
    "Transformers": Log(
        "***** Running training *****\n  Num Epochs = 3\n  Total optimization steps = 30\n"
        + TRANSFORMERS
        + "***** eval metrics *****\n  epoch          =     3.0\n  eval_acc       =    0.64\n",
        metric="eval_acc",
    ),
    "XGBoost": Log(epochs("[<z>]\ttrain-auc:0.99\teval-auc:<s>"), FROM_ZERO, "eval-auc"),
    "LightGBM": Log(
        epochs("[<k>]\ttraining's auc: 0.99\tvalid_1's auc: <s>")
        + "Early stopping, best iteration is:\n[433]\ttraining's auc: 0.99\tvalid_1's auc: 0.83\n",
        HUNDREDS, "auc", result=0.83,
    ),
    "CatBoost": Log(
        epochs("<z>:\tlearn: 0.99\ttest: <s>\tbest: <b> (0)\ttotal: 51ms\tremaining: 1s"), FROM_ZERO, "test"
    ),
    "scikit-learn": Log(epochs("Iteration <e>, loss = <s>"), metric="loss"),
    "mmengine": Log(MMENGINE),
    "mmengine, by iterations": Log(
        epochs("Iter(train) [  <k>/600]  loss: 0.3\nIter(val) [50/50]    mIoU: <s>"), HUNDREDS, "mIoU"
    ),
    "timm": Log(TIMM, FROM_ZERO, "Acc@1"),
    "running means without an epoch": Log(
        epochs("Test: [ 0/40]  acc: 0.99 (0.99)\nTest: [30/40]  acc: 0.10 (<s>)")
    ),
    "fairseq": Log(FAIRSEQ, metric="bleu"),
    "PyTorch's MNIST": Log(MNIST, metric="loss"),
    "PyTorch's MNIST, training": Log(MNIST, metric="Loss"),
    "PyTorch's language model": Log(
        epochs("| epoch   <e> |   200/ 2983 batches | ms/batch 15.1 | loss  7.63 | ppl  2000.1\n"
               "| end of epoch   <e> | time: 44.1s | valid loss  <s> | valid ppl   250.0"),
        metric="valid loss",
    ),
    "PyTorch's transfer learning": Log(
        epochs("Epoch <z>/2\n----------\ntrain Loss: 0.1 Acc: 0.99\nval Loss: 0.4 Acc: <s>\n")
        + "Training complete in 1m 5s\nBest val Acc: 0.81\n",
        FROM_ZERO, "Acc", result=0.81,
    ),
    "PyTorch's ImageNet": Log(
        epochs("Epoch: [<z>][  1/500]\tAcc@1   0.99 (  0.99)\nTest: [ 1/39]\tAcc@1   0.98 (  0.98)\n"
               "Test: [31/39]\tAcc@1   0.10 (  0.97)\n *   Acc@1 <s> Acc@5 0.9"),
        FROM_ZERO, "Acc@1",
    ),
    "nanoGPT": Log(
        epochs("step <k>: train loss 0.1, val loss <s>"), HUNDREDS, "loss",
    ),
    "Ignite": Log(epochs("Validation Results - Epoch[<e>] Avg acc: <s> Avg loss: 0.3")),
    "skorch": Log(
        "  epoch    train_loss    acc     dur\n-------  ------------  -----  ------\n"
        + epochs("      <e>        \x1b[36m0.69\x1b[0m       <s>  0.02")
    ),
    "Stable Baselines": Log(epochs("| rollout/  |      |\n|    acc    | <s> |\n|    fps    | 900  |")),
    "a logger's prefix": Log(epochs("[2030-01-01 09:00:00,123][train][INFO] - Epoch [<e>/3] acc: <s>")),
    "a bar over the epochs": Log(epochs(2 * tqdm("", 1, 3, ", acc=<s>"))),
    "a bar over the epochs, after a seed": Log("seed: 7\n" + epochs(tqdm("", 1, 3, ", acc=<s>"))),
    "a bar over the steps": Log(epochs(2 * tqdm("", 1, 3, ", step=<k>, acc=<s>")), HUNDREDS),
    "a new bar in each epoch": Log(
        epochs(tqdm("Epoch <e>: ", 0, 2) + tqdm("Epoch <e>: ", 2, 2, ", acc=<s>"), STUCK), scores=STUCK
    ),
    "a running value in a bar, then its mean": Log(
        epochs(tqdm("Epoch <e>: ", 0, 3) + tqdm("Epoch <e>: ", 1, 3, ", acc=0.99") + "acc=<s>")
    ),
    "ranks that repeat a line": Log(epochs("Epoch: <e>\nEpoch: <e>\nacc=<s>\nacc=<s>\nacc=<s>")),
    "ranks in one line": Log(epochs("Epoch <e>Epoch <e>\n\nacc: <s>acc: <s>acc: <s>\n\n")),
    "ranks with dicts in one line": Log(epochs(2 * "{'acc': <s>, 'step': <k>}" + "\n"), HUNDREDS),
    "ranks with labels": Log(epochs("[rank0]: acc=<s>\n[rank1]: acc=0.99")),
    "a rank that lags": Log(epochs("epoch <e> acc=<s>", SCORES[:2]) + epochs("epoch <e> acc=<s>")),
    "a rank that lags far": Log(
        2 * epochs("epoch <e> acc=<s>", 2 * SCORES), (1, 2, 3, 4, 5, 6), scores=2 * SCORES
    ),
    "running means with a count of their own": Log(
        epochs("Test: iter 1 [ 1/40] acc: 0.99 (0.99)\nTest: iter 30 [30/40] acc: 0.10 (<s>)"), step=""
    ),
    "settings in a dict": Log("{'epoch': 50, 'step': 10}\n" + epochs("acc=<s>")),
    "settings in YAML": Log("epoch: 50\nstep: 10\n" + epochs("acc=<s>")),
    "settings, then epochs": Log("step: 10\n" + epochs("Epoch <e>\nacc=<s>")),
    "settings, and a stuck score": Log("epoch: 50\n" + epochs("acc=<s>", STUCK), scores=STUCK),
    "a command line": Log("python t.py --epoch 50\n" + epochs("acc=<s>")),
    "stages called steps": Log("Step 1/2: loading\nStep 2/2: training\n" + epochs("acc=<s>")),
    "timings": Log(epochs("acc=<s> step: 12 ms, sec/step: 3, avg epoch: 14, for this epoch: 9")),
    "an epoch that ends after its score": Log(epochs("acc=<s>\nepoch <e> done")),
    "a baseline with a label": Log("Before training: val acc=0.1\n" + epochs("epoch <e> acc=<s>")),
    "a baseline": Log("Initial acc=0.1\n" + epochs("Epoch <k>/600\nacc=<s>"), HUNDREDS),
    "a step that goes on through the epochs": Log(epochs("epoch=<e> step=<k> acc=<s>"), HUNDREDS),
    "a step that starts again": Log(epochs("epoch=<e> step=80 acc=<s>")),
    "a step that starts again, apart": Log(epochs("Epoch <e>\nstep 1 loss=2\nstep 2 loss=1\nacc=<s>")),
    "several scores in an epoch": Log(
        "epoch 1 step 200 acc=0.35\nepoch 1 step 400 acc=0.81\nepoch 2 step 200 acc=0.64\n", HUNDREDS
    ),
    "one epoch": Log(epochs("epoch 0 global_step <k> acc=<s>"), HUNDREDS),
    "thousands": Log(epochs("step <e>,000 of 3,000: acc=<s>"), (1000, 2000, 3000)),
    "a named step": Log(epochs("epoch=<e> tokens=<k> acc=<s>"), HUNDREDS, step="tokens"),
    "a named epoch": Log(epochs("Epoch <e>: step=<k> acc=<s>"), step="epoch"),
    "a named step that never comes": Log(epochs("acc=<s>"), step="tokens", warning="objective.step"),
    "counted": Log(epochs("step=<k> acc=<s>"), step=""),
    "the best so far": Log(epochs("epoch <e> acc=<s>\nBest acc so far: <b>\nbest val acc: <b>")),
    "the best before the score": Log(epochs("epoch <e> (max acc: <b>) acc: <s>")),
    "only the best so far": Log(epochs("epoch <e> best acc: <b>"), scores=(0.35, 0.81, 0.81)),
    "a deviation in brackets": Log(epochs("Epoch [<e>/3] acc: <s> (0.02)")),
    "splits in JSON": Log(
        epochs('{"epoch": <e>, "acc": 0.99, "split": "train"}\n{"epoch": <e>, "acc": <s>, "split": "val"}'),
    ),
    "splits under headings": Log(
        epochs("Epoch <e>\nTraining results:\n  acc: 0.99\nValidation:\n  acc: <s>"),
    ),
    "the best and its epoch": Log(epochs("epoch <e> acc: <s> [best acc: <b> (epoch 1)]")),
    "a step after its score": Log(epochs("  acc = <s>\n  global_step = <k>"), HUNDREDS),
    "a test after validation": Log(epochs("epoch <e> val acc: <s>") + "test acc: 0.1\n"),
    "a final value": Log(epochs("epoch <e> val acc: <s>") + "Final acc=0.7\n", result=0.7),
    "nested": Log(epochs('{"val": {"acc": <s>}, "train": {"acc": 1}, "epoch": <e>}'), metric="val/acc"),
    "nested once": Log(epochs("{'metrics': {'acc': <s>}, 'step': <k>}"), HUNDREDS),
    "indented JSON": Log(
        epochs(json.dumps({"train": {"acc": 1}, "val": {"acc": "<s>"}, "step": "<k>"}, indent=2)),
        HUNDREDS, "val/acc",
    ),
    "pprint": Log(epochs(pprint.pformat({"acc": "<s>", "step": "<k>"}, width=9)), HUNDREDS),
    "a pattern with a step": Log(
        epochs("epoch 1: trial <k> scored <s>."), HUNDREDS, pattern=r"trial (?P<step>\d+) scored (\S+)"
    ),
    "a pattern in a bar": Log(lightning(SCORES), FROM_ZERO, "score", pattern=r"100%.*acc=([\d.]+)\]"),
    "a pattern for a whole line": Log(epochs('{\n  "top": <s>\n}'), pattern=r'^  "top": (\S+)$'),
    "Stable Baselines, with its counters": Log(BOX, HUNDREDS),
    "Stable Baselines, with a named step": Log(BOX, HUNDREDS, step="total_timesteps"),
    "Stable Baselines, with a pattern": Log(BOX, HUNDREDS, pattern=r"acc +\| (\S+)"),
    "fairseq, with running values": Log(
        epochs(tqdm("epoch 00<e> | valid on 'valid' subset: ", 1, 2, ", loss=3.07")
               + "\nINFO | valid | epoch 00<e> | valid on 'valid' subset | loss <s> | ppl 11.5"),
        metric="loss",
    ),
    "labels after the values": Log(epochs("epoch <e> acc: <s> (val) acc: 0.99 (train)")),
    "labels in brackets before the values": Log(epochs("[val] epoch <e> acc: <s> (train) acc: 0.99")),
    "labels on the line before": Log(
        epochs("Epoch <e>\nEvaluating on the dev set\nacc: <s>\nEvaluating on the test set\nacc: 0.99")
    ),
    "batches, then the epoch": Log(epochs("Epoch <e> [40/80] acc: 0.99\nEpoch <e> acc: <s>")),
    "a missed target": Log(epochs("epoch <e> acc: <s>") + "did not reach target acc: 0.99\n"),
    "an earlier record": Log(epochs("epoch <e> acc: <s>") + "previous best acc: 0.95\n"),
    "a checkpoint's score": Log(epochs("epoch <e> acc=<s>\nwrote a model with acc <b>")),
    "a date in words": Log("Jan 31 acc=0.35\nFeb 1 acc=0.81\nFeb 1 acc=0.64\n"),
    "a count with its percentage": Log(epochs("acc: <s>/100 (1%)", (35, 81, 64))),
    "an array of one number": Log(epochs("global_step=<k>, acc=[<s>]"), HUNDREDS),
    "names that differ in a digit": Log(epochs("top1=<s>\ntop5=0.99"), metric="top1"),
    "report()": Log(epochs('{"evosearch": <e>, "acc": <s>}\nepoch <k> val acc: 0.99')),
    "report() behind a bar, and a pattern": Log(
        epochs(tqdm("", 1, 3) + '{"evosearch": <e>, "acc": <s>, "step": <k>}\ngot 0.99'),
        HUNDREDS, pattern=r"got (\S+)",
    ),
}  # fmt: skip
