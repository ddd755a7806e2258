"""Spreading work over processes that each hold a grader."""

import functools
import gc
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from pathlib import Path
from typing import TypeVar

from headwork.course import Assignment
from headwork.grading.grader import Grader
from headwork.sandbox.launcher import Launcher, can_fork

T = TypeVar("T")
R = TypeVar("R")
_grader: Grader  # in a worker


class Pool:
    """Forked workers share the grader's collected tests, its answers and its fork server."""

    def __init__(self, grader: Grader, jobs: int) -> None:
        self._grader = grader
        self._jobs = jobs
        self._executor: futures.ProcessPoolExecutor | None = None
        self._thaws = not gc.get_freeze_count()  # what was frozen at the start stays so
        if self._thaws:
            gc.freeze()  # or each full collection walks, and in a fork copies, all of torch
        if jobs > 1:
            method, start = "fork", functools.partial(_adopt, grader)
            if not can_fork():
                recipe = grader.assignment, grader.tester.seed, grader.secrets
                method, start = "spawn", functools.partial(_build, *recipe)
            context = multiprocessing.get_context(method)
            self._executor = futures.ProcessPoolExecutor(jobs, context, initializer=start)
            self._executor.submit(int).result()  # fork now, before the caller starts any thread

    def map(self, function: Callable[[Grader, T], R], items: Iterable[T]) -> Iterator[R]:
        """Results as they finish. Only a few items are in flight, however many there are."""
        if self._executor is None:
            yield from (_with(self._grader, function, item) for item in items)
            return
        waiting = iter(items)
        running: set[futures.Future[R]] = set()
        while True:
            for item in itertools.islice(waiting, 2 * self._jobs - len(running)):
                running.add(self._executor.submit(_call, function, item))
            if not running:
                return
            done, running = futures.wait(running, return_when=futures.FIRST_COMPLETED)
            yield from (future.result() for future in done)

    def close(self) -> None:
        if self._thaws:
            gc.unfreeze()
        if self._executor:
            # After Ctrl-C, nobody wants to wait for a looping submission.
            for worker in list(self._executor._processes.values()):
                worker.terminate()
            self._executor.shutdown(cancel_futures=True)


def _adopt(grader: Grader) -> None:
    global _grader
    _grader = grader
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _build(assignment: Assignment, seed: int, secrets: Sequence[Path]) -> None:
    _adopt(Grader(assignment, seed, Launcher(assignment.manifest.preload), secrets=secrets))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _call(function: Callable[[Grader, T], R], item: T) -> R:
    return _with(_grader, function, item)


def _with(grader: Grader, function: Callable[[Grader, T], R], item: T) -> R:
    with grader.assignment.surroundings:
        return function(grader, item)
