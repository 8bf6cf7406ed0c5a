"""Where networks run and keep their checkpoints. Neither changes what a model is, so neither is a setting of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Workshop(NamedTuple):
    device: str = "auto"
    checkpoints: Path | None = None
    format1_weights: Path | None = None  # what this very training gave in a run of format 1


_WORKSHOP = ContextVar("workshop", default=Workshop())  # noqa: B039 (a tuple cannot change)


def workshop() -> Workshop:
    return _WORKSHOP.get()


@contextmanager
def working_in(place: Workshop) -> Iterator[None]:
    token = _WORKSHOP.set(place)
    try:
        yield
    finally:
        _WORKSHOP.reset(token)
