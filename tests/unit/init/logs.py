"""Logs of trainers. Those in `LOGS` come with their score, its direction, and whether it has a curve."""

EPOCHS = (1, 2, 3)
FOLDS = "".join(f"Fold {n} val accuracy: 0.{n + 4}\n" for n in EPOCHS)
LOGS = {
    "a fraction": (
        "".join(
            f"Train Epoch: {n} [0/400 (0%)]\tLoss: 2.{n}\n\n"
            f"Test set: Average loss: 0.{9 - n}, Accuracy: {9900 + n}/10000 (99%)\n\n"
            for n in EPOCHS
        ),
        (0.9903, "Maximize", True),
    ),
    "a count out of a total, beside a cost": (
        "".join(f"Cost on evaluation data: 4.{n}\nAccuracy on evaluation data: 6{n} / 200\n" for n in EPOCHS),
        (63, "Maximize", True),
    ),
    "two losses": (
        "".join(f"step {n}0: train loss 1.{n}, val loss 2.{n}\niter {n}0: loss 3.{n}\n" for n in EPOCHS),
        (2.3, "Minimize", True),
    ),
    "validation before a test": (
        "".join(f"epoch {n} acc_train: 0.9{n} loss_val: 1.{n} acc_val: 0.{n}\n" for n in EPOCHS)
        + "Test set results: accuracy= 0.77",
        (0.3, "Maximize", True),
    ),
    "an unusual word for validation": (
        "".join(f"Epoch: {n} | Train Loss: 0.{n} Vali Loss: 1.{n} Test Loss: 2.{n}\n" for n in EPOCHS),
        (1.3, "Minimize", True),
    ),
    "a measure before its splits, on a curve that gets worse": (
        "".join(f"accuracy train: 0.9{n} test: 0.{9 - n}\n" for n in EPOCHS),
        (0.6, "Maximize", True),
    ),
    "the sizes of the splits, and a step before each value": (
        "#train: 900\n#valid: 24\n"
        + "".join(f"Training loss at step {n}0: 1.{n}\nValid MRR at step {n}0: 0.{n}\n" for n in EPOCHS)
        + "Test MRR at step 30: 0.7",
        (0.3, "Maximize", True),
    ),
    "splits for names, of which the first gets steadily better": (
        "".join(f"{n}:\tlearn: 0.{90 - n}\ttest: 0.{50 + n}\n" for n in range(9)),
        (0.58, "Minimize", True),
    ),
    "a split for a name, beside its best value": (
        "0:\ttest: 0.7\tbest: 0.7 (0)\n1:\ttest: 0.8\tbest: 0.8 (1)\n2:\ttest: 0.6\tbest: 0.8 (1)\n",
        (0.6, "Maximize", True),
    ),
    "a loss and its terms, and an evaluation of the training data": (
        "".join(f"eval/train_acc=0.9{n} eval/KLD=0.{n} eval/loss=1.{n}\n" for n in EPOCHS),
        (1.3, "Minimize", True),
    ),
    "a sentence": (
        "[1, 2000] loss: 2.2\nAccuracy of the network on the 10000 test images: 53 %",
        (53, "Maximize", False),
    ),
    "a spelling that needs a pattern": (
        "".join(f"Epoch {n} loss 0.{9 - n}\nEpoch {n} test accuracy (%) -> 6{n}.5\n" for n in EPOCHS),
        (63.5, "Maximize", True),
    ),
    "the best so far": (
        "".join(f"epoch={n} best_val_acc=0.9 val_time=3.{n} val_acc=0.{n}\n" for n in EPOCHS),
        (0.3, "Maximize", True),
    ),
    "folds and their mean": (FOLDS + "Mean CV accuracy: 0.61", (0.61, "Maximize", False)),
    "folds without numbers": (
        "Val Accuracy: 0.5\nVal Accuracy: 0.6\nVal Accuracy: 0.9\nMean accuracy: 0.667",
        (0.667, "Maximize", False),
    ),
    "a list of folds": (
        "Time train 1.5\nCross-validation scores (MAPE) on trainset:  [0.1  0.25 0.25 ]",
        (0.2, "Minimize", False),
    ),
    "rounds that start again, and a running mean of the folds": (
        "".join(
            f"[1]\teval's l2: 9.{k}\n[2]\teval's l2: {k}.5\nmse mean: {k}.25 std: 0.{k}\n" for k in EPOCHS
        ),
        (3.25, "Minimize", False),
    ),
    "the best round of each fold, and their mean": (
        "".join(f"Best iteration is:\n[9]\teval's l2: {k}.5\nmse mean: {k}.25 std: 0.{k}\n" for k in EPOCHS),
        (3.25, "Minimize", False),
    ),
    "a validation, and the mean of a test's parts": (
        "".join(f"Epoch {n} Valid MAE: 0.{n}\n" for n in EPOCHS)
        + "".join(f"horizon {n}, Test MAE: {n}.5\n" for n in EPOCHS)
        + "On average, Test MAE: 2.5",
        (0.3, "Minimize", True),
    ),
    "folds alone": (FOLDS, (0.6, "Maximize", False)),
    "epochs within folds": (
        "".join(f"Fold {k}\n" + "".join(f"epoch {n} val_rmse={k}.{n}\n" for n in EPOCHS) for k in (1, 2))
        + "average rmse: 1.8",
        (1.8, "Minimize", False),
    ),
    "seeds without numbers": (
        "".join(f"epoch {n} val acc 0.{k}{n}\n" for k in (1, 2) for n in EPOCHS) + "Average accuracy: 0.15",
        (0.15, "Maximize", False),
    ),
    "a table with short words for its splits": (
        "epoch   tr_acc   va_acc   te_acc\n" + "".join(f"  {n}   0.9{n}   0.{n}   0.8{n}\n" for n in EPOCHS),
        (0.3, "Maximize", True),
    ),
    "a score that is a loss, and an accuracy": (
        "Test score: 0.03\nTest accuracy: 0.9",
        (0.9, "Maximize", False),
    ),
    "two ways to average, and two errors": (
        "Test Macro F1: 0.61 Micro F1: 0.72\nTest Mean Absolute Error: 2.5\nTest Mean Squared Error: 9.5",
        (0.61, "Maximize", False),
    ),
    "two errors": ("Test Mean Absolute Error: 2.5\nTest Mean Squared Error: 9.5", (2.5, "Minimize", False)),
    "the classes, and their mean": (
        "val IoU_1: 0.31 val IoU_2: 0.92 val mIoU: 0.615",
        (0.615, "Maximize", False),
    ),
    "ranks": ("test P@5: 0.31 test P@10: 0.22 test R@5: 0.13", (0.31, "Maximize", False)),
    "a loss among clocks, durations, spreads and its own terms": (
        "".join(
            f"10:11:0{n}.25 epoch {n} val_loss 0.{n} +/- 0.0{n} val_kl 1.{n} ({n}.5 sec) to m_{n}.5.pt\n"
            for n in EPOCHS
        ),
        (0.3, "Minimize", True),
    ),
    "a loss, and printed predictions": (
        "val_loss 0.4\ntensor([[0.11, 0.25,\n  0.5],\n [0.37, 0.12,\n  0.75]])\n[0.13 0.14\n 0.15\n 0.17]",
        (0.4, "Minimize", False),
    ),
    "a table whose heading has commas, and a line of fewer numbers": (
        "epoch, training loss, RMSE of test data\n-----\n"
        + "".join(f"{n} 9.{n} 0.{n}5\n" for n in EPOCHS)
        + "12345678",
        (0.35, "Minimize", True),
    ),
    "a table as pandas prints it": (
        "train_mae test_mae model\n 0.125000 0.250000   XGB",
        (0.25, "Minimize", False),
    ),
    "names, and then their values": ("test loss, acc: 0.31, 0.92", (0.92, "Maximize", False)),
    "the same in brackets": ("Test set loss, accuracy (%): (2.28, 11.50)", (11.5, "Maximize", False)),
    "the same in words": ("Test accuracy and loss: 0.92 0.31", (0.92, "Maximize", False)),
    "the same with slashes": ("val precision/recall/f1: 0.5/0.6/0.55", (0.55, "Maximize", False)),
    "ranks after a space, under headings": (
        "".join(
            f"Validation:\nHits @10: 0.{n}5\nHits @1: 0.0{n}\nTest:\nHits @10: 0.{n}7\nHits @1: 0.0{n}7\n"
            for n in EPOCHS
        ),
        (0.35, "Maximize", True),
    ),
    "a printed setting that is named like a split": (
        "TEST=False\n" + "".join(f"acc: 0.9{n}\nEvaluation - acc: 0.{n}\n" for n in EPOCHS),
        (0.3, "Maximize", True),
    ),
    "a loss among LightGBM's notices": (
        "[LightGBM] [Info] Start training from score -0.77\n"
        + "".join(f"[{n}]\tvalid_0's binary_logloss: 0.{9 - n}\n" for n in EPOCHS)
        + "[LightGBM] [Info] the overhead of testing was 0.000022 seconds.",
        (0.6, "Minimize", True),
    ),
    "Chinese": (
        "".join(f"第{n}轮 训练损失\uff1a1.{n}\uff0c验证集准确率\uff1a6{n}.5%\n" for n in EPOCHS)
        + "测试集准确率: 70.5%",
        (63.5, "Maximize", True),
    ),
    "Russian": ("Точность, обучение: 0.9\nОшибка при тестировании: 0.25", (0.25, "Minimize", False)),  # noqa: RUF001
    "a setting that sounds like a score": ("target_acc=0.99\nrmse=3.5", (3.5, "Minimize", False)),
}

# Each needs a question, and comes with a flag that the question offers.
DOUBTFUL = {
    "a loss beside an unfamiliar measure": ("val_loss 0.4 val_las 0.81", "val_las"),
    "a loss beside one side of a score": ("val_loss 0.4 val_recall 0.81", "val_recall"),
    "a loss beside a measure with no label": ("valid_loss: 0.4\naccuracy: 0.81", "accuracy"),
    "a test beside a measure that may be the validation": (
        "Mean accuracy: 0.72\nTest accuracy: 0.6",
        "Mean accuracy",
    ),
    "a test beside an unfamiliar validation": ("test acc: 0.6\nval spread: 0.25", "spread"),
    "no label": ("epoch 1 loss 0.4 acc 0.9\nepoch 2 loss 0.3 acc 0.95", "acc"),
    "a loss, and a test that is no number": ("loss 0.4\nloss 0.3\nGot 160/200 right on the test set", "loss"),
    "a loss, and a list that may hold scores": ("val_loss 0.4\n[0.31, 0.89]", "nan"),
    "a sentence above as many numbers": ("Computing the test_accuracy\n0.5 0.25 0.125", "nan"),
    "two domains": ("source val acc 0.6 target val acc 0.3\nsource val acc 0.7 target val acc 0.4", "target"),
    "two classes": ("val IoU_1: 0.31 val IoU_2: 0.92", "IoU_2"),
    "a plain name that may be a baseline": ("Test RMSE: 0.5\nTest LSTM RMSE: 0.3", "lstm"),
    "the luckiest episode": ("eval max reward 9.5 train reward 3.5", "train reward"),
    "the last of several trainings": (
        "".join(f"Fold {k}\n" + "".join(f"epoch {n} val_acc=0.{k}{n}\n" for n in EPOCHS) for k in (1, 2)),
        "val_acc",
    ),
    "a validation of the untrained model": (
        "val acc: 0.1\nepoch 1 loss 0.9\nepoch 2 loss 0.8\ntest acc: 0.7",
        "val",
    ),
    "a tracker that disagrees with the log": (
        "".join(
            f'{{"evosearch": {n}, "acc/valid": 0.9, "step": {n}}}\nepoch {n} val_acc: 0.{n}\n' for n in EPOCHS
        ),
        "val_acc",
    ),
}
