# SPDX-License-Identifier: BSD-3-Clause
"""Processes that read nights and draw charts, which is nearly all of a history's time."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Collection
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import TypeVar

from rpmabench.util.inputs import CheckFailed

MOST = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


def end_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def set_up_worker() -> None:
    """An interrupt is the parent's to handle. If the parent is killed, no worker stays behind."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_the_parent, daemon=True).start()


def map_all(function: Callable[[Item], Result], items: Collection[Item]) -> list[Result]:
    """In order. The workers are forks, so they need not import the packages again."""
    count = min(len(os.sched_getaffinity(0)), len(items), MOST)
    if count < 2:
        return list(map(function, items))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), set_up_worker)
    try:
        return list(pool.map(function, items))
    except BrokenExecutor as error:
        raise CheckFailed(
            "a worker process was killed, perhaps for lack of memory; "
            "run it again, with fewer nights or under 'taskset -c 0', which uses no workers"
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)
