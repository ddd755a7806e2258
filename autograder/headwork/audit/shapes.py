"""An answer of merely the right shape: the solution, with every value it returns blanked."""

import ast
import inspect
from typing import Any

from headwork.course import Solution


def shape_only(solution: Solution, fill: int) -> str:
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
    wrapped = [f"{name} = _blanked({name}, {fill})" for name in dict.fromkeys(functions)]
    return "\n".join([solution.source, inspect.getsource(_blanked), *wrapped])


def _blanked(function: Any, fill: int) -> Any:
    """This runs inside the generated submission, so it imports what it needs."""
    import copy
    import dataclasses

    import torch

    def blank(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.full_like(value, fill)
        if isinstance(value, bool | int | float | str):
            return type(value)(fill)
        if isinstance(value, dict):
            return {key: blank(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set):
            return getattr(value, "_make", type(value))(map(blank, value))
        if dataclasses.is_dataclass(value):
            value = copy.copy(value)
            for field in dataclasses.fields(value):
                object.__setattr__(value, field.name, blank(getattr(value, field.name)))
        return value

    return lambda *args, **kwargs: blank(function(*args, **kwargs))
