"""All that the file says about an exercise's parameters."""

import ast
import contextlib
import copy
import dataclasses
import doctest
import inspect
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from headwork.course import Solution
from headwork.draft.marking import definition_of, has_region
from headwork.draft.trying import Trier
from headwork.draft.uses import BUILD, CALL, Step
from headwork.sandbox.calls import Intercepted

MISSING = inspect.Parameter.empty
_TENSORS_ONLY = set(dir(Tensor)) - {*dir(str), *dir(list), *dir(dict), *dir(set), *dir(float)}
_AXES = r"[(\[]((?:[\w*.+/ -]+,)+[\w*.+/ -]*)[)\]]"


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any = MISSING  # without ``| None``
    default: Any = MISSING
    example: Any = MISSING  # what an example in the docstring passes
    axes: tuple[str, ...] | None = None  # as the annotation, the docstring or the code names them
    compared: tuple[Any, ...] = ()  # constants that the code compares it with
    like_a_tensor: bool = False  # the code asks of it what only a tensor can do


@dataclass
class Signatures:
    """Those of one exercise: of the function, or of the class's constructor and methods."""

    exercise: str
    definition: Any  # the function or the class
    code: str
    contract: str  # every docstring that bears on it
    own: str  # those of them that are its own
    steps: dict[str, Step] = field(default_factory=dict)
    parameters: dict[str, list[Parameter]] = field(default_factory=dict)  # by step
    graded: list[str] = field(default_factory=list)  # the steps that a student writes
    examples: list[list[doctest.Example]] = field(default_factory=list)  # by docstring
    has_tensors: bool = False  # the file imports torch or NumPy

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.contract, re.IGNORECASE))

    def sentences(self, pattern: str) -> list[str]:
        """Those in its own docstrings that say this."""
        every = re.split(r"[.;] ", " ".join(self.own.split()))
        return [each for each in every if re.search(pattern, each, re.IGNORECASE)]


def signatures_of(solution: Solution, name: str, trier: Trier) -> Signatures:
    node, definition = definition_of(solution, name), getattr(trier.module, name)
    documented = [n for n in ast.walk(node) if isinstance(n, ast.FunctionDef | ast.ClassDef)]
    own = [ast.get_docstring(each) or "" for each in documented]
    contract = "\n".join([ast.get_docstring(solution.tree) or "", *own])
    found = Signatures(name, definition, solution.definition(name), contract, "\n".join(own))
    found.examples = [examples for text in own if (examples := _examples_in(text))]
    found.has_tensors = bool(re.search(r"(?m)^(import|from) (torch|numpy)", solution.source))
    passed = _passed_in_examples(found, trier)
    functions = {CALL: node} if isinstance(node, ast.FunctionDef) else _methods(node, definition)
    for method, part in functions.items():
        real = getattr(part, "name", BUILD)
        is_method = isinstance(node, ast.ClassDef) and method != BUILD
        function = inspect.getattr_static(definition, real) if is_method else definition
        declared = _declared(function, is_method)
        source = ast.get_source_segment(solution.source, part) or ""
        found.parameters[method] = [
            Parameter(
                each.name,
                annotation := _annotation(each, trier),
                each.default,
                passed.get(real if part is not node or method == CALL else BUILD, {}).get(
                    each.name, MISSING
                ),
                _axes(each.name, annotation, [source, own[0]]),
                _compared(each.name, node),
                _is_like_a_tensor(each.name, source),
            )
            for each in declared
        ]
        plain = [p.name for p in declared if p.default is MISSING and p.kind is not p.KEYWORD_ONLY]
        names = tuple(each.name for each in declared)
        found.steps[method] = Step(method, names, tuple(plain), isinstance(function, property))
        if isinstance(part, ast.FunctionDef) and has_region(solution, part):
            found.graded.append(method)
    return found


def _methods(node: ast.ClassDef, definition: type) -> dict[str, Any]:
    """The constructor comes first, and may be inherited or generated."""
    methods: dict[str, Any] = {BUILD: ast.Pass()}
    for part in node.body:
        if isinstance(part, ast.FunctionDef) and not re.fullmatch(r"_(?!.*__$).*", part.name):
            methods[CALL if part.name == "forward" and callable(definition) else part.name] = part
    return methods


def _declared(function: Any, is_method: bool) -> list[inspect.Parameter]:
    takes_self = is_method and not isinstance(function, staticmethod)
    function = getattr(function, "fget", None) or getattr(function, "__func__", function)
    try:
        signature = inspect.signature(function, eval_str=True)
    except Exception:  # an annotation that names nothing
        signature = inspect.signature(function)
    every = list(signature.parameters.values())[takes_self:]
    return [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _annotation(parameter: inspect.Parameter, trier: Trier) -> Any:
    annotation = getattr(parameter.annotation, "__value__", parameter.annotation)  # of an alias
    if annotation is MISSING and parameter.name in ("config", "cfg", "args"):
        records = filter(dataclasses.is_dataclass, vars(trier.module).values())
        return next(records, MISSING)
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return next(each for each in typing.get_args(annotation) if each is not type(None))
    return annotation


def _axes(name: str, annotation: Any, texts: list[str]) -> tuple[str, ...] | None:
    """From ``Float[Tensor, "b d"]``, ``x: (b, d)``, ``x,  # [b, d]`` or ``b, d = x.shape``."""
    written = getattr(annotation, "dim_str", None)
    # A bare "..." says something only where another annotation has these axes too.
    if written is not None and (written.strip() != "..." or '"... ' in texts[0]):
        return tuple(written.split())
    described = rf"(?m)(?:^\s*(?::param )?|`|, ){name}\b`*(?:, `*\w+`*)*(?: \([\w.]+\))?"
    link = r"(?::[^\n(\[=]*?| (?:has|is|of|have|are)\b[\w` ]*?|[^\n#]*#[\w: ]*?)"
    patterns = (
        rf"{described}{link} `*{_AXES}",
        rf"(?m)^\s*\(?((?:\*?\w+, *)+\w+)\)? *= *{name}\.(?:shape|size\(\))\s*(?:#|$)",
    )
    for pattern in patterns:
        for text in texts:
            if match := re.search(pattern, text):
                axes = tuple(part.replace(" ", "") for part in match[1].split(",") if part.strip())
                if not all(re.fullmatch(r"[-\d.]*\d", axis) for axis in axes):
                    return axes
    return None


def _is_like_a_tensor(name: str, source: str) -> bool:
    asked = set(re.findall(rf"(?<![\w.]){name}\.(\w+)", source))
    return bool(asked & _TENSORS_ONLY or re.search(rf"\b{name} @|@ {name}\b", source))


def _compared(name: str, node: ast.AST) -> tuple[Any, ...]:
    found = []
    for part in ast.walk(node):
        if isinstance(part, ast.Compare) and ast.unparse(part.left) in (name, f"self.{name}"):
            with contextlib.suppress(ValueError):
                value = ast.literal_eval(part.comparators[0])
                found += list(value) if isinstance(value, tuple | list) else [value]
    return tuple(each for each in dict.fromkeys(found) if each is not None)


def _examples_in(docstring: str) -> list[doctest.Example]:
    try:
        examples = doctest.DocTestParser().get_examples(docstring)
        ast.parse("".join(example.source for example in examples))
    except (ValueError, SyntaxError):  # the audit reports it
        return []
    return examples


def _passed_in_examples(found: Signatures, trier: Trier) -> dict[str, dict[str, Any]]:
    """For each function, the arguments of its fullest call that returned."""
    passed: dict[str, dict[str, Any]] = {}

    def record(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        arguments = dict(inspect.signature(function).bind(*args, **kwargs).arguments)
        arguments.pop("self", None)
        with contextlib.suppress(Exception):
            arguments = copy.deepcopy(arguments)
        result = function(*args, **kwargs)
        if len(repr(arguments)) > len(repr(passed.get(function.__name__, {}))):
            passed[function.__name__] = arguments
        return result

    for examples in found.examples:
        with Intercepted(trier.module, found.exercise, record) as watched:
            names = {**vars(trier.module), found.exercise: getattr(watched, found.exercise)}
            for example in examples:
                trier.execute([example.source], names)
    return passed
