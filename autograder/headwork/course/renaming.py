"""Giving a file's top-level definitions other names, with its layout kept."""

import ast
import re
from collections.abc import Iterator, Mapping

_EXAMPLE = re.compile(r"(?m)^[ \t]*(?:>>>|\.\.\.) .*|``[^`]+``|`[^`\n]+`")
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
Edit = tuple[int, int, int, str]  # a line from 0, the bytes from and to, and their replacement


def renamed_code(source: str, names: Mapping[str, str]) -> str:
    """Attributes, keywords and parameters of the same name are other things, and stay."""
    if not names:
        return source
    lines = source.encode().splitlines(keepends=True)
    for number, start, end, text in sorted(_edits(ast.parse(source), names, lines), reverse=True):
        lines[number] = lines[number][:start] + text.encode() + lines[number][end:]
    return b"".join(lines).decode()


def renamed_prose(text: str, names: Mapping[str, str]) -> str:
    """Only code is touched: that between backticks, and a docstring's examples."""
    return _EXAMPLE.sub(lambda code: renamed_words(code[0], names), text) if names else text


def named_in_prose(text: str) -> set[str]:
    return {name for code in _EXAMPLE.findall(text) for name in _NAME.findall(code)}


def renamed_words(code: str, names: Mapping[str, str]) -> str:
    return _NAME.sub(lambda name: names.get(name[0], name[0]), code)


def _edits(node: ast.AST, names: Mapping[str, str], lines: list[bytes]) -> Iterator[Edit]:
    match node:
        case ast.Name(id=name) if name in names:
            yield node.lineno - 1, node.col_offset, node.end_col_offset or 0, names[name]
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if not node.col_offset:
            if name in names:
                found = re.search(rb"(?:def|class)\s+(\w+)", lines[node.lineno - 1])
                assert found
                yield node.lineno - 1, *found.span(1), names[name]
        case ast.alias() if (name := node.asname or node.name) in names:
            text = f"{node.name} as {names[name]}"
            yield node.lineno - 1, node.col_offset, node.end_col_offset or 0, text
        case ast.Expr(ast.Constant(str())):
            for number in range(node.lineno - 1, node.end_lineno or 0):
                yield number, 0, len(lines[number]), renamed_prose(lines[number].decode(), names)
    inner = names
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        parameters = {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        inner = {old: new for old, new in names.items() if old not in parameters}
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if field in ("annotation", "returns") and isinstance(child, ast.Constant):
                if child.value in names:
                    text = f'"{names[str(child.value)]}"'
                    yield child.lineno - 1, child.col_offset, child.end_col_offset or 0, text
            elif isinstance(child, ast.AST):
                yield from _edits(child, inner if field == "body" else names, lines)
