"""Finding a student's answer to each written question.

An answer is what stands under the question's heading, in ``answers.md`` or in a notebook. It is
called blank only when that place was found empty, and no other file could hold it.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from headwork.intake.pictures import MAX_IN_ALL, Album
from headwork.intake.prose import (
    ANSWERS,
    BREAK,
    is_answers_file,
    is_document,
    is_notebook,
    markdown_of,
)
from headwork.intake.tables import plain

PLACEHOLDER = "*Write your answer here.*"
INSTRUCTIONS = (
    "Write each answer under its question, and keep the headings. Formulas go between dollar "
    "signs,\nand a picture from this folder is shown with `![](FILE)`."
)
MAX_ANSWER = 20_000  # characters that are shown
MAX_LINES = 50_000
_PLACEHOLDER = re.compile(r"(?i)[*_]?write your answer here\.?[*_]?")
_WORTH = r"(?:[ ]*\([^()]{0,30}(?:points?|pts|practice|credit)\))?"
_EXACT = re.compile(rf"(?i) {{0,3}}#{{1,6}} *`(?P<name>[^`]{{1,60}})`{_WORTH}(?P<rest>.*)")
# As people type it for themselves: "## Question 2: Why scale", or "**why_scale**".
_LOOSE = re.compile(
    r"(?i) {0,3}(?:#{1,6}|\*\*)?[ *]{0,4}(?P<name>(?:answer(?: to)?|question|q(?=\W*\d))?"
    rf"[\W\d]{{0,8}}(?P<bare>.{{1,70}}?)){_WORTH}[ *:#]{{0,8}}"
)
_FENCE = re.compile(r" {0,3}(```|~~~)")


@dataclass(frozen=True)
class Answer:
    text: str = ""  # Markdown
    pictures: tuple[str, ...] = ()
    files: tuple[PurePosixPath, ...] = ()  # that hold it and its pictures
    notes: tuple[str, ...] = ()
    digest: str = ""
    found: bool = False  # under its own heading; other text is only shown in case it is the answer
    blank: bool = False


@dataclass(frozen=True)
class _Page:
    path: PurePosixPath
    sections: dict[str, str]  # by question, as they were handed in
    loose: str  # the student's other text


def read_answers(
    files: Mapping[PurePosixPath, bytes], prompts: Mapping[str, str]
) -> dict[str, Answer]:
    """``prompts`` are by the questions' names."""
    pages, unread = [], []
    for path, data in sorted(files.items()) if prompts else ():
        notebook = is_notebook(data)
        if (notebook or is_answers_file(path, files)) and data and (text := markdown_of(data)):
            pages.append(_page(path, text, prompts, notebook))
            unread += [path.name] * (text.count("\n") >= MAX_LINES)
        elif notebook or (not data and (is_document(path) or is_answers_file(path))):
            unread.append(path.name)
    answers, room = {}, MAX_IN_ALL
    for name, prompt in prompts.items():
        album = Album(files, room)
        answers[name] = _answer(name, prompt, pages, unread, album, alone=len(prompts) == 1)
        room = album.room
    return answers


def quoted(prompt: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in prompt.strip().split("\n"))


def _answer(
    name: str, prompt: str, pages: list[_Page], unread: list[str], album: Album, alone: bool
) -> Answer:
    placed = {page.path: page.sections[name] for page in pages if name in page.sections}
    written = {path: text for path, text in placed.items() if _own(text, prompt)}
    found, notes = bool(written), []
    if not written:
        # A heading that was lost leaves its answer in that of the question above.
        written = {
            page.path: text
            for page in pages
            if (text := page.loose if name in page.sections else _strays(page))
        }
        found = alone and bool(written) and not placed
        if written and not found:
            notes.append(f"Nothing stands under the heading of {name}, so other text is shown.")
    if not found and unread:
        notes.append(f"The answer may be in {', '.join(unread[:5])}, which was not read.")
    if not (placed or written or unread):
        notes.append(f"No {ANSWERS} or notebook cell with this question was handed in.")
    versions = {" ".join(text.split()): (path, text) for path, text in written.items()}
    parts = [
        f"**In `{path.name}`:**\n\n" * (len(versions) > 1)
        + album.gathered(_own(text, prompt), path)
        for path, text in versions.values()
    ]
    if len(text := "\n\n".join(parts)) > MAX_ANSWER:
        notes.append(f"Only the first {MAX_ANSWER:,} characters are shown; the file has the rest.")
    # Of the text as it was handed in, so that correcting a prompt changes nobody's answer.
    digest = hashlib.sha256(ascii((sorted(versions), album.pictures)).encode()).hexdigest()
    return Answer(
        text[:MAX_ANSWER],
        tuple(album.pictures),
        (*written, *album.used),
        (*notes, *dict.fromkeys(album.notes)),
        digest[:12],
        found,
        blank=not (written or unread) and bool(placed),
    )


def _strays(page: _Page) -> str:
    kept = [page.loose, *(f"**{name}**\n\n{text}" for name, text in page.sections.items())]
    return "\n\n".join(kept).strip() if page.loose or _written_in(page) else ""


def _written_in(page: _Page) -> bool:
    lines = (line for text in page.sections.values() for line in text.split("\n"))
    return any(_PLACEHOLDER.sub("", line).strip() and not line.startswith(">") for line in lines)


def _own(section: str, prompt: str) -> str:
    """Less the prompt and the placeholder, however an editor has wrapped their lines."""
    words = r"[\s>]+".join(map(re.escape, prompt.replace(">", " ").split()))
    opening = re.match(rf"[\s>]*{words}", section)
    text = _PLACEHOLDER.sub("", section[opening.end() if opening else 0 :])
    return text.strip("\n").rstrip() if text.strip("> \n\t") else ""


def _page(path: PurePosixPath, text: str, names: Collection[str], notebook: bool) -> _Page:
    lines = text.split("\n", MAX_LINES)[:MAX_LINES]
    headings = _headings(lines, names)
    sections: dict[str | None, list[str]] = {None: []}
    current = None
    for number, line in enumerate(lines):
        if line == BREAK:
            current = None
            continue
        current, line = headings.get(number, (current, line))
        sections.setdefault(current, []).append(line)
    rest = _without_instructions(sections[None])
    if notebook:  # the rest is the handout, but for cells that were added at the very end
        rest = text.rpartition(BREAK)[2].strip() if headings and current is None else ""
    texts = {name: "\n".join(each).strip("\n") for name, each in sections.items() if name}
    return _Page(path, texts, rest)


def _without_instructions(lines: list[str]) -> str:
    text = "\n".join(lines)
    text = re.sub(r"\A\s*# .{0,100}(?i:answers).{0,100}\n", "", f"{text}\n")
    return re.sub(r"\s+".join(map(re.escape, INSTRUCTIONS.split())), "", text).strip()


def _headings(lines: list[str], names: Collection[str]) -> dict[int, tuple[str, str]]:
    """The question that each heading opens, and the rest of its line.

    Where ours is still there, a student's own subheading with the same word is only that.
    """
    known = {plain(name): name for name in names}
    exact: dict[int, tuple[str, str]] = {}
    loose: dict[int, tuple[str, str]] = {}
    fenced = False
    for number, line in enumerate(lines):
        fenced ^= bool(_FENCE.match(line))
        if (match := _EXACT.fullmatch(line)) and (name := known.get(plain(match["name"]))):
            exact[number], fenced = (name, match["rest"].lstrip(" :")), False
        elif not fenced and len(line) < 150 and (match := _LOOSE.fullmatch(line)):
            name = known.get(plain(match["name"])) or known.get(plain(match["bare"]))
            loose |= {number: (name, "")} if name and not line.startswith((">", "    ")) else {}
    kept = {name for name, _ in exact.values()}
    return exact | {number: each for number, each in loose.items() if each[0] not in kept}
