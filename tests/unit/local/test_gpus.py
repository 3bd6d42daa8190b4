"""Which GPUs a local trainer is given, with a script in the place of nvidia-smi."""

import os

import pytest

from tests.unit.cli.commands import run, shell

CARD = "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aa)\n"
OTHER_CARD = "GPU 2: NVIDIA RTX A4000 (Laptop) (UUID: GPU-cc)\n"
DIVIDED = """GPU 1: NVIDIA A100-SXM4-40GB (UUID: GPU-bb)
  MIG 3g.20gb     Device  0: (UUID: MIG-b0)
  MIG 3g.20gb     Device  1: (UUID: MIG-b1)
"""


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    def run_with(listing, gpus, shown="$EVOSEARCH_GPUS of $CUDA_VISIBLE_DEVICES"):
        program = tmp_path / "nvidia-smi"
        program.write_text(f"#!/bin/sh\n[ $1 = -L ] && printf '%s' '{listing}'")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        trainer = shell(f'echo "{shown}"; echo score=1', gpus=gpus)
        return run(tmp_path, individuals=3, parallelism=3, trainer=trainer)

    return run_with


@pytest.mark.parametrize(
    ("listing", "gpus", "given"),
    [
        (CARD + OTHER_CARD, 1, {"1 of GPU-aa", "1 of GPU-cc"}),
        (CARD + DIVIDED, 1, {"1 of GPU-aa", "1 of MIG-b0", "1 of MIG-b1"}),
        (CARD + DIVIDED + OTHER_CARD, 2, {"2 of GPU-aa,GPU-cc"}),
        (CARD, 0, {"0 of "}),
        ("No devices found.\n", 1, {"0 of "}),
    ],
)
def test_a_trainer_is_told_the_gpus_that_it_really_has(run_with, tmp_path, listing, gpus, given):
    assert run_with(listing, gpus).code == 0
    assert {log.read_text().splitlines()[0] for log in (tmp_path / "run/logs").iterdir()} == given


@pytest.mark.parametrize(
    ("listing", "gpus", "shown", "told"),
    [
        (CARD + OTHER_CARD, 2, "$PET_NPROC_PER_NODE", "2"),
        ("", 2, "${PET_NPROC_PER_NODE-unset}", "unset"),
        ("", 1, "${CUDA_VISIBLE_DEVICES-unset}", "unset"),
        ("", 0, "${CUDA_VISIBLE_DEVICES-unset}", ""),
    ],
)
def test_torchrun_uses_every_gpu_and_amds_stay_visible(run_with, tmp_path, listing, gpus, shown, told):
    assert run_with(listing, gpus, shown).code == 0
    assert {log.read_text().splitlines()[0] for log in (tmp_path / "run/logs").iterdir()} == {told}


def test_slices_are_refused_to_a_trainer_with_several_gpus(run_with):
    assert "has 0; MIG slices serve only trainers with one GPU" in run_with(DIVIDED, 2).err
