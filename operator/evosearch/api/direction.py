"""Whether lower is better for a metric, as far as its name tells."""

import re
from typing import Literal

Direction = Literal["Maximize", "Minimize"]

_SPLIT = r"(?:val|valid|test|train|eval|dev)?"
# A cost wherever it stands, as in `reward_loss`.
_COST = re.compile(
    rf"\w*(loss|losses|error|errors|perplexity|crossentropy)|{_SPLIT}("
    r"err|n?r?mse|r?msle|r?mspe|n?mae|medae|[sw]?mape|wape|mase|rmsd|absrel|mpjpe|epe|(min)?[af]de|nme"
    r"|[wctdesb]er|fpr|fnr|misclassification|misclassified|ppl|nll|nlpd|nelbo|xent|bce|bpc|bpb|bpd|brier|ece"
    r"|crps|deviance|divergence|kld?|fid|kid|fvd|mmd|lpips|niqe|hausdorff|wasserstein|aic|bic|inertia|regret)"
)
# A cost unless it only qualifies something else, as in `time_score`.
_USUAL_COST = re.compile(
    r"cost|ce|distance|residual|hinge|huber|pinball|bits|latency|(run|wall)?time|duration|elapsed|seconds"
    r"|size|params|parameters|[gm]?flops|macs|memory|vram"
)
_GAIN = re.compile(
    r"acc|accuracy|auc|auroc|f1|precision|recall|dice|score|reward|return|throughput|survival|effect"
)
# Less of a cost, as in `error_reduction`.
_RELIEF = re.compile(r"reduction|improvement|decrease|saved|savings?|speedup|free")
_NEGATION = re.compile(r"neg|negative|negated")
_PREFIX = re.compile(rf"{_SPLIT}|validation|mean|avg|best|final|cv|metrics?")
_COMPLEMENT = re.compile(r"^(-|1 ?-|(1|one)?.?minus)")
_PHRASES = {
    r"cross.entropy": "crossentropy",
    r"false.(positive|negative|alarm)s?": "error",
    r"neg(ative)?.?(log.?)?(lik(elihood)?|prob|elbo)": "nll",
}


def is_a_cost(metric: str) -> bool:
    """True for `val_loss`, `testRMSE` and `eval/wer`, and false for scikit-learn's `neg_log_loss`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", metric).lower()
    if complement := _COMPLEMENT.match(name):
        return not is_a_cost(name[complement.end() :])
    name = name.replace("@", " at ")
    for phrase, word in _PHRASES.items():
        name = re.sub(phrase, word, name)
    words = _measured([word for word in re.findall(r"f1|[a-z]+", name) if not _PREFIX.fullmatch(word)])
    if not words or _NEGATION.fullmatch(words[0]) or any(map(_RELIEF.fullmatch, words)):
        return False
    # Alone, "per" is the phoneme error rate.
    if words == ["per"] or any(map(_COST.fullmatch, words)):
        return True
    return any(map(_USUAL_COST.fullmatch, words)) and not any(map(_GAIN.fullmatch, words))


def _measured(words: list[str]) -> list[str]:
    """Of `tokens_per_cost` and `recall_at_fpr`, only the first word is what is measured."""
    for position, word in enumerate(words[1:], 1):
        if word in ("per", "at"):
            return words[:position]
    return words
