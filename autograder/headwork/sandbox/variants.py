"""Running many edited versions of the student's code on one test, quickly.

This only sifts. The grader judges the outputs, and proves a repair in a process of its own.
"""

import contextlib
import functools
import traceback
from collections.abc import Callable
from types import CodeType
from typing import Any

from msgspec import Struct
from torch import nn

from headwork.sandbox import wire
from headwork.sandbox.calls import Intercepted, copied
from headwork.sandbox.guard import ForbiddenCall
from headwork.sandbox.messages import Code, Try
from headwork.sandbox.modules import Implementation
from headwork.sandbox.patches import (
    EDITED,
    STEP,
    Steps,
    TooManySteps,
    compiled,
    counting,
    enclosed,
    install,
    namespace_of,
)
from headwork.sandbox.probes import reset_globals, run_packed
from headwork.sandbox.tracing import value_of

NOTE = "_headwork_note"  # a variant may wrap one expression in this, to have its value reported
BATCH_WORK = 25_000  # a reply comes after this much, so that little is run in vain
MAX_NOTES = 3


class Attempt(Struct, frozen=True, array_like=True):
    outputs: list[bytes] | None  # of each probe; None if one did not return
    work: int  # roughly microseconds, but the same on every machine
    steps: int
    notes: list[str]  # digests
    lines: list[int] = []  # where it raised, in each edited function from the outermost in


class _LastCall:
    """Most probes of a module spend their time building it, and end by returning one call of it.
    We then keep the module, and make only that call again.
    """

    def __init__(self) -> None:
        self.again: Callable[[], Any] | None = None
        self.parameters = 0

    def __call__(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if function.__name__ != "__init__" and args and isinstance(args[0], nn.Module):
            self.parameters = len(list(args[0].parameters()))
            kept = copied((args, kwargs))
            self.again = lambda: function(*copied(kept[0]), **copied(kept[1]))
        return function(*args, **kwargs)


class Variants:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._implementation = Implementation(namespace)
        self._last_calls: dict[tuple[tuple[Code, ...], bytes], _LastCall | None] = {}
        self._built = 0  # parameters

    def attempt(self, request: Try) -> list[Attempt]:
        """For the first variants, at least one."""
        with contextlib.ExitStack() as undo:
            hook = nn.modules.module.register_module_parameter_registration_hook(self._count)
            undo.callback(hook.remove)
            self._begin(request)
            for code in request.code:
                if code.name:
                    install(code, _counting(code), self._namespace, undo)
            key = request.code, request.probes[0]
            if request.direct and key not in self._last_calls:
                self._last_calls[key] = self._last_call(request)
            last = self._last_calls[key] if request.direct else None
            before = self._run(request, last).outputs if last else None
            attempts = self._batch(request, last)
            if last and self._run(request, last).outputs != before:  # a variant spoilt the module
                del self._last_calls[key]
                return self._batch(request, None)
            return attempts

    def _batch(self, request: Try, last: _LastCall | None) -> list[Attempt]:
        attempts: list[Attempt] = []
        for place, source in request.variants:
            code = request.code[place]
            with contextlib.ExitStack() as undo:
                try:
                    self._begin(request)
                    program = compiled(enclosed(code, counting(source)))
                    install(code, program, self._namespace, undo)
                except (Exception, TooManySteps, ForbiddenCall):
                    attempts.append(Attempt(None, len(source), 0, []))
                    continue
                builds = code.name in (None, "__init__")
                attempts.append(self._run(request, None if builds else last, len(source)))
            if sum(attempt.work for attempt in attempts) > BATCH_WORK:
                break
        return attempts

    def _run(self, request: Try, last: _LastCall | None, compiling: int = 0) -> Attempt:
        steps, notes = self._begin(request)
        outputs: list[bytes] | None = None
        lines: list[int] = []
        try:
            if last and last.again:
                reset_globals()
                outputs = [wire.encode(last.again())]
            else:
                outputs = [wire.encode(run_packed(p, self._implementation)) for p in request.probes]
        except (Exception, SystemExit, ForbiddenCall) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == EDITED][:4]
        except TooManySteps:
            pass
        a_call, a_turn = (90, 12) if request.tensors else (3, 1)
        work = 130 + compiling * 2 // 3 + steps.calls * a_call + steps.turns * a_turn
        work += 150 * self._built + (15 * last.parameters if last else 0)
        work += sum(map(len, (*request.probes, *(outputs or ())))) // 60
        return Attempt(outputs, work, steps.risk, notes, lines)

    def _begin(self, request: Try) -> tuple[Steps, list[str]]:
        steps, self._built = Steps(request.steps), 0
        notes: list[str] = []

        def note(value: Any) -> Any:
            if len(notes) < MAX_NOTES:
                notes.append(value_of(value).digest)
            return value

        for code in request.code:
            namespace_of(code, self._namespace).update({STEP: steps, NOTE: note})
        return steps, notes

    def _last_call(self, request: Try) -> _LastCall | None:
        """Only if making the call again gives what the whole probe gives."""
        last, whole = _LastCall(), None
        self._begin(request)
        with (
            Intercepted(self._implementation, request.subject, last) as implementation,
            contextlib.suppress(Exception, SystemExit, TooManySteps, ForbiddenCall),
        ):
            whole = [wire.encode(run_packed(request.probes[0], implementation))]
        return last if last.again and self._run(request, last).outputs == whole else None

    def _count(self, *_: object) -> None:
        self._built += 1


@functools.lru_cache(maxsize=256)
def _counting(code: Code) -> CodeType:
    return compiled(enclosed(code, counting(code.source)))
