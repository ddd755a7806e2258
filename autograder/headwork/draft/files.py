"""The three files of a drafted assignment."""

import ast
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch

from headwork.course import Solution
from headwork.course.shipping import Files, files_in
from headwork.course.surroundings import Surroundings
from headwork.draft.marking import definition_of, marked, with_rules
from headwork.draft.planning import Planner
from headwork.draft.trying import Trier
from headwork.draft.uses import BUILD, LAYER
from headwork.draft.writing import Test, imports_for
from headwork.errors import UserError
from headwork.files import read_text
from headwork.imports import imported_by

SLIP_CREDIT = 0.6
_LIBRARIES = {
    "torch": torch,
    "torch.nn": torch.nn,
    "torch.nn.functional": torch.nn.functional,
    "torch.nn.utils": torch.nn.utils,
    "torch.optim": torch.optim,
}
_HEADER = '"""Public tests. The grader runs them again, on inputs drawn with another seed."""\n\n'
_UNFAIR = "is random, or breaks ties in a way that its docstring does not state"
_UNWRITTEN = '''\
# @exercise("{0}")
# def test_{1}_values(check, draw):
#     """It gives the right values."""
#     x = draw(3, 5)
#     check.matches_reference(lambda impl: impl.{0}(x))
'''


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
        if not planner.tried or all(test.supporting for test in tests[name]):
            texts.append(_UNWRITTEN.format(name, planner.stem()))
            why = (
                _UNFAIR
                if planner.uses and not planner.tried
                else "did nothing useful on guessed inputs"
            )
            notes.append(f"{name} {why}; write its test, which is begun in a comment.")
    if helpers:
        notes.append(f"Students get {', '.join(helpers)} as well, since the solution uses them.")
    rules = _rules(planners, tests)
    if rules:
        notes.append("The rules that the tests add are now in the file's docstring; read them.")
    text = "\n\n".join(texts)
    imports = imports_for(f"exercise\n{text}", solution)
    return Draft(
        with_rules(solution, rules),
        _manifest(solution, list(planners), title),
        f"{_HEADER}{imports}\n\n{text}",
        {name: path.read_bytes() for name, path in helpers.items()},
        {name: len(each) for name, each in tests.items()},
        notes,
    )


def _rules(planners: dict[str, Planner], tests: dict[str, list[Test]]) -> list[str]:
    """A test may add no rule to the contract, so the contract gains what the tests demand."""
    exercises: dict[str, dict[str, None]] = defaultdict(dict)
    for name, planner in planners.items():
        for test in filter(lambda test: test.rule, tests[name]):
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


def _manifest(solution: Solution, names: list[str], title: str) -> str:
    """Points and minutes go by the length of each solution."""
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
            "forbidden": _twins(name, solution),
        }
        tables.append(f"[[exercises]]\n{_table(table)}")
    return "\n".join(tables)


def _twins(exercise: str, solution: Solution) -> list[str]:
    """What torch has under the exercise's name would solve it, unless the solution calls that."""
    attributes = {n.attr for n in ast.walk(solution.tree) if isinstance(n, ast.Attribute)}
    wanted = exercise.lower().removesuffix("_step").replace("_", "")
    return [
        f"{home}.{name}"
        for home, library in _LIBRARIES.items()
        for name, value in vars(library).items()
        if name.lower().replace("_", "") == wanted and name[0] != "_" and callable(value)
        if name not in attributes and f"import {name}" not in solution.source
    ]


def _table(fields: dict[str, object]) -> str:
    written = {key: json.dumps(value, ensure_ascii=False) for key, value in fields.items() if value}
    return "".join(f"{key} = {value}\n" for key, value in written.items())
