"""Texts with a class each: from people's CSV files and workbooks, or generated."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from headwork.errors import UserError
from headwork.intake.tables import Table, plain, read_table

HOLD_OUT_EVERY = 5
TABLES = (".csv", ".tsv", ".xlsx")
TRAINING_FILES = ("train", "training")
HELD_OUT_FILES = ("test", "testing", "validation", "valid", "val", "dev")

# Headings in plain form, the likeliest first. A label's name reads better than its number.
_TEXTS = "text sentence utterance query question review message comment tweet content body sms"
_TEXTS += " description document headline title input"
_LABELS = "labeltext labelname label category class intent sentiment topic target emotion tag type"
TEXT_NAMES, LABEL_NAMES = _TEXTS.split(), _LABELS.split()
HEADER = "a column of texts and a column of labels, such as text,label"


class Example(NamedTuple):
    text: str
    label: str


@dataclass(frozen=True)
class Labelled:
    training: list[Example]
    held_out: list[Example]
    notes: list[str]  # how the data was understood, for the user to check

    @property
    def classes(self) -> list[str]:
        return sorted({example.label for example in self.training + self.held_out})

    @property
    def majority(self) -> str:
        """The commonest class in training."""
        return Counter(example.label for example in self.training).most_common(1)[0][0]


def read_labelled(path: Path) -> Labelled:
    """One table, of which a fifth is held out, or a folder with train.csv and test.csv."""
    spellings: dict[str, str] = {}
    files = _tables_in(path) if path.is_dir() else [path]
    parts, notes = zip(*(_read(file, spellings) for file in files), strict=True)
    training, held_out = parts if len(parts) == 2 else _split(parts[0])
    known = {example.label for example in training}
    if len(known) < 2:
        raise UserError(f"{files[0]} has only the label {min(known)!r}; add a second class.")
    if not held_out:
        raise UserError(
            f"{files[0]} has no label with two different texts, so nothing can be held out; "
            f"add rows, or check that its label column holds classes."
        )
    unknown = sum(example.label not in known for example in held_out)
    if unknown == len(held_out):
        raise UserError(f"{files[-1]} has none of the labels of {files[0]}; use the same in both.")
    if unknown:
        notes += (f"Held-out rows with a label that training never shows: {unknown:,}.",)
    return Labelled(training, held_out, list(notes))


def _tables_in(folder: Path) -> list[Path]:
    tables = [file for file in sorted(folder.glob("[!.~]*")) if file.suffix.lower() in TABLES]
    # Of train.csv and the workbook that it was saved from, the first counts.
    named = {file.stem.lower(): file for file in reversed(tables)}
    training = [named[name] for name in TRAINING_FILES if name in named]
    held_out = [named[name] for name in HELD_OUT_FILES if name in named]
    if training:
        return training[:1] + held_out[:1]
    if len(tables) == 1:
        return tables
    raise UserError(f"{folder} has no train.csv; add it and test.csv, or pass one table.")


def _read(path: Path, spellings: dict[str, str]) -> tuple[list[Example], str]:
    """``spellings`` keeps each label as it was first written, so that Spam and spam are one."""
    table = _table(path)
    heads = [plain(cell) for cell in table.header]
    text_at, label_at = (heads.index(head) for head in _columns(heads) or _two_columns(heads) or ())
    width = max(index for index, head in enumerate(table.header, 1) if head.strip())
    examples = []
    for line, row in table.rows:
        text, label = (" ".join(row[column].split()) for column in (text_at, label_at))
        if any(cell.strip() for cell in row[width:]):
            raise UserError(
                f"{path}:{line} has more cells than the header; "
                f"put quotes around a text that holds {table.separator!r}."
            )
        if "\n" in row[label_at].strip() or (not label and "\n" in row[text_at].strip()):
            raise UserError(f"{path}:{line} ends a cell that swallows other rows; close its quote.")
        if text and label:
            key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            examples.append(Example(text, spellings.setdefault(key, label)))
    if not examples:
        raise UserError(f"{path} has no row with both a text and a label; add some.")
    text_head, label_head = (table.header[column].strip() for column in (text_at, label_at))
    note = f"{path}: {len(examples):,} texts from {text_head!r}, with labels from {label_head!r}."
    if skipped := len(table.rows) - len(examples):
        note += f" Rows left out for lack of one or the other: {skipped:,}."
    return examples, note


def _table(path: Path) -> Table:
    """A row that names both columns is sought first, since a title may happen to name one."""
    try:
        return read_table(path, lambda heads: _columns(heads) is not None, HEADER)
    except UserError:
        return read_table(path, lambda heads: _two_columns(heads) is not None, HEADER)


def _columns(heads: Collection[str]) -> tuple[str, str] | None:
    """The headings of the texts and of the labels."""
    label = _heading(set(heads) - {*TEXT_NAMES}, LABEL_NAMES)
    text = _heading(set(heads) - {*LABEL_NAMES, label}, TEXT_NAMES)
    return (text, label) if text and label else None


def _two_columns(heads: Collection[str]) -> tuple[str, str] | None:
    """Of only two headings, one that we know tells what the other is."""
    if len(named := set(heads) - {""}) == 2:
        for text, label in sorted(named), sorted(named, reverse=True):
            if text in TEXT_NAMES or label in LABEL_NAMES:
                return text, label
    return None


def _heading(heads: Collection[str], names: Sequence[str]) -> str:
    """One of the names, or else a short heading built on one, such as "Customer query"."""
    short = sorted(head for head in heads if len(head) <= 24 and not head.endswith("id"))
    found = [name for name in names if name in heads]
    found += [head for name in names for head in short if head.endswith(name)]
    found += [n + end for n in names for end in ("s", "name", "index") if n + end in heads]
    return found[0] if found else ""


def _split(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Hold out a fifth of each class. Copies of a text stay together, so none is on both sides."""
    first_labels = {text.casefold(): label for text, label in reversed(examples)}
    by_class = defaultdict(list)
    for text, label in sorted(first_labels.items()):
        by_class[label].append(text)
    held: set[str] = set()
    for texts in by_class.values():
        random.Random(0).shuffle(texts)
        held.update(texts[1::HOLD_OUT_EVERY])
    return (
        [example for example in examples if example.text.casefold() not in held],
        [example for example in examples if example.text.casefold() in held],
    )


_TOPICS = {
    "animals": "dog cat horse rabbit tiger wolf sheep goat monkey elephant lion deer fox frog "
    "snake owl eagle whale camel squirrel",
    "clothes": "shirt jacket coat dress skirt hat scarf sweater glove sock boot shoe vest blouse "
    "robe gown belt uniform cloak hoodie",
    "food": "bread cheese soup rice pizza salad cake butter pasta sandwich pie sausage cookie "
    "bacon steak stew chocolate sauce burger dessert",
    "music": "piano guitar violin drum flute trumpet choir song melody cello opera orchestra "
    "harp saxophone concerto symphony banjo clarinet chorus ballad",
    "vehicles": "car bus train truck bicycle boat taxi tram ship van ferry motorcycle airplane "
    "helicopter tractor wagon yacht jeep canoe ambulance",
    "weather": "rain snow storm wind fog thunder frost sunshine hail breeze hurricane lightning "
    "drought mist blizzard tornado cloud heat monsoon humidity",
}
_OPENINGS = ("", "Yesterday ", "At last ", "After the meeting ", "To my surprise, ", "Once again ")
_PEOPLE = ("we", "my sister", "the teacher", "our neighbours", "a stranger", "the children")
_VERBS = ("talked about", "asked about", "wrote about", "remembered", "described", "mentioned")
_ENDINGS = ("", " for an hour", " in a letter", " on the way home", " at school", " with a smile")


def generated(per_word: int = 15) -> Labelled:
    """Sentences in which one word gives the topic. Training never shows the held-out words."""
    rng = random.Random(0)
    data = Labelled([], [], ["Generated sentences, whose held-out topic words are all new."])
    for topic, words in _TOPICS.items():
        for number, word in enumerate(words.split(), 1):
            side = data.training if number % HOLD_OUT_EVERY else data.held_out
            for _ in range(per_word):
                opening, who, verb, ending = map(rng.choice, (_OPENINGS, _PEOPLE, _VERBS, _ENDINGS))
                side.append(
                    Example(f"{opening}{who} {verb} the {word}{ending}.".capitalize(), topic)
                )
    return data
