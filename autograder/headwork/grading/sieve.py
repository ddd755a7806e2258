"""Sifting edited programs on single tests, in a process that nothing is kept from."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from msgspec import MsgspecError, msgpack
from torch import Tensor

from headwork.checks.compare import first_difference
from headwork.grading.tester import Exchange, Finding, Tester
from headwork.sandbox import wire
from headwork.sandbox.messages import Code, Ending, Job, Survey, Try
from headwork.sandbox.runners import Runner
from headwork.sandbox.variants import Attempt
from headwork.trace import Trace

# Work is counted, not timed, so that a score never depends on load. A unit is about a microsecond.
REQUEST_WORK, JUDGING_WORK, REPLAY_WORK, SURVEY_WORK, DEATH_WORK = 1200, 200, 1000, 8000, 100_000
STEPS = 6000  # that an edited program may take beyond a few times the unedited one's
MAX_TRACE = 2**20
SECONDS = 1.5  # the backstop for one request, which is meant to take a hundredth of that
MAX_FAILURES = 8  # of the process: a time-out, a crash or too much memory
_ATTEMPTS, _TRACE = msgpack.Decoder(list[Attempt]), msgpack.Decoder(Trace)
_NOTHING = Attempt(None, 0, 0, [])


class Exhausted(Exception):
    """The search can go no further."""


@dataclass(eq=False)
class Screen:
    """As much of one test as is known: its probes, and how to judge what they return."""

    finding: Finding
    exchanges: Sequence[Exchange]
    direct: bool  # its one probe returns just what its one call returns
    steps: int = 20 * STEPS
    judged: dict[tuple[bytes, ...], float] = field(default_factory=dict)
    expected: Any = None

    @property
    def probes(self) -> tuple[bytes, ...]:
        return tuple(exchange.probe for exchange in self.exchanges)

    @property
    def size(self) -> int:
        return sum(len(each.probe) + len(each.reply.data) for each in self.exchanges)


class Sieve:
    def __init__(
        self,
        runner: Runner,
        tester: Tester,
        request: Try,
        stop: Callable[[], bool],
    ) -> None:
        """``request`` holds what all requests share."""
        self.work, self.tensors = 0, request.tensors
        self._runner, self._tester, self._request, self._stop = runner, tester, request, stop
        self._failures = 0

    def attempts(
        self, screen: Screen, code: tuple[Code, ...], variants: Sequence[tuple[int, str]]
    ) -> list[Attempt]:
        """For the first variants, at least one."""
        shared = self._request
        request = Try(
            screen.probes, shared.forbidden, shared.subject, code, tuple(variants), screen.steps,
            shared.tensors, screen.direct,
        )  # fmt: skip
        found = self._ask(request, _ATTEMPTS)
        if not found and len(variants) > 1:  # one of them took the process with it
            return self.attempts(screen, code, variants[: len(variants) // 4 or 1])
        found = (found or [_NOTHING])[: len(variants)]
        self.work += REQUEST_WORK + sum(min(max(each.work, 100), 10**6) for each in found)
        return found

    def survey(
        self, screen: Screen, code: tuple[Code, ...], loops: bool, values: bool
    ) -> Trace | None:
        statements = 600 if loops else 10**6
        trace = self._ask(
            Survey(screen.probes, self._request.forbidden, code, statements, values), _TRACE
        )
        self.work += SURVEY_WORK
        return trace if trace and len(trace.functions) == len(code) else None

    def judge(self, screen: Screen, attempt: Attempt) -> float:
        """1 if the test would pass, as far as it is known. Otherwise how near it came."""
        if attempt.outputs is None or len(attempt.outputs) != len(screen.exchanges):
            return 0
        key = tuple(attempt.outputs)
        if key not in screen.judged:
            if len(screen.judged) > 2000 or sum(map(len, key)) > 2**16:
                screen.judged.clear()
            screen.judged[key] = self._judge(screen, attempt.outputs)
        return screen.judged[key]

    def has_the_form(self, screen: Screen, attempt: Attempt) -> bool:
        """Whether only its values are wrong."""
        if not attempt.outputs or not screen.finding.tolerance:
            return False
        with contextlib.suppress(wire.WireError):
            return _form(wire.decode(attempt.outputs[-1])) == _form(screen.expected)
        return False

    def _judge(self, screen: Screen, outputs: list[bytes]) -> float:
        finding, last = screen.finding, screen.exchanges[-1]
        if screen.expected is None and last.key:
            screen.expected = self._tester.expected(last)
        try:
            output = wire.decode(outputs[-1])
        except wire.WireError:
            return 0
        self.work += JUDGING_WORK + len(outputs[-1]) // 50
        if finding.tolerance:
            passes = first_difference(output, screen.expected, finding.tolerance) is None
        else:
            self.work += REPLAY_WORK + _bulk(output) + screen.size // 20
            passes = self._tester.would_go_on(finding.case, screen.exchanges, outputs)
        return 1 if passes else 0.1 + 0.8 * _nearness(output, screen.expected)

    def _ask(self, request: Job, decoder: msgpack.Decoder[Any]) -> Any:
        if self._stop() or self._failures >= MAX_FAILURES:
            raise Exhausted
        reply, _ = self._runner.run(request, SECONDS)
        if reply.ending is Ending.RETURNED and (
            decoder is _ATTEMPTS or len(reply.data) <= MAX_TRACE
        ):
            try:
                return decoder.decode(reply.data)
            except (MsgspecError, RecursionError, UnicodeError):
                pass
        self._failures += 1 + (reply.ending is Ending.OUT_OF_TIME)
        self.work += DEATH_WORK
        return None


def _bulk(value: Any) -> int:
    """The work of a test's own loops over an output."""
    if isinstance(value, list | dict):
        return 4 + sum(map(_bulk, value.values() if isinstance(value, dict) else value))
    return value.numel() // 10 if isinstance(value, Tensor) else 1


def _form(value: Any) -> object:
    if isinstance(value, Tensor):
        return value.shape, value.dtype
    if isinstance(value, list | dict):  # a list's length is one of its values
        return frozenset(map(_form, value.values() if isinstance(value, dict) else value[:20]))
    return type(value)


def _nearness(actual: Any, expected: Any) -> float:
    """From 0 to 1. It tells an edit that undoes one of two slips from an edit that does nothing."""
    if isinstance(expected, Tensor) and isinstance(actual, Tensor):
        if actual.shape != expected.shape or not expected.numel():
            return 0.1 * (actual.dim() == expected.dim())
        close = torch.isclose(actual.float(), expected.float(), 1e-3, 1e-4)
        return (
            0.25 + 0.15 * (actual.dtype == expected.dtype) + 0.6 * int(close.sum()) / close.numel()
        )
    if isinstance(expected, dict) and isinstance(actual, dict):
        actual, expected = list(actual.values()), list(expected.values())
    if isinstance(expected, list) and isinstance(actual, list):
        pairs = list(zip(actual[:12], expected[:12], strict=False))
        alike = sum(_nearness(*pair) for pair in pairs) / min(
            max(len(actual), len(expected), 1), 12
        )
        return 0.05 + 0.25 * (len(actual) == len(expected)) + 0.7 * alike
    if type(actual) is not type(expected) or isinstance(expected, Tensor):
        return 0
    if isinstance(expected, float):
        return 1 if abs(actual - expected) <= 1e-3 * (1 + abs(expected)) else 0.1
    return 1 if actual == expected else 0.1
