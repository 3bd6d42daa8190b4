"""evosearch's default algorithm and early stopping, as a sampler and a pruner for Optuna.

    study = optuna.create_study(sampler=evosearch.optuna.Sampler(), pruner=evosearch.optuna.Pruner())

Optuna's storage is the only state. `parameters` finds a space in a study's trials, and `records` shows the
trials to the core as individuals.
"""

from importlib.util import find_spec

if not find_spec("optuna"):
    raise ModuleNotFoundError("evosearch.optuna needs Optuna: pip install optuna", name="optuna")

from evosearch.optuna.pruner import Pruner
from evosearch.optuna.sampler import Sampler

__all__ = ["Pruner", "Sampler"]
