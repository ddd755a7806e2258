"""What shows in an assignment's files, before anything is graded."""

import doctest
from collections.abc import Iterator

from headwork.audit.cache import behaviour_of, digest
from headwork.course import Assignment, KnownMistakes
from headwork.grading.grader import Grader
from headwork.release.handout import read_handout
from headwork.sandbox.guard import resolves
from headwork.sandbox.probes import reference_module

MIN_ALTERNATIVES = 2
MIN_MISTAKES = {False: 3, True: 10}  # by whether the exercise is large


def problems(grader: Grader) -> Iterator[str]:
    assignment = grader.assignment
    listed = {exercise.name for exercise in assignment.manifest.exercises}
    for case in grader.suite.cases:
        if case.mark.exercise not in assignment.solution.exercises:
            yield f"{case.name} counts towards {case.mark.exercise}, which is no exercise"
    for name in assignment.exercises:
        named = assignment.solution.reachable([name]).intersection(assignment.solution.exercises)
        for used in sorted(named - {name, *assignment.used_by(name)}):
            remedy = "add it to its uses" if used in listed else "list it, with drop = true"
            yield f"{name} uses {used}; {remedy}"
        for rule in assignment.forbidden_in(name):
            if not resolves(rule):
                yield f"{name} forbids {rule}, which does not exist"
    yield from _failing_examples(assignment)


def advice(grader: Grader, known: KnownMistakes, alternatives: int) -> Iterator[str]:
    """Exercises that lack the same thing share a line."""
    assignment, lacking = grader.assignment, dict[str, list[str]]()
    if alternatives < MIN_ALTERNATIVES:
        yield f"alternatives/ has {alternatives} solutions; write at least {MIN_ALTERNATIVES}"
    written = assignment.mix or (assignment.public / "README.md").is_file()
    sections = read_handout(assignment).sections if written else {}
    for name, exercise in assignment.exercises.items():
        count = sum(mistake.exercise == name for mistake in known.mistakes)
        needed = MIN_MISTAKES[exercise.large]
        wants = {
            f"fewer than {needed} known mistakes": count < needed,
            "no hidden test": not any(case.hidden for case in grader.cases[name]),
            "no hints": not exercise.hints,
            "no example in the docstring": ">>>" not in assignment.solution.definition(name),
            "no section in README.md": name not in sections,
        }
        for words in filter(wants.get, wants):
            lacking.setdefault(words, []).append(name)
    for words, names in lacking.items():
        everywhere = len(names) == len(assignment.exercises) > 1
        yield f"{words}: {'every exercise' if everywhere else ', '.join(names)}"


def structural_problems(grader: Grader, library: KnownMistakes, alternatives: int) -> Iterator[str]:
    """All that a strict audit finds here."""
    yield from problems(grader)
    yield from advice(grader, library, alternatives)


def distinct_alternatives(assignment: Assignment) -> tuple[dict[str, str], list[str]]:
    """Those that differ in more than layout and comments, and advice on each of the others."""
    seen = {digest(behaviour_of(assignment.solution.source)): "the solution"}
    distinct, repeats = {}, []
    for name, text in assignment.alternatives.items():
        try:
            first = seen.setdefault(digest(behaviour_of(text)), name)
        except SyntaxError:  # grading it will say so
            first = name
        if first == name:
            distinct[name] = text
        else:
            repeats.append(f"{name} is the same as {first}, so it does not count")
    return distinct, repeats


def _failing_examples(assignment: Assignment) -> Iterator[str]:
    """A student who follows one would lose points."""
    module = reference_module(assignment.solution.source)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    finder = doctest.DocTestFinder()
    for name in assignment.exercises:
        try:
            tests = finder.find(getattr(module, name), name, module=False, globs=vars(module))
        except ValueError as error:
            yield f"an example in {name} is malformed: {error}"
            continue
        for test in tests:
            report: list[str] = []
            if runner.run(test, out=report.append).failed:
                yield f"the example in {test.name} fails: {' '.join(''.join(report).split()[5:])}"
