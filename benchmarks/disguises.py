"""What a student might do to a copy so that it looks like their own."""

import ast
import random
from collections.abc import Callable, Collection

Disguise = Callable[[ast.Module, random.Random, Collection[str]], None]
_OPPOSITE = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE, ast.Eq: ast.Eq}
_SIMPLE = (ast.Assign, ast.AugAssign)


def _functions(tree: ast.AST) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _blocks(tree: ast.Module) -> list[list[ast.stmt]]:
    nodes = (node for top in tree.body if _functions(top) for node in ast.walk(top))
    nodes = (node for node in nodes if not isinstance(node, ast.ClassDef))
    blocks = (getattr(node, field, None) for node in nodes for field in ("body", "orelse"))
    return [block for block in blocks if isinstance(block, list) and block]


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def rename(tree: ast.Module, rng: random.Random, fixed: Collection[str]) -> None:
    """Every variable, argument and helper."""
    nodes = [node for function in _functions(tree) for node in ast.walk(function)]
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
    old = sorted(own - {*fixed, "self"})
    new = {name: f"v{n}" for name, n in zip(old, rng.sample(range(999), len(old)), strict=True)}
    for node in ast.walk(tree):
        for kind, field in ((ast.Name, "id"), (ast.arg, "arg"), (ast.FunctionDef, "name")):
            if isinstance(node, kind):
                setattr(node, field, new.get(getattr(node, field), getattr(node, field)))


def reorder(tree: ast.Module, rng: random.Random, fixed: Collection[str]) -> None:
    """The functions, and neighbouring assignments that have no name in common."""
    places = [n for n, node in enumerate(tree.body) if isinstance(node, ast.FunctionDef)]
    functions = [tree.body[place] for place in places]
    for place, function in zip(places, rng.sample(functions, len(functions)), strict=True):
        tree.body[place] = function
    for block in _blocks(tree):
        for at in range(len(block) - 1):
            one, other = block[at : at + 2]
            simple = isinstance(one, _SIMPLE) and isinstance(other, _SIMPLE)
            if simple and not _names(one) & _names(other):
                block[at : at + 2] = other, one


def pad(tree: ast.Module, rng: random.Random, fixed: Collection[str]) -> None:
    """Lines that do nothing, and comparisons the other way round."""
    for block in _blocks(tree):
        idle = rng.choice(["unused = 0", "pass", "assert True", "if False:\n    print('here')"])
        block.insert(rng.randrange(len(block)), ast.parse(idle).body[0])
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and not node.ops[1:] and type(node.ops[0]) in _OPPOSITE:
            node.left, node.comparators = node.comparators[0], [node.left]
            node.ops = [_OPPOSITE[type(node.ops[0])]()]


def restructure(tree: ast.Module, rng: random.Random, fixed: Collection[str]) -> None:
    """Every ``else`` changes places with its ``if``, and half the tests and results get a name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If) and node.orelse:
            node.test = ast.UnaryOp(ast.Not(), node.test)
            node.body, node.orelse = node.orelse, node.body
    for block in _blocks(tree):
        for node in block.copy():
            field = {ast.If: "test", ast.Return: "value", ast.For: "iter"}.get(type(node), "")
            if (value := getattr(node, field, None)) and rng.random() < 0.5:
                name = f"step{rng.randrange(10**6)}"
                block.insert(block.index(node), ast.Assign([ast.Name(name, ast.Store())], value))
                setattr(node, field, ast.Name(name, ast.Load()))


def rewrite_loops(tree: ast.Module, rng: random.Random, fixed: Collection[str]) -> None:
    """Every ``for`` becomes a ``while`` with a counter."""
    for block in _blocks(tree):
        for node in [each for each in block if isinstance(each, ast.For)]:
            items, at = (f"{word}{rng.randrange(10**6)}" for word in ("items", "at"))
            *before, loop = ast.parse(
                f"{items} = list({ast.unparse(node.iter)})\n{at} = 0\nwhile {at} < len({items}):\n"
                f"    {ast.unparse(node.target)} = {items}[{at}]\n    {at} += 1"
            ).body
            assert isinstance(loop, ast.While)
            node.body[:0] = loop.body
            loop.body, loop.orelse = node.body, node.orelse
            place = block.index(node)
            block[place : place + 1] = [*before, loop]


def disguised(source: str, rng: random.Random, fixed: Collection[str], *steps: Disguise) -> str:
    """The comments go, and the layout is new. ``fixed`` are the names that the tests call."""
    tree = ast.parse(source)
    for step in steps:
        step(tree, rng, fixed)
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"
