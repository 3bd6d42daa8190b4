"""`trainer.metricsFile`: scores from the files that a trainer writes.

A `Follower` reads the files and gives messages, and a `MessageReader` turns those into readings. The two are
apart because on a cluster the first runs beside the trainer, and the second in the operator.
"""
