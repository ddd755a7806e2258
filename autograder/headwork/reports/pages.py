"""HTML pages. Everything is escaped unless a template says otherwise."""

import functools
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from headwork.files import replacing
from headwork.reports import answers, listing, markdown, markup, scoresheet, wording


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("headwork.reports"),
        autoescape=True,
        finalize=markup.shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        points=wording.points,
        counted=wording.counted,
        isolated=markup.isolated,
        undirected=markup.undirected,
        prose=markup.prose,
        numbered=markup.numbered,
        evidence=markup.evidence,
        test_table=markup.test_table,
        folded=markup.folded,
        markdown=markdown.harmless_html,
    )
    environment.globals.update(
        answers=answers, listing=listing, scoresheet=scoresheet, wording=wording
    )
    return environment


def template(name: str) -> Template:
    return _environment().get_template(name)


def render(name: str, **values: Any) -> str:
    return template(name).render(**values)


def render_to(path: Path, name: str, **values: Any) -> None:
    """Write a page piece by piece: a large class's report need not fit in memory."""
    with replacing(path) as partial:
        stream = template(name).stream(**values)
        stream.enable_buffering(100)
        stream.dump(str(partial), encoding="utf-8", errors="replace")
