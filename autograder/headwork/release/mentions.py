"""Taking what a handout says of its dropped exercises out of it."""

import re
from collections.abc import Collection

_VERBATIM = re.compile(r"(?ms)(^```.*?^```[^\n]*\n?|^\$\$.*?\$\$[^\n]*\n?)")
_ITEM = re.compile(r" *(?:[-*+]|\d+[.)]) +")
# Before a line that begins a list's item, a table's row or a heading, and around such lines.
_BETWEEN_BLOCKS = re.compile(rf"(?m)(?=^{_ITEM.pattern}|^[|#])|(?<=\n\n)|(?<=\|\n)")
_SENTENCE = re.compile(r"(?s)(?:`[^`]*`|\$[^$]*\$|.)+?(?:(?<!e\.g)(?<!i\.e)[.?!][\"')*]*\s+|\Z)")


def without_mentions(markdown: str, dropped: Collection[str], example: str) -> str:
    """A sentence, a table's row or a line of code that names a dropped exercise goes.

    A command such as ``headwork hint NAME`` names the exercise ``example`` instead.
    """
    if not dropped:
        return markdown
    names = "|".join(dropped)
    markdown = re.sub(
        rf"""(\b(?:hint|check)(?: |\(["']))(?:{names})\b""", rf"\1{example}", markdown
    )
    in_code = re.compile(rf"(?<![\w.])(?:{names})\b")
    # "Transformer" and "generate" are words too, and count only as code.
    unmistakable = {name for name in dropped if re.search("_|[a-z][A-Z]", name)}

    def mentions(text: str) -> bool:
        code = " ".join(re.findall(r"`([^`]*)`", text))
        return bool(in_code.search(code) or unmistakable.intersection(re.findall(r"\w+", text)))

    def cleared(block: str) -> str:
        if not mentions(block):
            return block
        text, marker = block.rstrip(), match[0] if (match := _ITEM.match(block)) else ""
        sentences = _SENTENCE.findall(text.removeprefix(marker))
        kept = "".join(each for each in sentences if not mentions(each)).rstrip()
        ending = block.removeprefix(text)
        return marker + kept + ending if kept and not text.startswith(("|", "#")) else ending[1:]

    parts = _VERBATIM.split(markdown)
    for number, part in enumerate(parts):
        if number % 2 == 0:
            parts[number] = "".join(map(cleared, _BETWEEN_BLOCKS.split(part)))
        elif part.startswith("```"):
            parts[number] = "".join(s for s in part.splitlines(True) if not in_code.search(s))
    return re.sub(r"\n{3,}", "\n\n", "".join(parts))
