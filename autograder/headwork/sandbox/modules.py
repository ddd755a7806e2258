"""Building a submission's modules, one statement at a time."""

import __future__

import ast
import builtins
import functools
import linecache
import os
import sys
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import torch

from headwork.program import Need, Statement
from headwork.sandbox.messages import Prepare
from headwork.sandbox.probes import reference_module

MAIN = "submission"
_ABSENT = object()


class Modules:
    """The main module and the student's helpers. Its attributes are what a probe calls ``impl``."""

    def __init__(self, plan: Prepare) -> None:
        self.files: set[str] = set()
        self._registered: list[str] = []
        self._main = self._register(MAIN, ModuleType(MAIN))
        self._helpers = {name: self._new_helper(name) for name in sorted(plan.helpers)}
        self._register(plan.assignment, self._main)
        self._stand_ins: dict[str, Any] = {}
        if plan.stand_ins:
            reference = reference_module(plan.stand_ins.source)
            self._stand_ins = {name: getattr(reference, name) for name in plan.stand_ins.names}
        vars(self._main).update(self._stand_ins)

    @property
    def namespace(self) -> dict[str, Any]:
        return vars(self._main)

    def execute(self, statement: Statement, helper: str | None) -> list[str]:
        """Run a statement. Returns a remark for each part of it that was left out."""
        namespace = vars(self._helpers[helper]) if helper else self.namespace
        namespace.setdefault("__file__", statement.file)
        self._remember_lines(statement)
        defined = {n: value for n, value in namespace.items() if _defined_in(value, n, namespace)}
        before = {need: _value(need.name, namespace) for need in statement.needs}
        try:
            remarks = _run(statement, namespace)
        finally:
            lost = [n for n, old in before.items() if _spoils(n, old, _value(n.name, namespace))]
            namespace.update({need.name: before[need] for need in lost})
            # The tests may also call a given definition that no exercise names.
            namespace.update(
                {n: v for n, v in defined.items() if not callable(namespace.get(n, v))}
            )
            namespace.update({n: v for n, v in self._stand_ins.items() if n in namespace})
        return remarks + [_rebinding(need) for need in lost]

    def unload(self) -> None:
        for name in self._registered:
            sys.modules.pop(name, None)
        for file in self.files:
            linecache.cache.pop(file, None)

    def _register(self, name: str, module: ModuleType) -> ModuleType:
        if name not in sys.modules:
            sys.modules[name] = module
            self._registered.append(name)
        return module

    def _new_helper(self, name: str) -> ModuleType:
        module = ModuleType(name)
        # As in its folder, where the assignment's own data and modules are.
        place = os.path.abspath(name.replace(".", os.sep))
        module.__path__ = [place]
        module.__file__ = (
            os.path.join(place, "__init__.py") if os.path.isdir(place) else f"{place}.py"
        )
        parent, _, leaf = name.rpartition(".")
        module.__package__ = parent or name
        if parent in self._registered:
            setattr(sys.modules[parent], leaf, module)
        return self._register(name, module)

    def _remember_lines(self, statement: Statement) -> None:
        """Tracebacks and the debugger read source from here: the files are not on our disk."""
        if statement.file not in self.files:
            self.files.add(statement.file)
            linecache.cache[statement.file] = (0, None, [], statement.file)
        lines = linecache.getlines(statement.file)
        lines += ["\n"] * (statement.line - 1 - len(lines))
        lines[statement.line - 1 :] = [f"{line}\n" for line in statement.source.split("\n")]


class Implementation:
    """What a probe receives. A definition that is missing counts as a stub."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace

    def __getattr__(self, name: str) -> Any:
        if name not in self._namespace:
            raise MissingDefinition(name)
        return self._namespace[name]


class MissingDefinition(NotImplementedError):
    pass


@functools.lru_cache(maxsize=8192)  # an audit loads the same statements with every seed
def _compiled(statement: Statement) -> CodeType:
    source = "\n" * (statement.line - 1) + statement.source
    # Annotations are left unevaluated, so that a faulty one costs nothing.
    flags = __future__.annotations.compiler_flag
    return compile(source, statement.file, "exec", flags, dont_inherit=True)


def _defined_in(value: Any, name: str, namespace: dict[str, Any]) -> bool:
    if not callable(value):
        return False
    home = getattr(value, "__module__", None), getattr(value, "__name__", None)
    return home == (namespace.get("__name__"), name)


def _run(statement: Statement, namespace: dict[str, Any]) -> list[str]:
    """In ``import seaborn, torch``, the module that is missing must not cost the other."""
    try:
        exec(_compiled(statement), namespace)
    except Exception:
        node = ast.parse(statement.source).body[0] if statement.imports else None
        if not isinstance(node, ast.Import | ast.ImportFrom) or len(node.names) == 1:
            raise
        aliases, remarks = node.names, []
        for alias in aliases:
            node.names = [alias]
            try:
                exec(ast.unparse(node), namespace)
            except Exception as error:
                reason = f"{type(error).__name__}: {str(error).partition(' (')[0]}"
                remarks.append(f"cannot import {alias.name} ({reason}), so that was left out")
        if len(remarks) == len(aliases):
            raise
        return remarks
    return []


def _value(name: str, namespace: dict[str, Any]) -> Any:
    return namespace.get(name, vars(builtins).get(name, _ABSENT))


def _spoils(need: Need, old: Any, new: Any) -> bool:
    """Whether the new value is no use to the exercise where the old one was."""
    if new is old or old is _ABSENT:
        return False
    if new is _ABSENT or need.foreign:
        return True
    had, has = ({use for use in need.uses if _offers(value, use)} for value in (old, new))
    if has - had:
        return False
    # A tensor has methods named as torch's functions are, and a layer can be called as its class.
    if isinstance(old, ModuleType) and isinstance(new, torch.Tensor | np.ndarray):
        return True
    if isinstance(old, type) and isinstance(new, torch.nn.Module) and need.in_use:
        return "__call__" in need.uses
    return has != had


def _offers(value: Any, attribute: str) -> bool:
    try:
        return hasattr(value, attribute)
    except Exception:  # from a ``__getattr__`` of the student's
        return False


def _rebinding(need: Need) -> str:
    who = "the tests need" if need.name == need.exercise else f"{need.exercise} needs"
    return f"rebinds {need.name}, which {who}, so that was left out; use another name there"
