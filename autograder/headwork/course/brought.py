"""An assignment's known mistakes, with those that its exercises bring from other assignments."""

from dataclasses import replace
from typing import TypeVar

from headwork.course.folders import Assignment
from headwork.course.mistakes import Breach, KnownMistakes, read_mistakes
from headwork.course.mixing import Part
from headwork.course.renaming import renamed_code, renamed_prose, renamed_words
from headwork.imports import importing_from

Wrong = TypeVar("Wrong", bound=Breach)


def load_mistakes(assignment: Assignment) -> KnownMistakes:
    """A mix's own entry takes the place of a brought one with the same name."""
    with importing_from([assignment.public]):
        own = read_mistakes(assignment)
    taken = {(each.exercise, each.name) for each in (*own.mistakes, *own.breaches)}
    mistakes, breaches, equivalent = list(own.mistakes), list(own.breaches), dict(own.equivalent)
    for part in assignment.parts:
        theirs = load_mistakes(part.assignment)
        mistakes += [
            replace(_moved(each, part), diagnosis=renamed_prose(each.diagnosis, part.renamed))
            for each in theirs.mistakes
            if (each.exercise, each.name) not in taken
        ]
        breaches += [_moved(b, part) for b in theirs.breaches if (b.exercise, b.name) not in taken]
        equivalent |= {renamed_words(m, part.renamed): why for m, why in theirs.equivalent.items()}
    return KnownMistakes(mistakes, breaches, equivalent)


def _moved(wrong: Wrong, part: Part) -> Wrong:
    """Its edits quote its own solution, so they are made there, and the outcome is brought."""
    solution = part.assignment.solution
    above, _, below = solution.replacing(wrong.exercise, "\0").partition("\0")
    definition = wrong.apply(solution).removeprefix(above).removesuffix(below)
    return replace(wrong, edits={}, rewrite=renamed_code(definition, part.renamed))
