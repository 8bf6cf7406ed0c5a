"""Faster training for the ConvLSTM, on a CPU that has bfloat16 and a machine that has a C++ compiler."""

import logging
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from typhoon_utils.models.image_network import State, read_in_turn

log = logging.getLogger(__name__)
MIN_FRAMES = 10_000  # a shorter training would not win back the time of compiling


def pays(device: torch.device, frames: int) -> bool:
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)  # emulating it would be slower
    return device.type == "cpu" and has_bfloat16 and frames >= MIN_FRAMES


class CompiledReader:
    """`read_in_turn` for training batches of so many `steps`. Convolutions take bfloat16, and the rest is fused.

    Weights, memory, validation and forecasts keep 32 bits.
    """

    def __init__(self, steps: int) -> None:
        torch.compiler.reset()  # past a few variants torch stops compiling, so earlier trainings would change this one
        self.steps = steps
        self.fast: Callable | None = torch.compile(_in_bfloat16, dynamic=False, options={"compile_threads": 1})

    def __call__(self, network: nn.Module, images: Tensor, state: State, fresh: Tensor) -> tuple[list[Tensor], State]:
        # A training's first batch has no state. It stays exact, since it is how a checkpoint is known.
        if self.fast and state and network.training and len(images) == self.steps:
            try:
                with warnings.catch_warnings(action="ignore"):  # torch's own, about its internals
                    return self.fast(network, images, state, fresh.contiguous())
            except RuntimeError as error:
                log.info("Training without compiling, which failed: %s", str(error).strip().partition("\n")[0])
                self.fast = None
        return read_in_turn(network, images, state, fresh)


def _in_bfloat16(network: nn.Module, images: Tensor, state: State, fresh: Tensor) -> tuple[list[Tensor], State]:
    with torch.autocast("cpu", torch.bfloat16):
        return tree_map(Tensor.float, read_in_turn(network, images, state, fresh))
