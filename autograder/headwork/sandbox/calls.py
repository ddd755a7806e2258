"""Describing the calls that a probe makes, as the student's function received them."""

import contextlib
import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from headwork.literals import count_values, literal, outlined
from headwork.sandbox.messages import MAX_CONSTANTS, WHOLE, Call
from headwork.sandbox.probes import run_packed

MAX_CALLS = 16  # that are described; a statistical test makes thousands
Around = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class Intercepted:
    """Stands for an implementation, and hands ``around`` each outermost call of ``subject``: of
    the function, or of the class's constructor and public methods.
    """

    def __init__(self, implementation: object, subject: str, around: Around) -> None:
        self._implementation, self._subject, self._around = implementation, subject, around
        self._inside = False
        self._undo = contextlib.ExitStack()

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._implementation, name)
        if name == self._subject:
            if inspect.isclass(value):
                self._wrap_methods(value)
            elif isinstance(value, FunctionType):
                value = self._wrapped(value)
            setattr(self, name, value)
        return value

    def __enter__(self) -> "Intercepted":
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()
        vars(self).pop(self._subject, None)  # a cycle would keep the results in memory

    def _wrap_methods(self, owner: type) -> None:
        for name, method in list(vars(owner).items()):
            public = not name.startswith("_") or name in ("__init__", "__call__")
            if public and isinstance(method, FunctionType):
                self._undo.callback(setattr, owner, name, method)
                setattr(owner, name, self._wrapped(method))

    def _wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if self._inside:
                return function(*args, **kwargs)
            self._inside = True
            try:
                return self._around(function, args, kwargs)
            finally:
                self._inside = False

        return wrapper


@dataclass
class _Seen:
    text: str
    size: int
    traits: tuple[str, ...]
    returned: bool = False
    result: Any = None
    filler: tuple[str, ...] | None = None


class Calls:
    """The calls of one run of one probe."""

    def __init__(self, implementation: object, subject: str, copy_arguments: bool = False) -> None:
        self._implementation, self._subject = implementation, subject
        self._copy = copy_arguments
        self._seen: list[_Seen] = []
        self._count = 0
        self._built: dict[int, str] = {}  # each instance's constructor call
        self._result: Any = None

    def during(self, probe: bytes) -> Any:
        with Intercepted(self._implementation, self._subject, self._around) as implementation:
            self._result = run_packed(probe, implementation)
        return self._result

    def described(self) -> tuple[Call, ...]:
        return tuple(
            Call(seen.text, seen.size, seen.traits, seen.filler, self._part(seen))
            for seen in self._seen
        )

    def _part(self, seen: _Seen) -> int | None:
        if not seen.returned:
            return None
        if self._count == 1:
            return WHOLE if seen.result is self._result else None
        parts = self._result if isinstance(self._result, list | tuple) else ()
        position = next(n for n, each in enumerate(self._seen) if each is seen)
        return position if len(parts) == self._count and parts[position] is seen.result else None

    def _around(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        if function.__name__ == "__init__":
            self._built[id(args[0])] = self._describe(function, args, kwargs).text
            return function(*args, **kwargs)
        if self._copy:
            args, kwargs = copied(args), copied(kwargs)
        self._count += 1
        seen = self._describe(function, args, kwargs) if self._count <= MAX_CALLS else None
        self._seen += [seen] if seen else []
        try:
            result = function(*args, **kwargs)
        except BaseException:
            if seen:
                seen.filler = ()  # a refusal that the test expects is no result
            else:
                self._seen[MAX_CALLS:] = [self._describe(function, args, kwargs)]
            raise
        if seen:
            seen.returned, seen.result = True, result
            if all(earlier.filler is not None for earlier in self._seen[:-1]):
                with _unobserved():
                    seen.filler = _filler(result, [*args, *kwargs.values()])
        return result

    def _describe(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> _Seen:
        names, defaults = _parameters(function)
        callee, given = self._subject, list(zip(names, args, strict=False))
        if args and "." in function.__qualname__.rpartition(">.")[2]:
            callee, given = self._built.get(id(args[0]), callee), given[1:]
            if function.__name__ == "__init__":
                callee = self._subject
            elif function.__name__ not in ("forward", "__call__"):
                callee += f".{function.__name__}"
        arguments = dict(given) | kwargs
        # A test may overwrite a module's weights, and their first values would then mislead.
        weights = function.__name__ == "__init__" and isinstance(args[0], nn.Module)
        write = outlined if weights else literal
        with _unobserved():
            shown = [write(value) for value in args[len(names) :]]
            if shown:  # a keyword cannot stand before these
                shown[:0] = [write(value) for _, value in given]
            named = kwargs if shown else arguments
            shown += [f"{name}={write(value)}" for name, value in named.items()]
            traits = [t for n, v in (defaults | arguments).items() for t in _traits(n, v)]
            if args and isinstance(args[0], nn.Module) and function.__name__ != "__init__":
                traits.append(f"the module is in {'training' if args[0].training else 'eval'} mode")
            size = count_values([*arguments.values(), *args[len(names) :]])
            return _Seen(f"{callee}({', '.join(shown)})", size, tuple(traits))
        return _Seen(f"{callee}(…)", 0, ())  # an argument could not be written out


def copied(value: Any) -> Any:
    """A copy of tensors and containers. Modules, generators and the like stay themselves."""
    if isinstance(value, Tensor):
        return value.clone()
    if type(value) in (list, tuple):
        return type(value)(map(copied, value))
    if type(value) is dict:
        return {key: copied(item) for key, item in value.items()}
    return copy.copy(value) if isinstance(value, set) else value


@contextlib.contextmanager
def _unobserved() -> Iterator[None]:
    """What we do to describe a call must neither reach a test's watchers nor fail the test."""
    with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
        yield


@functools.lru_cache(maxsize=256)
def _parameters(function: Callable[..., Any]) -> tuple[tuple[str, ...], dict[str, Any]]:
    plain = inspect.unwrap(function)
    code = getattr(plain, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    defaults = reversed(getattr(plain, "__defaults__", None) or ())
    return names, dict(zip(reversed(names), defaults, strict=False))


def _traits(name: str, value: Any) -> Iterator[str]:
    """What might set the calls that fail apart from those that pass, the plainest first."""
    yield f"{name} is {'None' if value is None else 'given'}"
    if isinstance(value, Tensor):
        yield f"{name} has {value.dim()} dimension{'s' * (value.dim() != 1)}"
        yield f"{name} is {str(value.dtype).removeprefix('torch.')}"
        yield f"{name} is {'' if value.is_contiguous() else 'not '}contiguous in memory"
    elif isinstance(value, list | tuple | set | dict):
        yield f"{name} is {'not ' if value else ''}empty"
    elif isinstance(value, bool) or (isinstance(value, str) and len(value) < 20):
        yield f"{name} is {value!r}"
    elif isinstance(value, int | float):
        yield f"{name} is {'negative' if value < 0 else 'above 0' if value else '0'}"


def _filler(result: Any, arguments: list[Any]) -> tuple[str, ...] | None:
    """The constants in a result that holds nothing but a few of them, and its own arguments."""
    constants = set()
    for part in itertools.islice(_new_parts(result, arguments), 1000):
        if isinstance(part, Tensor):
            flat = part.detach().reshape(-1)
            if not bool((flat == flat[:1]).all()):
                return None
            constants.update(flat[:1].tolist())
        else:
            constants.add(part if isinstance(part, int | float | str | None) else id(part))
        if len(constants) > MAX_CONSTANTS:
            return None
    return tuple(sorted(repr(each)[:30] for each in constants))


def _new_parts(value: Any, arguments: list[Any]) -> Iterator[Any]:
    if isinstance(value, Tensor):
        alike = (a for a in arguments if isinstance(a, Tensor) and a.shape == value.shape)
        if value.numel() < 2 or not any(map(value.equal, alike)):
            yield value
    elif isinstance(value, list | tuple | dict):
        if not any(_same_items(value, each) for each in arguments):
            for item in value.values() if isinstance(value, dict) else value:
                yield from _new_parts(item, arguments)
    elif not (isinstance(value, str) and any(value is each for each in arguments)):
        yield value


def _same_items(first: Any, second: Any) -> bool:
    if type(first) is not type(second) or len(first) != len(second):
        return False
    return all(a is b or (type(a) is int and a == b) for a, b in zip(first, second, strict=True))
