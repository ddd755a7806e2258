"""The handout: ``README.md``, kept in step with the manifest, and as a page that opens offline."""

import base64
import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headwork.course import Assignment
from headwork.errors import UserError
from headwork.files import read_text
from headwork.reports.pages import render

_HEADING = re.compile(r"(?ms)^```.*?^```|^(?P<level>#{2,3}) +(?:`(?P<name>\w+)`)?[^\n]*")
_PICTURE = re.compile(r"(!\[[^\]]*\]\()([^):\s]+)\)")


@dataclass(frozen=True)
class Handout:
    before: str
    sections: dict[str, str]  # by exercise
    after: str
    folder: Path

    @property
    def markdown(self) -> str:
        return "".join([self.before, *self.sections.values(), self.after])

    @property
    def pictures(self) -> list[str]:
        return [match[2] for match in _PICTURE.finditer(self.markdown)]

    def embedding_pictures(self, markdown: str) -> str:
        def embed(match: re.Match[str]) -> str:
            data = base64.b64encode(self.picture(match[2])).decode()
            return f"{match[1]}data:{mimetypes.guess_type(match[2])[0]};base64,{data})"

        return _PICTURE.sub(embed, markdown)

    def picture(self, name: str) -> bytes:
        path = (self.folder / name).resolve()
        if not path.is_file() or not path.is_relative_to(self.folder.resolve()):
            raise UserError(f"{self.folder / 'README.md'} shows {name}; put it in that folder.")
        return path.read_bytes()


def read_handout(assignment: Assignment) -> Handout:
    """An exercise's section begins ``### `name```. Its points come from the manifest."""
    text = read_text(assignment.public / "README.md")
    headings = [match for match in _HEADING.finditer(text) if match["level"]]
    ends = [match.start() for match in headings[1:]] + [len(text)]
    parts = [(h, end) for h, end in zip(headings, ends, strict=False) if _opens_exercise(h)]
    if not parts:
        return Handout(text, {}, "", assignment.public)
    sections = {}
    # A section runs up to the next exercise, so that text between two is never lost.
    stops = [heading.start() for heading, _ in parts[1:]] + [parts[-1][1]]
    for (heading, _), stop in zip(parts, stops, strict=True):
        if exercise := assignment.exercises.get(heading["name"]):
            effort = f"{exercise.points:g} points, about {exercise.minutes} minutes"
            sections[exercise.name] = (
                f"### `{exercise.name}` ({effort}){text[heading.end() : stop]}"
            )
    return Handout(text[: parts[0][0].start()], sections, text[stops[-1] :], assignment.public)


def _opens_exercise(heading: re.Match[str]) -> bool:
    return heading["level"] == "###" and heading["name"] is not None


def handout_page(assignment: Assignment, handout: Handout) -> str:
    """Formulas become MathML, which browsers draw without scripts or a network."""
    from latex2mathml.converter import convert
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    def formula(latex: str, options: dict[str, Any]) -> str:
        return convert(latex, display="block" if options["display_mode"] else "inline")

    markdown = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=formula)
    body = markdown.render(handout.embedding_pictures(handout.markdown))
    return render("handout.html", title=assignment.manifest.title, body=body)
