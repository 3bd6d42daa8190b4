"""Test a model, and leave `test-scores.json` beside it for `evosearch report`."""

import json
from typing import Any

import torch

from evosearch_trainer.gated_cnn import using as using_gated_cnn
from evosearch_trainer.messages import notice
from evosearch_trainer.nuclei import using as using_nuclei
from evosearch_trainer.run_folder import Found
from evosearch_trainer.saved import MODEL, TEST_SCORES, load, training_data
from evosearch_trainer.scores import Record, baselines, own_scores

_VERSION = 1


def score_and_keep(model: Found, data: str | None, device: torch.device) -> list[Record]:
    saved = load(model.path)
    using = using_nuclei if saved.configuration["trainer"] == "nuclei" else using_gated_cnn
    records = list(using.score_test_sets(saved, data or training_data(model.path, saved), device))
    if model.path.name != MODEL:  # A folder may hold many models under other names.
        return records
    content: dict[str, Any] = {"version": _VERSION}
    if individual := model.individual or saved.origin.get("individual"):
        content["individual"] = individual
    content["sets"] = [_as_set(record) for record in records]
    path = model.path.with_name(TEST_SCORES)
    try:
        path.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")
    except OSError as error:
        notice(f"{path}: cannot be written ({error.strerror}), so no report will show these scores")
    return records


def _as_set(record: Record) -> dict[str, Any]:
    entry = {
        "name": record["split"],
        "examples": record["examples"],
        "scores": own_scores(record),
        "baselines": baselines(record),
        "confusion": record["confusion"],
    }
    if "keywordAp" in record:
        entry["byClass"] = {"map": record["keywordAp"]}
    return entry
