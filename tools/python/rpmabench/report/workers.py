# SPDX-License-Identifier: BSD-3-Clause
"""Spreads the drawing over the CPUs, as it takes nearly all of a report's time."""

import gc
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

MOST_WORKERS = 8

# Only a worker has any. It inherits them by fork, as they refer to whole runs.
inherited: list[Callable[[], Any]] = []


def start(jobs: Sequence[Callable[[], Any]]) -> None:
    inherited.extend(jobs)
    gc.freeze()  # or each collection would walk, and so copy, all that the parent has read


def do(number: int) -> Any:
    return inherited[number]()


def results_of(jobs: Sequence[Callable[[], T]]) -> list[T]:
    count = min(len(jobs), len(os.sched_getaffinity(0)), MOST_WORKERS)
    if count < 2:
        return [job() for job in jobs]
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), start, (jobs,)) as pool:
        return list(pool.map(do, range(len(jobs))))
