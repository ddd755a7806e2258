"""The bulk downloads of Canvas, Moodle, Blackboard and Gradescope.

Each reader takes all the files, and returns the submissions and the files that were not its kind.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.programs import plain_stem
from headwork.intake.submission import Student, Submission
from headwork.intake.tree import Entry

Reading = tuple[list[Submission], list[Entry]]
GRADESCOPE_METADATA = "submission_metadata.yml"

_CANVAS = re.compile(
    r"(?:(?P<early>LATE_)?anon_(?:(?P<middle>LATE)_)?(?P<anonymous>[A-Za-z0-9]+)"
    r"|(?P<name>\D*?|[^_]+)(?:_(?P<late>LATE|late))?_(?P<id>\d+))"
    r"_(?:(?P<attachment>\d+)_(?P<file>.+)|(?P<typed>(?:text|link)\.html))"
)
_MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+(?:_(?P<file>.*))?")
_BLACKBOARD = re.compile(
    r"(?P<who>.+?_.+?)_attempt_(?P<when>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)"
)
_RECEIPT = re.compile(r"(?m)^Name: *(.*?) *\(([^()\n]+)\) *$")


def _matching(
    pattern: re.Pattern[str], entries: list[Entry], identity: Callable[[re.Match[str]], str]
) -> tuple[list[list[tuple[re.Match[str], Entry]]], list[Entry]]:
    """Entries whose top name fits the pattern, by student, and the others."""
    students: dict[str, list[tuple[re.Match[str], Entry]]] = defaultdict(list)
    others = []
    for entry in entries:
        if match := pattern.fullmatch(entry.path.parts[0]):
            students[identity(match)].append((match, entry))
        else:
            others.append(entry)
    return list(students.values()), others


def _as_handed_in(entry: Entry, file: str | None) -> Entry:
    return entry.moved(PurePosixPath(file or "", *entry.path.parts[1:]))


def read_canvas(entries: list[Entry]) -> Reading:
    students, others = _matching(_CANVAS, entries, lambda match: match["id"] or match["anonymous"])
    submissions = []
    for files in students:
        # A file that is handed in again gets a higher attachment id, and "-1" in its name.
        files.sort(key=lambda pair: int(pair[0]["attachment"] or 0))
        names = [PurePosixPath(match["file"] or match["typed"]) for match, _ in files]
        originals = [f"{plain_stem(name)}{''.join(name.suffixes)}" for name in names]
        latest = {original: match for original, (match, _) in zip(originals, files, strict=True)}
        kept, notes = [], []
        for original, (match, entry) in zip(originals, files, strict=True):
            if match["attachment"] == latest[original]["attachment"]:
                kept.append(_as_handed_in(entry, match["file"] or match["typed"]))
            else:
                notes.append(
                    f"Of several attempts, the latest was graded: {latest[original]['file']}."
                )
        last = files[-1][0]
        key = f"anon_{last['anonymous']}" if last["anonymous"] else last["name"] or last["id"]
        student = Student(key, last["name"] or "", last["id"] or last["anonymous"])
        late = bool(last["late"] or last["early"] or last["middle"])
        submissions.append(Submission((student,), tuple(kept), late, tuple(dict.fromkeys(notes))))
    return submissions, others


def read_moodle(entries: list[Entry]) -> Reading:
    students, others = _matching(_MOODLE, entries, lambda match: match["id"])
    submissions = []
    for files in students:
        name, number = files[0][0].group("name", "id")
        blind = name == "Participant"
        student = Student(f"{name}_{number}" if blind else name, "" if blind else name, number)
        kept = tuple(_as_handed_in(entry, match["file"]) for match, entry in files)
        submissions.append(Submission((student,), kept))
    return submissions, others


def read_blackboard(entries: list[Entry]) -> Reading:
    students, others = _matching(_BLACKBOARD, entries, lambda match: match["who"])
    # Both the assignment's title and a user name may hold "_"; only the title is common to all.
    shared = os.path.commonprefix([files[0][0]["who"] for files in students])  # noqa: RUF071
    title = shared.rpartition("_")[0]
    submissions = []
    for files in students:
        name, user = "", files[0][0]["who"].removeprefix(f"{title}_")
        for match, entry in files:
            readable = not match["file"] and not entry.link and entry.size < 2**20
            receipt = _RECEIPT.search(decode(entry.read())) if readable else None
            if receipt and match["who"].endswith(receipt[2]):
                name, user = receipt.groups()
        attempts = sorted({match["when"] for match, _ in files if match["file"]})
        latest = [(m, entry) for m, entry in files if m["file"] and m["when"] == attempts[-1]]
        kept = tuple(_as_handed_in(entry, match["file"]) for match, entry in latest)
        notes = [f"Of {len(attempts)} attempts, the latest was graded: {a}." for a in attempts[1:]]
        submissions.append(Submission((Student(user, name, user),), kept, notes=tuple(notes[-1:])))
    return submissions, others


def read_gradescope(entries: list[Entry]) -> Reading:
    folders: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        folders[entry.path.parts[0]].append(entry)
    if GRADESCOPE_METADATA not in folders:
        return [], entries
    records = _gradescope_records(folders.pop(GRADESCOPE_METADATA)[0])
    attempts: dict[str, list[tuple[str, Student]]] = defaultdict(list)
    for folder, (_, people) in sorted(records.items(), key=lambda item: (item[1][0], item[0])):
        for person in people:
            name, sid, email = (str(person.get(key) or "") for key in (":name", ":sid", ":email"))
            student = Student(name or email or sid or folder, name, sid or email)
            attempts[sid or email or f"{name} {folder}"].append((folder, student))
    credited: dict[str, list[Student]] = defaultdict(list)
    notes: dict[str, list[str]] = defaultdict(list)
    for history in attempts.values():
        folder, student = history[-1]
        credited[folder].append(student)
        if len(history) > 1:
            notes[folder].append(f"Of {len(history)} attempts, the latest was graded: {folder}.")
    submissions = []
    for folder, members in credited.items():
        files = tuple(_as_handed_in(e, None) if e.path.parts[1:] else e for e in folders[folder])
        if len(members) > 1:
            notes[folder].append(f"A group's work: {', '.join(each.key for each in members)}.")
        submissions.append(
            Submission(tuple(members), files, notes=tuple(dict.fromkeys(notes[folder])))
        )
    claimed = {folder for folder, (_, people) in records.items() if people}
    return submissions, [e for name, files in folders.items() if name not in claimed for e in files]


def _gradescope_records(metadata: Entry) -> dict[str, tuple[datetime, list[dict[str, Any]]]]:
    import yaml

    def moment(text: str) -> datetime:
        when = yaml.safe_load(text)
        when = when if isinstance(when, datetime) else datetime.min
        return when if when.tzinfo else when.replace(tzinfo=UTC)

    try:
        # The base loader reads every value as text: it keeps an id's zeros and ignores Ruby's tags.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return {
            folder: (
                moment(record.get(":created_at", "")),
                [dict(person) for person in record.get(":submitters") or ()],
            )
            for folder, record in (yaml.load(decode(metadata.read()), loader) or {}).items()
        }
    except (yaml.YAMLError, AttributeError, TypeError, ValueError) as error:
        raise UserError(
            f"{GRADESCOPE_METADATA} is damaged; export the submissions again."
        ) from error


READERS: dict[str, Callable[[list[Entry]], Reading]] = {
    "Gradescope": read_gradescope,
    "Moodle": read_moodle,
    "Blackboard": read_blackboard,
    "Canvas": read_canvas,
}
