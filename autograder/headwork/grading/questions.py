"""Written questions in a result. A person marks them, unless there is nothing to mark."""

from headwork.course import Assignment
from headwork.intake.programs import Work
from headwork.intake.tree import NO_FILES
from headwork.intake.written import Answer, read_answers
from headwork.result import QuestionResult


def answers_in(work: Work, assignment: Assignment) -> dict[str, Answer]:
    prompts = {name: question.prompt for name, question in assignment.questions.items()}
    return read_answers(work.files, prompts)


def question_results(work: Work, assignment: Assignment) -> tuple[QuestionResult, ...]:
    absent = not work.files and any(note.startswith(NO_FILES) for note in work.notes)
    results = []
    for name, answer in answers_in(work, assignment).items():
        question = assignment.questions[name]
        result = QuestionResult(
            name=name,
            max_score=question.points,
            extra_credit=question.extra_credit,
            prompt=question.prompt,
            answer=answer.text,
            pictures=answer.pictures,
            answered=answer.found,
            blank=answer.blank or absent,
            notes=answer.notes,
            digest=answer.digest,
        )
        results.append(result.unmarked())
    return tuple(results)
