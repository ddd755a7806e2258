"""The pictures that a written answer shows. Only files that were handed in are ever looked at."""

import base64
import binascii
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import unquote

MAX_PICTURE = 5 * 2**20
MAX_PICTURES = 30  # in one submission
MAX_IN_ALL = 25 * 2**20
SCHEME = "picture:"  # followed by a place in the answer's own list
ENDING = re.compile(r"(?i)\.(png|jpe?g|gif|webp|svg)\b")
_LINK = re.compile(
    r"!\[(?P<words>[^\[\]\n]{0,300})\]\((?P<inline>(?:[^()\n]|\([^()\n]{0,40}\))++)\)"
    r"""|<(?i:img)\b[^<>]{0,300}?\b(?i:src) ?= ?(?P<tag>"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++)[^<>]*+>"""
    r"|(?m:^(?P<label>\[[^\[\]\n]{1,100}\]: ) *"
    r"(?P<defined>\S{1,300}\.(?i:png|jpe?g|gif|webp|svg))$)"
)
_TITLE = re.compile(r"""\s["'][^"']{0,300}["']$""")
_REMOTE = re.compile(r"(?i)https?://|//")
_COPY = re.compile(r"(-\d\d?| ?\(\d+\))(?=\.\w+$)")  # Canvas numbers a file that comes again
_TYPES = {
    rb"\x89PNG": "png",
    rb"\xff\xd8\xff": "jpeg",
    rb"GIF8": "gif",
    rb"(?s)RIFF....WEBP": "webp",
    rb"(?s).{0,1000}<svg\b": "svg+xml",  # as an image, a browser runs and loads nothing in it
}


def is_picture(path: PurePosixPath) -> bool:
    return bool(ENDING.fullmatch(path.suffix))


def targets_in(markdown: str) -> Iterator[str]:
    return (_target(link) for link in _LINK.finditer(markdown))


def place_of(target: str, document: PurePosixPath) -> PurePosixPath | None:
    """Where a link leads among the files that were handed in, or None if it leads elsewhere."""
    place = posixpath.normpath(posixpath.join(document.parent, target))
    outside = place.startswith(("/", "../")) or ":" in target or "\0" in target
    return None if outside or len(place) > 250 else PurePosixPath(place)


def find(
    target: str, document: PurePosixPath, paths: Collection[PurePosixPath]
) -> PurePosixPath | None:
    """At its place, or else by its name alone: an upload form keeps no folders."""
    if _REMOTE.match(target) or target.startswith(("data:", "attachment:")):
        return None
    if (place := place_of(target, document)) in paths:
        return place
    name = posixpath.basename(target).casefold()
    exact = [path for path in paths if path.name.casefold() == name]
    found = exact or [path for path in paths if _COPY.sub("", path.name).casefold() == name]
    return found[0] if len(found) == 1 else None


@dataclass
class Album:
    """The pictures of one answer."""

    files: Mapping[PurePosixPath, bytes]
    room: int = MAX_IN_ALL
    pictures: list[str] = field(default_factory=list)  # as data URLs
    used: list[PurePosixPath] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def gathered(self, markdown: str, document: PurePosixPath) -> str:
        """The text, in which each picture that can be shown is now one of ``pictures``."""

        def moved(link: re.Match[str]) -> str:
            target = _target(link)
            name = "A pasted picture" if target.startswith("data:") else target[:100]
            if problem := self._add(target, document):
                if len(self.notes) < MAX_PICTURES:
                    self.notes.append(f"{name} is not shown, since {problem}.")
                return "[a picture]" if target.startswith("data:") else link[0]
            address = f"{SCHEME}{len(self.pictures) - 1}"
            return (
                link["label"] + address if link["label"] else f"![{link['words'] or ''}]({address})"
            )

        return _LINK.sub(moved, markdown)

    def _add(self, target: str, document: PurePosixPath) -> str | None:
        if _REMOTE.match(target):
            return "nothing is loaded from the web; save the picture beside your work"
        if len(self.pictures) == MAX_PICTURES or len(self.notes) == MAX_PICTURES:
            return f"an answer may have {MAX_PICTURES} pictures"
        path = find(target, document, self.files)
        if not path and not target.startswith("data:"):
            return "it is not among the files; keep it in the folder of your work"
        data = self.files[path] if path else _decoded(target)
        if (path and not data) or len(data) > min(MAX_PICTURE, self.room):
            return (
                f"a picture may take {MAX_PICTURE >> 20} MB, and all of them {MAX_IN_ALL >> 20}; "
                f"make it smaller"
            )
        kind = next((kind for start, kind in _TYPES.items() if re.match(start, data)), None)
        if kind is None:
            return "it is no PNG, JPEG, GIF, WebP or SVG file; save it as one"
        self.room -= len(data)
        self.pictures.append(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
        self.used += [path] if path else []
        return None


def _target(link: re.Match[str]) -> str:
    text = (link["inline"] or link["tag"] or link["defined"]).strip()
    if text.lstrip("<\"'").startswith("data:"):
        return text.strip("<>\"'").partition(" ")[0]
    text = _TITLE.sub("", text[:1000]).strip().strip("<>\"'")
    return unicodedata.normalize("NFC", unquote(text)).replace("\\", "/")


def _decoded(url: str) -> bytes:
    try:
        return base64.b64decode(url.partition(";base64,")[2])
    except (binascii.Error, ValueError):
        return b""
