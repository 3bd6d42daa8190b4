import numpy as np

BATCH_SIZE = 64


def probabilities(weights, pixels):
    logits = pixels @ weights
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def loss(weights, pixels, labels):
    return -np.log(probabilities(weights, pixels)[np.arange(len(labels)), labels]).mean()


def after_an_epoch(weights, pixels, labels, lr, decay):
    for start in range(0, len(labels), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        errors = probabilities(weights, pixels[batch]) - np.eye(10)[labels[batch]]
        weights = weights - lr * (pixels[batch].T @ errors / len(errors) + decay * weights)
    return weights
