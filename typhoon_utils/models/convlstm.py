"""The attention ConvLSTM that predicts the next images (ConvLSTM paper, 2.2.2)."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

HIDDEN_CHANNELS = 12
LAYERS = 3

State = list[tuple[Tensor, Tensor]]


def tanh(values: Tensor) -> Tensor:
    """2 sigmoid(2x) - 1, which on a CPU is several times as fast as torch's own."""
    return (2 * values).sigmoid_().mul(2).sub_(1)


def by_pixel(images: Tensor) -> Tensor:
    """The same values, laid out with each pixel's channels together. Mixed layouts make every product slow."""
    return images.contiguous(memory_format=torch.channels_last)


class SpatialAttention(nn.Module):
    """F · sigmoid(conv7([mean F; max F])): Eq. 6-9, with the map applied once."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 1, 7, padding=3)

    def map(self, features: Tensor) -> Tensor:
        pooled = torch.cat([features.mean(1, keepdim=True), features.max(1, keepdim=True).values], 1)
        return self.conv(by_pixel(pooled)).sigmoid()

    def forward(self, features: Tensor) -> Tensor:
        return features * self.map(features)


def _normalised_conv(inputs: int, outputs: int) -> nn.Module:
    # Group normalisation works within one image, so no case sees another in its batch.
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.GroupNorm(outputs // HIDDEN_CHANNELS, outputs))


class Cell(nn.Module):
    """Eq. 1-5 after the added convolution. The memory terms W_c ∘ C exist only with `weighted_memory`."""

    def __init__(self, *, weighted_memory: bool, size_px: int) -> None:
        super().__init__()
        self.added = _normalised_conv(HIDDEN_CHANNELS, HIDDEN_CHANNELS)
        self.gates = _normalised_conv(2 * HIDDEN_CHANNELS, 4 * HIDDEN_CHANNELS)
        shape = 3, HIDDEN_CHANNELS, size_px, size_px
        self.memory_weights = nn.Parameter(by_pixel(torch.empty(shape).uniform_(-1, 1))) if weighted_memory else None

    def forward(self, features: Tensor, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The output gate and the new memory."""
        gates = self.gates(torch.cat([self.added(features), hidden], 1))
        admit, keep, show, candidate = map(by_pixel, gates.chunk(4, 1))
        if self.memory_weights is not None:
            admit_weight, keep_weight, show_weight = self.memory_weights.split(1)
            admit, keep = admit.addcmul(admit_weight, memory), keep.addcmul(keep_weight, memory)  # a + b * c
        memory = keep.sigmoid() * memory + admit.sigmoid() * tanh(candidate)
        if self.memory_weights is not None:
            show = show.addcmul(show_weight, memory)
        return show.sigmoid(), memory


class ConvLSTM(nn.Module):
    """Model 1, or Model 2 when given `last_memory_weight`.

    Model 2 reads its prediction from a C_t + (1 - a) C_(t-1) of the top layer, with a = `last_memory_weight`.
    `variable_weights` scale each variable's three input channels: the weighted cascade.
    """

    cascade: Tensor

    def __init__(
        self, variable_weights: Iterable[float], *, last_memory_weight: float | None = None, size_px: int = 64
    ) -> None:
        super().__init__()
        self.last_memory_weight = last_memory_weight
        cascade = torch.tensor(list(variable_weights), dtype=torch.float32).repeat_interleave(3)
        self.register_buffer("cascade", cascade[:, None, None])
        self.stem = _normalised_conv(len(cascade), HIDDEN_CHANNELS)
        self.attention = SpatialAttention()
        weighted = last_memory_weight is not None
        self.cells = nn.ModuleList(Cell(weighted_memory=weighted, size_px=size_px) for _ in range(LAYERS))
        self.head = nn.Conv2d(HIDDEN_CHANNELS, len(cascade), 3, padding=1)

    def extra_repr(self) -> str:
        return f"last_memory_weight={self.last_memory_weight}"

    def features(self, images: Tensor) -> Tensor:
        return self.stem((images - 0.8) * self.cascade)

    def forward(self, images: Tensor, state: State | None) -> tuple[Tensor, State]:
        """The next images and state, from images [case, variable × RGB, y, x] in 0-1."""
        features = self.attention(self.features(images))
        state = state or [(torch.zeros_like(features), torch.zeros_like(features))] * LAYERS
        next_state = []
        for cell, (hidden, memory) in zip(self.cells, state, strict=True):
            show, next_memory = cell(features, hidden, memory)
            features = show * tanh(next_memory)
            next_state.append((features, next_memory))
        if self.last_memory_weight is not None:
            features = show * tanh(memory + self.last_memory_weight * (next_memory - memory))
        return self.head(features) + 0.8, next_state


def widened(weights: dict[str, np.ndarray], variable_weights: np.ndarray) -> dict[str, np.ndarray]:
    """A one-variable network's weights, for several. It then reads their weighted mean, and sees the same marker."""
    count = len(variable_weights)
    return weights | {
        "cascade": np.repeat(variable_weights, 3).astype(np.float32)[:, None, None],
        "stem.0.weight": np.tile(weights["stem.0.weight"], (1, count, 1, 1)),
        "head.weight": np.tile(weights["head.weight"], (count, 1, 1, 1)),
        "head.bias": np.tile(weights["head.bias"], count),
    }


def as_input(images: Tensor) -> Tensor:
    """Byte images [case, variable, RGB, y, x] as the network reads them."""
    return by_pixel(images.flatten(1, 2)) / 255


def as_bytes(predicted: Tensor) -> Tensor:
    """The inverse of `as_input`."""
    return (255 * predicted).clamp(0, 255).round().byte().contiguous().unflatten(1, (-1, 3))


@torch.no_grad()
def inner_maps(network: ConvLSTM, images: np.ndarray) -> dict[str, np.ndarray]:
    """Maps [y, x] inside the network after it has read the byte images [step, variable, RGB, y, x] in turn."""
    state = None
    for inputs in as_input(torch.from_numpy(images)).to(network.cascade.device).split(1):
        predicted, state = network(inputs, state)
    assert state
    maps = {
        "attention": network.attention.map(network.features(inputs))[0, 0],
        "top memory, mean size": state[-1][1][0].abs().mean(0),
        "predicted V channel": predicted[0, :3].amax(0).clamp(0, 1),
    }
    return {name: values.cpu().numpy() for name, values in maps.items()}
