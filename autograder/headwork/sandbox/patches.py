"""Giving the student's functions other bodies for a while, and counting the steps that they take.

A function keeps its identity, so every alias and every instance of its class sees the change.
"""

import contextlib
import inspect
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

from headwork.sandbox.messages import Code

EDITED = "<edited>"
STEP = "_headwork_step"
# A ``for`` loop nearly always ends, and a ``while`` loop that was edited often does not.
_RISKS = {"while": 20, "def": 4, "for": 1}
_HEADER = re.compile(r"(?m)^( *)(while|def|for) .*:$")


class TooManySteps(BaseException):
    """A student's ``except Exception`` must not hide it."""


class Steps:
    """Time would depend on the machine and its load. This does not."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.risk = self.turns = self.calls = 0

    def __call__(self, risk: int) -> None:
        self.risk += risk
        if risk == _RISKS["def"]:
            self.calls += 1
        else:
            self.turns += 1
        if self.risk > self.limit:
            raise TooManySteps


def counting(source: str) -> str:
    """Source as ``ast.unparse`` writes it, with a step at the top of each loop and function."""
    return _HEADER.sub(lambda m: f"{m[0]}\n{m[1]}    {STEP}({_RISKS[m[2]]})", source)


def namespace_of(code: Code, main: dict[str, Any]) -> dict[str, Any]:
    return vars(sys.modules[code.helper]) if code.helper else main


def enclosed(code: Code, source: str) -> str:
    """``super()`` needs a ``__class__`` around it."""
    if code.owner and "super" in source:
        body = textwrap.indent(f"{source}\nreturn {code.name}", "    ")
        return f"def {code.name}(__class__):\n{body}"
    return source


@contextlib.contextmanager
def patched(patch: Sequence[Code], main: dict[str, Any]) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for code in patch:
            install(code, compiled(enclosed(code, code.source)), main, undo)
        yield


def compiled(source: Any, file: str = EDITED) -> CodeType:
    with warnings.catch_warnings(action="ignore"):
        return compile(source, file, "exec", dont_inherit=True)


def install(
    code: Code, program: CodeType, main: dict[str, Any], undo: contextlib.ExitStack
) -> None:
    """``program`` is the compiled ``enclosed(code, ...)``."""
    namespace = namespace_of(code, main)
    made: dict[str, Any] = {}
    exec(program, namespace, made)
    if code.name is None:
        undo.callback(namespace.update, {n: namespace[n] for n in made if n in namespace})
        namespace.update(made)
        return
    new = made[code.name]
    if new.__code__.co_varnames[:1] == ("__class__",):
        new = new(None)
    if old := function_of(code, namespace):
        for part in ("__code__", "__defaults__", "__kwdefaults__"):
            undo.callback(setattr, old, part, getattr(old, part))
            setattr(old, part, getattr(new, part))


def function_of(code: Code, namespace: dict[str, Any]) -> FunctionType | None:
    """None if its definition failed, or a decorator hides it: an edit then changes nothing."""
    home = getattr(namespace.get(code.owner), "__dict__", {}) if code.owner else namespace
    found = home.get(code.name or "")
    found = inspect.unwrap(getattr(found, "fget", found)) if found else None
    return found if isinstance(found, FunctionType) and found.__name__ == code.name else None
