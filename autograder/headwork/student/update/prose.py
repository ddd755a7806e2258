"""``answers.md``: new questions arrive, and nothing that the student wrote is touched."""

import re

_HEADING = re.compile(r"(?m)^ {0,3}#{1,6} *`([^`\n]+)`")


def updated_answers(mine: str, old: str | None, new: str, warnings: list[str]) -> str:
    before, after = dict(_sections(old or "")), dict(_sections(new))
    parts = []
    for name, text in _sections(mine):
        if name in before and text.strip() == before[name].strip():
            text = f"{after[name].rstrip()}\n\n" if name in after else ""
        elif name and name in before.keys() & after.keys():
            wording = [line for line in after[name].split("\n") if line.startswith(">")]
            if not {*wording} <= {*text.split("\n"), *before[name].split("\n")}:
                warnings.append(reworded(name, after[name]))
        parts.append(text)
    present = before.keys() | dict(_sections(mine)).keys()
    added = [text.strip() for name, text in after.items() if name not in present]
    whole = "\n\n".join(["".join(parts).rstrip(), *added])
    return mine if whole == mine.rstrip() else f"{whole}\n"


def reworded(name: str, section: str) -> str:
    prompt = " ".join(line[1:].strip() for line in section.split("\n") if line.startswith(">"))
    return f"Your answer to {name} is kept, but the question now reads: {prompt}"


def _sections(text: str) -> list[tuple[str, str]]:
    """Each question's name and text, after what stands above the first."""
    starts = [("", 0), *((match[1], match.start()) for match in _HEADING.finditer(text))]
    stops = [*(start for _, start in starts[1:]), len(text)]
    return [(name, text[start:stop]) for (name, start), stop in zip(starts, stops, strict=True)]
