"""Dates and times as platforms, spreadsheets and people write them. Nothing is guessed."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from headwork.errors import UserError

EXAMPLE = "2027-01-20 23:59"
MAX_LENGTH = 100
YEARS = range(1990, 2200)

# Only those that mean one thing: CST is both Chicago's and China's, and IST and BST are worse.
_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1}
_HOURS |= {"mesz": 2, "eet": 2, "eest": 3, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9}
_HOURS |= {"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "akst": -9, "akdt": -8}
_HOURS |= {"pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5, "est": -5, "edt": -4}
# Moodle and Blackboard write a date in the site's language.
_MONTHS = {
    "january": "januar janner janvier enero gennaio janeiro januari",
    "february": "februar fevrier febrero febbraio fevereiro februari",
    "march": "marz mars marzo marco maart",
    "april": "avril abril aprile",
    "may": "mai mayo maggio maio mei",
    "june": "juni juin junio giugno junho",
    "july": "juli juillet julio luglio julho",
    "august": "aout agosto augustus",
    "september": "septembre septiembre settembre setembro",
    "october": "oktober octobre octubre ottobre outubro",
    "november": "novembre noviembre novembro",
    "december": "dezember decembre diciembre dicembre dezembro",
}
_FILLERS = (
    "montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi "
    "vendredi samedi dimanche lunes martes miercoles jueves viernes sabado domingo lunedi martedi "
    "mercoledi giovedi venerdi sabato domenica segunda terca quarta quinta sexta feira maandag "
    "dinsdag woensdag donderdag vrijdag zaterdag zondag tues thur thurs de um uhr a las by the"
)
_WORDS = {word: month for month, words in _MONTHS.items() for word in words.split()}
_WORDS |= dict.fromkeys(_FILLERS.split(), "") | {"noon": "12:00"}

_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_CLOCK = r"\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?|\d ?[ap]m"
_ZONE = re.compile(
    rf"(?:{_CLOCK})(?P<zone> ?\(?(?P<name>(?![ap]m\b)[a-z]{{1,5}})? ?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)?\)?)(?: \d{4})?$"
)
_SERIAL = re.compile(r"[3-7]\d{4}[.,]\d+")  # a spreadsheet's count of days, in a general cell
_SERIAL_ZERO = datetime(1899, 12, 30)


class AmbiguousDateError(UserError):
    """The text is a date, but it may be either of two."""


def read_moment(text: str, where: str, day_first: bool | None = None) -> datetime:
    """One date with its time of day, and with a zone only if the text gives one.

    ``where`` begins any message, and ``day_first`` says how to read 03/04/2027.
    """

    def refuse(cause: str, kind: type[UserError] = UserError) -> UserError:
        shown = text.strip()[:MAX_LENGTH]
        return kind(f"{where} has {shown!r}, {cause}; write it like {EXAMPLE}.")

    words = _tidy(text) if len(text.strip()) <= MAX_LENGTH else ""
    if _SERIAL.fullmatch(words):
        return _SERIAL_ZERO + timedelta(seconds=round(float(words.replace(",", ".")) * 86400))
    if re.fullmatch(r"[1-3]\d{9}", words):
        return datetime.fromtimestamp(int(words), UTC)
    if numeric := _NUMERIC.search(words):
        one, other, year = int(numeric[1]), int(numeric[3]), int(numeric[4])
        if one != other and max(one, other) <= 12 and day_first is None:
            cause = "which is ambiguous, since either the day or the month may come first"
            raise refuse(cause, AmbiguousDateError)
        day, month = (one, other) if one > 12 or (day_first and other <= 12) else (other, one)
        date = f"{year + 2000 * (year < 100):04}-{month:02}-{day:02}"
        words = words.replace(numeric[0], date)
    try:
        words, zone = _without_zone(words)
        early, late = (_parse(words, datetime(2000 + 4 * n, 1 + 2 * n, 1 + n, n)) for n in (0, 1))
    except KeyError as error:
        raise refuse(f"whose zone {error.args[0].upper()} is ambiguous or unknown") from error
    except (ValueError, ArithmeticError) as error:
        raise refuse("which is not a date and time") from error
    # What the text leaves out comes from the default, and so differs between the two.
    for part, name in (("day", "day"), ("month", "month"), ("year", "year"), ("hour", "time")):
        if getattr(early, part) != getattr(late, part):
            raise refuse(f"which gives no {name}")
    if early.year not in YEARS:
        raise refuse(f"which would be in the year {early.year}")
    return early.replace(tzinfo=zone)


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """What a column's plain dates, such as 20/01/2027, show about its others."""
    found = (_NUMERIC.search(_tidy(text[:MAX_LENGTH])) for text in texts)
    pairs = [(int(each[1]), int(each[3])) for each in found if each]
    orders = {one > other for one, other in pairs if max(one, other) > 12}
    return orders.pop() if len(orders) == 1 else None


def _tidy(text: str) -> str:
    """In lower case and in English, with the clock written one way."""
    text = unicodedata.normalize("NFKD", text.replace("−", "-")).casefold()
    text = " ".join("".join(c for c in text if not unicodedata.combining(c)).split())
    text = re.sub(r"(\d{4}) ?年 ?(\d+) ?月 ?(\d+) ?日 ?(\(.*?\)|星期.)?", r"\1-\2-\3 ", text)
    text = re.sub(r"(?<=\d)( ?[ap])\. ?m\b\.?", r"\1m", text.lstrip("'"))
    text = re.sub(r"(?<= )(\d\d?)[.h](\d\d)(?= ?[ap]m| uhr|$)", r"\1:\2", text)
    text = re.sub(r"\b(\d\d?)\. (?=[a-z])", r"\1 ", text)
    return " ".join(re.sub(r"[a-z]+", lambda word: _WORDS.get(word[0], word[0]), text).split())


def _without_zone(words: str) -> tuple[str, tzinfo | None]:
    """dateutil reads GMT+2 as two hours behind, and a name by the clock of this machine."""
    found = _ZONE.search(words)
    if not found or not (found["name"] or found["sign"]):
        return words, None
    if not found["sign"]:
        offset = timedelta(hours=_HOURS[found["name"]])
    elif found["name"] in (None, "utc", "gmt"):
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    else:
        raise KeyError(found["zone"].strip())
    rest = words[: found.start("zone")] + words[found.end("zone") :]
    return rest, timezone(-offset if found["sign"] == "-" else offset)


def _parse(words: str, default: datetime) -> datetime:
    from dateutil import parser  # a student's release does without it

    def no_zone(name: str | None, offset: int | None) -> None:
        if name or offset is not None:
            raise ValueError("a zone in an odd place")

    # Given the chance, dateutil takes the 13 of 2027-13-01 for the day.
    if (iso := re.search(r"\b\d{4}[./-](\d\d?)[./-]\d", words)) and int(iso[1]) > 12:
        raise ValueError("no such month")
    return parser.parse(words, default=default, tzinfos=no_zone)
