"""Whether higher or lower is better for a metric, where its name leaves no doubt.

The words are those of scikit-learn, LightGBM, XGBoost, CatBoost, Keras, torchmetrics and Transformers, and
the usual ones of reinforcement learning, speech and vision. A wrong guess finds the worst individual, so a
word that fields use in both senses, such as `entropy`, `length` or `asr`, is left out.
"""

import re
from typing import Literal

Direction = Literal["Maximize", "Minimize"]

_SPLITS = "val|valid|test|train|eval|dev"


def _any_of(words: str) -> re.Pattern[str]:
    """Matches one of these expressions, also as in `valacc` and `rouge2`."""
    return re.compile(rf"(?:{_SPLITS})?(?:{'|'.join(words.split())})\d*")


_LOSS = _any_of(r"\w*loss(es)?")
_COST = _any_of(
    r"""\w*(errors?|perplexity|crossentropy) err n?r?mse r?msle r?mspe n?mae medae [sw]?mape w?ape mase rmsd
    mphe r[as]e absrel sqrel silog mpjpe epe (min)?[af]de nme [wctdesbm]er wil fpr fnr (min)?dcf misclassified
    misclassification ppl nll nlpd nelbo nloglik xent(ropy|lambda)? bce bpc bpb bpd brier ece crps deviance
    divergence kl(d|div)? kullback fid kid fvd fad mmd mcd lpips dists niqe brisque ergas hausdorff hd95 assd
    wasserstein chamfer aic bic inertia bouldin regret"""
)
_GAIN = _any_of(
    r"""acc accuracy (roc|pr)?auc auc(pr|roc) auroc aupr(c)? f1 fbeta fscore fmeasure precision prec recall
    sensitivity specificity tpr tnr ppv npv m?ap mar m?iou [gdc]iou jaccard dice dsc pq mota hota idf1 pck
    mcc w?kappa r2 pearsonr? spearmanr? kendall corr corrcoef correlation concordance cindex gini n?dcg mrr
    hits? (sacre)?bleu rouge(l|lsum)? meteor chrf cider bertscore em wip p?snr (si)?sdri? sisnri? pesq e?stoi
    (dns|ut)?mos (ms)?ssim vmaf vif uqi similarity silhouette homogeneity completeness [an]mi ari likelihood
    loglik loglikelihood elbo rewards? rew returns? success wins? winrate fitness profit sharpe throughput
    fps qps speedup survival effect"""
)
# These two count only in a name that has none of the above: `l2_accuracy` is a gain, and `fid_score` a cost.
_USUAL_COST = _any_of(
    """costs? ce l1 l2 lq quantile expectile poisson tweedie gamma fair huber pinball hinge logcosh
    distance distortion residual bits latency (run|wall)?time duration elapsed seconds? sec rtf size params
    parameters [gm]?flops macs memory vram"""
)
_USUAL_GAIN = _any_of(r"scores? top\d")
_LESS_OF = _any_of("reduction improvement decrease saved savings? speedup free skill")
_SPREAD = _any_of("drop gap diff degradation forgetting std stddev stderr variance")
_NEGATION = _any_of("neg negative negated")
_PREFIX = _any_of(f"{_SPLITS} validation mean avg best final cv metrics?")
_COMPLEMENT = re.compile(r"^(-|1 ?-|(1|one)?.?minus)", re.IGNORECASE)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
# Names of several words, each with one word of the same direction. An empty one leaves the name unknown.
_PHRASES = {
    r"d2 .*score|.*explained variance|exact match|mutual info|v measure|f (measure|beta)": "accuracy",
    r"(signal|source) (\w+ )*ratio|intersection over union|io u|predictive value": "accuracy",
    r"true (positive|negative)s?|fowlkes mallows|word info(rmation)? preserved": "accuracy",
    r"(p|r|pre|ams|hr|pass) at|(c|rand|dunn) index|panoptic quality|reciprocal rank": "accuracy",
    r"cross entropy": "crossentropy",
    r"(ep|episode) ret": "return",
    r"false (positive|negative|alarm|discovery)s?|miss rate|fall out|word info(rmation)? lost": "error",
    r"neg(ative)? ?(log ?)?(lik(elihood)?|prob|elbo)|ranked probability": "nll",
    r"log cosh|edit rate|survival aft|pair logit$|structure and texture similarity": "error",
    # An agent may be meant to last or to finish, and to go far or to get near.
    r"(episode|episodic|ep) (duration|time|distance)": "",
}
_OPPOSITE: dict[Direction | None, Direction] = {"Maximize": "Minimize", "Minimize": "Maximize"}


def direction_of(metric: str) -> Direction | None:
    """Minimize for `val_loss` and `testRMSE`, Maximize for `eval/f1` and `neg_log_loss`, None for `value`."""
    if complement := _COMPLEMENT.match(metric):
        return _OPPOSITE.get(direction_of(metric[complement.end() :]))
    # In capitals, this is also the expected reciprocal rank.
    if re.search(r"\bERR\b", metric):
        return None
    words = _words(metric)
    if words and _NEGATION.fullmatch(words[0]):
        # `negative_recall` may be that of the negative class.
        return "Maximize" if _of_words(words[1:]) == "Minimize" else None
    # Alone, "per" is the phoneme error rate.
    return "Minimize" if words == ["per"] else _of_words(words)


def _words(metric: str) -> list[str]:
    parts = re.findall(r"[A-Za-z]+\d*", metric.replace("@", " at "))
    # `mIoU` is one word, and `valLoss` may as well be.
    name = " ".join(part if _GAIN.fullmatch(part.lower()) else _CAMEL_HUMP.sub(" ", part) for part in parts)
    name = name.lower()
    for phrase, word in _PHRASES.items():
        name = re.sub(rf"\b({phrase})\b", word, name)
    return [word for word in name.split() if not _PREFIX.fullmatch(word)]


def _of_words(words: list[str]) -> Direction | None:
    # Of `loss_per_token`, `recall_at_fpr` and `time_to_accuracy`, only the first word is what is measured.
    for position, word in enumerate(words[1:], 1):
        if word in ("per", "at", "to"):
            is_a_yield = word == "per" and any(map(_USUAL_COST.fullmatch, words[position + 1 :]))
            return _of_words(words[:position]) or ("Maximize" if is_a_yield else None)

    def last(kind: re.Pattern[str]) -> int:
        """The position of the last word of this kind, from 1, or 0 if there is none."""
        return max((position for position, word in enumerate(words, 1) if kind.fullmatch(word)), default=0)

    is_a_cost = last(_LOSS) or last(_COST) > last(_GAIN)
    if last(_LESS_OF) and (is_a_cost or (last(_USUAL_COST) and not last(_GAIN))):
        return "Maximize"
    if is_a_cost:
        return "Minimize"
    if last(_GAIN) or (last(_USUAL_GAIN) and not last(_USUAL_COST)):
        # `error_detection_f1`, `accuracy_drop` and `reward_std` do not say which way is better.
        return None if last(_COST) or last(_LESS_OF) or last(_SPREAD) else "Maximize"
    return "Minimize" if last(_USUAL_COST) and not last(_USUAL_GAIN) else None
