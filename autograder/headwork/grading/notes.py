"""Telling a student which parts of the file were left out."""

from headwork.sandbox.runners import Loading

MAX_NOTES = 12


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
