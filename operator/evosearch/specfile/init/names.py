"""What a name says of a number: whether it is a score, and on which data it was measured."""

import re

from evosearch.api.direction import direction_of

VALIDATION, TEST, UNLABELLED, TRAINING = range(4)
"""The splits of the data, from the one that gives the best score to the worst."""
SPLIT_WORDS = r"val|valid|validation|dev|eval|test|train|training"
_SPLITS = {
    VALIDATION: re.compile(
        r"(?<![a-z])(e?val(?!ue|_?str)|dev(?!i)|vali|oo[bf]|h[eo]ld.?out|(cv|va|vld)(?![a-z]))"
    ),
    TEST: re.compile(r"(?<!la)test|(?<![a-z])(te|tst)(?![a-z])"),
    TRAINING: re.compile(r"train|(?<![a-z])(trn?|batch)(?![a-z])"),
}
# These have a direction, but are what a training costs or is set to, and not how well it did.
_NO_SCORE = re.compile(
    r"time|duration|elapsed|latency|(?<![a-z])(sec|seconds?|fps|qps|gamma|size|params|parameters|macs)(?![a-z])"
    r"|flops|memory|vram|throughput|speed|(weight|scale|fn|type|coef|function|decay)$"
    r"|(?<![a-z])(lr|eps|epsilon|eta|norm|mfu)(?![a-z])|learning.?rate"
)
# Numbers that describe a score, or that are only one side or one term of one.
_DERIVED = re.compile(r"best|highest|lowest|(?<![a-z])(max|min|std|stdev|var|len|length)(?![a-z])")
_TERM = re.compile(r"(?<![a-z])(kl|mmd|recon|bce|reg|penalty)|divergence")
_SECONDARY = re.compile(
    r"(?<!average.)(precision|recall)(?!\w*.?(@|at.)?.?\d)|(top|acc|prec|err)\W?5\b|class(?!if)|[_/]step(?![a-z])"
    r"|(?<![a-z])(kl|mmd|recon)|divergence"
)
_LOSS = re.compile(r"loss|(?<![a-z])(cost|ce|xent\w*|nll|n?elbo)(?![a-z])|cross.?entropy")
_VARIANTS = "micro|macro|weighted|balanced|absolute|squared?|root|percentage|median|relative|normalized|log"
# These say how or when a measure is taken, and not of what.
_FILLERS = re.compile(
    rf"{_VARIANTS}|total|epochs?|episod(e|es|ic)|ep|final|last|current|top|set|data(set)?|model|network"
    r"|images|samples|the|of|on|is|at|for|in|after|metrics?|charts|rollout|results?|info|scores?|roc|percent"
)
_RANKING = re.compile(r"recall|precision|ndcg|hit|hr|map|mrr|top|rouge|bleu|at_")
_RETURN = re.compile("rew|return|ep_?ret", re.I)
_BATCH = re.compile(r"(?<![a-z])(mini)?batch(?![a-z]|\W*\d)")
_AVERAGE = re.compile(r"(?<![a-z])(mean|avg|ave|average|running|cv|oof|overall)(?![a-z])", re.I)


# Chinese, Japanese, Korean, Russian, Spanish, Portuguese, French and German. An earlier word wins.
_TRANSLATIONS = {
    "learning rate": r"学习率|學習率|学習率|학습률|скорость обучения|tasa de aprendizaje",
    "time": r"时间|時間|耗时|用时|시간|врем\w+|tiempo|\btempo\b|\btemps\b|\bzeit\b",
    "cv": r"交叉验证|交差検証|교차 ?검증|кросс.?валид\w+",
    "validation": r"[验驗][证證]集?|検証|검증|валид\w+",
    "test": r"[测測][试試]集?|テスト|테스트|тест\w*|prueba",
    "training": r"[训訓][练練]集?|学習|훈련|학습|обуч\w+|трениров\w+|entrenamiento|trein\w+|entra[iî]nement",
    "accuracy": r"准确[率度]|準確[率度]|正确率|精度|正解率|정확[도률]|точность"
    r"|exactitud\w*|precisión|acurácia|genauigkeit",
    "loss": r"损失|損失|손실|потер\w+|pérdida|\bperda\b|\bperte\b|verlust",
    "error": r"误差|誤差|错误率|오차|ошибк\w+|erreur|\berro\b|fehler",
    "reward": r"奖励|回报|報酬|보상|наград\w+|recompensa|récompense",
    "mean": r"平均|평균|средн\w+|promedio|média|moyenne",
    "r2": r"R²|R\^2|r.squared",
    "std": r"标准差|標準偏差|표준 ?편차",
    "best": r"最[佳好优良高]|최고|лучш\w+|mejor|melhor|meilleure?",
}


def in_english(text: str) -> str:
    for word, others in _TRANSLATIONS.items():
        text = re.sub(others, f" {word} ", text, flags=re.I)
    return " ".join(text.split())


def is_no_score(name: str) -> bool:
    return bool(_NO_SCORE.search(name.lower()))


def sounds_like_a_score(name: str) -> bool:
    return bool(direction_of(name)) and not is_no_score(name)


def is_vague(name: str) -> bool:
    """Whether only the word `score` gives it a direction. Scripts call an error their score too."""
    return not direction_of(re.sub("(?i)scores?", "", name))


def has_the_wrong_sign(name: str, values: list[float]) -> bool:
    """scikit-learn's scorers negate an error, and scripts print a negated likelihood under its own name."""
    if re.search("likelihood|loglik|elbo", name, re.I):
        return direction_of(name) == "Maximize" and min(values) > 0
    return direction_of(name) == "Minimize" and "loss" not in name.lower() and max(values) < 0


def is_a_split(name: str) -> bool:
    return bool(re.fullmatch(SPLIT_WORDS, name, re.I))


def splits_in(text: str) -> list[int]:
    return [split for split, word in _SPLITS.items() if word.search(text.lower())]


def split_of(*texts: str) -> int:
    """By the first text that names one. In `eval/train_acc`, the word `eval` does not say on which data."""
    found = (splits_in(re.sub("(?i)eval[a-z]*", "", text)) or splits_in(text) for text in texts)
    return next((splits[0] for splits in found if splits), UNLABELLED)


def doubts(name: str) -> tuple[bool, bool, bool]:
    """Among scores of one split, an accuracy comes before a loss, and both before a precision."""
    return is_derived(name) or "target" in name, is_secondary(name), direction_of(name) != "Maximize"


def is_derived(name: str) -> bool:
    return bool(_DERIVED.search(_spaced(name)))


def is_a_record(name: str, direction: str | None) -> bool:
    """Whether it is a score's best value so far. The highest of several returns is only a lucky episode."""
    word = "" if is_a_return(name) else "|max|highest" if direction == "Maximize" else "|min|lowest"
    return bool(re.search(f"best{word}", name, re.I))


def is_secondary(name: str) -> bool:
    return bool(_SECONDARY.search(name.lower()))


def is_a_loss(name: str) -> bool:
    return bool(_LOSS.search(name.lower()))


def is_a_term(name: str) -> bool:
    """Whether it is a loss, or one of the usual terms of one."""
    return is_a_loss(name) or bool(_TERM.search(name.lower()))


def measure_the_same(one: str, other: str) -> bool:
    """As `acc`, `vacc` and `teacher accuracy` do."""
    first, second = (
        {word for word in _words_of(name) if not is_vague(word)} or subject_of(name) for name in (one, other)
    )
    long = [(a, b) for a in first for b in second if min(len(a), len(b)) > 2]
    return first == second or any(a.endswith(b) or b.endswith(a) or a[:3] == b[:3] for a, b in long)


def subject_of(title: str) -> frozenset[str]:
    """What it is a measure of: `policy` for `policy_loss`, and nothing for `val/total_loss`."""
    words = (word for word in _words_of(title) if not (direction_of(word) or _FILLERS.fullmatch(word)))
    # In `iou_2` the number is a class, and in `ndcg_10` it is not.
    numbers = [] if _RANKING.search(title.lower()) else re.findall(r"[A-Za-z][_/](\d+)\W*$", title)
    return frozenset(numbers) | frozenset(
        word for word in words if not (splits_in(word) or is_an_average(word) or is_derived(word))
    )


def variant_of(title: str) -> list[str]:
    """How the measure is defined, as by `macro` or `@10`."""
    return sorted(re.findall(rf"{_VARIANTS}|(?<=[a-z@_-])\d+|(?<=top )\d+|\bm(?=iou|ap)", title.lower()))


def _spaced(name: str) -> str:
    """`max ep ret` for `MaxEpRet`."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()


def _words_of(name: str) -> list[str]:
    return re.findall(r"f1|[rl]2|[^\W\d_]+", name.lower())


def is_a_return(name: str) -> bool:
    return bool(_RETURN.search(name))


def is_an_average(name: str) -> bool:
    return bool(_AVERAGE.search(_spaced(name)))


def is_of_one_batch(name: str) -> bool:
    return bool(_BATCH.search(_spaced(name))) and not is_an_average(name)


def is_of_one_episode(name: str) -> bool:
    return is_a_return(name) and not is_an_average(name)


def as_a_metric(name: str) -> str:
    return "_".join(re.findall(r"[A-Za-z][\w@]*", name))[-63:]
