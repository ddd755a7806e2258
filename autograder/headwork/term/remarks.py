"""What somebody should look at before the totals go out."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from headwork.batch.publish import listed
from headwork.term.graded import Graded
from headwork.term.policy import Policy
from headwork.term.students import Enrolled
from headwork.term.sums import NO_TIME, Sum

_FAR = timedelta(days=180)
_TIMES = "give the time with grade --times"


def remarks_on(
    policy: Policy, graded: Sequence[Graded], sums: Sequence[Sum], others: Sequence[Enrolled]
) -> list[str]:
    """``others`` are in the gradebook only."""
    return [*_on_work(sums), *_on_people(policy, sums, others), *_on_folders(policy, graded)]


def _on_work(sums: Sequence[Sum]) -> list[str]:
    """Those who must be acted on are all named, however many they are."""
    urgent: dict[str, list[str]] = defaultdict(list)
    lesser: dict[str, list[str]] = defaultdict(list)
    for student, line in ((each.student.key, line) for each in sums for line in each.lines):
        if line.excused or not (work := line.work):
            continue
        untimed = "" if work.submitted else work.doubt or NO_TIME * bool(work.late)
        if line.waits:
            remedy = f" ({_TIMES})" * (line.waits == untimed)
            urgent[f"{line.name}: no points or total yet, since {line.waits}{remedy}"].append(
                student
            )
        if untimed and untimed != line.waits:
            urgent[f"{line.name}: {untimed} ({_TIMES})"].append(student)
        elif not work.submitted and work.late is None and not untimed:
            lesser[f"{line.name}: counted as on time, with no time known ({_TIMES})"].append(
                student
            )
        elif work.submitted and abs(work.submitted.date() - line.due.date()) > _FAR:
            lesser[f"{line.name}: handed in months from its due date; check the year"].append(
                student
            )
    found = [f"{title}: {'; '.join(names)}." for title, names in sorted(urgent.items())]
    return found + [f"{title}: {listed(names, 5)}." for title, names in sorted(lesser.items())]


def _on_people(policy: Policy, sums: Sequence[Sum], others: Sequence[Enrolled]) -> list[str]:
    students = [each.student for each in sums]
    in_book = any(student.rows for student in students)
    lists = {
        "Counted apart from another of the same name; if they are one, say so with students": [
            f"{s.key}, from {s.lookalikes[0]}" for s in students if s.works and s.lookalikes
        ],
        "Not in the roster": [s.key for s in students if policy.roster and not s.in_roster],
        "In the roster, with no work": [s.key for s in students if not s.works],
        "Not found in the gradebook": [s.key for s in students if in_book and not s.rows],
        "In the gradebook, with no work, and so not in term.csv": [s.key for s in others],
    }
    found = [f"{title}: {'; '.join(names)}." for title, names in lists.items() if names]
    # With a list of the whole class, a namesake would have been noticed.
    unlisted = [s for s in students if not (s.in_roster or s.rows)]
    if named := [student.key for student in unlisted if student.by_name]:
        found.append(f"Joined by name alone, which a roster would confirm: {listed(named, 5)}.")
    if len(policy.graded) > 2 and (once := [s.key for s in unlisted if len(s.works) == 1]):
        found.append(f"In one assignment only, perhaps under another name: {listed(once)}.")
    return found


def _on_folders(policy: Policy, graded: Sequence[Graded]) -> list[str]:
    found = [
        f"{each.homework.name} takes its grades from {each.homework.grades}, which holds those "
        f"for {each.assignment}."
        for each in graded
        if each.assignment != each.homework.name
    ]
    found += [
        f"{each.homework.name}: set aside by its last run of grade, and so counted as missing "
        f"(grade the whole download to bring them back): {listed(each.set_aside)}."
        for each in graded
        if each.set_aside
    ]
    if later := [each.name for each in policy.assignments if not each.grades]:
        found.append(f"Not graded yet, and left out: {', '.join(later)}.")
    return found
