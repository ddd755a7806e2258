"""Text in a notebook. Rich's own HTML neither wraps nor follows the theme."""

import html

from IPython.display import display
from rich.console import Console
from rich.style import Style
from rich.text import Text

WIDTH = 72  # fits half a screen
_BOX = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere;line-height:1.35;margin:0"


def show(text: Text) -> None:
    parts = (
        f'<span style="{_css(part.style)}">{html.escape(part.text)}</span>'
        for part in text.render(Console())
    )
    page = f'<pre style="{_BOX}">{"".join(parts)}</pre>'
    display({"text/plain": text.plain, "text/html": page}, raw=True)


def _css(style: Style | None) -> str:
    """A colour is mixed with the theme's own, so it is dark on light and light on dark."""
    if not style:
        return ""
    rules = ["font-weight:bold"] * bool(style.bold) + ["opacity:0.75"] * bool(style.dim)
    if style.color and not style.color.is_default:
        colour = style.color.get_truecolor()
        scale = 230 / max(*colour, 1)
        red, green, blue = (round(part * scale) for part in colour)
        rules.append(f"color:color-mix(in srgb,rgb({red},{green},{blue}) 45%,currentColor)")
    return ";".join(rules)
