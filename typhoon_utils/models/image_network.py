"""What the study asks of an image network, ours or a user's.

It is any torch module with `forward(images) -> images` or `forward(images, state) -> (images, state)`. Images are
[case, variable × RGB, y, x] in 0-1. The state is None at a storm's start, and then whatever the network returned:
tensors whose first axis is the case, in any nesting of tuples and lists.
"""

import inspect
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map

from typhoon_utils import StudyError
from typhoon_utils.models.convlstm import ConvLSTM, as_input

State = Any


def read(network: nn.Module, images: Tensor, state: State, fresh: Tensor | None = None) -> tuple[Tensor, State]:
    """The prediction and state after byte images [case, variable, RGB, y, x]. Cases where `fresh` is 1 start anew."""
    if type(network) is ConvLSTM:
        if state is not None and fresh is not None:  # it starts from zeros, which saves a second pass
            state = tree_map(lambda part: part * _per_case(1 - fresh, part), state)
        return network(as_input(images), state)
    # Asking a GPU whether any case is fresh would mean waiting for it.
    if state is None or fresh is None or (fresh.is_cpu and not fresh.any()):
        return _forward(network, images, state)

    def either(anew: Tensor, continued: Tensor) -> Tensor:
        return torch.where(_per_case(fresh == 1, anew), anew, continued)

    anew, continued = _forward(network, images, None), _forward(network, images, state)
    if _shapes(anew) != _shapes(continued):
        raise StudyError(f"The state of {type(network).__name__} changes shape between steps: give it a fixed size.")
    return tree_map(either, anew, continued)


def read_in_turn(network: nn.Module, images: Tensor, state: State, fresh: Tensor) -> tuple[list[Tensor], State]:
    """`read` for each step of the first axis. No gradient passes through the state that it ends with."""
    predictions = []
    for step in range(len(images)):
        predicted, state = read(network, images[step], state, fresh[step])
        predictions.append(predicted)
    return predictions, None if state is None else tree_map(Tensor.detach, state)


def state_of(state: State, cases: Any) -> State:
    """The part of a state that belongs to some of its cases."""
    return None if state is None else tree_map(lambda part: part[cases], state)


def _forward(network: nn.Module, images: Tensor, state: State) -> tuple[Tensor, State]:
    """A user's network, whose answer is checked."""
    inputs, name = as_input(images).contiguous(), type(network).__name__  # `Tensor.view` needs the usual layout
    output = network(inputs, state) if _takes_state(network) else network(inputs)
    predicted, state = output if isinstance(output, tuple | list) and len(output) == 2 else (output, None)
    if not isinstance(predicted, Tensor) or predicted.shape != inputs.shape:
        raise StudyError(
            f"{name} gave {_describe(predicted)} for images {list(inputs.shape)}: "
            "return images of the same shape, alone or as (images, state)."
        )
    if state is not None and any(shape[:1] != [len(inputs)] for shape in _shapes(state)):
        raise StudyError(
            f"{name} gave the state {_describe(state)} for {len(inputs)} cases: "
            "use only tensors whose first axis is the case."
        )
    return predicted, state


def _takes_state(network: nn.Module) -> bool:
    """Whether `forward` has a second argument that is not an option such as `scale=1.0`."""
    arguments = inspect.signature(network.forward).parameters.values()
    named = [argument for argument in arguments if argument.kind is argument.POSITIONAL_OR_KEYWORD]
    return len(named) > 1 and named[1].default in (None, inspect.Parameter.empty)


def _shapes(nested: Any) -> list[list[int]]:
    return [list(getattr(part, "shape", ())) for part in tree_leaves(nested)]


def _describe(nested: Any) -> Any:
    return tree_map(lambda part: list(part.shape) if isinstance(part, Tensor) else type(part).__name__, nested)


def _per_case(values: Tensor, like: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (like.ndim - 1))
