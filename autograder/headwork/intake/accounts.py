"""GitHub Classroom's roster: who has which account, and so whose each repository is."""

import contextlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwork.errors import UserError
from headwork.intake.submission import Kind, Student
from headwork.intake.tables import Table, plain, read_sheets, read_table

ROSTER_NAME = re.compile(r"(?i)classroom_roster.*\.csv")
_HEADINGS = {"identifier", "githubusername"}
_EMAIL = re.compile(r"[^\s@<>(),;]+@[^\s@<>(),;]+")
_NUMBER = re.compile(r"(?<![\w-])[A-Za-z]*\d{3,}[A-Za-z]*\b")
_STAFFS = ("starter", "starter-code", "template", "solution", "solutions")


@dataclass(frozen=True)
class Account:
    identifier: str  # what the instructor typed or imported: a name, an address or an id
    username: str  # empty until the student has linked it
    profile: str = field(default="", compare=False)  # the name on GitHub, which may be anything
    group: str = ""
    line: int = field(default=0, compare=False)

    def student(self, group: str = "") -> Student:
        """The profile's name is left out: a gradebook would refuse a nickname beside an id."""
        key = self.identifier or self.username
        found = _EMAIL.search(key) or _NUMBER.search(key)
        number = found[0] if found else ""
        name = " ".join(re.sub(r"[<>()\[\]]", " ", key.replace(number, "")).split()).strip(" ,;:-")
        if number and "@" in number:
            return Student(key, name, number, {Kind.EMAIL: number}, group)
        if number and name:
            return Student(key, name, number, {Kind.UNKNOWN: number}, group)
        if re.search(r"[^\W\d],? [^\W\d]|[^\x00-\x7f]", key):
            return Student(key, key, self.username, {}, group)
        # One word may be a name or any id, as an entry of a plain folder may.
        return Student(key, "", key, {Kind.UNKNOWN: key, Kind.ENTRY: key}, group)


@dataclass(frozen=True)
class Owner:
    name: str  # the repository's, less the assignment's
    accounts: tuple[Account, ...] = ()  # none if the roster does not say
    group: str = ""
    guessed: bool = False  # the repository's name has a number after the owner's


_Directory = dict[str, list[Owner]]


def is_roster(path: Path) -> bool:
    """One under Classroom's own name counts even if it is empty, so that this gets reported."""
    if path.is_file() and ROSTER_NAME.fullmatch(path.name) and not path.stat().st_size:
        return True
    with contextlib.suppress(UserError):
        tops = (row for sheet in read_sheets(path) for _, row in sheet.top())
        return any(set(map(plain, row)) >= _HEADINGS for row in tops)
    return False


def read_accounts(path: Path) -> list[Account]:
    wanted = "the columns identifier and github_username"
    table = read_table(path, _HEADINGS.issubset, wanted, strict=True)
    table.refuse_long_rows()
    return accounts_in(table)


def accounts_in(table: Table) -> list[Account]:
    path = table.path
    columns = [table.column(h) for h in ("identifier", "github_username", "name", "group_name")]
    accounts = []
    for line, row in table.rows:
        cells = ["" if column is None else row[column].strip() for column in columns]
        if any("\n" in cell for cell in cells):
            raise UserError(f"{path}:{line} has a cell that swallows other rows; close its quote.")
        identifier, username, profile, group = (" ".join(cell.split()) for cell in cells)
        # A spreadsheet saves a column of numbers that has a gap as decimals.
        identifier = re.sub(r"^(\d+)[.,]00?$", r"\1", identifier)
        if identifier or username:
            accounts.append(Account(identifier, username.lstrip("@"), profile, group, line))
    holders: dict[str, Account] = {}
    for account in (each for each in accounts if each.username):
        if (first := holders.setdefault(account.username.casefold(), account)) != account:
            raise UserError(
                f"{path} has the account {account.username} on lines {first.line} and "
                f"{account.line}; remove the wrong row."
            )
    return list(dict.fromkeys(accounts))


def owners_of(names: Sequence[str], accounts: Sequence[Account], title: str) -> dict[str, Owner]:
    """By folder. One that is left out is the staff's, or another assignment's.

    ``gh`` names a folder by the assignment and then an account or a group. Classroom Assistant
    names it by an identifier, an account or a group alone. ``title`` is the assignment's name on
    GitHub, where that is known.
    """
    usernames, identifiers, groups = _directories(accounts)
    prefix = _prefix(names, {*usernames, *groups}, _slug(title))
    rests = {name: _slug(name).removeprefix(prefix) for name in names}
    ways = [
        {name: known.get(rests[name], []) for name in names} for known in (usernames, groups)
    ] + [{name: identifiers.get(_folder_name(name), []) for name in names}]
    # A group may be named after a member, and an account after somebody else's identifier.
    ways.sort(key=lambda way: -sum(map(bool, way.values())))
    ways += [
        {n: [replace(o, guessed=True) for o in known.get(_unnumbered(rests[n]), [])] for n in names}
        for known in (usernames, groups)
    ]
    owners: dict[str, Owner] = {}
    taken: set[Account] = set()
    for name, fits in (item for way in ways for item in way.items()):
        if fits and name not in owners and taken.isdisjoint(fits[0].accounts):
            if fits[1:]:
                raise UserError(_doubt(name, fits))
            owners[name] = fits[0]
            taken.update(fits[0].accounts)
    claimed = tuple(f"-{rests[name]}" for name in owners)
    for name, rest in rests.items():
        if name in owners or rest in _STAFFS or f"{rest}-" == prefix:
            continue
        if _slug(name).startswith(prefix):
            owners[name] = Owner(re.sub(rf"^\W*(\w+\W+){{{prefix.count('-')}}}", "", name))
        elif not rest.endswith((*claimed, *_STAFFS)):
            owners[name] = Owner(name)
    return owners


def _directories(accounts: Sequence[Account]) -> tuple[_Directory, _Directory, _Directory]:
    """Owners by their account, by their identifier and by their group, as folders spell them."""
    usernames, identifiers, groups = (defaultdict[str, list[Owner]](list) for _ in range(3))
    teams: dict[str, list[Account]] = defaultdict(list)
    for account in accounts:
        owner = Owner(account.username or account.identifier, (account,))
        usernames[_slug(account.username)].append(owner)
        identifiers[_folder_name(account.identifier)].append(owner)
        teams[account.group.casefold()].append(account)
    for members in teams.values():
        group = members[0].group
        groups[_slug(group)].append(Owner(group, tuple(members), group))
    for directory in (usernames, identifiers, groups):
        directory.pop("", None)
    return usernames, identifiers, groups


def _prefix(names: Sequence[str], known: set[str], title: str) -> str:
    """The beginning that leaves the most known owners, with its last hyphen."""
    slugs = list(map(_slug, names))
    cuts = [(s[:n], s[n:]) for s in slugs for n in range(len(s)) if not n or s[n - 1] == "-"]
    votes = Counter(start for start, rest in cuts if {rest, _unnumbered(rest)} & known)
    if title and any(slug.startswith(f"{title}-") for slug in slugs):
        votes[f"{title}-"] += 1
    # One name that happens to end like an account does not make a prefix for all.
    shared = [p for p in votes if 2 * sum(slug.startswith(p) for slug in slugs) >= len(slugs)]
    return min(shared, key=lambda start: (-votes[start], len(start), start), default="")


def _unnumbered(slug: str) -> str:
    """Classroom adds -1 to a repository's name that is in use."""
    return re.sub(r"-\d$", "", slug)


def _folder_name(identifier: str) -> str:
    """Less what a file's name cannot hold."""
    name = re.sub(r'[/?<>\\:*|"]', "", unicodedata.normalize("NFC", identifier))
    return " ".join(name.casefold().split()).rstrip(". ")


def _slug(name: str) -> str:
    """As GitHub writes a team's name in a repository's."""
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return "-".join(re.findall(r"\w+", "".join(letters).casefold()))


def _doubt(folder: str, fits: list[Owner]) -> str:
    one, other = (f"{o.name} on line {o.accounts[0].line}" for o in fits[:2])
    remedy = "rename one group in the roster and in its folder's name"
    remedy = remedy if fits[0].group else "name the folder by its owner's GitHub user name"
    return f"{folder} fits {one} of the roster, and {other} too; {remedy}."
