"""Choosing the commit to grade in one repository, and saying why it was that one."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from headwork.intake.git import Commit, Repository, Unreadable
from headwork.intake.tree import Entry

MAX_COMMITS = 20_000
_LOCAL, _ORIGIN = "refs/heads/", "refs/remotes/origin/"
_BOT = re.compile(r"(?i)\[bot\]|^github[ -](actions?|classroom) <|<actions?@github\.com>")
# Both sides of such a merge were the branch: one on GitHub, and one on somebody's computer.
_PULL = re.compile(r"Merge (?:branch '([^']+)' of |remote-tracking branch '[^']*/([^'/]+)')")


@dataclass(frozen=True)
class Snapshot:
    """A repository as it stood at the deadline."""

    entries: tuple[Entry, ...]
    notes: tuple[str, ...]
    submitted: datetime | None = None
    later: bool = False  # the student has committed since
    faulty: bool = False  # the clone is to blame for what is missing, perhaps not the student


def git_folder(folder: Path) -> Path | None:
    """Where a clone, bare or not, keeps its history. It may be a link, or a ``gitdir:`` file."""
    if folder.is_symlink() or not folder.is_dir():
        return None
    if (git := folder / ".git").exists() or git.is_symlink():
        return git
    return folder if (folder / "HEAD").is_file() and (folder / "objects").is_dir() else None


def snapshot(folder: Path, deadline: datetime | None, label: str) -> Snapshot:
    """``label`` names the repository in the notes."""
    try:
        git = git_folder(folder)
        if not git:
            raise Unreadable("it is a link" if folder.is_symlink() else "it has no .git folder")
        if git.is_symlink() or not git.is_dir():
            raise Unreadable("its .git points elsewhere, and is not followed")
        with Repository(git) as repository:
            if repository.has("reftable/tables.list"):
                raise Unreadable("it was cloned without --ref-format=files")
            return _snapshot(repository, deadline, label)
    except (Unreadable, OSError) as problem:
        note = f"The repository {label} cannot be read: {problem}; clone it again."
        return Snapshot((), (note,), faulty=True)


def shown(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S %z}"


class _History:
    """All that leads to one commit, as far as the clone has it."""

    def __init__(self, repository: Repository, tip: str) -> None:
        self.tip = repository.commit(tip)
        self.commits = {tip: self.tip}
        # No commit is older than what it builds on, whatever it says.
        self.times: dict[str, datetime] = {}
        cut_off, seen, pending = repository.cut_off(), {tip}, [self.tip]
        while pending:
            commit = pending[-1]
            if parent := next((sha for sha in commit.parents if sha not in seen), None):
                if commit.sha not in cut_off and len(seen) < MAX_COMMITS:
                    with contextlib.suppress(Unreadable):
                        self.commits[parent] = repository.commit(parent)
                        pending.append(self.commits[parent])
                seen.add(parent)
            else:
                # The starter's date, and a bot's, say nothing of when the student worked.
                below = [self.times[p.sha] for p in self.parents(commit) if _is_dated_work(p)]
                self.times[pending.pop().sha] = max([commit.time, *below])
        self.is_whole = len(seen) == len(self.commits)

    def parents(self, commit: Commit) -> list[Commit]:
        return [self.commits[sha] for sha in commit.parents if sha in self.commits]

    def states(self, branch: str) -> list[Commit]:
        """The commits at which the branch has stood, the latest first.

        Work on a side branch was not on it until the merge.
        """
        found, pending = {}, [self.tip]
        while pending:
            if (commit := pending.pop()).sha not in found:
                found[commit.sha] = commit
                pull = _PULL.match(commit.subject)
                sides = commit.parents if pull and branch in pull.groups() else commit.parents[:1]
                pending += [self.commits[sha] for sha in sides if sha in self.commits]
        order = {sha: place for place, sha in enumerate(self.times)}  # parents come first
        return sorted(
            found.values(),
            key=lambda each: (bool(each.parents), self.times[each.sha], order[each.sha]),
            reverse=True,
        )

    def after(self, commit: Commit | None) -> list[Commit]:
        """The student's commits that this one does not hold."""
        held, pending = set(), [commit] if commit else []
        while pending:
            if (each := pending.pop()).sha not in held:
                held.add(each.sha)
                pending += self.parents(each)
        return [c for c in self.commits.values() if c.sha not in held and not _is_bots(c)]


def _snapshot(repository: Repository, deadline: datetime | None, label: str) -> Snapshot:
    references = repository.references()
    if "HEAD" not in references:
        raise Unreadable("it has no HEAD")
    branch = _default_branch(references)
    if not (history := _history(repository, references, branch)):
        return Snapshot((), (f"The repository {label} has no commits.",))
    states = history.states(branch)
    in_time = [c for c in states if not deadline or history.times[c.sha] <= deadline]
    own = next((commit for commit in in_time if not _is_bots(commit)), None)
    commit = own or next(iter(in_time), None)
    later = history.after(commit)

    def when(commit: Commit) -> str:
        time = history.times[commit.sha]
        return shown(time.astimezone(deadline.tzinfo) if deadline else time)

    by = " before the deadline" * bool(deadline)
    if own:
        notes = [f"Graded the last commit{by}: {own.sha[:7]} of {label}, dated {when(own)}."]
    elif history.is_whole:
        notes = [f"The repository {label} has no commit of the student's{by}."]
    else:
        notes = [
            f"The clone of {label} is shallow or damaged, and lacks the student's last commit{by}; "
            f"clone it again, with its whole history."
        ]
    if later:
        last = max(later, key=lambda each: history.times[each.sha])
        notes.append(
            f"Not graded: {len(later)} commit{'s' * (len(later) > 1)} that reached "
            f"{branch or 'it'} later, the last dated {when(last)}."
        )
    notes += [
        f"Commit {c.sha[:7]} says {shown(c.time)}, but builds on one dated {when(c)}, which counts."
        for c in filter(None, [*later, own])
        if c.time < history.times[c.sha]
    ][:1]
    if (pushed := references.get(_ORIGIN + branch)) and own and own.sha != pushed:
        unpushed = history.after(history.commits.get(pushed, own))
        notes += [f"That commit is only in this clone, not in origin/{branch}."] * (own in unpushed)
    if others := sorted(set(_unmerged(repository, references, history))):
        notes.append(f"Not graded: commits that are only on {', '.join(others[:5])}.")
    return Snapshot(
        tuple(repository.files(commit)) if commit else (),
        tuple(notes),
        history.times[own.sha] if own else None,
        later=bool(later),
        faulty=not own and not history.is_whole,
    )


def _branches(references: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name, sha in references.items():
        for start in (_LOCAL, _ORIGIN):
            if name.startswith(start) and name != f"{_ORIGIN}HEAD":
                yield name.removeprefix(start), sha


def _default_branch(references: Mapping[str, str]) -> str:
    """GitHub's, whichever one a TA has checked out since."""
    names = sorted({name for name, _ in _branches(references)})
    told = references.get(f"{_ORIGIN}HEAD", "").removeprefix(_ORIGIN)
    here = references["HEAD"].removeprefix(_LOCAL)
    only = names if len(names) == 1 else []
    return next((name for name in (told, here, "main", "master", *only) if name in names), "")


def _history(repository: Repository, references: Mapping[str, str], branch: str) -> _History | None:
    """A fetch brings commits that the clone's own branch lacks, and so they count too."""
    local, fetched = (references.get(start + branch) for start in (_LOCAL, _ORIGIN))
    if not branch and not references["HEAD"].startswith(_LOCAL):
        local = references["HEAD"]
    elif not branch and next(_branches(references), None):
        raise Unreadable("it has several branches, and none is the default")
    history = _History(repository, local) if local else None
    if fetched and not (history and fetched in history.commits):
        return _History(repository, fetched)
    return history


def _unmerged(
    repository: Repository, references: Mapping[str, str], history: _History
) -> Iterator[str]:
    for name, sha in _branches(references) if history.is_whole else ():
        with contextlib.suppress(Unreadable):
            if sha not in history.commits and not _is_bots(repository.commit(sha)):
                yield name[:100]


def _is_bots(commit: Commit) -> bool:
    """A merge brings in somebody's work, whoever makes it."""
    return bool(_BOT.search(commit.author)) and not commit.parents[1:]


def _is_dated_work(commit: Commit) -> bool:
    return bool(commit.parents) and not _is_bots(commit)
