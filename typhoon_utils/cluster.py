"""The link to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from typhoon_utils import StudyError
from typhoon_utils.extras import optional

TIMEOUT_S = 20


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A client of the scheduler at that address, once it has a worker."""
    distributed = optional("distributed", extra="cluster", purpose="The setting `dask_scheduler`")
    try:
        client = distributed.Client(scheduler, timeout=TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StudyError(f"No Dask scheduler answers at {scheduler}: check the setting `dask_scheduler`.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_S)
        except TimeoutError as error:
            raise StudyError(f"The Dask scheduler at {scheduler} has no workers: start one.") from error
        yield client
