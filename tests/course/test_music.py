"""The music reference against round trips and mido, the MIDI reader, and the lab."""

import io
import re
import zipfile
from itertools import accumulate

import mido
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from headwork.errors import UserError
from library import midi

from support import COURSE, reference, run_lab, tar_of

music = reference("music")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
any_events = st.lists(st.sampled_from([0, 60, 128, 188, 256, 355]) | st.integers(0, 389))


@st.composite
def pieces(draw):
    """Notes of 11 ms or more, whose times are a whole number of 1/700 s and so never a tie."""
    notes = []
    for pitch in draw(st.sets(st.integers(0, 127), max_size=6)):
        steps = st.tuples(st.just(0) | st.integers(0, 2000), st.integers(8, 2000))
        now = 0
        for rest, length in draw(st.lists(steps, max_size=5)):
            start, now = now + rest, now + rest + length
            notes.append(music.Note(pitch, start / 700, now / 700, draw(st.integers(1, 127))))
    return draw(st.permutations(notes))


def assert_alike(actual, expected, seconds, velocity=0):
    for one, other in zip(sorted(actual), sorted(expected), strict=True):
        assert one[0] == other[0]
        assert one[1:3] == pytest.approx(other[1:3], abs=seconds)
        assert abs(one[3] - other[3]) <= velocity


@seeded
@given(pieces())
def test_a_round_trip_loses_half_a_tick_and_half_a_bin_at_most(notes):
    events = music.encode_notes(notes)
    back = music.decode_events(events)
    assert_alike(back, notes, seconds=0.005, velocity=2)
    assert music.encode_notes(back) == events


@seeded
@given(any_events)
def test_whatever_is_decoded_survives_a_round_trip_exactly(events):
    notes = music.decode_events([music.VELOCITY, *events])
    assert music.decode_events(music.encode_notes(notes)) == notes


def test_rounding_does_not_drift():
    notes = [music.Note(60, i / 3, (i + 1) / 3, 82) for i in range(3000)]
    assert_alike(music.decode_events(music.encode_notes(notes)), notes, seconds=0.005)


@seeded
@given(pieces(), st.integers(-130, 130))
def test_transposing_events_moves_their_notes(notes, semitones):
    events = music.encode_notes(notes)
    moved = [note._replace(pitch=note.pitch + semitones) for note in music.decode_events(events)]
    expected = [note for note in moved if 0 <= note.pitch < 128]
    assert music.decode_events(music.transpose_events(events, semitones)) == expected


@seeded
@given(pieces())
def test_the_mask_allows_all_that_the_encoder_writes(notes):
    events = [*music.encode_notes(notes), music.PAD]
    assert all(music.allowed_events(events[:i])[event] for i, event in enumerate(events))


@pytest.mark.parametrize("seed", range(3))
def test_every_note_on_drawn_under_the_mask_is_heard(seed):
    generator, events = torch.Generator().manual_seed(seed), []
    for _ in range(300):
        weights = music.allowed_events(events).float()
        weights[music.END] = 0
        events.append(int(weights.multinomial(1, generator=generator)))
    struck = [event for event in events if event < music.NOTE_OFF]
    heard = music.decode_events([*events, music.TIME_SHIFT])
    assert sorted(note.pitch for note in heard) == sorted(struck) != []


@seeded
@given(st.lists(st.integers(0, 388), min_size=2), st.integers(1, 9), st.integers(1, 9))
def test_windows_agree_with_torchs_unfold(events, length, stride):
    inputs, targets = music.training_windows(events, length, stride)
    windows = torch.tensor(events + [music.PAD] * length).unfold(0, length + 1, stride)
    windows = windows[windows[:, 1] != music.PAD]
    assert torch.equal(inputs, windows[:, :-1])
    assert torch.equal(targets, windows[:, 1:])


@seeded
@given(pieces(), st.sampled_from([0.5, 1.0, 1.25, 2.0]))
def test_events_and_stretching_agree_with_what_mido_plays(notes, factor):
    heard = music.decode_events(music.encode_notes(notes))
    file = mido.MidiFile(file=io.BytesIO(midi.midi_bytes(heard)))
    file.tracks[0][0].tempo = round(500_000 * factor)
    played, down = [], {}
    for now, message in zip(accumulate(message.time for message in file), file, strict=True):
        if message.type == "note_on":
            assert message.note not in down
            down[message.note] = now, message.velocity
        elif message.type == "note_off":
            start, velocity = down.pop(message.note)
            played.append((message.note, start, now, velocity))
    assert_alike(played, music.stretch_notes(heard, factor), seconds=1e-6)


def test_the_handouts_example():
    notes = [(60, 0.0, 0.503, 80), (64, 0.247, 0.498, 83), (67, 0.502, 1.7, 40)]
    events = music.encode_notes([music.Note(*note) for note in notes])
    handout = (COURSE.assignment("music").public / "README.md").read_text(encoding="utf-8")
    assert f"{music.spell(events)} {' '.join(map(str, events))}" in " ".join(handout.split())
    assert [note.velocity for note in music.decode_events(events)] == [82, 82, 42]


def down(key, time=0, velocity=80, channel=0):
    return mido.Message("note_on", note=key, time=time, velocity=velocity, channel=channel)


def up(key, time=0, channel=0):
    return mido.Message("note_off", note=key, time=time, channel=channel)


def tempo(microseconds, time=0):
    return mido.MetaMessage("set_tempo", tempo=microseconds, time=time)


def song(*tracks, kind=1, division=100):
    """At the default tempo, 200 ticks are a second."""
    file = io.BytesIO()
    tracks = [mido.MidiTrack(track) for track in tracks]
    mido.MidiFile(type=kind, ticks_per_beat=division, tracks=tracks).save(file=file)
    return file.getvalue()


def one_note(key):
    return song([down(key), up(key, 200)])


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


READINGS = {
    "a tempo change in another track": (
        song([tempo(1_000_000, 100)], [down(60), up(60, 200), down(62), up(62, 50)]),
        [(60, 0, 1.5, 80), (62, 1.5, 2, 80)],
    ),
    "velocity 0 for a note-off": (
        song([down(60), down(60, 100, velocity=0), up(61, 100)]),
        [(60, 0, 0.5, 80)],
    ),
    "drums": (
        song([down(36, channel=9), up(36, 50, channel=9)], [down(60), up(60, 200)]),
        [(60, 0, 1, 80)],
    ),
    "a unison": (
        song([down(60), up(60, 100)], [down(60, 0, 50, 1), up(60, 200, 1)]),
        [(60, 0, 1, 50)],
    ),
    "an overlap": (
        song([down(60), up(60, 200)], [down(60, 100, 50, 1), up(60, 200, 1)]),
        [(60, 0, 0.5, 80), (60, 0.5, 1.5, 50)],
    ),
    "a repeated key struck before its release": (
        song([down(60), down(60, 100), up(60), up(60, 100)]),
        [(60, 0, 0.5, 80), (60, 0.5, 1, 80)],
    ),
    "a key never released": (
        song([down(60), down(64), up(64, 200)]),
        [(60, 0, 1, 80), (64, 0, 1, 80)],
    ),
    "type 2": (
        song([down(60), up(60, 200)], [down(64), up(64, 200)], kind=2),
        [(60, 0, 1, 80), (64, 1, 2, 80)],
    ),
    "time in frames": (
        song([tempo(250_000), down(60), up(60, 500)], division=-25 * 256 + 40),
        [(60, 0, 0.5, 80)],
    ),
    "a RIFF wrapper": (b"RIFF\0\0\0\0RMIDdata\0\0\0\0" + one_note(60) + b"\0", [(60, 0, 1, 80)]),
}


@pytest.mark.parametrize("case", READINGS)
def test_the_reader_hears(tmp_path, case):
    data, notes = READINGS[case]
    assert midi.read_pieces(saved(tmp_path / "a.mid", data), pytest.fail) == [tuple(notes)]


@pytest.mark.parametrize("packing", ["folder", "zip", "tar"])
def test_a_collection_as_people_keep_it(tmp_path, packing):
    files = {
        "Bach/a.MID": one_note(60),
        "Bach/b.midi": one_note(61),
        "Bach/c copy.mid": one_note(60),
        "Bach/cut.mid": one_note(70)[:-5],
        "Bach/._a.MID": b"clutter",
        "__MACOSX/Bach/a.MID": b"clutter",
        "notes.txt": b"hello",
        "old.mid/Fauré.mid": one_note(62),
    }
    path = tmp_path / ".cache" / "music"
    if packing == "zip":
        path = saved(path.with_suffix(".ZIP"), zipped(files))
    elif packing == "tar":
        path = saved(path.with_suffix(".tar.gz"), tar_of(files))
    else:
        for name, data in files.items():
            saved(path / name, data)
    said = []
    assert [piece[0].pitch for piece in midi.read_pieces(path, said.append)] == [60, 61, 62]
    copy, damaged = said
    assert re.search("c copy.mid has the same notes as .*a.MID, and was skipped", copy)
    assert "cut.mid is damaged (it is cut short), and was skipped" in damaged


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_NOTES"])
def test_reading_stops_at_a_limit_and_says_so(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(midi, limit, 2)
    for key in (60, 61, 62):
        saved(tmp_path / f"{key}.mid", one_note(key))
    said = []
    assert len(midi.read_pieces(tmp_path, said.append)) == 2
    assert re.match("Stopped before .*62.mid: the limit is", *said)


def test_generated_pieces_repeat_with_their_seed_and_survive_a_file(tmp_path):
    generated = midi.generated_pieces(5, seed=1)
    assert generated == midi.generated_pieces(5, seed=1) != midi.generated_pieces(5, seed=2)
    for number, piece in enumerate(generated):
        saved(tmp_path / f"{number}.mid", midi.midi_bytes(piece))
    assert midi.read_pieces(tmp_path, pytest.fail) == generated


def test_the_lab_learns_and_writes_a_piece(tmp_path):
    figures = run_lab("music", tmp_path, "--size", "tiny", "--steps", "80")
    assert (figures["pieces"], figures["held_out_pieces"]) == (10, 1)
    assert figures["held_out_loss"] < figures["unigram_loss"]
    sample = mido.MidiFile(tmp_path / "sample.mid")
    assert sum(message.type == "note_on" for message in sample) == figures["sample_notes"] > 0
    assert sample.length == pytest.approx(figures["sample_seconds"])
    assert all((tmp_path / name).stat().st_size for name in ("loss.png", "piano-roll.png"))


def test_the_lab_takes_a_single_file(tmp_path):
    [piece] = midi.generated_pieces(1, seed=0)
    path = saved(tmp_path / "hymn.mid", midi.midi_bytes(piece))
    figures = run_lab("music", tmp_path / "out", "--size", "tiny", "--data", path)
    assert (figures["pieces"], figures["notes"]) == (1, len(piece))


BAD_DATA = {
    "empty.mid": (b"", "is empty"),
    "words.txt": (b"do re mi", "is not a MIDI file"),
    "cut.mid": (one_note(60)[:-5], "is damaged"),
    "drums.mid": (song([down(36, channel=9), up(36, 50, channel=9)]), "has no notes"),
    "short.mid": (one_note(60), "too few notes"),
    "endless.mid": (song([down(60), up(60, 200 * 7201)]), "more than 2 hours"),
    "huge.zip": (zipped({"a.mid": one_note(60) + bytes(2**21)}), "larger than 2 MB"),
    "scores.zip": (zipped({"a.pdf": b"%PDF"}), "holds no .mid"),
    "cut.zip": (zipped({"a.mid": one_note(60)})[:-9], "cut short or is not a zip"),
    "cut.tar.gz": (tar_of({"a.mid": one_note(60)})[:-30], "cut short or is not a tar"),
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data_is_named_with_its_cause(tmp_path, name):
    data, cause = BAD_DATA[name]
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        run_lab("music", tmp_path / "out", "--size", "tiny", "--data", saved(tmp_path / name, data))


def test_an_empty_folder_is_named(tmp_path):
    (tmp_path / "songs").mkdir()
    with pytest.raises(UserError, match=r"songs holds no \.mid"):
        run_lab("music", tmp_path / "out", "--size", "tiny", "--data", tmp_path / "songs")
