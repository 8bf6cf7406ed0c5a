"""Independent jobs as Dask tasks: in this machine's processes, or on a cluster.

A task computes on one thread, so its result does not depend on how many workers there are.
"""

import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from logging.handlers import QueueHandler, QueueListener
from typing import Any
from uuid import uuid4

import dask
import loky
import psutil
from dask.callbacks import Callback
from loky.backend.context import get_context
from threadpoolctl import threadpool_limits

from typhoon_utils import StudyError
from typhoon_utils.cluster import connected

log = logging.getLogger(__name__)
BYTES_PER_WORKER = 1.5e9
IDLE_S = 600
ATTEMPTS = 3
# Otherwise glibc hands a training step's memory back to the system, and takes it again at the next step.
KEEP_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**24)}
_ONE_AT_A_TIME = threading.Lock()  # the threads of a cluster's worker would share torch's random numbers

Done = Callable[[str, Any], None]


class Workers:
    """`count` processes: by default one to a GPU, or else one to a core, as far as the memory goes."""

    def __init__(self, count: int | None = None, *, gpus: int = 0, scheduler: str | None = None) -> None:
        fit_in_memory = int(psutil.virtual_memory().available // BYTES_PER_WORKER)
        self.count = count or gpus or max(1, min(loky.cpu_count(only_physical_cores=True), fit_in_memory))
        self.gpus, self.scheduler = gpus, scheduler
        self._pool: Any = None

    def map(self, function: Callable[[Any], Any], jobs: Sequence[Any], label: str) -> list[Any]:
        """The function's result for each job. They start in order, so put the longest first."""
        batch = uuid4().hex
        tasks = [  # Dask starts them from the last name to the first
            dask.delayed(partial(_alone, function, job))(dask_key_name=f"job-{batch}-{len(jobs) - number:05}")
            for number, job in enumerate(jobs)
        ]
        results: dict[str, Any] = {}

        def done(key: str, result: Any) -> None:
            results[key] = result
            log.info("%s: %d of %d done", label, len(results), len(tasks))

        log.info("%s: 0 of %d done", label, len(tasks))
        if self.scheduler:
            _on_cluster(tasks, self.scheduler, done)
        elif self.count == 1 or len(tasks) == 1:
            _here(tasks, "synchronous", done)
        else:
            self._in_processes(tasks, done, results)
        return [results[task.key] for task in tasks]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._listener.enqueue_sentinel()  # and no waiting for it: a killed worker may hold the queue's lock
            self._pool = None

    def _in_processes(self, tasks: list[Any], done: Done, results: dict[str, Any]) -> None:
        for _ in range(ATTEMPTS):
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "A worker stopped")  # loky renews one that has grown
                    return _here([task for task in tasks if task.key not in results], self._processes(), done)
            except loky.process_executor.TerminatedWorkerError:
                log.warning("A worker was lost. The trainings go on from their last whole epoch.")
                self.close()
            except BaseException:  # after an error or an interrupt, nothing goes on training
                self.close()
                raise
        raise StudyError("The workers keep dying, most often for lack of memory: lower the setting `workers`.")

    def _processes(self) -> Any:
        if not self._pool:
            context = get_context("loky")
            messages, gpus = context.Queue(), context.SimpleQueue()
            for number in range(self.gpus):
                gpus.put(number)
            self._listener = QueueListener(messages, _Forward())
            self._listener.start()
            start = {"initializer": _start_worker, "initargs": (messages, gpus if self.gpus else None)}
            self._pool = loky.ProcessPoolExecutor(self.count, timeout=IDLE_S, env=KEEP_MEMORY, **start)
        return self._pool


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        logging.getLogger(record.name).handle(record)


def _here(tasks: list[Any], scheduler: Any, done: Done) -> None:
    keys = {task.key for task in tasks}
    with Callback(posttask=lambda key, result, *_: done(key, result) if key in keys else None):
        dask.compute(*tasks, scheduler=scheduler, optimize_graph=False)


def _on_cluster(tasks: list[Any], scheduler: str, done: Done) -> None:
    """The scheduler gives a lost worker's task to another, which resumes from its checkpoint."""
    with connected(scheduler) as client:
        from distributed import as_completed

        for future in as_completed(client.compute(tasks, optimize_graph=False), loop=client.loop):
            done(future.key, future.result())


def _alone(function: Callable[[Any], Any], job: Any) -> Any:
    import torch

    with _ONE_AT_A_TIME, threadpool_limits(1), dask.config.set(scheduler="synchronous"):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return function(job)
        finally:
            torch.set_num_threads(threads)


def _start_worker(messages: Any, gpus: Any) -> None:
    logger = logging.getLogger("typhoon_utils")
    logger.handlers, logger.propagate = [QueueHandler(messages)], False
    logger.setLevel(logging.INFO)
    if gpus:
        import torch

        torch.cuda.set_device(number := gpus.get())
        gpus.put(number)  # to the back of the queue, so that the GPUs take turns
