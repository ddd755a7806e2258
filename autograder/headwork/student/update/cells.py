"""A notebook's cells: the release's follow the release, and the student's stay where they are."""

import copy
import itertools
import re
from collections.abc import Callable
from typing import Any

from headwork.contents import fingerprint
from headwork.intake.meaning import paired
from headwork.student.update.code import Merge
from headwork.student.update.outline import DOCSTRING, outline
from headwork.student.update.prose import reworded

Cell = dict[str, Any]
_OTHER_LANGUAGE = re.compile(r"\s*%%(?!time|capture|prun)")
_OUR_CALL = re.compile(r'(check|hint|lab|pack)\(("\w+")?\)')
_SET_UP = re.compile(r"(?m)^\s*from headwork\.")


def updated_notebook(
    mine: dict[str, Any],
    new: dict[str, Any],
    merge: Merge,
    starters: tuple[str | None, str],
    was_given: Callable[[str], bool],
) -> dict[str, Any]:
    """``starters`` are the two releases' scripts, of which the notebooks' code is cut.

    ``was_given`` says whether a cell's text is as the old release had it.
    """
    complete = starters[0] is None
    cells = _aligned(copy.deepcopy(mine["cells"]), new["cells"], merge, was_given, complete)
    code = [cell for cell in cells if _is_work(cell)]
    for cell, text in zip(code, merge.cells(list(map(text_of, code)), *starters), strict=True):
        if text != text_of(cell):
            _set_text(cell, text.rstrip())
            if not text.strip() and not cell.get("outputs"):
                cells = [each for each in cells if each is not cell]
    added = [cell for cell in cells if "id" in cell and cell["id"] is None]
    taken = {cell.get("id") for cell in cells}
    ids = (name for n in itertools.count(1) if (name := f"added-{n}") not in taken)
    for cell in added:
        cell["id"] = next(ids)
        if mine.get("nbformat_minor", 0) < 5:  # as Colab saves it
            del cell["id"]
    return mine | {"cells": cells}


def text_of(cell: Cell) -> str:
    return "".join(cell["source"]).replace("\r\n", "\n")


def _aligned(
    mine: list[Cell],
    new: list[Cell],
    merge: Merge,
    was_given: Callable[[str], bool],
    complete: bool,
) -> list[Cell]:
    """With the release's prose and tool cells renewed, and its new cells put in.

    A cell that the student has deleted comes back only to make the notebook ``complete``.
    """
    given = [was_given(text_of(cell).strip()) for cell in mine]
    pairs = paired(
        *(([*map(key, new)], [*map(key, mine)]) for key in (_question, _content, _heading))
    )
    own_labels = [_labels(cell) for cell in mine]
    places, arriving = dict(pairs), []
    for position, cell in enumerate(new):
        unchanged = was_given(text_of(cell).strip())
        wanted = position not in pairs and (complete or not unchanged)
        if _is_work(cell):
            labels = _labels(cell)
            sharing = [n for n, own in enumerate(own_labels) if own & labels]
            if sharing:
                places.setdefault(position, sharing[0])
            elif wanted and not labels & {*merge.elsewhere}:
                arriving.append(position)
                merge.changed += [f"{name} (new)" for name in sorted(labels & {*merge.exercises})]
        elif position not in pairs:
            arriving += [position] if wanted else []
        elif _content(own := mine[pairs[position]]) == _content(cell):
            continue
        elif given[pairs[position]]:
            _set_text(own, text_of(cell))
        elif unchanged or _is_within(cell, own) or _OUR_CALL.match(text_of(cell)):
            continue
        elif name := _question(cell):
            if not _is_within(cell, own, ">"):
                merge.warnings.append(reworded(name, text_of(cell)))
        elif not any(_content(each) == _content(cell) for each in mine):
            arriving.append(position)
            title = text_of(own).strip().partition("\n")[0][:60]
            merge.warnings.append(f'Your edited cell "{title}" is kept, with the new one below it.')
    above: dict[int, list[Cell]] = {}
    for position in arriving:
        # Above the next cell that is known, since what follows a question may be its answer.
        following = (places[n] for n in range(position + 1, len(new)) if n in places)
        place = pairs[position] + 1 if position in pairs else next(following, len(mine))
        above.setdefault(place, []).append(copy.deepcopy(new[position]) | {"id": None})
    cells = []
    for place, cell in enumerate(mine):
        answered_below = _question(cell) and given[place + 1 : place + 2] == [False]
        stale = given[place] and place not in pairs.values() and not _is_work(cell)
        stale = stale and not answered_below and _content(cell) not in map(_content, new)
        cells += [*above.get(place, ()), *([] if stale else [cell])]
    return cells + above.get(len(mine), [])


def _is_within(cell: Cell, own: Cell, start: str = "") -> bool:
    """Whether the student's cell has all the lines of the release's that start so."""
    lines = {line for line in text_of(cell).split("\n") if line.startswith(start)}
    return lines <= set(text_of(own).split("\n"))


def _is_work(cell: Cell) -> bool:
    """A code cell of Python that is more than the checker's."""
    text = text_of(cell).strip()
    tool = _SET_UP.search(text) or (_OUR_CALL.match(text) and "\n" not in text)
    tool = tool and not re.search(r"(?m)^(def|class) ", text)
    return cell["cell_type"] == "code" and not tool and not _OTHER_LANGUAGE.match(text)


def _labels(cell: Cell) -> set[str]:
    """What the cell defines or imports."""
    pieces = outline(text_of(cell)) if _is_work(cell) else []
    return {p.label for p in pieces if p.label and (p.label == DOCSTRING or p.label[0] != "<")}


def _content(cell: Cell) -> tuple[str, str]:
    return cell["cell_type"], text_of(cell).strip()


def _heading(cell: Cell) -> tuple[str, str] | None:
    """What stays when a cell of prose or of the checker's is edited."""
    if _is_work(cell):
        return None
    first = text_of(cell).strip().partition("\n")[0]
    call = _OUR_CALL.match(first)
    named = re.match(r"#+ *`\w+`", first)  # the points follow it
    return cell["cell_type"], (call or named or [first])[0]


def _question(cell: Cell) -> str | None:
    match cell:
        case {"metadata": {"headwork": {"question": str(name)}}}:
            return name
    return None


def _set_text(cell: Cell, text: str) -> None:
    cell["source"] = re.findall(r"[^\n]*\n|[^\n]+", text)


def given_by(fingerprints: set[str]) -> Callable[[str], bool]:
    return lambda text: fingerprint(text) in fingerprints


def given_in(handout: str, dropped: set[str]) -> Callable[[str], bool]:
    """For a release that kept no originals: a cell all of whose lines are in its handout."""

    def lines(text: str) -> set[str]:
        return {re.sub(r"\]\(.*?\)", "]", line).strip() for line in text.split("\n")}

    known = lines(handout)

    def was_given(text: str) -> bool:
        call = _OUR_CALL.match(text)
        if call and call[2] and "\n" not in text:
            return call[2].strip('"') in dropped
        return bool(text) and lines(text) <= known

    return was_given
