"""A folder of cloned repositories, as GitHub Classroom's tools lay it out."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath

from headwork.errors import UserError
from headwork.intake.accounts import Account, Owner, is_roster, owners_of, read_accounts
from headwork.intake.history import Snapshot, git_folder, shown, snapshot
from headwork.intake.layouts import is_named
from headwork.intake.moments import read_moment
from headwork.intake.submission import Kind, Student, Submission
from headwork.intake.tree import EMPTY, MAX_DEPTH, Entry, entries_of, file_entry, is_junk

TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
FORGED = (
    "A commit's time comes from the student's own clock, and can be forged; "
    "only a clone made at the deadline proves what was there."
)


@dataclass(frozen=True)
class Clones:
    """Where the repositories are, before any is opened."""

    folder: Path
    repositories: list[Path]
    others: list[Path]  # beside them, or beside the folders around them
    rosters: list[Path]  # among the others
    are_most: bool  # of the folders there, so that they may well be the whole class


@dataclass(frozen=True)
class Classroom:
    reading: str
    submissions: list[Submission]
    others: list[Entry]  # what lies beside the repositories
    strays: list[str]
    remarks: list[str]


def find_clones(path: Path, assignment: str, out: Path | None) -> Clones | None:
    """In the folder, or in the only one inside it. The folder itself may be the only clone."""
    folder, around = path, list[Path]()
    own_file = any(is_named(PurePosixPath(each.name), assignment) for each in path.iterdir())
    for _ in range(MAX_DEPTH):
        inside = [p for p in sorted(folder.iterdir()) if not is_junk(p.name)]
        folders = [each for each in inside if each.is_dir() and not each.is_symlink()]
        folders = [each for each in folders if git_folder(each) or not _holds_grades(each, out)]
        repositories = list(filter(git_folder, folders))
        if len(repositories) > own_file:  # one beside the assignment's file is a library
            others = [*around, *(each for each in inside if each not in repositories)]
            tables = (p for p in others if p.suffix.lower() in TABLES and p.is_file())
            rosters = list(filter(is_roster, tables))
            return Clones(
                folder, repositories, others, rosters, len(folders) <= 2 * len(repositories)
            )
        if len(folders) != 1:
            break
        folder, around = folders[0], [*around, *(each for each in inside if each != folders[0])]
    path = path.resolve()
    return Clones(path.parent, [path], [], [], own_file) if git_folder(path) else None


def read_classroom(
    clones: Clones, roster: Path | None, deadline: str | None, out: Path | None
) -> Classroom:
    """``roster`` is Classroom's own, in place of one in the folder."""
    due = read_moment(deadline, "--deadline") if deadline is not None else None
    if due and not due.tzinfo:
        due = due.astimezone()  # this machine's zone, which the reading shows
    for each in clones.repositories:
        if out and out.resolve().is_relative_to(each.resolve()):
            raise UserError(f"{each.name} is a student's; choose another folder for --out.")
    roster, accounts = _roster([roster] if roster else clones.rosters)
    folders = _owned(clones, accounts)
    if roster and not any(owner.accounts for owner in folders.values()):
        raise UserError(
            f"{roster} has the owner of no repository, such as {clones.repositories[0].name}; "
            f"download this classroom's roster again, with its groups if the work is in groups."
        )
    read = {path: snapshot(path, due, _label(path, owner)) for path, owner in folders.items()}
    submissions = [_submission(path, folders[path], read[path], due) for path in folders]
    beside = [
        p for p in clones.others if p not in folders and p.resolve() != (out and out.resolve())
    ]
    moment = f" before {shown(due)}" if due else ""
    return Classroom(
        f"GitHub Classroom's repositories, each at its last commit{moment}",
        submissions,
        [entry for path in beside if path.parent == clones.folder for entry in _entries(path)],
        [p.name for p in beside if p.parent != clones.folder]
        + [p.name for p in clones.repositories if p not in folders],
        [FORGED, *_remarks(folders, read, accounts)],
    )


def _holds_grades(path: Path, out: Path | None) -> bool:
    """An output folder, or one that is there for it."""
    ours = out and out.resolve().is_relative_to(path.resolve()) and not _holds_clones(path)
    return bool(ours) or (path / "run.json").is_file()


def _holds_clones(path: Path) -> bool:
    return path.is_dir() and any(map(git_folder, path.iterdir()))


def _roster(paths: list[Path]) -> tuple[Path | None, list[Account]]:
    read = [read_accounts(path) for path in paths]
    for path, accounts in zip(paths, read, strict=True):
        if set(accounts) != set(read[0]):
            raise UserError(
                f"{paths[0]} and {path} are different rosters; name the right one with --roster."
            )
    return (paths[0], read[0]) if paths else (None, [])


def _owned(clones: Clones, accounts: list[Account]) -> dict[Path, Owner]:
    """A clone that failed leaves a folder with no history, which is still its owner's."""
    title, is_ghs, _ = clones.folder.resolve().name.rpartition("-submissions")
    folders = [p for p in clones.others if p.parent == clones.folder and p.is_dir()]
    paths = {path.name.removesuffix(".git"): path for path in (*clones.repositories, *folders)}
    owners = owners_of(list(paths), accounts, title if is_ghs else "")
    return {
        path: owners[name]
        for name, path in paths.items()
        if name in owners and (owners[name].accounts or path in clones.repositories)
    }


def _label(path: Path, owner: Owner) -> str:
    [account] = owner.accounts if len(owner.accounts) == 1 else [Account("", "")]
    differs = account.profile and account.profile != account.identifier
    return f"{path.name} ({account.profile} on GitHub)" if differs else path.name


def _submission(path: Path, owner: Owner, found: Snapshot, due: datetime | None) -> Submission:
    students = tuple(account.student(owner.group) for account in owner.accounts)
    notes = found.notes
    if owner.group:
        notes += (f"The work of {owner.group}: {'; '.join(s.key for s in students)}.",)
    return Submission(
        students or (Student(owner.name, ids={Kind.ENTRY: path.name}),),
        found.entries,
        late=False if due and found.submitted else None,
        notes=notes,
        submitted=found.submitted,
    )


def _remarks(
    folders: dict[Path, Owner], read: dict[Path, Snapshot], accounts: list[Account]
) -> list[str]:
    placed = {account for owner in folders.values() for account in owner.accounts}
    absent = [account for account in accounts if account not in placed]
    lists = {
        "Not in the roster, and graded under their own names": [
            owner.name for owner in folders.values() if accounts and not owner.accounts
        ],
        "Taken to be numbered by Classroom, so check the owner": [
            f"{path.name} as {owner.name}'s" for path, owner in folders.items() if owner.guessed
        ],
        "In the roster, with no account linked": [a.identifier for a in absent if not a.username],
        "In the roster, with no repository": [a.student().key for a in absent if a.username],
        "Damaged or shallow, so clone these again": [p.name for p in read if read[p].faulty],
        "With later commits, which were not graded": [p.name for p in read if read[p].later],
    }
    return [f"{title}: {'; '.join(names)}." for title, names in lists.items() if names]


def _entries(path: Path) -> list[Entry]:
    name = PurePosixPath(path.name)
    if path.is_symlink() or not (path.is_file() or path.is_dir()):
        return [Entry(name, 0, bytes, link=True)]
    if path.is_file():
        return [file_entry(path)]
    return [Entry(name / EMPTY, 0, bytes), *(e.moved(name / e.path) for e in entries_of(path))]
