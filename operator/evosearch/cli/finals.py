"""A finalist in one line."""

from evosearch.api.finals import Finalist
from evosearch.report.wording import number


def standing(finalist: Finalist) -> str:
    """As in `tune-0007  0.752 ± 0.0071  (0.747, 0.757, Running)`."""
    mean = "no score" if finalist.score is None else number(finalist.score)
    spread = "" if finalist.spread is None else f" ± {finalist.spread:.2g}"
    seeds = ", ".join(run.phase if run.score is None else number(run.score) for run in finalist.runs)
    return f"{finalist.individual}  {mean}{spread}  ({seeds})"
