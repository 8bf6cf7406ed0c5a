"""Choosing the CPU or a GPU, and making a GPU repeat itself."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from typhoon_utils import StudyError

log = logging.getLogger(__name__)
OLDEST_CUDA_13_CARD = (7, 5)  # compute capability


def choose_device(name: str = "auto") -> torch.device:
    """`cpu`, `cuda`, or `auto` for a GPU where there is one that this torch can drive."""
    if name == "cpu":
        return torch.device("cpu")
    fault = _gpu_fault()
    if torch.cuda.is_available() and not fault:
        return torch.device("cuda")
    if name == "cuda":
        raise StudyError(f"The setting `device` is cuda, but {fault or 'torch finds no GPU: use auto or cpu'}.")
    if fault:
        log.warning("Using the CPU, because %s.", fault)
    return torch.device("cpu")


def gpu_count(name: str = "auto") -> int:
    return torch.cuda.device_count() if choose_device(name).type == "cuda" else 0


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters(), torch.empty(0)).device


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Makes a GPU add up in a fixed order, as the CPU does. Torch warns of any operation that cannot."""
    earlier = torch.get_deterministic_debug_mode()
    if device.type == "cuda" and not earlier:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(earlier)


def _gpu_fault() -> str | None:
    """Why a GPU that is there cannot be used, and the remedy."""
    if torch.cuda.is_available():
        try:
            torch.ones(1, device="cuda").item()  # torch also lists cards for which it has no kernels
        except RuntimeError as error:
            if "no kernel image" not in str(error):
                return f"the GPU answers '{str(error).splitlines()[0]}': see what nvidia-smi says of it"
            wheel = "cu126" if torch.cuda.get_device_capability() < OLDEST_CUDA_13_CARD else "cu130"
            return f"torch {torch.__version__} cannot drive the {torch.cuda.get_device_name()}: {_install(wheel)}"
    elif torch.version.cuda is None:
        if shutil.which("nvidia-smi"):
            return f"torch {torch.__version__} is built without CUDA: {_install('cu130 or cu126')}"
    elif torch.cuda.device_count():  # the driver lists a card, yet CUDA does not start
        return f"the NVIDIA driver cannot run CUDA {torch.version.cuda}: update it, or {_install('cu126')}"
    return None


def _install(wheel: str) -> str:
    return f"install torch's {wheel} wheel, as in docs/install.md"
