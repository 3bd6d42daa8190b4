"""Whether lower is better for a metric, as far as its name tells."""

import re
from typing import Literal

Direction = Literal["Maximize", "Minimize"]

_COST = re.compile(
    r"\w*(loss|losses|error|errors|perplexity|crossentropy)|err|r?mse|r?msle|mae|medae|s?mape|mase|rmsd"
    r"|[wctde]er|ppl|nll|xent|ce|bce|bpc|bpb|bpd|brier|ece|crps|deviance|divergence|kld?|fid|lpips|distance"
    r"|cost|regret|latency|time|runtime|duration|seconds|size|params|parameters|flops|macs|memory"
)
# These turn a cost into something to raise, as in `error_reduction` and `accuracy_at_size`.
_GAIN = re.compile(r"acc|accuracy|auc|f1|precision|recall|reward|return|throughput|reduction|improvement")
_NEGATION = re.compile(r"neg|negative|negated|minus")


def is_a_cost(metric: str) -> bool:
    """True for `val_loss`, `testRMSE` and `eval/wer`, and false for scikit-learn's `neg_log_loss`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", metric).lower()
    words = re.findall(r"f1|[a-z]+", re.sub(r"cross.entropy", "crossentropy", spaced))
    if any(map(_GAIN.fullmatch, words)):
        return False
    # In `tokens_per_cost`, only what stands before "per" is measured.
    measured = words[: words.index("per")] if "per" in words[:-1] else words
    names_a_cost = any(map(_COST.fullmatch, measured))
    is_negated = any(map(_NEGATION.fullmatch, words)) or metric.startswith("-")
    if names_a_cost:
        return not is_negated
    return is_negated and any("likelihood" in word for word in words)
