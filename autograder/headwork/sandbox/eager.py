"""Compiled code runs as the plain Python that it was written in.

A compiler needs other processes and more time than an exercise has, and what it makes would hide
both forbidden calls and the student's own lines in a traceback.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch

# Those in torch.compiler would take seconds to import the compiler, only to give it a hint.
_COMPILERS = (
    (torch, "compile"),
    (torch.jit, "freeze"),
    (torch.jit, "optimize_for_inference"),
    (torch.compiler, "disable"),
    (torch.compiler, "allow_in_graph"),
    (torch.compiler, "assume_constant_result"),
)


@contextlib.contextmanager
def uncompiled() -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for owner, name in _COMPILERS:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, _unchanged)
        if torch.jit._state._enabled:  # torch's own switch for script and trace
            torch.jit._state.disable()
            undo.callback(torch.jit._state.enable)
        if "torch._dynamo" in sys.modules:  # a notebook's cells may have compiled already
            undo.enter_context(torch.compiler.set_stance("force_eager"))
        yield


def _unchanged(code: Any = None, *_: Any, **options: Any) -> Any:
    """Serves as ``compile(f)``, ``compile(model=f)``, ``@compile`` and ``@compile(mode=...)``."""
    given = code, *map(options.get, ("model", "mod", "fn"))
    return next((each for each in given if each is not None), _unchanged)
