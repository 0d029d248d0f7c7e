# SPDX-License-Identifier: BSD-3-Clause
"""Spreads the reading and the drawing over the CPUs, as they take nearly all of a page's time."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

from rpmabench.util.inputs import CheckFailed

# With more, the history of a year could take over 1 GiB.
MOST = 4

Item = TypeVar("Item")
Result = TypeVar("Result")

# Only a worker has any. It inherits them by fork, as they may refer to whole runs.
inherited: list[Callable[[], Any]] = []


def end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def set_up_worker(jobs: Sequence[Callable[[], Any]]) -> None:
    """An interrupt is the parent's to handle. If the parent is killed, no worker stays behind."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()
    inherited.extend(jobs)
    gc.freeze()  # or each collection would walk, and so copy, all that the parent has read


def do(number: int) -> Any:
    return inherited[number]()


def map_all(function: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    """In order. The workers are forks, so they need not import the packages again."""
    count = min(len(os.sched_getaffinity(0)), len(items), MOST)
    if count < 2:
        return list(map(function, items))
    jobs = [partial(function, item) for item in items]
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), set_up_worker, (jobs,))
    try:
        return list(pool.map(do, range(len(jobs))))
    except BrokenExecutor as error:
        raise CheckFailed(
            "a worker process was killed, perhaps for lack of memory; "
            "run it again, with fewer runs or under 'taskset -c 0', which uses no workers"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
