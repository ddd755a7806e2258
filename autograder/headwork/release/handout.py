"""The handout: ``README.md``, kept in step with the manifest, and as a page that opens offline."""

import base64
import mimetypes
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from headwork.contents import BROUGHT
from headwork.course import Assignment, Exercise
from headwork.course.mixing import Part
from headwork.course.renaming import renamed_prose
from headwork.course.shipping import public_files
from headwork.errors import UserError
from headwork.files import read_text
from headwork.release.docstrings import described
from headwork.release.mentions import without_mentions
from headwork.release.questions import handout_section, without_prompts, worth
from headwork.reports.pages import render

_HEADING = re.compile(r"(?ms)^```.*?^```|^(?P<level>#{2,3}) +(?:`(?P<name>\w+)`)?[^\n]*")
_PICTURE = re.compile(r"(!\[[^\]]*\]\()([^):\s]+)\)")
_LINK = re.compile(r"""(\]\(|\b(?:src|href)=["'])([^):\s"'#]+)""")
_EXERCISES = """\
## Exercises

Work in `{0}.py` or in `{0}.ipynb`. Each docstring is the whole contract, with the rules at
the top of the file: the hidden tests try more inputs, and add no rules.

"""
_HAND_IN = """\
## Check and hand in

```
pip install -r requirements.txt
python -m headwork check
python -m headwork hint {0}
python -m headwork pack
```
"""


@dataclass(frozen=True)
class Handout:
    before: str
    sections: dict[str, str]  # by exercise
    after: str
    folder: Path
    brought: dict[str, Path] = field(default_factory=dict)  # other assignments' files, by link
    questions: str = ""  # the written ones, which the notebook asks in cells of their own

    @property
    def markdown(self) -> str:
        text = "".join([self.before, *self.sections.values(), self.after])
        return f"{text.rstrip()}\n\n{self.questions}" if self.questions else text

    @property
    def pictures(self) -> list[str]:
        return [match[2] for match in _PICTURE.finditer(self.markdown)]

    @property
    def attachments(self) -> list[str]:
        """Its pictures, and the other assignments' files that it links to."""
        return [*self.pictures, *(name for name in self.brought if name in self.markdown)]

    def edited(self, edit: Callable[[str], str]) -> "Handout":
        sections = {name: edit(text) for name, text in self.sections.items()}
        return replace(self, before=edit(self.before), sections=sections, after=edit(self.after))

    def embedding_pictures(self, markdown: str) -> str:
        def embed(match: re.Match[str]) -> str:
            data = base64.b64encode(self.picture(match[2])).decode()
            return f"{match[1]}data:{mimetypes.guess_type(match[2])[0]};base64,{data})"

        return _PICTURE.sub(embed, markdown)

    def picture(self, name: str) -> bytes:
        if name in self.brought:
            return self.brought[name].read_bytes()
        path = (self.folder / name).resolve()
        if not path.is_file() or not path.is_relative_to(self.folder.resolve()):
            raise UserError(f"{self.folder / 'README.md'} shows {name}; put it in that folder.")
        return path.read_bytes()


def read_handout(assignment: Assignment) -> Handout:
    """It has a section for each graded exercise that has one anywhere, and names no other."""
    handout = _mixed(assignment) if assignment.mix else _written(assignment)
    everyone = {
        name for each in (assignment, *assignment.sources) for name in each.solution.exercises
    }
    # A name that is dropped in one source may be given code from another.
    dropped = everyone - {*assignment.exercises, *assignment.solution.given_definitions}
    example = next(iter(assignment.exercises), "")
    handout = handout.edited(lambda text: without_mentions(text, sorted(dropped), example))
    after = without_prompts(handout.after, assignment.questions.values())
    return replace(handout, after=after, questions=handout_section(assignment))


def _mixed(assignment: Assignment) -> Handout:
    """A mix's own README.md frames the sections, and may replace any of them."""
    theirs = [_brought(part) for part in assignment.parts if part.assignment.exercises]
    own = _written(assignment) if (assignment.public / "README.md").is_file() else None
    offered = {name: text for each in theirs for name, text in each.sections.items()}
    offered |= own.sections if own else {}
    sections = {
        name: f"{_heading(exercise)}\n{offered[name].partition(chr(10))[2].rstrip()}\n\n"
        for name, exercise in assignment.exercises.items()
        if name in offered
    }
    files = {name: path for each in theirs for name, path in each.brought.items()}
    if own:
        return Handout(f"{own.before.rstrip()}\n\n", sections, own.after, assignment.public, files)
    background = "".join(each.before for each in theirs)
    before = f"# {assignment.manifest.title}\n\n{background}{_EXERCISES.format(assignment.name)}"
    after = _HAND_IN.format(next(iter(assignment.exercises)))
    return Handout(before, sections, after, assignment.public, files)


def _brought(part: Part) -> Handout:
    """A source's sections, and for ``before`` the background that they may refer to.

    That is its opening pictures and the chapters between its opening and that of its exercises.
    """
    source = part.assignment
    handout = read_handout(source)
    starts = [
        match.start() for match in _HEADING.finditer(handout.before) if match["level"] == "##"
    ]
    first, last = (starts[0], starts[-1]) if starts else (0, 0)
    pictures = "".join(f"{match[0]}\n\n" for match in _PICTURE.finditer(handout.before[:first]))
    chapters = _HEADING.sub(
        lambda m: f"#{m[0]}" if m["level"] else m[0], handout.before[first:last]
    )
    background = (
        f"## {source.manifest.title}\n\n{pictures}{chapters}" if pictures or chapters else ""
    )
    files, home = (
        public_files(source.public, source.name) | handout.brought,
        f"{BROUGHT}/{source.name}",
    )

    def moved(link: re.Match[str]) -> str:
        name = link[2].removeprefix("./")
        return f"{link[1]}{home}/{name}" if name in files else link[0]

    brought = {f"{home}/{name}": path for name, path in files.items()}
    handout = replace(handout, before=background, after="", brought=brought)
    return handout.edited(lambda text: renamed_prose(_LINK.sub(moved, text), part.renamed))


def _heading(exercise: Exercise) -> str:
    return f"### `{exercise.name}` ({worth(exercise)}, about {exercise.minutes} minutes)"


def _written(assignment: Assignment) -> Handout:
    """An exercise's section begins ``### `name```. Its points come from the manifest."""
    path = assignment.public / "README.md"
    if not path.is_file():
        return _from_docstrings(assignment)
    text = read_text(path)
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
            sections[exercise.name] = _heading(exercise) + text[heading.end() : stop]
    return Handout(text[: parts[0][0].start()], sections, text[stops[-1] :], assignment.public)


def _from_docstrings(assignment: Assignment) -> Handout:
    tree = assignment.solution.tree
    definitions = {getattr(node, "name", ""): node for node in tree.body}
    sections = {
        name: f"{_heading(exercise)}\n\n{described(definitions[name])}"
        for name, exercise in assignment.exercises.items()
    }
    opening = f"# {assignment.manifest.title}\n\n{described(tree)}"
    before = opening + _EXERCISES.format(assignment.name)
    return Handout(before, sections, _HAND_IN.format(next(iter(sections))), assignment.public)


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
