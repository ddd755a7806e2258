"""Pieces of music for a lab: read from MIDI files or generated, and written to a MIDI file.

A piece is played on one keyboard. Its notes are sorted by start and pitch, and no two of one pitch
overlap. Drums, instruments, pedals and pitch bends are left out.
"""

import io
import random
import zipfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import mido

from headwork.errors import UserError
from headwork.intake.tree import Entry, file_entry, is_archive, unzipped

MAX_FILE_MB = 2
MAX_HOURS = 2
MAX_FILES = 10_000
MAX_NOTES = 500_000

SUFFIXES = (".mid", ".midi")
DRUMS = 9  # the channel that musicians call 10
DEFAULT_TEMPO = 500_000  # microseconds a beat


class Note(NamedTuple):
    pitch: int
    start: float  # seconds
    end: float
    velocity: int


Piece = tuple[Note, ...]


class _Unusable(Exception):
    """Completes a sentence that begins with a file's name."""


def read_pieces(path: Path, say: Callable[[str], None]) -> list[Piece]:
    """The distinct pieces in a MIDI file, or in a folder, zip or tar file, in order of name.

    ``say`` is told of each file that is skipped, and of a limit that is reached.
    """
    pieces: dict[Piece, str] = {}
    skipped = []
    notes = 0
    for count, (name, entry) in enumerate(_files(path)):
        if count >= MAX_FILES or notes >= MAX_NOTES:
            say(f"Stopped before {name}: the limit is {MAX_FILES:,} files or {MAX_NOTES:,} notes.")
            break
        try:
            piece = _read_piece(entry)
            if piece in pieces:
                raise _Unusable(f"has the same notes as {pieces[piece]}")
        except _Unusable as reason:
            skipped.append(f"{name} {reason}")
        else:
            pieces[piece] = name.removeprefix(str(path)).lstrip("/\\")
            notes += len(piece)
    if not pieces:
        cause = skipped[0] if skipped else f"{path} holds no .mid or .midi file"
        others = f", and no other file in {path} is usable" if skipped[1:] else ""
        raise UserError(f"{cause}{others}; pass a MIDI file, or a folder or zip of them.")
    for problem in skipped:
        say(f"{problem}, and was skipped.")
    return list(pieces)


def _files(path: Path) -> Iterator[tuple[str, Entry]]:
    if path.is_dir():
        for file in sorted(path.rglob("*")):
            if _is_midi(file.relative_to(path)) and file.is_file():
                yield str(file), file_entry(file)
    elif not path.exists():
        raise UserError(f"{path} does not exist; check the path.")
    elif is_archive(path.name) or zipfile.is_zipfile(path):
        for entry in sorted(unzipped(path, str(path)), key=lambda each: str(each.path)):
            if _is_midi(entry.path) and not entry.link:
                yield f"{path}/{entry.path}", entry
    else:
        yield str(path), file_entry(path)


def _is_midi(name: PurePath) -> bool:
    clutter = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
    return name.suffix.lower() in SUFFIXES and not clutter


def _read_piece(entry: Entry) -> Piece:
    if entry.size > MAX_FILE_MB * 2**20:
        raise _Unusable(f"is larger than {MAX_FILE_MB} MB")
    try:
        data = entry.read()
    except (OSError, UserError) as error:
        raise _Unusable(f"cannot be read ({_words(error).partition(';')[0]})") from error
    header = data.find(b"MThd", 0, 256)  # some programs wrap the file in a header of their own
    if header < 0:
        raise _Unusable("is not a MIDI file" if data else "is empty")
    try:
        song = mido.MidiFile(file=io.BytesIO(data[header:]), clip=True)
        piece = on_one_keyboard(_notes_of(song))
    except Exception as error:  # mido has no common type for what bad bytes cause
        raise _Unusable(f"is damaged ({_words(error)})") from error
    if not piece:
        raise _Unusable("has no notes, drums aside")
    if max(note.end for note in piece) > MAX_HOURS * 3600:
        raise _Unusable(f"lasts more than {MAX_HOURS} hours")
    return piece


def _words(error: Exception) -> str:
    if isinstance(error, EOFError):
        return "it is cut short"
    return getattr(error, "strerror", None) or str(error)


def _timed_messages(song: Any) -> Iterator[tuple[float, Any]]:
    """All tracks' messages with their seconds. Mido's own iterator refuses files of type 2."""
    timeline: list[tuple[int, Any]] = []
    for track in song.tracks:
        # The tracks of a type 2 file follow one another.
        offset = timeline[-1][0] if song.type == 2 and timeline else 0
        ticks = accumulate(message.time for message in track)
        timeline += ((offset + tick, message) for tick, message in zip(ticks, track, strict=True))
    timeline.sort(key=lambda entry: entry[0])

    division, tempo = song.ticks_per_beat, DEFAULT_TEMPO
    in_frames = division < 0  # frames a second and ticks a frame, whatever the tempo
    if in_frames:
        frames = -(division >> 8)
        division, tempo = (29.97 if frames == 29 else frames) * (division & 0xFF), 1_000_000
    elapsed = previous = 0  # whole numbers, so that nothing is lost along the way
    for tick, message in timeline:
        elapsed += (tick - previous) * tempo
        previous = tick
        if message.type == "set_tempo" and not in_frames:
            tempo = message.tempo
        yield elapsed / (division * 1_000_000), message


def _notes_of(song: Any) -> Iterator[Note]:
    """Voices may share a channel and a key, so each key has a queue: first down, first up."""
    queues: dict[tuple[int, int], deque[Note]] = defaultdict(deque)
    now = 0.0
    for now, message in _timed_messages(song):
        if message.type in ("note_on", "note_off") and message.channel != DRUMS:
            queue = queues[message.channel, message.note]
            if message.type == "note_on" and message.velocity:
                queue.append(Note(message.note, now, now, message.velocity))
            elif queue:
                yield queue.popleft()._replace(end=now)
    yield from (note._replace(end=now) for queue in queues.values() for note in queue)


def on_one_keyboard(notes: Iterable[Note]) -> Piece:
    """Of two notes on one key, the later cuts the earlier short. In unison, the longer stays."""
    kept = []
    next_start: dict[int, float] = {}
    for note in sorted((note for note in notes if note.start < note.end), reverse=True):
        end = min(note.end, next_start.get(note.pitch, note.end))
        next_start[note.pitch] = note.start
        if end > note.start:
            kept.append(note._replace(end=end))
    return tuple(sorted(kept, key=lambda each: (each.start, each.pitch)))


def midi_bytes(notes: Iterable[tuple[int, float, float, int]]) -> bytes:
    """A MIDI file that plays the notes on a piano, to the nearest millisecond."""
    in_ms = (Note(key, round(a * 1000), round(b * 1000), force) for key, a, b, force in notes)
    moments = sorted(
        moment
        for note in on_one_keyboard(in_ms)
        for moment in ((note.start, note.velocity, note.pitch), (note.end, 0, note.pitch))
    )
    track = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=DEFAULT_TEMPO)])
    track.append(mido.Message("program_change", program=0))
    for (before, *_), (now, velocity, key) in zip([(0, 0, 0), *moments], moments, strict=False):
        kind = "note_on" if velocity else "note_off"
        track.append(mido.Message(kind, note=key, velocity=velocity, time=now - before))
    file = io.BytesIO()
    mido.MidiFile(type=0, ticks_per_beat=DEFAULT_TEMPO // 1000, tracks=[track]).save(file=file)
    return file.getvalue()


MAJOR = (0, 2, 4, 5, 7, 9, 11)
# Each chord, named by the step of the scale that it stands on, and those that may follow it.
FOLLOWERS = {0: (3, 4, 5, 1), 1: (4,), 3: (4, 0, 1), 4: (0, 0, 5), 5: (3, 1)}


def generated_pieces(count: int, seed: int) -> list[Piece]:
    """Simple hymns: a tune over a bass and a middle voice, in phrases that close on the keynote."""
    rng = random.Random(seed)
    return [on_one_keyboard(_hymn(rng)) for _ in range(count)]


def _hymn(rng: random.Random) -> Iterator[Note]:
    keynote = rng.choice((58, 60, 62))

    def note(step: int, start: float, beats: float, velocity: int) -> Note:
        pitch = keynote + 12 * (step // 7) + MAJOR[step % 7]
        return Note(pitch, start / 2, (start + beats) / 2, velocity)

    beat, tune = 0, 7
    for _ in range(rng.randint(3, 5)):
        velocity, roots = rng.choice((56, 72, 88)), [0]
        while len(roots) < 5:
            roots.append(rng.choice(FOLLOWERS[roots[-1]]))
        for root, beats in zip([*roots, 4, 0], [1] * 6 + [2], strict=True):
            chord = [step for step in range(4, 12) if (step - root) % 7 in (0, 2, 4)]
            tune = rng.choice([step for step in chord if abs(step - tune) <= 2])
            yield note(root - 14, beat, beats, velocity)
            yield note(root - 5, beat, beats, velocity)  # the chord's third, a tenth higher
            if beats == 1 and rng.random() < 0.35:
                yield note(tune, beat, 0.5, velocity)
                yield note(tune + rng.choice((-1, 1)), beat + 0.5, 0.5, velocity)
            else:
                yield note(tune, beat, beats, velocity)
            beat += beats
