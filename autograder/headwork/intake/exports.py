"""The bulk downloads of Canvas, Moodle, Blackboard and Gradescope.

Each reader takes all the files, and returns the submissions and the files that were not its kind.
"""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from headwork.errors import UserError
from headwork.files import decode
from headwork.intake.canvas import read_canvas as read_canvas
from headwork.intake.moments import read_moment
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tree import Entry

Reading = tuple[list[Submission], list[Entry]]
GRADESCOPE_METADATA = "submission_metadata.yml"

# The default team has no id.
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+(?:_(?P<file>.*))?")
_BLACKBOARD = re.compile(
    r"(?P<who>.+?_.+?)_attempt_(?P<when>\d{4}(?:-\d\d){5})(?:_(?P<file>.+)|\.txt)"
)
_RECEIPT = re.compile(r"[^:\n]+: *(.*?) *\(([^()\n]+)\) *$")  # "Name: ...", in any language


def _matching(
    pattern: re.Pattern[str], entries: list[Entry], *identity: str
) -> tuple[list[list[tuple[re.Match[str], Entry]]], list[Entry]]:
    """Entries whose top name fits the pattern, by student, and the others."""
    students: dict[object, list[tuple[re.Match[str], Entry]]] = defaultdict(list)
    others = []
    for entry in entries:
        if match := pattern.fullmatch(entry.path.parts[0]):
            students[match.group(*identity)].append((match, entry))
        else:
            others.append(entry)
    return list(students.values()), others


def _as_handed_in(entry: Entry, file: str | None) -> Entry:
    return entry.moved(PurePosixPath(file or "", *entry.path.parts[1:]))


def read_moodle(entries: list[Entry]) -> Reading:
    students, others = _matching(_MOODLE, entries, "name", "id")
    # Blind marking gives everybody one name, which is "Participant" in the site's language.
    names = {files[0][0]["name"] for files in students}
    alike = len(names) == 1 and len(students) > 1 + (" " in min(names))
    submissions = []
    for files in students:
        name, number = files[0][0].group("name", "id")
        if not number:
            student = Student(name, name)
        elif alike or name == "Participant":
            student = Student(f"{name}_{number}", "", number, {Kind.PARTICIPANT: number})
        else:  # a team's folder looks like a person's, so only a list of the class can tell
            student = Student(name, name, number, {Kind.PARTICIPANT: number, Kind.GROUP: number})
        kept = tuple(_as_handed_in(entry, match["file"]) for match, entry in files)
        # Moodle takes the id from after the first "_", and knows a team by the team's own.
        word = re.sub(r"[_\\]|^[.~]", " ", name)
        reply = f"{word}_{number}_assignsubmission_file_/feedback.html" if number else ""
        submissions.append(Submission((student,), kept, reply_as=reply))
    return submissions, others


def read_blackboard(entries: list[Entry]) -> Reading:
    students, others = _matching(_BLACKBOARD, entries, "who")
    receipts = {files[0][0]["who"]: _receipt(files) for files in students}
    # Both the assignment's title and a user name may hold "_"; only the title is common to all.
    starts = [who.removesuffix(found[1]) if found else who for who, found in receipts.items()]
    title = os.path.commonprefix(starts).rpartition("_")[0]  # noqa: RUF071
    submissions = []
    for files in students:
        who = files[0][0]["who"]
        name, user = receipts[who] or ("", who.removeprefix(f"{title}_"))
        attempts = sorted({match["when"] for match, _ in files if match["file"]})
        latest = [(m, entry) for m, entry in files if m["file"] and m["when"] == attempts[-1]]
        kept = tuple(_as_handed_in(entry, match["file"]) for match, entry in latest)
        notes = [f"Of {len(attempts)} attempts, the latest was graded: {a}." for a in attempts[1:]]
        student = Student(user, name, user, {Kind.LOGIN: user})
        submitted = _attempt_time(files, max(attempts or (match["when"] for match, _ in files)))
        submissions.append(
            Submission((student,), kept, notes=tuple(notes[-1:]), submitted=submitted)
        )
    return submissions, others


def _receipt(files: list[tuple[re.Match[str], Entry]]) -> tuple[str, str] | None:
    """The real name and the user name, from the text file that comes with each attempt."""
    for match, entry in files:
        for line in _receipt_top(match, entry)[:3]:
            found = _RECEIPT.match(line[:500])
            if found and match["who"].endswith(f"_{found[2]}"):
                return found[1], found[2]
    return None


def _receipt_top(match: re.Match[str], entry: Entry) -> list[str]:
    """The lines that Blackboard wrote. What the student typed comes below them."""
    if match["file"] or entry.link or entry.size >= 2**20:
        return []
    return decode(entry.read()).split("\n")[:5]


def _attempt_time(files: list[tuple[re.Match[str], Entry]], when: str) -> datetime | None:
    """The files' names give the time with no zone, and the receipt may add one."""
    try:
        named = datetime.strptime(when, "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        return None
    for line in (line for m, e in files if m["when"] == when for line in _receipt_top(m, e)):
        with contextlib.suppress(UserError):
            moment = read_moment(line.partition(":")[2], "")
            if moment.tzinfo and abs(moment.replace(tzinfo=None) - named) < timedelta(days=1):
                return moment
    return named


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
            ids = {k: v for k, v in ((Kind.INSTITUTION, sid), (Kind.EMAIL, email)) if v}
            student = Student(name or email or sid or folder, name, sid or email, ids)
            # The address is the account. An id is typed in, and two people can type the same.
            attempts[email.casefold() or f"{name} {sid or folder}"].append((folder, student))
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
        remarks, when = tuple(dict.fromkeys(notes[folder])), records[folder][0]
        submitted = None if when.year == datetime.min.year else when
        submissions.append(Submission(tuple(members), files, notes=remarks, submitted=submitted))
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
