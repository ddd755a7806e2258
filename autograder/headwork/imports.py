"""Importing a course's own modules, which no other course or assignment may see afterwards."""

import ast
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

LIBRARY = "library"


def library_of(folder: Path) -> Path | None:
    """The library that an assignment's folder imports: its course's, or the copy in a release."""
    in_a_course = folder.parent.name in ("assignments", "solutions")
    places = [folder / LIBRARY, *([folder.parents[1] / LIBRARY] if in_a_course else [])]
    return next(filter(Path.is_dir, places), None)


@contextlib.contextmanager
def importing_from(folders: Sequence[Path], shared: Collection[str] = ()) -> Iterator[None]:
    """Import from these folders and from the first one's library, and then forget the modules.

    cloudpickle sends by value whatever cannot be imported, so their helpers travel with a probe,
    and the next assignment may use the same module names. ``shared`` modules are not forgotten.
    """
    library = library_of(folders[0])
    path, bytecode = sys.path.copy(), sys.dont_write_bytecode
    own = {LIBRARY, *(file.stem for file in folders[0].glob("*.py"))} - set(shared)
    own -= {name for name in own if _is_installed(name)}
    hidden, before = take_modules(own), set(sys.modules)
    sys.path[:0] = map(str, folders)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        if library and LIBRARY not in sys.modules:
            _import_library(library)
        yield
    finally:
        new = {name: sys.modules[name] for name in set(sys.modules) - before if "." not in name}
        own |= {name for name, module in new.items() if _lies_in(module, folders)}
        take_modules(own - set(shared))
        sys.modules.update(hidden)
        sys.path[:], sys.dont_write_bytecode = path, bytecode


def take_modules(packages: Collection[str]) -> dict[str, ModuleType]:
    """Remove these top-level modules from ``sys.modules``, with all that is in them."""
    if not any(name in sys.modules for name in packages):
        return {}
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}


def imported_by(source: str | bytes, package: str = "") -> set[str]:
    """The dotted names that a module imports. ``from a import b`` gives ``a.b``."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return set()
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            names |= {".".join(filter(None, (above, node.module, a.name))) for a in node.names}
    return names


def modules_needed(sources: Iterable[str | bytes], folder: Path, package: str) -> list[Path]:
    """The files of the package in ``folder`` that these sources import, directly or not."""
    found: set[Path] = set()
    pending = {name for source in sources for name in imported_by(source)}
    while pending:
        name = f"{pending.pop()}."
        if not name.startswith(f"{package}."):
            continue
        parts = name.removeprefix(package).split(".")[1:-1]
        stems = [folder.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
        files = {stem / "__init__.py" for stem in stems} | {s.with_suffix(".py") for s in stems[1:]}
        for file in filter(Path.is_file, files - found):
            found.add(file)
            home = ".".join((package, *file.relative_to(folder).parts[:-1]))
            pending |= imported_by(file.read_bytes(), home)
    return sorted(found)


def _import_library(folder: Path) -> None:
    """Not by way of ``sys.path``, where the course's solutions would be beside it."""
    spec = ModuleSpec(LIBRARY, None, is_package=True)
    if (start := folder / "__init__.py").is_file():
        spec = importlib.util.spec_from_file_location(LIBRARY, start) or spec
    spec.submodule_search_locations = [str(folder)]
    module = sys.modules[LIBRARY] = importlib.util.module_from_spec(spec)
    if start.is_file() and spec.loader:
        spec.loader.exec_module(module)


def _is_installed(name: str) -> bool:
    """A student's ``random.py`` or ``torch.py`` must not take the place of the real one."""
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    in_packages = any(part.endswith("-packages") for part in file.parts[-3:])
    return in_packages or name in sys.stdlib_module_names or name.startswith("_")


def _lies_in(module: object, folders: Sequence[Path]) -> bool:
    """Whether a top-level module or package was found in one of the folders."""
    facts = getattr(module, "__dict__", {})
    places = facts.get("__path__") or [facts.get("__file__") or ""]
    return any(Path(place).parent in folders for place in places)
