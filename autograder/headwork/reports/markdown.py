"""A student's Markdown as HTML that can only be read: no script, no link and nothing remote."""

import functools
import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import Element

from markupsafe import Markup

from headwork.intake.pictures import SCHEME
from headwork.reports.wording import visible

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_FORMULA = 3000
_MACRO = re.compile(r"\\(def|(re)?new[a-z]+|Declare[A-Za-z]+)(?![A-Za-z])")  # may expand for ever
_ELEMENTS = re.compile(
    "math|m(enclose|frac|i|n|o|over|padded|phantom|root|row|space|sqrt|style|sub|subsup|sup"
    "|table|td|text|tr|under|underover)"
)
_ATTRIBUTES = re.compile(
    "accent(under)?|column(align|lines|spacing)|depth|display(style)?|fence|form|height|largeop"
    "|linethickness|[lr]space|mathvariant|(max|min)size|movablelimits|notation|row(lines|spacing)"
    "|scriptlevel|separator|stretchy|symmetric|width"
)
_ENTITY = re.compile("&#x[0-9A-Fa-f]{1,6};")  # how the converter writes its own symbols


@functools.lru_cache(maxsize=64)  # every student's page has the prompts
def harmless_html(
    markdown: str, pictures: tuple[str, ...] = (), instead: str = "not shown"
) -> Markup:
    """``pictures`` are data URLs. Any other picture is named, with the words ``instead``."""
    text = visible(markdown)
    try:
        return Markup(
            _parser().render(text, {"pictures": dict(enumerate(pictures)), "or": instead})
        )
    except Exception:  # one strange answer must not cost a class its report
        return Markup("<pre>{}</pre>").format(text)


@functools.cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.amsmath import amsmath_plugin
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, allow_digits=False, double_inline=True)
    parser.use(amsmath_plugin)
    parser.use(texmath_plugin, delimiters="brackets").disable("autolink")
    for kind in ("math_inline", "math_inline_double", "math_block", "math_block_eqno", "amsmath"):
        parser.add_render_rule(kind, _math)
    for kind in ("link_open", "link_close"):
        parser.add_render_rule(kind, _link)
    for kind in ("heading_open", "heading_close"):
        parser.add_render_rule(kind, _heading)
    parser.add_render_rule("image", _image)
    return parser


def _math(_: Any, tokens: Sequence["Token"], at: int, *rest: Any) -> str:
    from latex2mathml.converter import convert_to_element

    latex, display = tokens[at].content, "inline" if tokens[at].type == "math_inline" else "block"
    try:
        if len(latex) <= MAX_FORMULA and not _MACRO.search(latex):
            return _mathml(convert_to_element(latex, display=display))
    except Exception:  # the converter has an error of its own for each slip in a formula
        pass
    return f"<code>{html.escape(latex)}</code>"


def _mathml(element: Element) -> str:
    """The converter's own text is not escaped, and passes on ``\\href`` and ``\\style``."""
    tag = element.tag if _ELEMENTS.fullmatch(element.tag) else "mrow"
    kept = (pair for pair in element.attrib.items() if _ATTRIBUTES.fullmatch(pair[0]))
    attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in kept)
    text = visible(_ENTITY.sub(lambda entity: html.unescape(entity[0]), element.text or ""))
    return f"<{tag}{attributes}>{html.escape(text)}{''.join(map(_mathml, element))}</{tag}>"


def _link(_: Any, tokens: Sequence["Token"], at: int, options: Any, env: dict[str, Any]) -> str:
    """Its words, and then its address as text."""
    if tokens[at].type == "link_open":
        env["address"] = str(tokens[at].attrs["href"])
        return ""
    return f" ({html.escape(env.pop('address', '')[:300])})"


def _heading(_: Any, tokens: Sequence["Token"], at: int, *rest: Any) -> str:
    """The page's own headings say whose answer this is, so an answer has none."""
    return "<p><b>" if tokens[at].type == "heading_open" else "</b></p>\n"


def _image(_: Any, tokens: Sequence["Token"], at: int, options: Any, env: dict[str, Any]) -> str:
    """Each is shown once, so that a short answer cannot make a long page."""
    address, words = str(tokens[at].attrs["src"]), html.escape(tokens[at].content)
    ours = re.fullmatch(rf"{SCHEME}(\d{{1,3}})", address)
    if ours and (url := env["pictures"].pop(int(ours[1]), "")).startswith("data:image/"):
        return f'<img src="{html.escape(url)}" alt="{words}">'
    label = words or ("picture" if ours else html.escape(address[:100]))
    return f'<span class="soft">[{label}: {html.escape(env["or"]) if ours else "not shown"}]</span>'
