"""Finding the students whom a typed table names: by a name, an id or a group."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from headwork.batch.cells import id_key, name_keys, names_agree, spellings
from headwork.batch.matching import OWN, key_of
from headwork.batch.people import HEADINGS
from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import Table, plain

_NAMES = ("student", "student name", "full name", "name", "group", "team")
# "id" and "student id" may be of any kind, as the id in grades.csv is.
_ANY = set(map(plain, (*_NAMES, *HEADINGS[Kind.UNKNOWN], "student id")))
_KINDS = {plain(h): kind for kind in Kind if kind in OWN for h in HEADINGS[kind]}
WHO = _ANY | _KINDS.keys()


def who_is_in(table: Table, row: list[str]) -> dict[str, str]:
    """The row's filled cells that say whom it is about, by their headings in ``plain`` form."""
    cells = zip(map(plain, table.header), map(str.strip, row), strict=False)
    return {heading: text for heading, text in cells if heading in WHO and text}


class Roll:
    """Each person has a label, and may have gone by several names and ids."""

    def __init__(self, known: Iterable[tuple[str, Student]], where: str) -> None:
        self._where = where
        self._students: dict[str, list[Student]] = defaultdict(list)
        self._index: dict[tuple[object, str], set[str]] = defaultdict(set)
        for label, student in known:
            self._students[label].append(student)
            own = {kind: text for kind, text in student.ids.items() if kind in OWN}
            keys: list[tuple[object, str]] = [(k, key_of(k, text)) for k, text in own.items()]
            keys += [("id", id_key(text)) for text in (student.id, *own.values()) if text]
            for text in filter(None, (label, student.key, student.name)):
                keys += [("exact", _exact(text)), *(("name", key) for key in name_keys(text))]
            if not own:  # a file's name may be an id of any kind
                texts = filter(None, (student.key, student.id))
                keys += [(kind, id_key(text)) for text in texts for kind in ("id", *OWN)]
            keys += [("key", label), ("key", student.key)]
            if student.group:
                keys += [("group", key) for key in spellings(student.group)]
            for key in keys:
                self._index[key].add(label)

    @classmethod
    def of(cls, students: Iterable[Student]) -> "Roll":
        """One assignment's students, each labelled as in ``grades.csv``."""
        return cls(((student.key, student) for student in students), "this download")

    def find(self, cells: Mapping[str, str], place: str) -> list[str]:
        """One person, or a whole group. Every cell must be true of them."""
        if not cells:
            raise UserError(f"{place} names no student; fill it in, or remove the row.")
        fits = {heading: self.fitting(heading, text) for heading, text in cells.items()}
        said = " and ".join(map(repr, cells.values()))
        if not any(fits.values()):
            raise UserError(f"{place} names {said}, who is not in {self._where}; correct the row.")
        found = set.intersection(*filter(None, fits.values()))
        for heading in (heading for heading in cells if not fits[heading]):
            found = {label for label in found if self._may_be(label, heading, cells[heading])}
        if not found:
            raise UserError(f"{place} has {said}, which are not one student's; correct the row.")
        if len(found) > 1 and not any(self._is_group(found, text) for text in cells.values()):
            labels = " or ".join(sorted(map(repr, found)))
            raise UserError(f"{place} names {said}, which fits several students; write {labels}.")
        return sorted(found)

    def refuse_swallowed_rows(self, table: Table, row: list[str], place: str) -> None:
        """A quote left open is closed by the next one, which makes good CSV of two rows."""
        lines = (line.split(table.separator) for cell in row for line in cell.split("\n")[1:])
        whole = (cells for cells in lines if len(cells) >= len(table.header))
        if any(self.fitting("student", cell.strip()) for cells in whole for cell in cells):
            raise UserError(f"{place} has a cell that swallows other rows; close its quote.")

    def fitting(self, heading: str, text: str) -> set[str]:
        if heading not in _ANY:
            return self._with(_KINDS[heading], [key_of(_KINDS[heading], text)])
        group, by_id = self._with("group", spellings(text)), self._with("id", [id_key(text)])
        if heading in ("group", "team") and group:
            return group
        if heading not in map(plain, _NAMES):
            return by_id or self._with("key", [text]) or group
        if heading == "student" and self._with("key", [text]) == {text}:
            return {text}
        exact = self._with("exact", [_exact(text)])
        return group | ((exact | by_id) or self._with("name", name_keys(text)))

    def _may_be(self, label: str, heading: str, text: str) -> bool:
        """Whether a cell that leads to nobody only says more than we know."""
        students = self._students[label]
        if heading in ("group", "team"):
            return not any(student.group for student in students)
        if heading in map(plain, _NAMES):
            return any(names_agree(text, student.name) for student in students)
        kind = _KINDS.get(heading, Kind.UNKNOWN)
        return not any(s.id if kind is Kind.UNKNOWN else kind in s.ids for s in students)

    def _is_group(self, labels: set[str], text: str) -> bool:
        groups = {each.group for label in labels for each in self._students[label] if each.group}
        return len(groups) == 1 and labels == self._with("group", spellings(text))

    def _with(self, sort: object, keys: Iterable[str]) -> set[str]:
        return {label for key in keys for label in self._index.get((sort, key), ())}


def _exact(text: str) -> str:
    return " ".join(text.casefold().split())
