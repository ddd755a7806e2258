"""Signatures and docstrings as Markdown, for an assignment that has no handout of its own."""

import ast
import copy
import re
import textwrap

_SPECIAL = re.compile(r"(`+).+?\1|\$[^$]+\$|([\\*_<>\[\]#|&!])")
_LIST = re.compile(r" *(?:[-*+]|\d+\.) ")


def described(node: ast.AST) -> str:
    """Of a module, a function, or a class and its public methods. It ends in an empty line."""
    if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        return ""
    parts = [_signature(node)] if isinstance(node, ast.FunctionDef) else []
    paragraphs = re.split(r"\n\s*\n", ast.get_docstring(node) or "")
    text = "".join(f"{part}\n\n" for part in (*parts, *map(_paragraph, paragraphs)) if part)
    for method in node.body if isinstance(node, ast.ClassDef) else ():
        if not re.fullmatch(r"_.*(?<!__)", getattr(method, "name", "")):
            text += described(method)
    return text


def _signature(function: ast.FunctionDef) -> str:
    bare = copy.copy(function)
    bare.body, bare.decorator_list = [], []
    return _code(ast.unparse(bare).removesuffix(":"))


def _paragraph(text: str) -> str:
    """A docstring is plain text but for `code`, $formulas$ and lists: 2*i*d is no emphasis."""
    prose, mark, example = re.split(r"(?m)(^ *>>>|\Z)", text, maxsplit=1)
    lines = prose.rstrip().splitlines()
    if not any(map(_LIST.match, lines)) and any(line.startswith(" ") for line in lines):
        shown = _code(textwrap.dedent(prose).rstrip(), "")  # it is laid out by hand
    else:
        shown = "\n".join(map(_escaped, lines))
        shown = re.sub(r"\n(?=[^\n:]{1,30}: )", "  \n", shown)  # "name: what it is" keeps its line
    return "\n\n".join(filter(None, [shown, mark and _code(textwrap.dedent(mark + example))]))


def _escaped(line: str) -> str:
    start = match.end() if (match := _LIST.match(line)) else 0
    return line[:start] + _SPECIAL.sub(lambda m: f"\\{m[2]}" if m[2] else m[0], line[start:])


def _code(text: str, language: str = "python") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
