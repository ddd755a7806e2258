"""Written questions as students get them, and how to mark them on a platform."""

import re
from collections.abc import Collection, Iterable

from headwork.course import Assignment, Exercise, Question
from headwork.intake.prose import ANSWERS
from headwork.intake.written import INSTRUCTIONS, PLACEHOLDER, quoted

MARKING_GUIDE = "manual-grading.md"
_ITEM = re.compile(r"(?m)^ {0,3}(?:\d+[.)]|[-*+]) +(.*(?:\n +\S.*)*)\n?")
_LAST_HEADING = re.compile(r"(?m)^## .*\s*\Z")
_GUIDE = """\
# {title}: marking the written questions

For the staff only, since it holds the rubrics. The autograder scores the exercises, out of
{auto:g} points. It gives nothing for the written questions, which have {manual:g} more.

## On Gradescope

1. Set the autograder's points to {auto:g}, and enable manual grading, when you create the
   assignment or later in its settings.
2. Under Edit Outline, add each question below with its points.
3. Mark them before you publish the grades. The autograder's output quotes each answer, and its
   pictures are among the submission's files.

## On PrairieLearn

In the assessment, give this question `"autoPoints": {auto:g}` and `"manualPoints": {manual:g}`. The
answers then wait in its manual grading queue.

## With Headwork

Download the submissions and run `headwork grade {name} DOWNLOAD --out DIR --bundle autograder.zip`.
The report shows all the answers to each question. Type the marks into `DIR/to-mark.csv`, and run it
again.

## The questions
"""


def worth(item: Exercise | Question) -> str:
    if not item.points:
        return "practice"
    return (
        f"{item.points:g} point{'s' * (item.points != 1)}{' of extra credit' * item.extra_credit}"
    )


def answer_place(question: Question, level: str = "##") -> str:
    heading = f"{level} `{question.name}` ({worth(question)})"
    return f"{heading}\n\n{quoted(question.prompt)}\n\n{PLACEHOLDER}\n"


def answers_file(assignment: Assignment) -> str:
    opening = f"# {assignment.manifest.title}: answers\n\n{INSTRUCTIONS}\n"
    return "\n".join([opening, *map(answer_place, assignment.questions.values())])


def handout_section(assignment: Assignment) -> str:
    if not assignment.questions:
        return ""
    opening = (
        f"## Written questions\n\nAnswer these in `{ANSWERS}`, or in their cells at the end of the "
        f"notebook, and hand that in with your\ncode. A person marks them.\n"
    )
    return "\n".join([opening, *map(_asked, assignment.questions.values())])


def without_prompts(markdown: str, questions: Iterable[Question]) -> str:
    """A question of the handout's own list that is now asked for points stands only once."""
    prompts: Collection[list[str]] = [question.prompt.split() for question in questions]
    rest = _ITEM.sub(lambda item: "" if item[1].split() in prompts else item[0], markdown)
    return rest if rest == markdown else _LAST_HEADING.sub("", rest)


def marking_guide(assignment: Assignment) -> str:
    auto, title = assignment.exercise_points, assignment.manifest.title
    manual = round(assignment.points - auto, 2)
    parts = [_GUIDE.format(title=title, name=assignment.name, auto=auto, manual=manual)]
    for question in assignment.questions.values():
        parts.append(_asked(question))
        parts += [f"Rubric:\n\n{question.rubric_text}\n"] * bool(question.rubric_text)
    if any(question.extra_credit for question in assignment.questions.values()):
        parts.append(
            "Give a question of extra credit 0 points on the platform, and mark above that.\n"
        )
    return "\n".join(parts)


def _asked(question: Question) -> str:
    return f"### `{question.name}` ({worth(question)})\n\n{question.prompt.strip()}\n"
