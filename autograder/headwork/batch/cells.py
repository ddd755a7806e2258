"""Numbers, ids and names as they come out of a spreadsheet."""

import functools
import re
import unicodedata

from headwork.intake.tables import plain

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")
_SIGNS = str.maketrans("−–－＋．，", "---+.,")
_MOST_WORDS = 8


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma. ``1,000`` could be either, so it is neither."""
    text = cell.strip().removeprefix("'").translate(_SIGNS)
    text = re.sub(r"^\((.*)\)$", r"-\1", text)  # how accountants write a minus
    text = re.sub(r"^([+-])\s+", r"\1", text)
    if not _NUMBER.fullmatch(text) or re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        return None
    return float(text.replace(",", "."))


def id_key(cell: str) -> str:
    """A spreadsheet drops an id's leading zeros, and may group its digits or give it decimals."""
    text = unicodedata.normalize("NFKC", cell).strip().lstrip("'").casefold()
    numeric = re.fullmatch(r"(?:participant[ _]?)?(\d+|\d{1,3}(?:[,.' ]\d{3})+)(?:[.,]00?)?", text)
    return (re.sub(r"\D", "", numeric[1]).lstrip("0") or "0") if numeric else text


def spellings(name: str) -> set[str]:
    """The name without its spaces and signs, as a platform may put it in a file's name."""
    return {"".join(words) for words in _wordings(name)} or {name.strip()}


def name_keys(name: str) -> set[str]:
    """Forms in which "Ada Lovelace", "Lovelace, Ada" and Canvas's "lovelaceada" meet."""
    turned = (words[n:] + words[:n] for words in _wordings(name) for n in range(len(words)))
    return {form for form in map("".join, turned) if 2 * len(form) > len(plain(name))}


def names_agree(one: str, other: str) -> bool:
    """Whether they can be one person's: in any order, and one may lack some of the other's words.

    This confirms a match by id. It is too generous to find a person by.
    """
    if not _wordings(one) or not _wordings(other):
        return True
    pairs = [(a, b) for a in _wordings(one) for b in _wordings(other)]
    return any(_spelt_from("".join(a), b) or _spelt_from("".join(b), a) for a, b in pairs)


def _spelt_from(text: str, words: tuple[str, ...]) -> bool:
    if len(words) > _MOST_WORDS:  # too many to try in every order
        return text in "".join(words)
    return not text or any(
        text.startswith(word) and _spelt_from(text[len(word) :], words[:n] + words[n + 1 :])
        for n, word in enumerate(words)
    )


@functools.lru_cache(maxsize=2**16)
def _wordings(name: str) -> frozenset[tuple[str, ...]]:
    """Its words without accents, and without accented letters, as older Canvas writes them."""
    name = unicodedata.normalize("NFKC", name)
    bare = "".join(map(_base_letter, unicodedata.normalize("NFKD", name)))
    forms = bare, name.encode("ascii", errors="ignore").decode()
    found = (tuple(filter(None, map(plain, re.split(r"[\s,_.-]+", form)))) for form in forms)
    # What is left of "Группа 1" in ASCII is no name.
    least = "." if name.isascii() else r"\D"
    return frozenset(words for words in found if re.search(least, "".join(words)))


def _base_letter(character: str) -> str:
    """Unicode does not take ø and ł apart, but its names for them do."""
    stroked = re.fullmatch(r"LATIN \w+ LETTER (\w) WITH .*", unicodedata.name(character, ""))
    return stroked[1] if stroked else character
