"""Versions of the solution that are spoilt from outside: blanked, or given one small fault."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

from headwork.course import Solution
from headwork.grading.allowances import Fault

_FORMS = {  # of the wrapped method, where that is no plain function
    "property": "{1}.getter({0}({1}.fget, {2!r}))",
    "staticmethod": "staticmethod({0}({1}, {2!r}))",
    "classmethod": "classmethod({0}({1}.__func__, {2!r}))",
}


def shape_only(solution: Solution, fill: int) -> str:
    """An answer of merely the right shape."""
    return _wrapped(solution, _written(solution), _blanked, fill)


def with_small_fault(solution: Solution, exercise: str, fault: Fault) -> str:
    """Of a class only the last method is spoilt: a test may feed it what the others return."""
    own = [name for name in _written(solution) if name.partition(".")[0] == exercise]
    return _wrapped(solution, own[-1:], _faulty, fault.name)


def _wrapped(solution: Solution, names: list[str], wrapper: Callable[..., Any], how: object) -> str:
    classes = [node for node in solution.tree.body if isinstance(node, ast.ClassDef)]
    forms = {
        f"{owner.name}.{method.name}": _FORMS[ast.unparse(decorator)]
        for owner in classes
        for method in owner.body
        if isinstance(method, ast.FunctionDef)
        for decorator in method.decorator_list
        if ast.unparse(decorator) in _FORMS
    }
    lines = [
        f"{name} = {forms.get(name, '{0}({1}, {2!r})').format(wrapper.__name__, name, how)}"
        for name in names
    ]
    source = "from typing import Any", inspect.getsource(wrapper)
    return "\n".join([solution.source, *source, *lines])


def _written(solution: Solution) -> list[str]:
    """The functions and methods that students write."""
    functions = []
    for region in solution.regions:
        definition = next(
            n for n in solution.tree.body if getattr(n, "name", "") == region.exercise
        )
        methods = definition.body if isinstance(definition, ast.ClassDef) else []
        begun = [
            m for m in methods if isinstance(m, ast.FunctionDef) and m.lineno <= region.lines[0]
        ]
        functions.append(f"{region.exercise}.{begun[-1].name}" if begun else region.exercise)
    return list(dict.fromkeys(functions))


# These two run inside the generated submission, so they import what they need.


def _blanked(function: Any, fill: int) -> Any:
    """Whatever it returns is blanked, and so is whatever it changes in place."""
    import copy
    import dataclasses
    from collections.abc import Iterator
    from types import FunctionType

    import numpy as np
    import torch

    def blank(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.full_like(value, fill)
        if isinstance(value, torch.Tensor):
            return torch.full_like(value, fill)
        if isinstance(value, bool | int | float | str | np.number | np.bool_):
            return type(value)(fill)
        if isinstance(value, bytes | bytearray):
            return type(value)([fill])
        if isinstance(value, Iterator):
            return map(blank, value)
        if isinstance(value, FunctionType):
            return lambda *args, **kwargs: blank(value(*args, **kwargs))
        if isinstance(value, dict):
            return {key: blank(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return getattr(value, "_make", type(value))(map(blank, value))
        if isinstance(value, torch.nn.Module):
            value = copy.deepcopy(value)  # it may share weights with an argument
            for tensor in (*value.parameters(), *value.buffers()):
                tensor.data = blank(tensor)
        elif dataclasses.is_dataclass(value):
            value = copy.copy(value)
            for field in dataclasses.fields(value):
                object.__setattr__(value, field.name, blank(getattr(value, field.name)))
        return value

    def within(value: Any, found: Any) -> Any:
        """Every tensor, array, list and dict that it leads to, with what each holds now."""
        if id(value) in found or isinstance(value, type | type(copy)):
            return found
        parts: list[Any] = []
        if isinstance(value, torch.Tensor):
            found[id(value)] = value, value.detach().clone()
            parts += [value.grad] if value.is_leaf else []
        elif isinstance(value, np.ndarray):
            found[id(value)] = value, value.copy()
        elif isinstance(value, list | dict):
            found[id(value)] = value, value.copy()
            parts = list(value.values() if isinstance(value, dict) else value)
        else:
            parts = list(value) if isinstance(value, tuple) else [getattr(value, "__dict__", 0)]
        for part in parts:
            if not isinstance(part, int | float | str | None):
                within(part, found)
        return found

    def blanking(*args: Any, **kwargs: Any) -> Any:
        before = within((args, kwargs), {})
        result = blank(function(*args, **kwargs))
        for key, (value, held) in within((args, kwargs), {}).items():
            old = before[key][1] if key in before else None
            if isinstance(value, torch.Tensor):
                if old is None or not (value.is_meta or torch.equal(held, old)):
                    value.data = blank(held)
            elif isinstance(value, np.ndarray):
                if not np.array_equal(held, old):  # type: ignore[arg-type]
                    value[...] = fill
            elif old is not None:
                olds = old if isinstance(old, dict) else dict(enumerate(old))
                for place, item in held.items() if isinstance(held, dict) else enumerate(held):
                    if item is not olds.get(place) and not isinstance(item, torch.Tensor):
                        value[place] = blank(item)
        return result

    return blanking


def _faulty(function: Any, fault: str) -> Any:
    import copy

    import torch

    def spoil(value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(spoil, value))
        if not isinstance(value, torch.Tensor):
            return value
        if fault == "PRECISION":
            return value * 1.002 if value.is_floating_point() else value
        return value if value.is_floating_point() else value.float()

    def modifying(*args: Any, **kwargs: Any) -> Any:
        """It uses up its first argument of plain data, once the result is worked out."""
        given = [*args, *kwargs.values()]
        first = next((a for a in given if isinstance(a, list | torch.Tensor)), None)
        if isinstance(first, torch.Tensor) and first.is_floating_point():
            first = None  # autograd would refuse, which is another fault
        if isinstance(first, list) and any(isinstance(a, torch.nn.Parameter) for a in first):
            first = None  # they are there to be changed
        spare: Any = copy.deepcopy(first)

        def own(argument: Any) -> Any:
            return spare if argument is first else argument

        result = function(*map(own, args), **{name: own(a) for name, a in kwargs.items()})
        if first is not None and repr(spare) != repr(first):  # it is meant to work in place
            first[:] = spare
        elif isinstance(first, list):
            first.reverse()
        elif first is not None and 0 not in first.stride():
            first.copy_(first.flip(list(range(first.dim()))))
        return result

    return modifying if fault == "ARGUMENT" else lambda *a, **k: spoil(function(*a, **k))
