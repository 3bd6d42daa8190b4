"""Every reason that a condition or an Individual can give. docs/troubleshooting.md has the remedies."""

from enum import StrEnum


class Reason(StrEnum):
    # Why a search ended.
    TARGET_REACHED = "TargetReached"
    BUDGET_SPENT = "BudgetSpent"
    SPACE_EXHAUSTED = "SpaceExhausted"
    TOO_MANY_FAILURES = "TooManyFailures"
    NO_RESULT = "NoResult"
    FINALS_FAILED = "FinalsFailed"
    INVALID_SPEC = "InvalidSpec"

    # What an open search is doing, or waiting for.
    TRAINING = "Training"
    STARTING = "Starting"
    SUSPENDED = "Suspended"
    UNSCHEDULABLE = "Unschedulable"
    CONTAINER_BLOCKED = "ContainerBlocked"
    POD_REFUSED = "PodRefused"
    JOB_REFUSED = "JobRefused"
    INDIVIDUAL_REFUSED = "IndividualRefused"
    NODE_FAULT = "NodeFault"
    TRAINERS_FAILING = "TrainersFailing"
    ORPHANS_FOUND = "OrphansFound"
    SUBMITTING = "Submitting"
    REQUIREMENTS_FAILED = "RequirementsFailed"
    QUEUED = "Queued"
    SCORE_UNCLEAR = "ScoreUnclear"
    PRUNING = "Pruning"
    RULE_UNMET = "RuleUnmet"
    OPERATOR_ERROR = "OperatorError"
    SILENT = "Silent"
    REOPENED = "Reopened"

    # Why an individual failed.
    TRAINER_FAILED = "TrainerFailed"
    OUT_OF_MEMORY = "OutOfMemory"
    TIMED_OUT = "TimedOut"
    NO_SCORE = "NoScore"
    METRICS_TOO_LARGE = "MetricsTooLarge"
    SCORE_NOT_FINITE = "ScoreNotFinite"
    TOO_MANY_RETRIES = "TooManyRetries"

    # Why an individual was stopped, or starts again.
    EARLY_STOPPED = "EarlyStopped"
    SEARCH_ENDED = "SearchEnded"
    STOPPED_BY_USER = "StoppedByUser"
    SPACE_EDITED = "SpaceEdited"
    FINALS_EDITED = "FinalsEdited"
    OUT_OF_RANGE = "OutOfRange"
    RECORD_LOST = "RecordLost"
    INTERRUPTED = "Interrupted"
