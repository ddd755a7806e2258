"""``headwork term`` from start to finish."""

from collections.abc import Callable
from pathlib import Path

from headwork.batch.folder import locked
from headwork.batch.people import Roster, read_roster
from headwork.errors import UserError
from headwork.files import write_atomically
from headwork.reports.wording import counted
from headwork.term.allowances import read_allowances
from headwork.term.gradebook import filled, read_book
from headwork.term.graded import read_graded
from headwork.term.policy import read_policy
from headwork.term.publish import (
    GRADEBOOK,
    OLD_GRADEBOOK,
    PAGE,
    STUDENTS,
    TABLE,
    publish,
    require_ours,
)
from headwork.term.remarks import remarks_on
from headwork.term.students import enrol
from headwork.term.sums import Sum, add_up, full_marks
from headwork.term.wording import number


def run_term(
    path: Path, out: Path, gradebook: Path | None = None, say: Callable[[str], None] = print
) -> list[Sum]:
    """Everything is worked out before anything is written, and no folder of grades is changed."""
    policy = read_policy(path)
    require_ours(out, [path, gradebook, policy.extensions, policy.excused, policy.roster])
    graded = read_graded(policy)
    roster = _roster(policy.roster) if policy.roster else None
    book = read_book(gradebook, policy, graded) if gradebook else None
    everyone = enrol(policy, graded, roster, *((book.roster, book.worksheet_of) if book else ()))
    allowances = read_allowances(policy, everyone)
    allowances.excused |= book.excused(everyone) if book else set()
    sums = [add_up(policy, graded, student, allowances) for student in everyone if student.counts]
    remarks = remarks_on(policy, graded, sums, [each for each in everyone if not each.counts])
    text, account = filled(book, sums) if book else ("", [])
    with locked(out):
        if (out / GRADEBOOK).exists():  # it must not be taken for this run's, however this one ends
            (out / GRADEBOOK).replace(out / OLD_GRADEBOOK)
            if not book:
                say(f"Moved the last run's gradebook to {out / OLD_GRADEBOOK}.")
        publish(out, policy, graded, sums, remarks)
        if book:
            write_atomically(out / GRADEBOOK, text)
    summary = f"{counted(len(sums), 'student')}, {counted(len(graded), 'assignment')}."
    if totals := [each.total for each in sums if each.total is not None]:
        mean, full = sum(totals) / len(totals), full_marks(policy, graded)
        summary += f" Mean total {number(mean)} of {number(full)}."
    if len(totals) < len(sums):
        summary += f" {len(sums) - len(totals)} with no total yet."
    for line in (summary, *remarks, f"Wrote {out / TABLE}, {out / PAGE} and {out / STUDENTS}."):
        say(line)
    if book:
        say("\n  ".join([f"Wrote {out / GRADEBOOK}.", *account]))
    return sums


def _roster(path: Path) -> Roster:
    """One column will do here, though a title could pass for its header if it were tried first."""
    try:
        return read_roster(path)
    except UserError:
        return read_roster(path, fewest=1)
