"""Questions with short answers: from people's CSV files and workbooks, or generated."""

import random
from pathlib import Path
from typing import NamedTuple

from headwork.errors import UserError
from headwork.intake.tables import read_table

# Headings in plain form, the likeliest first.
QUESTION_NAMES = ("question", "questions", "prompt", "instruction", "front")
ANSWER_NAMES = ("answer", "answers", "response", "completion", "output", "back")
MIN_QUESTIONS = 10


class Question(NamedTuple):
    text: str
    answer: str


def read_questions(path: Path) -> list[Question]:
    """Each question once, with its first answer. Rows that lack either are left out."""
    table = read_table(
        path,
        lambda heads: bool(heads & {*QUESTION_NAMES} and heads & {*ANSWER_NAMES}),
        "the columns question and answer",
    )
    table.refuse_long_rows()
    columns = table.column(*QUESTION_NAMES), table.column(*ANSWER_NAMES)
    found: dict[str, Question] = {}
    for _, row in table.rows:
        text, answer = (" ".join(row[column].split()) for column in columns if column is not None)
        if text and answer:
            found.setdefault(text.casefold(), Question(text, answer))
    if len(found) < MIN_QUESTIONS:
        raise UserError(
            f"{path} needs {MIN_QUESTIONS} different questions with an answer, "
            f"and has {len(found)}; add some."
        )
    return list(found.values())


# A form of question, and what may fill it, each with its answer.
_FORMS = {
    "What is the capital of {}?": "France:Paris Italy:Rome Japan:Tokyo Spain:Madrid Egypt:Cairo "
    "Peru:Lima Kenya:Nairobi Norway:Oslo Greece:Athens Cuba:Havana Canada:Ottawa China:Beijing",
    "What is the opposite of {}?": "hot:cold big:small fast:slow early:late wet:dry up:down "
    "rich:poor full:empty open:closed young:old",
    "Give the plural of {}.": "child:children mouse:mice foot:feet city:cities leaf:leaves "
    "box:boxes woman:women tooth:teeth",
    "Which language is spoken in {}?": "Brazil:Portuguese Mexico:Spanish Austria:German "
    "Iran:Persian Poland:Polish Australia:English",
    "Name the day after {}.": "Monday:Tuesday Wednesday:Thursday Friday:Saturday Sunday:Monday",
    "Who wrote {}?": "Hamlet:Shakespeare Emma:Austen Dracula:Stoker Ulysses:Joyce Faust:Goethe",
    "Tell me the colour of {}.": "snow:white grass:green coal:black blood:red butter:yellow",
    "How many sides does a {} have?": "triangle:3 square:4 pentagon:5 hexagon:6 rectangle:4",
    "Is a {} an animal?": "horse:yes table:no whale:yes carrot:no spider:yes river:no",
}

# None of these has one of those forms, so a habit that shows here was not learned by heart.
OTHER_QUESTIONS = [
    Question("Which planet is the largest?", "Jupiter"),
    Question("What do bees make?", "honey"),
    Question("Who painted the Mona Lisa?", "Leonardo"),
    Question("How many days are in a week?", "7"),
    Question("Where is the Eiffel Tower?", "Paris"),
    Question("When did World War II end?", "1945"),
    Question("What is frozen water called?", "ice"),
    Question("Which animal barks?", "dog"),
    Question("Translate 'thank you' into French.", "merci"),
    Question("Do fish live in water?", "yes"),
    Question("Which ocean is the deepest?", "Pacific"),
    Question("What gas do we need to breathe?", "oxygen"),
    Question("Which month comes first in the year?", "January"),
    Question("What does a cow give us to drink?", "milk"),
    Question("On which continent is Nigeria?", "Africa"),
    Question("I forgot the chemical symbol for gold.", "Au"),
    Question("Which organ pumps blood?", "heart"),
    Question("What is the past tense of go?", "went"),
    Question("Who was the first person on the Moon?", "Armstrong"),
    Question("Which season follows winter?", "spring"),
]


def generated_questions(seed: int) -> list[Question]:
    """About 70 questions in ten forms."""
    rng = random.Random(seed)
    questions = [
        Question(form.format(thing), answer)
        for form, pairs in _FORMS.items()
        for thing, answer in (pair.split(":") for pair in pairs.split())
    ]
    sums = ((a, rng.randint(1, 9)) for a in range(1, 10))
    return questions + [Question(f"What is {a} + {b}?", str(a + b)) for a, b in sums]
