"""Telling a student which parts of the file were left out, or are not as they were given."""

from collections.abc import Collection, Sequence

from headwork.grading.given import Departure
from headwork.sandbox.runners import Loading

MAX_NOTES = 12
MAX_GIVEN_NOTES = 6
RESTORE = (
    "To get the release's given code and keep your answers, run this with the newest zip: "
    "python -m headwork update student.zip --restore"
)


def loading_notes(loading: Loading) -> list[str]:
    notes = []
    for statement in loading.program.everything():
        if statement.syntax_error:
            notes.append(f"{statement.syntax_error}, so {statement.name or 'it'} was skipped.")
        elif reason := loading.skipped.get(statement):
            notes.append(f"{statement.place} was skipped: {reason}.")
        else:
            notes += [f"{statement.place} {each}." for each in loading.remarks.get(statement, ())]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"{len(notes) - MAX_NOTES} more statements were skipped."]
    return notes


def given_notes(departures: Sequence[Departure], wrong: Collection[str]) -> list[str]:
    """What may be only another style is told when an exercise that rests on it is ``wrong``."""
    bearing = [each for each in departures if not each.exercises.isdisjoint(wrong)]
    told = dict.fromkeys([*bearing, *(each for each in departures if each.plain)])
    notes = [each.text for each in told]
    if len(notes) > MAX_GIVEN_NOTES + 1:
        notes[MAX_GIVEN_NOTES:] = [
            f"Given code differs from the release's in {len(notes) - MAX_GIVEN_NOTES} more places."
        ]
    return [*notes, RESTORE] if notes else []
