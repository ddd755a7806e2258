"""Cutting source into top-level statements, so that one with a syntax error costs only itself."""

import ast
import bisect
import itertools
import re
import sys
import warnings
from collections.abc import Iterator

from headwork.intake.versions import needs_newer_python
from headwork.program import Statement

_STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[^\s#)\]}]")
_STARTS_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")
_MAGIC = re.compile(r"(\s*+)(?:(?:[\w.,\[\] ]++=\s*+)?[!%?]|[^#]*\?\s*$)")
_MAY_CONTINUE = re.compile("never closed|unterminated triple|unexpected EOF|expected an indented")
MERGE_MARKER = re.compile(r"(?m)^(<{7} |={7}$|>{7} )")
_PROSE = '"""'
MAX_REREADS = 30  # bounds the work on a broken file, as a multiple of its length
MAX_REREAD = 2_000_000  # and in characters
MAX_MAGIC_BLOCK = 5000
MAX_STATEMENTS = 3000


def split(source: str, file: str, above: int = 0) -> list[Statement]:
    """``above`` counts the lines of the file that come before ``source``.

    Stops one past ``MAX_STATEMENTS``, so that a caller can tell and refuse.
    """
    lines = source.replace("\0", "").split("\n")
    with warnings.catch_warnings(action="ignore"):
        whole = _parse(lines)
        found = (
            _statements(whole, lines, file, above)
            if isinstance(whole, ast.Module)
            else _salvage(lines, file, above)
        )
        return list(itertools.islice(found, MAX_STATEMENTS + 1))


def _parse(lines: list[str]) -> ast.Module | SyntaxError:
    try:
        return ast.parse("\n".join(lines) + "\n")
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("it is too complex to read")


def _salvage(lines: list[str], file: str, above: int) -> Iterator[Statement]:
    """Parse the blocks that begin at the margin one by one.

    A parser's own error recovery is no use here: after an unclosed docstring it reads all later
    code as strings. A block takes in the following ones only if it then parses.
    """
    starts = sorted({0} | {n for n, line in enumerate(lines) if _STARTS_STATEMENT.match(line)})
    starts = [n for n, last in zip(starts, [None, *starts], strict=False) if _new(lines, last)]
    stops = [*starts[1:], len(lines)]
    index, allowance = 0, min(MAX_REREADS * sum(map(len, lines)), MAX_REREAD)
    while index < len(starts):
        start, block = starts[index], lines[starts[index] : stops[index]]
        if (end := _end_of_prose(lines, start)) is not None:
            index = bisect.bisect_right(starts, end)
            continue
        parsed = first = _parse(block)
        if isinstance(parsed, SyntaxError):
            block = _without_magics(block)
            parsed = _parse(block)
        last = index
        while _may_continue(parsed) and last + 1 < len(starts) and allowance > 0:
            last += 1
            block = lines[start : stops[last]]
            allowance -= sum(map(len, block))
            parsed = _parse(block)
        if isinstance(parsed, ast.Module):
            yield from _statements(parsed, block, file, above + start)
            index = last + 1
        else:
            assert isinstance(first, SyntaxError)
            yield _broken(lines[start : stops[index]], first, file, above + start)
            index += 1


def _end_of_prose(lines: list[str], start: int) -> int | None:
    """The last line of a Markdown cell that Colab has exported between triple quotes.

    It escapes nothing, so LaTeX or a closing quote can make the string a syntax error.
    """
    if not lines[start].startswith(_PROSE):
        return None
    if lines[start][len(_PROSE) :].rstrip().endswith(_PROSE):
        return start
    end = next((n for n in range(start + 1, len(lines)) if lines[n].startswith(_PROSE)), None)
    if end is None or lines[end].rstrip() != _PROSE:
        return None
    inside = lines[start + 1 : end]
    # With both code and other such quotes inside, the two lines are not a pair.
    has_code = any(line.startswith(("def ", "class ", "import ", "from ")) for line in inside)
    return None if has_code and any(_PROSE in line for line in inside) else end


def _new(lines: list[str], previous_start: int | None) -> bool:
    return previous_start is None or not lines[previous_start].startswith("@")


def _may_continue(parsed: ast.Module | SyntaxError) -> bool:
    return isinstance(parsed, SyntaxError) and bool(_MAY_CONTINUE.search(parsed.msg))


def _without_magics(block: list[str]) -> list[str]:
    """``!pip`` and ``%`` lines become ``pass``, line for line.

    Only a line that Python stumbles on is one: in a string or in brackets, it is what it seems.
    """
    if sum(map(len, block)) > MAX_MAGIC_BLOCK or not any(map(_MAGIC.match, block)):
        return block
    plain = block.copy()
    while isinstance(error := _parse(plain), SyntaxError):
        number = (error.lineno or 0) - 1
        # The parser may stumble only on the continuation of such a line.
        while 0 < number < len(plain) and plain[number - 1].endswith("\\"):
            number -= 1
        if not (0 <= number < len(plain) and (magic := _MAGIC.match(plain[number]))):
            break
        last = number
        while plain[last].endswith("\\") and last + 1 < len(plain):
            last += 1
        plain[number : last + 1] = [f"{magic[1]}pass", *[""] * (last - number)]
    return plain


def _broken(block: list[str], error: SyntaxError, file: str, offset: int) -> Statement:
    names = [match[1] for line in block if (match := _STARTS_DEFINITION.match(line))]
    reason = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
    line = offset + min(error.lineno or 1, len(block))
    if MERGE_MARKER.match(block[0]):
        reason = "it is a merge marker that git left"
    elif needs_newer_python("\n".join(block)):
        version = "{}.{}".format(*sys.version_info)
        reason = f"it needs a newer Python, and the grader's Python {version} is older"
    return Statement(
        file,
        offset + 1,
        "\n".join(block),
        name=names[0] if names else None,
        syntax_error=f"{file}, line {line} has a syntax error ({reason})",
    )


def _statements(tree: ast.Module, lines: list[str], file: str, offset: int) -> Iterator[Statement]:
    for node in tree.body:
        if isinstance(node, ast.Pass):
            continue
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        own = [line.encode(errors="replace") for line in lines[first - 1 : node.end_lineno]]
        own[-1] = own[-1][: node.end_col_offset]  # columns count bytes
        own[0] = own[0][node.col_offset :]
        definition = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        source = b"\n".join(own).decode(errors="replace")
        yield Statement(
            file,
            offset + first,
            source,
            name=getattr(node, "name", None) if definition else None,
            essential=definition or _is_import(node) or _is_constant(node),
            stub=definition and "NotImplementedError" in source and _is_stub(node),
            imports=tuple(_imports(node)) if "import" in source else (),
        )


def _is_import(node: ast.stmt) -> bool:
    if isinstance(node, ast.Try):
        return all(map(_is_import, node.body))
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_constant(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and not any(
        isinstance(part, ast.Call | ast.comprehension) for part in ast.walk(node)
    )


def _is_stub(node: ast.stmt) -> bool:
    """Whether ``raise NotImplementedError`` is all there is where the work should be."""
    if isinstance(node, ast.FunctionDef):
        body = working_body(node)
        return bool(body) and all(map(is_placeholder, body))
    if not isinstance(node, ast.ClassDef):
        return False
    methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    stubs = {name for name, method in methods.items() if _is_stub(method)}
    if "forward" not in methods or not stubs.isdisjoint(("forward", "__init__")):
        return bool(stubs)
    # A ``forward`` with code is the student's, unless it only leads to stubs with their contracts.
    parts = ast.walk(methods["forward"])
    called = {part.attr for part in parts if isinstance(part, ast.Attribute)} & methods.keys()
    return bool(called) and all(n in stubs and ast.get_docstring(methods[n]) for n in called)


def working_body(function: ast.FunctionDef) -> list[ast.stmt]:
    """Without the docstring, ``pass`` and ``...``."""
    return [
        node
        for node in function.body
        if not isinstance(node, ast.Pass)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]


def is_placeholder(node: ast.stmt) -> bool:
    raised = node.exc if isinstance(node, ast.Raise) else None
    return getattr(getattr(raised, "func", raised), "id", None) == "NotImplementedError"


def _imports(node: ast.stmt) -> Iterator[str]:
    """Every dotted name that is imported. Relative ones keep their leading dots."""
    for part in ast.walk(node):
        if isinstance(part, ast.Import):
            yield from (alias.name for alias in part.names)
        elif isinstance(part, ast.ImportFrom):
            module = "." * part.level + (f"{part.module}." if part.module else "")
            yield from (module + alias.name for alias in part.names)
