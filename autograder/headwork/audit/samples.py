"""Generated submissions of mixed quality, for the demo and the benchmark."""

import random
from collections.abc import Iterator

from headwork.course import Assignment, Breach, Solution, load_mistakes


def generated_submissions(assignment: Assignment, seed: int = 0) -> Iterator[str]:
    """No two have the same text. As in a real class, a few mistakes are far the most common."""
    rng, library = random.Random(seed), load_mistakes(assignment)
    alternatives = list(assignment.alternatives.values())
    names = list(assignment.exercises)
    wrong: dict[str, list[Breach]] = {name: [] for name in names}
    for each in (*library.mistakes, *library.breaches[::4]):
        wrong[each.exercise].append(each)
    for number in range(10**6):
        solution, care = assignment.solution, rng.betavariate(3, 1)
        unstarted = names[rng.randrange(len(names)) :] if rng.random() > care + 0.15 else []
        for name in names:
            if name not in unstarted and wrong[name] and rng.random() > care + 0.05:
                weights = [1 / rank for rank in range(1, len(wrong[name]) + 1)]
                [slip] = rng.choices(wrong[name], weights)
                solution = Solution(slip.apply(solution), solution.path)
        source = solution.starter(stubs=unstarted, given=set(solution.exercises) - set(unstarted))
        if alternatives and care > 0.95:
            source = rng.choice(alternatives)
        yield f"# Generated submission {number}.\n{source}"
