"""A function to tune: it fits a line by gradient descent."""

POINTS = [(x / 10, 3 * x / 10 + 1) for x in range(-10, 11)]


def train(parameters):
    """Yields the loss after each epoch."""
    weights, speeds = [0.0, 0.0], [0.0, 0.0]
    for epoch in range(1, 11):
        errors = [(weights[0] * x + weights[1] - y, x) for x, y in POINTS]
        gradients = [sum(error * x for error, x in errors), sum(error for error, _ in errors)]
        for place, gradient in enumerate(gradients):
            speeds[place] = parameters["momentum"] * speeds[place] + gradient / len(POINTS)
            weights[place] -= parameters["lr"] * speeds[place]
        loss = sum((weights[0] * x + weights[1] - y) ** 2 for x, y in POINTS) / len(POINTS)
        yield {"epoch": epoch, "loss": loss}
