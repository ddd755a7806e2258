"""What is said about a pair, in the table and on the page. It says what is alike, never why."""

from collections.abc import Sequence

from headwork.batch.publish import listed
from headwork.reports.wording import counted
from headwork.similar.pairs import Pair
from headwork.similar.works import Origin, Work


def summary(current: int, earlier: int, staff: int, idle: int) -> str:
    terms = f", with {earlier} of earlier terms" if earlier else ""
    left_out = f" Left out {counted(idle, 'student')} with no work to compare." if idle else ""
    return (
        f"Compared {counted(current, 'submission')} with each other{terms} and with "
        f"{counted(staff, 'solution')}.{left_out}"
    )


def evidence(pair: Pair) -> list[str]:
    if pair.is_solution:
        return ["The whole file is the same, word for word."]
    found = []
    if pair.same_wording:
        found.append("Every function is the same, word for word.")
    if pair.code >= 0.05:
        where = f" in {pair.exercise}" if pair.exercise else ""
        found.append(f"The code{where} scores {pair.code:.2f}.")
    if pair.wrong_outputs:
        found.append(f"The same rare wrong output in {', '.join(pair.wrong_outputs)}.")
    if pair.comments:
        found.append(f"They share {counted(len(pair.comments), 'rare comment')}.")
    if pair.markers:
        found.append("Both have the solution's marker lines, which are not in the starter.")
    return found


def notes(pair: Pair) -> list[str]:
    found = [
        f"{work.label} is a group's work, with {'; '.join(s.key for s in work.students[1:])}."
        for work in (pair.a, pair.b)
        if work.students[1:]
    ]
    here, there = ({(s.key, s.name) for s in work.students} for work in (pair.a, pair.b))
    if here & there:
        found.append("The name is the same: one student may be taking the course again.")
    return found


def about_crowd(crowd: Sequence[Work]) -> str:
    own = [work.label for work in crowd if work.origin is Origin.CLASS]
    staff = [work.label for work in crowd if work.origin is Origin.SOLUTION]
    earlier = len(crowd) - len(own) - len(staff)
    others = [*staff, *[counted(earlier, "earlier submission")] * bool(earlier)]
    return (
        f"Near copies of each other{''.join(f' and of {each}' for each in others)}, and so many "
        f"that their code counts as common and scores lower: {listed(own)}."
    )
