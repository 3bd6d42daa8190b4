"""Hydra's defaults lists, groups and structured configs."""

import pytest

from tests.unit.init.projects import init, spec_for

SCRIPT = """
    import hydra
    @hydra.main(version_base=None, config_path="conf", config_name="config")
    def main(cfg): print("val_loss:", 1)
    main()
"""
FILES = {
    "conf/config.yaml": """
        defaults:
          - optimizer: sgd
          - model: small
          - dataset: a
          - optional local: mine
          - experiment: null
          - _self_
          - override hydra/job_logging: disabled
        seed: 1
        model: {dropout: 0}
        scaled: ${optimizer.lr}
    """,
    "conf/optimizer/base.yaml": "lr: 1e-5",
    "conf/optimizer/sgd.yaml": "defaults: [base]\nmomentum: 0.9",
    "conf/optimizer/adam.yaml": "defaults: [base]\nbeta1: 0.9",
    "conf/model/small.yaml": "defaults: [{/layer@first: dense}]\ndropout: 0.5",
    "conf/layer/dense.yaml": "width: 32",
    "conf/dataset/a.yaml": "# @package data\nbatch_size: 16",
    "conf/dataset/b.yaml": "# @package _global_\nalpha: 0.1",
    "conf/experiment/fast.yaml": """
        # @package _global_
        defaults:
          - override /optimizer: adam
        optimizer: {lr: 0.01}
    """,
    "conf/other.yaml": "lr: 2.5E-3",
}
STRUCTURED = """
    from dataclasses import dataclass, field
    from typing import Any
    import hydra
    from hydra.core.config_store import ConfigStore
    from omegaconf import MISSING
    @dataclass
    class Adam:
        lr: float = 0.001
        clip: float = 2
    @dataclass
    class Model:
        width: int = 64
    defaults = [{"optimizer": "adam"}, "_self_"]
    @dataclass
    class Config:
        defaults: list[Any] = field(default_factory=lambda: defaults)
        optimizer: Any = MISSING
        model: Model = field(default_factory=Model)
    cs = ConfigStore.instance()
    cs.store(name="config", node=Config)
    cs.store(group="optimizer", name="adam", node=Adam(lr=0.01))
    @hydra.main(version_base=None, config_name="config")
    def main(cfg): print("val_loss:", 1)
    main()
"""
MODEL = {"model.first.width": 32, "model.dropout": 0}
SGD = {"optimizer": "sgd", "optimizer.lr": 1e-5, "optimizer.momentum": 0.9}
CASES = [
    (SCRIPT, [], SGD | MODEL | {"data.batch_size": 16}),
    (
        SCRIPT,
        ["optimizer=adam", "dataset=b", "optimizer.beta1=0.8"],
        MODEL | {"optimizer.lr": 1e-5, "alpha": 0.1},
    ),
    (
        SCRIPT,
        ["experiment=fast", "~dataset"],
        MODEL | {"optimizer": "adam", "optimizer.lr": 0.01, "optimizer.beta1": 0.9},
    ),
    (SCRIPT, ["-cn", "other"], {"lr": 0.0025}),
    (SCRIPT, ["conf/other.yaml"], {"lr": 0.0025}),
    (STRUCTURED, [], {"optimizer.lr": 0.01, "optimizer.clip": 2, "model.width": 64}),
    (STRUCTURED.replace("node=Config", "node={'model': {'width': 8}}"), [], {"model.width": 8}),
]


@pytest.mark.parametrize(("script", "words", "defaults"), CASES, ids=range(len(CASES)))
def test_the_composed_config_is_the_first_individual(script, words, defaults):
    spec, warnings = spec_for(script, *words, files=FILES)
    assert spec["initial"] == [defaults] and "warning" not in warnings
    *overrides, folder = spec["trainer"]["args"]
    assert sorted(overrides) == sorted(f"{name}=$({name})" for name in defaults)
    assert folder == "hydra.run.dir='$(EVOSEARCH_OUTPUT)'"


def test_a_key_of_one_choice_is_passed_only_with_that_choice():
    parameters = {
        parameter["name"]: parameter for parameter in spec_for(SCRIPT, files=FILES)[0]["parameters"]
    }
    assert parameters["optimizer"]["values"] == ["adam", "sgd"]
    assert parameters["optimizer.momentum"]["when"] == {"optimizer": ["sgd"]}
    assert "when" not in parameters["optimizer.lr"]


def test_a_missing_value_is_named():
    assert "requires data;" in spec_for(SCRIPT, files={"conf/config.yaml": "lr: 0.1\ndata: ???"})[1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "not found at conf/config.yaml"),
        ({"conf/config.yaml": "a: 1\nb: [1\n"}, "config.yaml: line 3"),
        ({"conf/config.yaml": "defaults: [config]"}, "leads back to itself"),
        ({"conf/config.yaml": "a: &a {b: *a}"}, "config.yaml: "),
    ],
)
def test_a_config_that_cannot_be_read(files, message):
    outcome = init(SCRIPT, files=files)
    assert outcome.code == 2 and message in outcome.err
