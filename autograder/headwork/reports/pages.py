"""HTML pages. Everything is escaped unless a template says otherwise."""

import functools
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from headwork.files import replacing
from headwork.reports.wording import complaints, remarks


@functools.cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("headwork.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["points"] = lambda number: f"{round(number, 2):g}"
    environment.globals.update(complaints=complaints, remarks=remarks)
    return environment.get_template(name)


def render(name: str, **values: Any) -> str:
    return template(name).render(**values)


def render_to(path: Path, name: str, **values: Any) -> None:
    """Write a page piece by piece: a large class's report need not fit in memory."""
    with replacing(path) as partial:
        template(name).stream(**values).dump(str(partial), encoding="utf-8", errors="replace")
