"""Looking for solutions and rubrics in what students receive."""

import contextlib
import html
import io
import itertools
import json
import tokenize
from collections.abc import Collection, Iterable, Iterator, Mapping

from headwork.course import Assignment, Course
from headwork.intake.tables import plain

# Shorter lines, such as ``x = self.norm(x)``, turn up in any code by chance.
TELLING_LINES, TELLING_EXPRESSION, TELLING_REGION = 44, 32, 20


def leaks_of(release: Mapping[str, bytes], assignment: Assignment, course: Course) -> Iterator[str]:
    """Of any solution in the course or in a source, but for those that a mix must give."""
    given = [
        each.solution.region_text(region)
        for each in ([assignment, *assignment.sources] if assignment.mix else [])
        for region in each.solution.regions
        if region.exercise in each.given
        and (each is assignment or region.exercise not in assignment.exercises)
    ]
    everyone = [*course.assignments.values(), *assignment.sources]
    return itertools.chain(leaks(release, everyone, given), _rubrics_in(release, assignment))


def _rubrics_in(release: Mapping[str, bytes], assignment: Assignment) -> Iterator[str]:
    """Only the letters are compared, since TOML and HTML each spell the signs their own way."""
    asked = plain("".join(question.prompt for question in assignment.questions.values()))
    pieces = {
        piece: name
        for name, rubric in assignment.rubrics.items()
        for piece in map(plain, (rubric, *rubric.split("\n")))
        if len(piece) >= TELLING_LINES and piece not in asked
    }
    for file, data in release.items() if pieces else ():
        text = "" if file.startswith("headwork/") else plain(_text_of(file, data))
        for name in dict.fromkeys(name for piece, name in pieces.items() if piece in text):
            yield f"{file} holds part of the rubric of {name}"


def leaks(
    release: Mapping[str, bytes], assignments: Iterable[Assignment], given: Collection[str] = ()
) -> Iterator[str]:
    """Compares without white space or comments, so that reformatting hides nothing."""
    texts = {name: _squeezed(_text_of(name, data)) for name, data in release.items()}
    for assignment in assignments:
        for region in assignment.solution.regions:
            code = assignment.solution.region_text(region)
            if region.exercise in assignment.given or code in given:
                continue
            pieces = list(_telling_pieces(code))
            for name, text in texts.items():
                if found := next((piece for piece in pieces if piece in text), None):
                    yield f"{name} holds part of {assignment.name}'s {region.exercise}: {found}"


def _telling_pieces(region: str) -> Iterator[str]:
    """The whole region, and each shortest run of lines that is long enough to give it away."""
    lines = [line for line in map(_squeezed, _without_comments(region)) if line]
    if len(whole := "".join(lines)) >= TELLING_REGION:
        bare = whole.removeprefix("return")
        yield bare if len(bare) >= TELLING_EXPRESSION else whole
    for start in range(len(lines)):
        run = ""
        for line in lines[start:]:
            run += line
            if len(run) >= TELLING_LINES:
                yield run
                break


def _without_comments(code: str) -> list[str]:
    lines = [line.strip() for line in code.splitlines()]
    for token in tokenize.generate_tokens(io.StringIO("\n".join(lines) + "\n").readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    return lines


def _text_of(name: str, data: bytes) -> str:
    if name.endswith(".ipynb"):
        with contextlib.suppress(ValueError, LookupError, TypeError):
            return "".join("".join(cell["source"]) for cell in json.loads(data)["cells"])
    text = data.decode(errors="ignore")
    return html.unescape(text) if name.endswith(".html") else text


def _squeezed(text: str) -> str:
    return "".join(text.split())
