"""Numbers, ids and names as they come out of a spreadsheet."""

import re
import unicodedata

from headwork.intake.tables import plain

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?")


def number_in(cell: str) -> float | None:
    """With a decimal point or a decimal comma. ``1,000`` could be either, so it is neither."""
    text = unicodedata.normalize("NFKC", cell).strip()
    text = re.sub(r"\s|^'", "", text).replace("−", "-").replace("–", "-")
    text = re.sub(r"^\((.*)\)$", r"-\1", text)  # how accountants write a minus
    if not _NUMBER.fullmatch(text) or re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", text):
        return None
    return float(text.replace(",", "."))


def id_key(cell: str) -> str:
    """A spreadsheet drops an id's leading zeros, and may group its digits or give it decimals."""
    text = cell.strip().lstrip("'").casefold()
    numeric = re.fullmatch(r"(?:participant[ _]?)?(\d+|\d{1,3}(?:[,. ]\d{3})+)(?:[.,]00?)?", text)
    return str(int(re.sub(r"\D", "", numeric[1]))) if numeric else text


def name_keys(name: str) -> set[str]:
    """Forms in which "Ada Lovelace", "Lovelace, Ada" and Canvas's "lovelaceada" meet."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    forms = set()
    # Canvas leaves accented letters out of a file name altogether.
    for spelling in (bare, name.encode("ascii", errors="ignore").decode()):
        words = [word for word in map(plain, re.split(r"[\s,_]+", spelling)) if word]
        forms |= {"".join(words[turn:] + words[:turn]) for turn in range(len(words))}
    return {form for form in forms if 2 * len(form) > len(plain(bare))}
