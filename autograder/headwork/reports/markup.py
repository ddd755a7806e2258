"""Users' text as HTML that shows it, and disturbs nothing around it.

Code and tables of tests are most of a page, and a template would take several times as long over
them. They leave out the end tags that HTML makes optional.
"""

import functools
import html
import re

from markupsafe import Markup, escape

from headwork.reports.listing import Block
from headwork.reports.scoresheet import Line, lines_of
from headwork.reports.wording import counted, visible
from headwork.result import Status, Verdict

MOST_NUMBERED = 5000  # the rest share one number, so that one huge file cannot stall a report
_DIRECTIONS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RIGHT_TO_LEFT = re.compile(f"{_LETTER}+(?:[ \u200c\u200d-]+{_LETTER}+)*")


def shown(value: object) -> object:
    """Every value on its way into a page."""
    return visible(value) if type(value) is str else value


def undirected(name: str) -> str:
    """Without the controls that could close an isolate and reverse what follows it."""
    return visible(_DIRECTIONS.sub("", name))


def isolated(name: str) -> Markup:
    return Markup(f"<bdi>{escape(undirected(name))}</bdi>")


def prose(sentence: str) -> Markup:
    """For a sentence that may have names in it: two Arabic names must not change places."""
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", html.escape(undirected(sentence))))


def numbered(block: Block) -> Markup:
    """An ordered list, whose numbers stay behind when the code is copied."""
    pieces = _text(block.source).split("\n", MOST_NUMBERED)
    lines = [f"<li>{line}\n" for line in pieces]
    for number, slips in block.slips.items():
        if (index := number - block.first_line) >= MOST_NUMBERED:
            continue
        kinds = escape(", ".join(s.kind + (", near here" if s.missing else "") for s in slips))
        lines[index] = f'<li class="slip" data-kind="{kinds}"><mark>{lines[index][4:-1]}</mark>'
    return Markup(f'<ol class="code" start="{block.first_line}">{"".join(lines)}</ol>')


def folded(body: Markup, summary: str) -> Markup:
    """The body follows its ``<details>``, since browsers do not print what a closed one holds."""
    opener = f"<details><summary>{_text(summary)}</summary></details>"
    return Markup(f'{opener}<div class="folded">{escape(body)}</div>')


def evidence(found: str, printed: str) -> Markup:
    boxes = f"<pre>{_text(found)}</pre>" if found else ""
    if printed:
        boxes += f'<p class="soft">Your code printed:</p><pre>{_text(printed)}</pre>'
    return Markup(boxes)


@functools.lru_cache(maxsize=32)  # whoever passes an exercise has the same table
def test_table(tests: tuple[Verdict, ...]) -> Markup:
    rows, above = [], ("", "")
    for line, count in lines_of(tests):
        output = ("", "") if line.status is Status.PASSED else (line.evidence, line.printed)
        repeated = line.evidence and output == above
        rows.append(
            _row(line, count, " <small>(as above)</small>" if repeated else evidence(*output))
        )
        above = output
    failed = any(test.status not in (Status.PASSED, Status.NOT_STARTED) for test in tests)
    summary = (
        f"{'Every failure, and the' if failed else 'The'} points of {counted(len(tests), 'test')}"
    )
    return folded(Markup(f'<table class="tests">{"".join(rows)}</table>'), summary)


def _row(line: Line, count: int, details: str) -> str:
    start, facts, each = "<tr>", "hidden" if line.hidden else "public", ""
    if line.status is not Status.PASSED:
        start, facts = '<tr class="wrong">', f"{facts}, {line.status}"
    if count > 1:
        facts, each = f"{facts}, {count} tests", " <small>each</small>" * bool(line.points)
    return f"{start}<td>{_text(line.label)} <small>{facts}</small>{details}<td>{line.points}{each}"


def _text(text: str) -> str:
    return html.escape(visible(text), quote=False)
