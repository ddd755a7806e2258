"""HTML pages. Everything is escaped unless a template says otherwise."""

import functools
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template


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
    return environment.get_template(name)


def render(name: str, **values: Any) -> str:
    return template(name).render(**values)
