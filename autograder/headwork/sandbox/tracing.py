"""Watching every expression of some functions while a test runs, to see where it goes wrong."""

import ast
import contextlib
import dataclasses
import difflib
import functools
import itertools
import math
import traceback
import zlib
from collections import Counter
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from headwork.sandbox.guard import ForbiddenCall
from headwork.sandbox.messages import Code, Survey
from headwork.sandbox.modules import Implementation
from headwork.sandbox.patches import TooManySteps, compiled, enclosed, install, namespace_of
from headwork.sandbox.probes import run_packed
from headwork.trace import Crash, Sort, Trace, Value, Watched

_SEE, _AT = "_headwork_see", "_headwork_at"
_SAMPLES = {1, 2, 3, 4, 6, 9, 14, 22}  # the executions of a node at which we look
_UNEVEN = np.cos(np.arange(1, 1025) * 0.7) + 2  # weights, so that order shows in a sum
_PLAIN = {bool: Sort.BOOL, int: Sort.INT, float: Sort.FLOAT, str: Sort.STR, bytes: Sort.BYTES}
_PLAIN[type(None)] = Sort.NONE
_CONTAINERS = {list: Sort.LIST, tuple: Sort.TUPLE, set: Sort.SET, dict: Sort.DICT}
_MODULE_PARTS = set(vars(nn.Module())) - {"training"}


def survey(request: Survey, main: dict[str, Any]) -> Trace:
    watcher = _Watcher(request)
    crash = None
    with contextlib.ExitStack() as undo:
        for number, code in enumerate(request.code):
            namespace = namespace_of(code, main)
            namespace.update({_SEE: watcher.see, _AT: watcher.at})
            if code.name:
                install(code, _instrumented(code, number), main, undo)
                names = {n: v for n, v in namespace.items() if not n.startswith("_headwork")}
                watcher.watched[number].outer = watcher.described(names) if request.values else {}
        try:
            for probe in request.probes:
                run_packed(probe, Implementation(main))
        except (Exception, SystemExit, TooManySteps, ForbiddenCall) as error:
            crash = _crash(error)
    return Trace(watcher.watched, crash)


def value_of(value: Any) -> Value:
    """Two values get one digest if only rounding parts them."""
    try:
        with torch._C.DisableTorchFunction():
            sort = _sort_of(value)
            shape = tuple(value.shape) if isinstance(value, Tensor) else ()
            text = _summary(value, 2)
            options = _options(type(value).forward if sort is Sort.MODULE else value)
    except Exception:
        return Value(Sort.OTHER, (), "", False)
    digest = f"{zlib.crc32(text.encode(errors='replace')):x}" if text else ""
    rare = sort is Sort.FLOATS or len(text) > 12 or (sort is Sort.FLOAT and "." in text)
    return Value(sort, shape, digest, bool(digest) and rare, options)


def _options(function: Any) -> tuple[str, ...]:
    if not isinstance(function, FunctionType):
        return ()
    code, count = function.__code__, len(function.__defaults__ or ())
    optional = code.co_varnames[code.co_argcount - count : code.co_argcount]
    return (*optional, *(function.__kwdefaults__ or ()))[:6]


class _Watcher:
    def __init__(self, request: Survey) -> None:
        self.watched = [Watched() for _ in request.code]
        self._request = request
        self._counts: Counter[tuple[int, int]] = Counter()
        self._statements = 0
        self._known: dict[tuple[int, int], tuple[Any, Value]] = {}

    def see(self, unit: int, node: int, value: Any) -> Any:
        self._counts[unit, node] += 1
        if self._counts[unit, node] in _SAMPLES:
            values = self.watched[unit].values.setdefault(node, [])
            if self._request.values and (seen := self._value(value)) not in values:
                values.append(seen)
        return value

    def at(self, unit: int, node: int, variables: dict[str, Any]) -> None:
        self._statements += 1
        if self._statements > self._request.statements:
            raise TooManySteps
        self._counts[unit, node] += 1
        if self._counts[unit, node] in _SAMPLES:
            scope = self.watched[unit].scopes.setdefault(node, {})
            for name, value in self.described(variables).items() if self._request.values else ():
                if value not in scope.setdefault(name, []):
                    scope[name].append(value)

    def described(self, variables: dict[str, Any]) -> dict[str, Value]:
        """Each variable, and the fields of those that are modules or records."""
        found = {}
        for name, value in itertools.islice(variables.items(), 200):
            if name.isidentifier() and not name.startswith("__"):
                found[name] = self._value(value)
                found |= {f"{name}.{field}": self._value(item) for field, item in _fields(value)}
        return found

    def _value(self, value: Any) -> Value:
        if isinstance(value, list | dict | set):
            return value_of(value)
        key = id(value), value._version if isinstance(value, Tensor) else 0
        if key not in self._known:
            self._known[key] = value, value_of(value)
        return self._known[key][1]


def _fields(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=False))
    if isinstance(value, nn.Module):
        fields = {**vars(value), **value._parameters, **value._buffers, **value._modules}
        return [(n, v) for n, v in fields.items() if n not in _MODULE_PARTS and n.isidentifier()]
    own = type(value).__module__ not in ("builtins", "torch", "random", "typing")
    record = (dataclasses.is_dataclass(value) or own) and not callable(value)
    return list(getattr(value, "__dict__", {}).items())[:30] if record else []


def _sort_of(value: Any) -> Sort:
    if isinstance(value, Tensor):
        if value.dtype is torch.bool:
            return Sort.BOOLS
        return Sort.FLOATS if value.is_floating_point() else Sort.INTS
    if isinstance(value, ModuleType):
        return Sort.PACKAGE
    if isinstance(value, nn.Module):
        return Sort.MODULE
    container = next((sort for kind, sort in _CONTAINERS.items() if isinstance(value, kind)), None)
    other = Sort.FUNCTION if callable(value) else Sort.OTHER
    return _PLAIN.get(type(value)) or container or other


def _summary(value: Any, depth: int) -> str:
    """Empty for what is not data."""
    if isinstance(value, Tensor):
        flat = value.detach().reshape(-1)[: len(_UNEVEN)].double().numpy()
        flat = np.where(np.abs(flat) < 1e8, flat, 7.0)  # -inf and -1e9 mask alike
        total = (np.abs(flat) + flat / 2) @ _UNEVEN[: len(flat)]
        return f"{list(value.shape)}{_sort_of(value)}{total:.5g}"
    if isinstance(value, float):
        return f"{value:.5g}" if math.isfinite(value) else "inf"
    if type(value) in _PLAIN:
        return repr(value)[:200]
    if isinstance(value, list | tuple | set | dict):
        items = itertools.islice(value.items() if isinstance(value, dict) else value, 24)
        parts = [_summary(item, depth - 1) for item in items] if depth >= 0 else []
        return f"[{len(value)}:{','.join(sorted(parts) if isinstance(value, set) else parts)}]"
    return ""


def _crash(error: BaseException) -> Crash:
    places = [
        (int(frame.filename[6:-1]), frame.lineno or 0, frame.end_colno or 0)
        for frame in traceback.extract_tb(error.__traceback__, limit=60)
        if frame.filename.startswith("<unit ")
    ]
    near: list[str] = []
    if isinstance(error, AttributeError) and error.name:
        with contextlib.suppress(Exception):
            near = difflib.get_close_matches(error.name, dir(error.obj), 4, 0.5)
    return Crash(type(error).__name__, places, near)


@functools.lru_cache(maxsize=256)
def _instrumented(code: Code, unit: int) -> CodeType:
    """A node is known by its place in ``ast.walk`` of the function."""
    [function] = ast.parse(code.source).body
    assert isinstance(function, ast.FunctionDef)
    _Instrument(unit, function).generic_visit(function)
    module = ast.parse(enclosed(code, code.source))
    if len((outer := module.body[0]).args.args) and outer.args.args[0].arg == "__class__":  # type: ignore[attr-defined]
        outer.body[0] = function  # type: ignore[attr-defined]
    else:
        module.body[0] = function
    return compiled(module, f"<unit {unit}>")


class _Instrument(ast.NodeTransformer):
    def __init__(self, unit: int, function: ast.FunctionDef) -> None:
        self._unit = unit
        self._numbers = {node: number for number, node in enumerate(ast.walk(function))}
        self._callees = {node.func for node in self._numbers if isinstance(node, ast.Call)}

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.arguments | ast.pattern | ast.JoinedStr | ast.Constant):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.stmt):
            variables = self._call("locals", node)
            return [ast.copy_location(ast.Expr(self._call(_AT, node, variables)), node), node]
        loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        skipped = isinstance(node, ast.Starred | ast.Slice) or node in self._callees
        if isinstance(node, ast.expr) and loaded and not skipped:
            return self._call(_SEE, node, node)
        return node

    def _call(self, name: str, at: Any, argument: ast.expr | None = None) -> ast.Call:
        place = {key: getattr(at, key) for key in at._attributes}
        numbers = [ast.Constant(n, **place) for n in (self._unit, self._numbers[at])]
        arguments = [*numbers, argument] if argument else []
        return ast.Call(ast.Name(name, ast.Load(), **place), arguments, [], **place)
