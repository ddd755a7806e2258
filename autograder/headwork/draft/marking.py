"""From an ordinary Python file to a solution with regions."""

import ast
import io
import re
import textwrap
import tokenize
from pathlib import Path

from headwork.course import Solution
from headwork.course.regions import BEGIN, END

Definition = ast.FunctionDef | ast.ClassDef
_SCRIPT = re.compile(r"main|_?test(_.*)?|Test[A-Z].*")
_GIVEN_METHODS = {"__init__", "__post_init__", "__repr__", "__str__"}
_GIVEN_METHODS |= {"extra_repr", "reset_parameters"}
_OTHER_MARKER = re.compile(r"(?im)^(\s*)#+ *(BEGIN|END) SOLUTION\b.*$")


def marked(source: str, path: Path) -> tuple[Solution, list[str]]:
    """The solution, and a note for each thing that was done to it unasked.

    Markers that are there already are kept, in nbgrader's spelling too. Without any, the body of
    every public function and method is a region.
    """
    source = _OTHER_MARKER.sub(lambda m: f"{m[1]}# {m[2].upper()} SOLUTION", source)
    solution = Solution(source.rstrip() + "\n", path)
    if not solution.regions:
        solution = Solution(_with_regions(solution), path)
    notes = []
    if scratch := _scratch(solution):
        lines = solution.lines.copy()
        for node in scratch:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            lines[first - 1 : node.end_lineno] = [""] * ((node.end_lineno or first) - first + 1)
        solution = Solution("".join(lines).rstrip() + "\n", path)
        shown = ", ".join(f"`{ast.unparse(node).splitlines()[0][:40]}`" for node in scratch)
        notes.append(f"Left out, since it tries the solution out: {shown}.")
    if given := _given(solution):
        notes.append(f"Students get these complete: {', '.join(given)}.")
    return solution, notes


def with_rules(solution: Solution, rules: list[str]) -> str:
    """The source, with these sentences at the end of the file's docstring."""
    if not rules:
        return solution.source
    points = (textwrap.fill(r, 100, initial_indent="- ", subsequent_indent="  ") for r in rules)
    text = "\n".join(["The tests also check these rules:\n", *points, ""])
    lines, first = solution.lines.copy(), solution.tree.body[0]
    if ast.get_docstring(solution.tree) is None:
        lines.insert(int(lines[0].startswith("#!")), f'"""{text}"""\n\n')
    else:
        old = ast.get_source_segment(solution.source, first) or ""
        if old.endswith(('"""', "'''")):
            return solution.source.replace(old, f"{old[:-3].rstrip()}\n\n{text}{old[-3:]}", 1)
        return solution.source.replace(old, f'"""{old[1:-1]}\n\n{text}"""', 1)
    return "".join(lines)


def definition_of(solution: Solution, name: str) -> Definition:
    found = [n for n in solution.tree.body if isinstance(n, Definition) and n.name == name]
    return found[-1]


def has_region(solution: Solution, function: ast.FunctionDef) -> bool:
    lines = range(function.lineno - 1, function.end_lineno or 0)
    return any(region.lines[0] in lines for region in solution.regions)


def _with_regions(solution: Solution) -> str:
    lines = solution.lines.copy()
    functions: list[ast.FunctionDef] = []
    for node in solution.tree.body:
        if isinstance(node, Definition) and node.name[0] != "_" and not _is_script(node):
            parts = node.body if isinstance(node, ast.ClassDef) else [node]
            functions += [p for p in parts if isinstance(p, ast.FunctionDef) and _is_work(p)]
    for function in reversed(functions):
        body = function.body[ast.get_docstring(function) is not None :]
        start, stop = _first_line(function, body[0], solution), function.end_lineno or 0
        line = lines[body[0].lineno - 1].encode()
        head, rest = line[: body[0].col_offset].decode(), line[body[0].col_offset :].decode()
        if head.strip():  # the body shares a line with the signature
            indent = " " * (function.col_offset + 4)
            lines[body[0].lineno - 1 : body[0].lineno] = [f"{head.rstrip()}\n", indent + rest]
            start, stop = body[0].lineno, stop + 1
        else:
            indent = head
        while stop < len(lines) and lines[stop].startswith(f"{indent}#"):
            stop += 1
        lines[start:stop] = [f"{indent}{BEGIN}\n", *lines[start:stop], f"{indent}{END}\n"]
    return "".join(lines)


def _first_line(function: ast.FunctionDef, first: ast.stmt, solution: Solution) -> int:
    """Comments above the first statement belong to the solution. Counted from 0."""
    if first is not function.body[0]:
        return function.body[0].end_lineno or 0
    header = "".join(solution.lines[function.lineno - 1 : function.end_lineno])
    tokens = tokenize.generate_tokens(io.StringIO(header).readline)
    return function.lineno - 1 + next(t.end[0] for t in tokens if t.type == tokenize.NEWLINE)


def _is_work(function: ast.FunctionDef) -> bool:
    private = function.name.startswith("_") and not function.name.endswith("__")
    body = function.body[ast.get_docstring(function) is not None :]
    empty = all(isinstance(s, ast.Pass | ast.Raise) or ast.unparse(s) == "..." for s in body)
    return not (private or empty or function.name in _GIVEN_METHODS)


def _is_script(node: ast.stmt) -> bool:
    if isinstance(node, Definition):
        return bool(_SCRIPT.fullmatch(node.name))
    return isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)


def _scratch(solution: Solution) -> list[ast.stmt]:
    """Top-level code that uses the exercises and that no definition needs. On the stubs it would
    crash, and it may hold answers.
    """
    definitions = [n for n in solution.tree.body if isinstance(n, Definition) and not _is_script(n)]
    needed = {name for node in definitions for name in _names(node, ast.Load) - _bound(node)}
    tainted, found = set(solution.exercises), []
    for node in solution.tree.body:
        if node in definitions or getattr(node, "name", None) in {*needed, *solution.exercises}:
            continue
        tries = _names(node, ast.Load) & tainted and not _names(node, ast.Store) & needed
        if tries or _is_script(node):
            found.append(node)
            tainted |= _names(node, ast.Store) | {getattr(node, "name", "")}
    return found


def _names(node: ast.AST, use: type) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, use)}


def _bound(node: ast.AST) -> set[str]:
    return _names(node, ast.Store) | {n.arg for n in ast.walk(node) if isinstance(n, ast.arg)}


def _given(solution: Solution) -> list[str]:
    names = []
    for node in solution.tree.body:
        if isinstance(node, Definition) and node.name not in solution.exercises:
            names.append(node.name)
        elif isinstance(node, ast.ClassDef):
            methods = (part for part in node.body if isinstance(part, ast.FunctionDef))
            names += [f"{node.name}.{m.name}" for m in methods if not has_region(solution, m)]
    return names
