"""Running one probe on the student's code, under the debugger."""

import contextlib
import inspect
import itertools
import linecache
from collections.abc import Callable
from typing import Any

import torch

from headwork.literals import literal
from headwork.sandbox.calls import Intercepted
from headwork.sandbox.debugger import Console, Debugger, Turn
from headwork.sandbox.guard import ForbiddenCall, Guard
from headwork.sandbox.messages import Debug, Ending, Reply
from headwork.sandbox.modules import Implementation, Modules
from headwork.sandbox.probes import run_packed

Ask = Callable[[Reply], str]
"""Sends a reply before the request is done, and returns what was typed in answer."""


def debug(request: Debug, modules: Modules, guard: Guard, ask: Ask) -> Reply:
    """The last reply says whether the debugger ever stopped."""
    for file, text in request.sources.items():  # with the comments between the statements
        linecache.cache[file] = (0, None, [f"{line}\n" for line in text.split("\n")], file)

    def talk(text: str, turn: Turn) -> str:
        return ask(Reply(Ending.RETURNED, message=turn, printed=text))

    console = Console(talk)
    debugger = Debugger(console, modules.files, request.seconds)
    numbers = itertools.count()

    def around(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if function.__name__ != "__init__" and (reason := request.stops.get(next(numbers))):
            debugger.stop_on_entry("\n".join([reason, *_arguments(function, args, kwargs)]))
        return function(*args, **kwargs)

    subject = Intercepted(Implementation(modules.namespace), request.subject, around)
    with debugger.attached():
        try:
            with guard.enforcing(request.forbidden), subject:
                if request.at_once:
                    debugger.stop_on_entry(
                        "Stopped at the student's first line that the test runs."
                    )
                run_packed(request.probe, subject)
        except (Exception, SystemExit, ForbiddenCall) as error:
            with contextlib.suppress(KeyboardInterrupt):
                debugger.stop_at(error)
        console.begin_line()
    return Reply(Ending.RETURNED if debugger.has_stopped else Ending.NOT_IMPLEMENTED)


def _arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> list[str]:
    """A line each, since pdb's own ``args`` would push the evidence off the screen."""
    with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        return [f"    {name} = {literal(value)}" for name, value in given.items() if name != "self"]
    return []
