"""Choose where to train, with how many threads, and in which precision."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path

import torch
from torch import Tensor, nn

from evosearch_trainer.messages import TrainerError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
_LEAST_DRIVER = {"12": 525, "13": 580}  # by CUDA's major version


def choose_device(name: str) -> torch.device:
    """Return the device for `auto`, `cpu` or `cuda`, and set torch up for it."""
    if "OMP_NUM_THREADS" not in os.environ and (limit := cpu_limit()):
        # torch counts the node's cores, and threads beyond a pod's limit only get it throttled.
        torch.set_num_threads(min(limit, torch.get_num_threads()))
    if name != "cpu" and torch.cuda.is_available():
        torch.set_float32_matmul_precision("high")
        return torch.device("cuda")
    if name == "cuda":
        raise TrainerError(f"--device=cuda: {_why_no_gpu()}")
    if name == "auto" and os.environ.get("EVOSEARCH_GPUS", "") not in ("", "0"):
        # Training on the CPU would succeed, slowly, while the GPU is held and paid for.
        raise TrainerError(
            f"this trainer was given a GPU, but {_why_no_gpu()}. "
            "To train on the CPU, set trainer.gpus to 0 or pass --device=cpu."
        )
    # Saturated sigmoids give denormal gradients, which many CPUs handle very slowly.
    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Keep what one step frees for the next, which would otherwise fault all those pages in again.
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**28)
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
    return torch.device("cpu")


def _why_no_gpu() -> str:
    sees_none = f"torch {torch.__version__} sees no GPU"
    if not torch.version.cuda:
        return f"{sees_none}: it was built without CUDA"
    major = torch.version.cuda.partition(".")[0]
    least = f", which needs {_LEAST_DRIVER[major]} or later" if major in _LEAST_DRIVER else ""
    return (
        f"{sees_none}. Likely causes: the driver is too old for CUDA {torch.version.cuda}{least}; "
        "the pod lacks the runtime class that mounts the driver, often `nvidia`; "
        "CUDA_VISIBLE_DEVICES hides the GPU; or the GPU is not NVIDIA's"
    )


def cpu_limit(cgroup: Path = Path("/sys/fs/cgroup")) -> int | None:
    """The container's CPU limit in whole cores, under either version of cgroups."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            quota, period = (int(word) for file in files for word in (cgroup / file).read_text().split())
            return max(1, quota // period) if quota > 0 else None
    return None


_FEWEST_PRODUCTS = 2**23  # in a forward pass; a smaller step would lose more to converting than it gains


def step_type(precision: str, device: torch.device, products: int) -> torch.dtype:
    """bfloat16 only where the processor has instructions for it: emulated, it is far slower than float32."""
    if precision == "float32" or device.type != "cpu" or products < _FEWEST_PRODUCTS:
        return torch.float32
    capabilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if capabilities.get("avx512_bf16") else torch.float32


def apply(layer: nn.Linear, values: Tensor) -> Tensor:
    """Apply a layer in the precision of `values`."""
    return nn.functional.linear(values, layer.weight.to(values.dtype), layer.bias.to(values.dtype))
