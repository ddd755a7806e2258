"""Catching calls to forbidden shortcuts, under whatever name they are made.

This runs beside the student's code, so it deters and does not prevent.
"""

import contextlib
import fnmatch
import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from headwork.sandbox.eager import uncompiled

# Torch offers many functions in more than one of these places.
_TORCH_TWINS = (torch, torch.nn.functional, torch._C._nn, torch._VF, torch.Tensor, torch.special)
_ABSENT = object()


class ForbiddenCall(BaseException):
    """Not an ``Exception``, so that a student's ``except`` does not hide it by accident."""


class Guard:
    """Wraps the callables before the student's code can take a reference to them.

    A rule is a dotted name whose last part may hold ``*``, or the name of a whole package.
    While a guard stands, torch's compilers leave code as it is.
    """

    def __init__(self, rules: Sequence[str]) -> None:
        self.caught: str | None = None
        self._active: Sequence[str] = ()
        self._undo = contextlib.ExitStack()
        self._undo.enter_context(uncompiled())
        for rule in rules:
            if "." in rule:
                self._wrap_matches(rule)
            else:
                finder = _PackageStandIn(rule, functools.partial(self._called, rule))
                sys.meta_path.insert(0, finder)
                self._undo.callback(finder.withdraw)
        self._wrap_operators([rule for rule in rules if rule.startswith("torch.")])

    @contextlib.contextmanager
    def enforcing(self, rules: Sequence[str]) -> Iterator[None]:
        self._active, self.caught = rules, None
        try:
            yield
        finally:
            self._active = ()

    def remove(self) -> None:
        self._undo.close()

    def _called(self, rule: str, name: str) -> None:
        if rule in self._active:
            self.caught = name
            raise ForbiddenCall(name)

    def _wrap_matches(self, rule: str) -> None:
        for owner, attribute, name in _matches(rule):
            target = getattr(owner, attribute)
            if inspect.isclass(target):
                owner = target
                attribute = "forward" if issubclass(target, torch.nn.Module) else "__init__"
            self._wrap(owner, attribute, lambda *_, name=name: self._called(rule, name))

    def _wrap_operators(self, rules: list[str]) -> None:
        def notice(operator: Any, *_: Any) -> None:
            name = operator.__name__.partition(".")[0]
            for rule in rules:
                if fnmatch.fnmatchcase(name, rule.rpartition(".")[2]):
                    self._called(rule, f"torch.ops.aten.{name}")

        if rules:
            self._wrap(torch._ops.OpOverloadPacket, "__call__", notice)
            self._wrap(torch._ops.OpOverload, "__call__", notice)

    def _wrap(self, owner: Any, attribute: str, notice: Callable[..., None]) -> None:
        original = getattr(owner, attribute)

        @functools.wraps(original)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            notice(*args)
            return original(*args, **kwargs)

        del guarded.__wrapped__
        if (own := vars(owner).get(attribute, _ABSENT)) is _ABSENT:
            self._undo.callback(delattr, owner, attribute)
        else:
            self._undo.callback(setattr, owner, attribute, own)
        setattr(owner, attribute, guarded)


def resolves(rule: str) -> bool:
    """Whether a rule forbids anything, or has a slip of the pen in it."""
    try:
        return "." not in rule or bool(_matches(rule))
    except (ImportError, AttributeError, ValueError):
        return False


@functools.cache
def _matches(rule: str) -> list[tuple[Any, str, str]]:
    path, _, pattern = rule.rpartition(".")
    home = pkgutil.resolve_name(path)
    found = []
    for owner in dict.fromkeys((home, *(_TORCH_TWINS if home in _TORCH_TWINS else ()))):
        attributes = fnmatch.filter(_names(owner).split(), pattern) if "*" in pattern else [pattern]
        for attribute in attributes:
            if callable(getattr(owner, attribute, None)):
                found.append((owner, attribute, f"{path}.{attribute}"))
    return found


@functools.cache
def _names(owner: Any) -> str:
    """As one string: a forked process copies each page of memory on which it touches an object."""
    return " ".join(dir(owner))


def warm_up() -> None:
    """What is the same for every process, done once in the fork server."""
    _matches("torch.no_such_*")


class _PackageStandIn:
    """Answers imports of a forbidden package, so that grades are the same with it or without."""

    def __init__(self, package: str, notice: Callable[[str], None]) -> None:
        self._package = package
        self._notice = notice

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != self._package:
            return None
        return importlib.util.spec_from_loader(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Anything(spec.name, self._notice)

    def exec_module(self, module: ModuleType) -> None:
        pass

    def withdraw(self) -> None:
        sys.meta_path.remove(self)
        for name in [name for name, module in sys.modules.items() if type(module) is _Anything]:
            del sys.modules[name]


class _Anything(ModuleType):
    """Has every attribute, and reports being called."""

    def __init__(self, name: str, notice: Callable[[str], None]) -> None:
        super().__init__(name)
        self._notice = notice

    def __getattr__(self, name: str) -> "_Anything":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Anything(f"{self.__name__}.{name}", self._notice)

    def __call__(self, *args: Any, **kwargs: Any) -> "_Anything":
        self._notice(self.__name__)
        return self
