"""Faults that show in an assignment's files, before anything is graded."""

import doctest
from collections.abc import Iterator

from headwork.course import Assignment, Library
from headwork.grading.grader import Grader
from headwork.release.handout import read_handout
from headwork.sandbox.guard import resolves
from headwork.sandbox.probes import reference_module

MIN_ALTERNATIVES = 2
MIN_MISTAKES = {False: 3, True: 10}  # by whether the exercise is large


def structural_problems(grader: Grader, library: Library, alternatives: int) -> Iterator[str]:
    assignment = grader.assignment
    handout = read_handout(assignment)
    listed = {exercise.name for exercise in assignment.manifest.exercises}
    if alternatives < MIN_ALTERNATIVES:
        yield f"alternatives/ has {alternatives} solutions; write at least {MIN_ALTERNATIVES}"
    for case in grader.suite.cases:
        if case.mark.exercise not in assignment.solution.exercises:
            yield f"{case.name} counts towards {case.mark.exercise}, which is no exercise"
    for name, exercise in assignment.exercises.items():
        known = sum(mistake.exercise == name for mistake in library.mistakes)
        if known < MIN_MISTAKES[exercise.large]:
            yield f"{name} has {known} known mistakes; it needs {MIN_MISTAKES[exercise.large]}"
        if not any(case.hidden for case in grader.cases[name]):
            yield f"{name} has no hidden test"
        if not exercise.hints:
            yield f"{name} has no hints"
        if name not in handout.sections:
            yield f"the handout has no section ### `{name}`"
        named = assignment.solution.reachable([name]).intersection(assignment.solution.exercises)
        for used in sorted(named - {name, *assignment.used_by(name)}):
            remedy = "add it to its uses" if used in listed else "list it, with drop = true"
            yield f"{name} uses {used}; {remedy}"
        for rule in assignment.forbidden_in(name):
            if not resolves(rule):
                yield f"{name} forbids {rule}, which does not exist"
    yield from _failing_examples(assignment)


def _failing_examples(assignment: Assignment) -> Iterator[str]:
    module = reference_module(assignment.solution.source)
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    for name in assignment.exercises:
        finder = doctest.DocTestFinder()
        tests = finder.find(getattr(module, name), name, module=False, globs=vars(module))
        if not any(test.examples for test in tests):
            yield f"{name} has no example in its docstring"
        for test in tests:
            report: list[str] = []
            if runner.run(test, out=report.append).failed:
                yield f"the example in {test.name} fails: {' '.join(''.join(report).split()[5:])}"
