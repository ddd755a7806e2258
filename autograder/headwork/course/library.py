"""``mistakes.py``: wrong versions of a solution, written as small edits of it."""

import re
import runpy
import textwrap
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from headwork.course.folders import Assignment
from headwork.course.regions import Solution
from headwork.errors import UserError

_DOCSTRING = re.compile(r'(?s)(?<=:)\n +r?""".*?"""')


@dataclass(frozen=True)
class Breach:
    """A program that breaks one sentence of a contract. It must lose points.

    ``edits`` maps text that occurs once in the exercise, docstrings aside, to its replacement.
    ``rewrite`` replaces the whole definition. If it is a known mistake in another style, ``like``
    names that mistake, whose diagnosis it must then get.
    """

    exercise: str
    name: str
    _: KW_ONLY
    edits: Mapping[str, str] = field(default_factory=dict)
    rewrite: str | None = None
    like: str | None = None

    def apply(self, solution: Solution) -> str:
        """The whole source file, with this one fault."""
        definition = _DOCSTRING.sub("", solution.definition(self.exercise))
        if self.rewrite is not None:
            definition = textwrap.dedent(self.rewrite).strip() + "\n"
        for old, new in self.edits.items():
            if (count := definition.count(old)) != 1:
                raise UserError(
                    f"{solution.path.with_name('mistakes.py')}: {self.name!r} edits {old!r}, which "
                    f"occurs {count} times in {self.exercise}; quote text that occurs once."
                )
            definition = definition.replace(old, new)
        return solution.replacing(self.exercise, definition)


@dataclass(frozen=True)
class Mistake(Breach):
    """A breach that people really make, and that we recognise from behaviour.

    It is recognised when a student's output on the ``telltale`` (by default the exercise's first)
    matches this version's and not the reference's. For a random function, ``when`` gives instead a
    range for some of the figures that the telltale measures, and ``evidence`` may quote them.
    """

    diagnosis: str
    _: KW_ONLY
    telltale: str | None = None
    when: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    evidence: str = ""
    edge_case: bool = False  # otherwise it must cost a third of its exercise


@dataclass(frozen=True)
class Library:
    mistakes: list[Mistake]
    breaches: list[Breach]
    equivalent: dict[str, str]  # mutants that behave like the solution, each with the reason


def load_library(assignment: Assignment) -> Library:
    path = assignment.staff_folder / "mistakes.py"
    try:
        names = runpy.run_path(str(path)) if path.is_file() else {}
    except Exception as error:
        raise UserError(f"{path} does not load ({error!r}); correct it.") from error
    mistakes, breaches = names.get("MISTAKES", []), names.get("BREACHES", [])
    seen = set()
    for wrong in (*mistakes, *breaches):
        if wrong.exercise not in assignment.solution.exercises:
            raise UserError(f"{path} names {wrong.exercise}, which is no exercise; correct it.")
        if (wrong.exercise, wrong.name) in seen:
            raise UserError(f"{path} has {wrong.name!r} twice for {wrong.exercise}; rename one.")
        seen.add((wrong.exercise, wrong.name))
        if wrong.like and not any(
            m.exercise == wrong.exercise and m.name == wrong.like for m in mistakes
        ):
            raise UserError(
                f"{path}: {wrong.name!r} is like {wrong.like!r}, which is no mistake of "
                f"{wrong.exercise}; correct the name."
            )
        wrong.apply(assignment.solution)
    graded = assignment.exercises
    return Library(
        [mistake for mistake in mistakes if mistake.exercise in graded],
        [breach for breach in breaches if breach.exercise in graded],
        {k: v for k, v in names.get("EQUIVALENT", {}).items() if k.partition(":")[0] in graded},
    )
