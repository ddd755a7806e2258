"""Plain text for the labs that train a language model: documents, sentences, words and ids."""

import random
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from headwork.errors import UserError
from headwork.files import read_text

Document = list[list[str]]
"""Sentences of lower-cased word and punctuation tokens."""

UNKNOWN = "[UNK]"
MIN_SENTENCES = 40
MIN_DOCUMENTS = 20
PASSAGE = 20  # sentences at most, where a text must be cut to give enough documents
LONGEST_SENTENCE = 200  # tokens; a text without full stops is still cut somewhere

_TOKEN = re.compile(r"\w+(?:'\w+)*|[^\w\s]")
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f]")  # colour codes go whole
_PLAIN = str.maketrans("‘’“”", "''\"\"", "\ufeff\u00ad\u200b\u2060\x1a")
_ENDS, _CLOSERS = frozenset(".!?"), frozenset("\"')]»")
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "st", "prof"})


def read_documents(path: Path) -> list[Document]:
    """The documents of a text file, or of a folder's ``.txt`` files. Blank lines part them.

    A single line break counts as a space, so hard-wrapped text reads like any other. Where blank
    lines part only a few documents, or mostly lone sentences, the text is cut into passages, so
    that at least ten documents have a second sentence.
    """
    blocks = (block for file in _files(path) for block in re.split(r"\n\s*\n", _plain_text(file)))
    documents = [document for block in blocks if (document := _sentences(block))]
    count = sum(map(len, documents))
    if not count:
        raise UserError(f"{path} is empty; pass a plain text of at least a few pages.")
    if count < MIN_SENTENCES:
        raise UserError(
            f"{path} is too short: training needs at least {MIN_SENTENCES} sentences, "
            f"and it has {count}."
        )
    if count < 2 * len(documents):
        documents = [[sentence for document in documents for sentence in document]]
    if sum(len(document) > 1 for document in documents) >= MIN_DOCUMENTS:
        return documents
    size = min(PASSAGE, count // MIN_DOCUMENTS)
    return [whole[at : at + size] for whole in documents for at in range(0, len(whole), size)]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    visible = (file for file in path.rglob("[!.]*") if file.is_file())
    files = sorted(file for file in visible if file.suffix.lower() == ".txt")
    if not files:
        raise UserError(f"{path} holds no .txt file; pass a plain text, or a folder of them.")
    return files


def _plain_text(file: Path) -> str:
    text, controls = _CONTROL.subn("", read_text(file).translate(_PLAIN))
    if controls > len(text) / 100 or text.startswith(("%PDF", "{\\rtf")):
        raise UserError(f"{file} is not plain text; save it as a .txt file.")
    return unicodedata.normalize("NFKC", text).lower()


def _sentences(text: str) -> Document:
    """Cut at each space that follows a sentence's end, with any quotation marks after it."""
    sentences: Document = [[]]
    for chunk in text.split():
        tokens = _TOKEN.findall(chunk)
        sentences[-1] += tokens
        marks = [token for token in tokens if token not in _CLOSERS]
        ended = marks and marks[-1] in _ENDS and marks[0] not in _TITLES
        if ended or len(sentences[-1]) >= LONGEST_SENTENCE:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


_CAST = {
    "hero": "fox, crow, hare, otter, badger, heron, mouse, goat, owl, toad, lynx, wren",
    "friend": "miller, baker, weaver, sailor, potter, shepherd, tailor, smith",
    "place": "river, forest, meadow, harbour, orchard, mountain, village, marsh",
    "thing": "key, lantern, bell, ring, map, flute, coin, basket, feather, drum",
}
_PLOT = (
    ("once a {hero} lived near the {place} .", "there was a {hero} whose home was the {place} ."),
    ("one morning the {hero} lost a {thing} .", "one night a storm took the {hero} 's {thing} ."),
    (
        "the {hero} searched the whole {place} for the {thing} .",
        "all day the {hero} walked around the {place} , and found nothing .",
    ),
    (
        "then the {hero} met a {friend} by the {place} .",
        "at last the {hero} knocked at the door of a {friend} .",
    ),
    (
        "have you seen my {thing} ? asked the {hero} .",
        "the {hero} told the {friend} about the {thing} .",
    ),
    (
        "the {friend} smiled and gave the {hero} the {thing} .",
        "the {friend} and the {hero} found the {thing} under a stone .",
    ),
    (
        "so the {hero} carried the {thing} home to the {place} .",
        "the {hero} thanked the {friend} , and they were friends ever after .",
    ),
)


def generated_documents(seed: int, count: int) -> list[Document]:
    """Small stories. Each keeps one cast throughout, so its sentences belong together."""
    rng = random.Random(seed)
    documents = []
    for _ in range(count):
        cast = {role: rng.choice(names.split(", ")) for role, names in _CAST.items()}
        story = " | ".join(rng.choice(ways) for ways in _PLOT).format(**cast)
        story = re.sub(r"\ba (?=[aeiou])", "an ", story)
        documents.append([sentence.split() for sentence in story.split("|")])
    return documents


def hold_out(documents: Sequence[Document], seed: int) -> tuple[list[Document], list[Document]]:
    """``(training, held_out)``: about a tenth of the documents is held out, each one whole."""
    count = min(max(2, len(documents) // 10), len(documents) // 2)
    chosen = set(random.Random(seed).sample(range(len(documents)), count))
    return (
        [document for number, document in enumerate(documents) if number not in chosen],
        [document for number, document in enumerate(documents) if number in chosen],
    )


class Vocabulary:
    """The special tokens, and then the commonest words, up to ``max_size`` ids in all."""

    def __init__(
        self, documents: Iterable[Document], specials: Sequence[str], max_size: int
    ) -> None:
        counts = Counter(word for document in documents for words in document for word in words)
        commonest = (word for word, _ in counts.most_common() if word not in specials)
        self._words = [*specials, *commonest][: max(max_size, len(specials))]
        self._ids = {word: number for number, word in enumerate(self._words)}
        self._unknown = self._ids[UNKNOWN]

    def __len__(self) -> int:
        return len(self._words)

    def id(self, word: str) -> int:
        """The word's id, or that of ``[UNK]``."""
        return self._ids.get(word, self._unknown)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self.id(word) for word in words]

    def words(self, ids: Iterable[int]) -> list[str]:
        return [self._words[number] for number in ids]
