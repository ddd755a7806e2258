"""Canvas's bulk download: ``{name}[_LATE]_{user id}_{attachment id}_{file}``.

Little sets such a name apart from one with a date in it, and its numbers can be read two ways,
so both questions are put to the whole folder.
"""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import PurePosixPath

from headwork.intake.programs import plain_stem
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tree import Entry, is_work

_FILE = r"_(?:(?P<attachment>[1-9]\d*)_(?P<file>.+)|(?P<typed>(?:text|link)\.html))"
_USER = r"(?:_(?P<late>LATE|late))?_(?P<id>[1-9]\d*)"
_ANONYMOUS = re.compile(rf"(?P<late>LATE_anon|anon_LATE|anon)_(?P<id>[A-Za-z0-9]+){_FILE}")
# Canvas takes "_1_" out of a name, but a group's may end in "_1".
_NAMED = re.compile(rf"(?P<name>.*?){_USER}{_FILE}")
_NUMBERED = re.compile(rf"(?P<name>.*?_\d+){_USER}{_FILE}")
_UUID = re.compile(r"(?i)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(?=\.|$)")
_LAST_DAY = 31


@dataclass(frozen=True)
class _Name:
    owner: Student
    late: bool
    attachment: int  # 0 for a text or a link
    file: str


def read_canvas(entries: list[Entry]) -> tuple[list[Submission], list[Entry]]:
    """A download holds each student's latest attempt only, so all their files belong together."""
    readings = _settled({entry.path.parts[0] for entry in entries})
    owned: dict[Student, list[Entry]] = defaultdict(list)
    others: list[Entry] = []
    for entry in entries:
        names = readings.get(entry.path.parts[0])
        (owned[names[0].owner] if names else others).append(entry)
    submissions = []
    for owner, files in owned.items():
        files.sort(key=lambda entry: -readings[entry.path.parts[0]][0].attachment)
        names = [readings[entry.path.parts[0]][0] for entry in files]
        uploads = {(name.attachment, plain_stem(PurePosixPath(name.file))) for name in names}
        if max(Counter(number for number, _ in uploads if number).values(), default=0) > 1:
            others += files  # an attachment id names one file, so these numbers are no ids
            continue
        kept: dict[PurePosixPath, Entry] = {}
        for name, entry in zip(names, files, strict=True):
            path = PurePosixPath(name.file, *entry.path.parts[1:])
            path = str(name.attachment) / path if path in kept else path
            kept[path] = entry.moved(path)
        or_else = next((name.owner for name in readings[files[0].path.parts[0]][1:]), None)
        late, reply = names[0].late, _reply_as(names[0])
        submissions.append(
            Submission((owner,), tuple(kept.values()), late, or_else=or_else, reply_as=reply)
        )
    return submissions, others


def _reply_as(name: _Name) -> str:
    """Canvas reads the first two numbers as the user and an attachment that they handed in."""
    word = re.sub(r"[\W_]+", "-", name.owner.name)
    if Kind.ANONYMOUS in name.owner.ids:
        word = "anon"
    elif word.isdigit() or word in ("", "anon"):
        word = f"student-{word}"
    return f"{word}_{name.owner.id}_{name.attachment}_feedback.html" if name.attachment else ""


def may_be_chance(entries: list[Entry], assignment: str) -> bool:
    """Whether names such as ``hw_10_26_ada.py`` fit as well, with the student at the end."""
    names = [found[0] for found in _settled({entry.path.parts[0] for entry in entries}).values()]
    if any(n.late or not n.attachment or Kind.ANONYMOUS in n.owner.ids for n in names):
        return False
    work = [name for name in names if is_work(PurePosixPath(name.file))]
    repeated = len({(name.owner, name.file) for name in work}) < len(work)
    if not repeated and any(plain_stem(PurePosixPath(n.file)).lower() == assignment for n in work):
        return False
    days = Counter(name.owner for name in work if name.attachment <= _LAST_DAY)
    one_name = len({name.owner.name for name in work}) == 1 < len(work)
    return one_name or max(days.values(), default=0) > 1


def _settled(tops: set[str]) -> dict[str, list[_Name]]:
    """Each name's reading, or both where the folder does not tell, the likelier first.

    ``team_1_13_905_a.py`` is from ``team_1``, whose member is user 13, or from ``team``, who is
    user 1 and called the file ``905_a.py``.
    """
    readings = {top: found for top in sorted(tops) if (found := _readings(top))}
    sure = [found[0].attachment for found in readings.values() if not found[1:]]
    usual = statistics.median(filter(None, sure)) if any(sure) else 0
    by_prefix: dict[Student, list[list[_Name]]] = defaultdict(list)
    for found in readings.values():
        by_prefix[found[0].owner].append(found)
    numbered = Counter(owner.name for owner, each in by_prefix.items() if each[0][1:])
    holders = Counter(owner.id for owner in {n.owner for f in readings.values() for n in f})

    def choose(short: _Name, long: _Name) -> list[_Name]:
        # Attachment ids count up through the whole site, so one assignment's lie close together.
        near = [name for name in (short, long) if usual / 2 < name.attachment < usual * 2]
        if len(near) == 1:
            return near
        if usual and not near and not long.attachment:
            return [long]
        beside = by_prefix[short.owner]
        if beside[1:]:  # the number that all of an owner's files share is the user's
            shared = len({found[0].attachment for found in beside}) == 1
            return [long] if shared else [short]
        taken = holders[short.owner.id] > holders[long.owner.id]
        return [long, short] if taken or numbered[short.owner.name] > 1 else [short, long]

    return {top: choose(*found) if found[1:] else found for top, found in readings.items()}


def _readings(top: str) -> list[_Name]:
    if match := _ANONYMOUS.fullmatch(top):
        owner = Student(f"anon_{match['id']}", "", match["id"], {Kind.ANONYMOUS: match["id"]})
        return [_name(match, owner, "LATE" in match["late"])]
    if not (short := _NAMED.fullmatch(top)):
        return []
    long = _NUMBERED.fullmatch(top)
    both = long and long["name"] == f"{short['name']}_{short['id']}"
    names = []
    for each in [short, long] if long and both else [short]:
        name, number = each.group("name", "id")
        owner = Student(name or number, name, number, {Kind.CANVAS: number})
        names.append(_name(each, owner, bool(each["late"])))
    return names


def _name(match: re.Match[str], owner: Student, late: bool) -> _Name:
    file = _UUID.sub("", match["file"] or match["typed"]) or match["file"]
    return _Name(owner, late, int(match["attachment"] or 0), file)
