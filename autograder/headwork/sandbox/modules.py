"""Building a submission's modules, one statement at a time."""

import __future__

import functools
import linecache
import sys
from types import CodeType, ModuleType
from typing import Any

from headwork.program import Statement
from headwork.sandbox.messages import Prepare
from headwork.sandbox.probes import reference_module

MAIN = "submission"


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

    def execute(self, statement: Statement, helper: str | None) -> None:
        namespace = vars(self._helpers[helper]) if helper else self.namespace
        namespace.setdefault("__file__", statement.file)
        self._remember_lines(statement)
        before = {name: value for name, value in namespace.items() if callable(value)}
        try:
            exec(_compiled(statement), namespace)
        finally:
            # A scratch line such as ``causal_mask = causal_mask(4)`` must not undo a definition.
            for name, value in before.items():
                if _defined_in(value, name, namespace) and not callable(namespace.get(name, value)):
                    namespace[name] = value
            namespace.update({n: v for n, v in self._stand_ins.items() if n in namespace})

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
        module.__path__ = []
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
    home = getattr(value, "__module__", None), getattr(value, "__name__", None)
    return home == (namespace.get("__name__"), name)
