"""The three files of a drafted assignment."""

import ast
import importlib
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from headwork.course import Solution
from headwork.course.shipping import Files, files_in
from headwork.course.surroundings import Surroundings
from headwork.draft.marking import definition_of, marked, with_rules
from headwork.draft.planning import Planner
from headwork.draft.signatures import Signatures
from headwork.draft.trying import Trier
from headwork.draft.uses import BUILD, CALL, LAYER
from headwork.draft.writing import Test, imports_for
from headwork.errors import UserError
from headwork.files import read_text
from headwork.imports import imported_by

SLIP_CREDIT = 0.6
_LIBRARIES = ["torch", "torch.nn", "torch.nn.functional", "torch.nn.utils", "torch.special"]
_LIBRARIES += ["torch.optim", "torch.optim.adam", "torch.optim.adamw", "torch.optim.sgd"]
_HEADER = '"""Public tests. The grader runs them again, on inputs drawn with another seed."""\n\n'
_UNFAIR = "is random, or breaks ties in a way that its docstring does not state"
_USELESS = "did nothing useful on guessed inputs"
_LOST = "it is random, shows no plain data, or calls an exercise that this one does not use"
_SAYS_GRADIENTS = r"gradients? (\w+ )?(reach|flow)"
_SAYS_UNCHANGED = r"(never|not|n't) (be )?modif|modif\w+ (nothing|no )"
_OFF_LIMITS = r"off.limits|forbidden|not allowed|(not|n't|never) (call|use)\b"
_RUFF = ["--isolated", "--line-length=100", "--quiet", "-"]
_OURS = "--config=lint.isort.known-first-party=['headwork','library']"


@dataclass(frozen=True)
class Draft:
    solution: str
    manifest: str
    tests: str
    helpers: dict[str, bytes]  # the modules and data that it uses, which students get too
    counts: dict[str, int]  # of tests, by exercise
    notes: list[str]  # what the author should look at


def draft(path: Path, title: str) -> Draft:
    solution, notes = marked(read_text(path), path)
    beside = Surroundings(_helpers_of(solution.source, path), None, put_away=True)
    with beside:
        return _drafted(solution, notes, title, files_in(beside.folder))


def _helpers_of(source: str, path: Path) -> Files:
    """The modules beside it that it imports, and the files beside it that it names."""
    found: Files = {}
    pending = [source]
    while pending:
        text = pending.pop()
        modules = [f"{name.partition('.')[0]}.py" for name in sorted(imported_by(text))]
        for place in (*modules, *re.findall(r"""["']((?:[\w-]+/)*[\w-]+\.\w+)["']""", text)):
            helper = path.parent / place
            if helper.is_file() and helper != path and place not in found:
                found[place] = helper
                pending += [read_text(helper)] if place in modules else []
    return found


def _drafted(solution: Solution, notes: list[str], title: str, helpers: Files) -> Draft:
    if not solution.exercises:
        raise UserError(f"{solution.path} defines no public function; name a solution's file.")
    trier = Trier(solution)
    planners = {name: Planner(solution, name, trier) for name in _in_order_of_use(solution)}
    tests = {name: planner.tests() for name, planner in planners.items()}
    texts = []
    for name, planner in planners.items():
        texts += [test.text for test in tests[name]]
        if '"""' not in planner.found.code and not ast.get_docstring(definition_of(solution, name)):
            notes += [f"{name} has no docstring, which is all that students are told; write one."]
        if "Dropout(" in planner.found.code:
            notes.append(f"{name} is tested in eval mode only, so its dropout is not.")
        if planner.lost_examples:
            notes.append(f"{name}'s example gets no test: {_LOST}.")
        methods = [each for each in planner.found.graded if each != BUILD] or [BUILD]
        if planner.tried and not all(test.supporting for test in tests[name]):
            tested = {BUILD, *(step.method for use in planner.tried for step in use.steps)}
            methods = [each for each in methods if each not in tested]
            if not methods and (unpassed := planner.unpassed()):
                notes.append(f"No test of {name} passes {' or '.join(unpassed)}; write one.")
        for method in methods:
            texts.append(re.sub(r"(?m)^(?=.)", "# ", planner.begun(method).text))
            what = name if method in (CALL, BUILD) else f"{name}.{method}"
            why = _UNFAIR if method in planner.uses and not planner.tried else _USELESS
            notes.append(f"{what} {why}; write its test, which is begun in a comment.")
    if helpers:
        notes.append(f"Students get {', '.join(helpers)} as well, since the solution uses them.")
    rules = _rules(planners, tests)
    if rules:
        notes.append("The rules that the tests add are now in the file's docstring; read them.")
    text = "\n\n".join(texts)
    imports = imports_for(f"exercise\n{text}", solution)
    return Draft(
        with_rules(solution, rules),
        _manifest(solution, planners, title),
        _formatted(f"{_HEADER}{imports}\n\n{text}"),
        {name: path.read_bytes() for name, path in helpers.items()},
        {name: len(each) for name, each in tests.items()},
        notes,
    )


def _formatted(text: str) -> str:
    """Laid out by ruff, where that is installed."""
    for command in (["check", "--fix-only", "--select=I,PIE808", _OURS], ["format"]):
        arguments = [sys.executable, "-I", "-m", "ruff", *command, *_RUFF]
        done = subprocess.run(arguments, input=text, capture_output=True, encoding="utf-8")
        text = done.stdout if done.returncode == 0 and done.stdout else text
    return text


def _rules(planners: dict[str, Planner], tests: dict[str, list[Test]]) -> list[str]:
    """A test may add no rule to the contract, so the contract gains what the tests demand."""
    exercises: dict[str, dict[str, None]] = defaultdict(dict)
    for name, planner in planners.items():
        for test in filter(lambda test: test.rule, tests[name]):
            if not planner.found.says(_SAYS_UNCHANGED if "modif" in test.rule else _SAYS_GRADIENTS):
                exercises[test.rule][f"`{name}`"] = None
        use = next(iter(planner.uses.values()), None)
        if use and use.instance == LAYER and BUILD in planner.found.graded:
            body = [*use.outside(), *use.inside()]
            shown = planner.trier.outputs(
                [*body, "check.unchanged(lambda _: [*layer.state_dict()])"]
            )
            weights = ", ".join(f"`{each}`" for each in (shown or [[]])[0])
            exercises[f"The state dict of {{}} holds {weights or 'nothing'}."][f"`{name}`"] = None
    return [rule.format(", ".join(names)) for rule, names in exercises.items()]


def _in_order_of_use(solution: Solution) -> list[str]:
    """The file's order, but for an exercise that a higher one uses."""
    reach = {name: solution.reachable([name]) for name in solution.exercises}
    ordered: dict[str, None] = {}
    for name in solution.exercises:
        used = [other for other in solution.exercises if other in reach[name]]
        ordered |= dict.fromkeys(sorted(used, key=lambda other: len(reach[other])))
    return list(ordered)


def _manifest(solution: Solution, planners: dict[str, Planner], title: str) -> str:
    """Points and minutes go by the length of each solution."""
    names = list(planners)
    lines = {
        name: sum(len(region.lines) - 2 for region in solution.regions if region.exercise == name)
        for name in names
    }
    shares = {name: lines[name] ** 0.5 for name in names}
    points = {name: max(1, round(100 * shares[name] / sum(shares.values()))) for name in names}
    points[max(names, key=points.__getitem__)] += 100 - sum(points.values())
    head: dict[str, object] = {"format": 1, "title": title, "slip_credit": SLIP_CREDIT}
    head["preload"] = ["torch._dynamo"] * bool(re.search(r"\boptim\b", solution.source))
    tables = [_table(head)]
    for place, name in enumerate(names):
        table = {
            "name": name,
            "points": points[name],
            "minutes": 5 * round(1 + lines[name] / 2),
            "uses": [other for other in names[:place] if other in solution.reachable([name])],
            "forbidden": _twins(planners[name].found, solution),
        }
        tables.append(f"[[exercises]]\n{_table(table)}")
    return "\n".join(tables)


def _twins(found: Signatures, solution: Solution) -> list[str]:
    """What torch has under the exercise's name, or under one that its docstring rules out, unless
    the solution calls that.
    """
    attributes = {n.attr for n in ast.walk(solution.tree) if isinstance(n, ast.Attribute)}
    named = re.findall(r"\w+(?=`)|(?<= )[A-Z]\w+", " ".join(found.sentences(_OFF_LIMITS)))
    wanted = {n.lower().removesuffix("_step").replace("_", "") for n in (found.exercise, *named)}
    return [
        f"{home}.{name}"
        for home in _LIBRARIES
        for name, value in vars(importlib.import_module(home)).items()
        if ".optim." not in home or home.endswith(f".{name}")  # the optimizer as a function
        if name.lower().replace("_", "") in wanted and name[0] != "_" and callable(value)
        if name not in attributes and f"import {name}" not in solution.source
    ]


def _table(fields: dict[str, object]) -> str:
    written = {key: json.dumps(value, ensure_ascii=False) for key, value in fields.items() if value}
    return "".join(f"{key} = {value}\n" for key, value in written.items())
