"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch

from headwork.checks import changed_arguments, exercise

from probes import (
    END,
    FIELDS,
    PAD,
    PAIR,
    as_notes,
    cutting,
    decoding,
    encoding,
    loudness,
    off,
    on,
    performance,
    phrase,
    same_events,
    same_mask,
    same_notes,
    shift,
    some_pitches,
    stretching,
    transposing,
    waiting,
)


@exercise("time_shifts")
def test_a_short_gap(check, draw):
    """A gap of less than a second is one event."""
    same_events(check, waiting(draw.integer(2, 99)))


@exercise("time_shifts", weight=2)
def test_a_long_gap(check, draw):
    """A longer gap takes several events, the longest first."""
    same_events(check, waiting(100 * draw.integer(2, 5) + draw.integer(2, 90)))


@exercise("time_shifts")
def test_whole_seconds(check, draw):
    """Nothing is left over from a whole number of seconds, or from no gap at all."""
    same_events(check, waiting(100 * draw.integer(2, 5)))
    same_events(check, waiting(0))


def a_list(result):
    return {"whether the result is a list": isinstance(result, list), "its items": list(result)}


@exercise("time_shifts", weight=0.5)
def test_every_gap_up_to_three_seconds(check):
    """Every gap from 0 to 300 ticks is written exactly, as a list."""
    check.matches_reference(lambda impl: a_list(impl.time_shifts(230)))
    check.matches_reference(
        lambda impl: {f"time_shifts({n})": impl.time_shifts(n) for n in range(301)}
    )


def once_more(probe):
    """The probe's second result, after the caller has added to the first."""

    def twice(impl):
        probe(impl).append(PAD)
        return probe(impl)

    return twice


@exercise("time_shifts", weight=0.25)
def test_each_gap_is_written_afresh(check):
    """Adding an event to one result does not change the next."""
    for ticks in (0, 345):
        same_events(check, once_more(waiting(ticks)))


@exercise("encode_notes")
def test_one_note(check, draw):
    """A note is a velocity, a note-on, a time shift and a note-off, and END closes the piece."""
    note = (draw.integer(21, 109), 0.0, draw.integer(1, 4) / 4, draw.integer(32, 128))
    same_events(check, encoding([note]))


@exercise("encode_notes", weight=2)
def test_velocity_is_sent_when_its_bin_changes(check, draw):
    """A velocity event is sent only when the bin changes."""
    loud = 4 * draw.integer(17, 32)
    velocities = [loud, loud, loud + 3, loud + 2 - 4 * draw.integer(1, 9), loud + 1]
    notes = [(60 + i, i / 2, i / 2 + 0.25, velocity) for i, velocity in enumerate(velocities)]
    same_events(check, encoding(notes))


@exercise("encode_notes", weight=2)
def test_the_order_within_a_tick(check, draw):
    """Within one tick, note-offs come before note-ons, each from the lowest pitch up."""
    low, middle, high = some_pitches(draw, 3)
    first = [(high, 0.0, 0.5, 100), (middle, 0.0, 0.5, 80)]
    same_events(check, encoding([*first, (middle, 0.5, 1.25, 60), (low, 0.5, 1.25, 40)]))


@exercise("encode_notes", weight=2)
def test_rounding_does_not_drift(check, draw):
    """Every start and end goes to its own nearest tick, so rounding errors do not add up."""
    pitch = draw.integer(40, 80)
    notes = [(pitch + i, i * 2 / 3, (i * 2 + 1) / 3, 40 + 8 * i) for i in range(5)]
    same_events(check, encoding(notes))


@exercise("encode_notes", weight=3)
def test_a_performance(check, draw):
    """Notes may overlap, repeat, and lie more than a second apart."""
    same_events(check, encoding(performance(draw, bars=1)))


@exercise("encode_notes")
def test_a_note_too_short_to_write(check, draw):
    """A note that starts and ends on the same tick is left out."""
    low, high = some_pitches(draw, 2)
    same_events(check, encoding([(low, 0.0, 0.5, 80), (high, 0.248, 0.252, 40)]))


@exercise("encode_notes")
def test_notes_in_any_order(check, draw):
    """The notes may come in any order."""
    notes = performance(draw, 2)
    same_events(check, encoding(notes[::-1]))
    same_events(check, encoding(draw.shuffled(notes)))


@exercise("encode_notes")
def test_order_follows_the_rounded_times(check, draw):
    """Times that round to one tick are simultaneous, whichever was earlier."""
    a, b, c, d = some_pitches(draw, 4)
    chord = [(d, 0.0, 0.497, 80), (c, 0.002, 0.501, 40), (b, 0.004, 0.504, 100)]
    same_events(check, encoding([*chord, (a, 0.496, 0.75, 60), (d, 0.498, 0.748, 72)]))


@exercise("encode_notes", weight=0.5)
def test_times_on_the_grid(check):
    """Times such as 0.29 and 0.07, which a float cannot hold exactly, land on their own tick."""
    notes = [(60 + i % 2, i / 100, (i + 1) / 100, 40 + i % 2 * 40) for i in range(120)]
    same_events(check, encoding(notes))


@exercise("encode_notes")
def test_silence_before_the_first_note(check, draw):
    """Silence before the first note is kept, and comes before the velocity."""
    pitch = draw.integer(21, 109)
    for start, end in ((0.25, 1.25), (2.0, 3.0), (340.5, 340.52)):
        same_events(check, encoding([(pitch, start, end, 80)]))


@exercise("encode_notes")
def test_the_first_velocity_is_always_sent(check):
    """The first note-on gets a velocity event, whatever its bin and whatever came before."""

    def probe(impl):
        return {
            f"the result for one note of velocity {each}": encoding([(60, 0.0, 0.5, each)])(impl)
            for each in range(1, 128)
        }

    check.matches_reference(probe)


@exercise("encode_notes")
def test_a_bin_outlasts_note_offs_and_silences(check, draw):
    """Only the note-on before decides whether a velocity is sent, whatever lies between them."""
    low, high = some_pitches(draw, 2)
    nested = [(low, 0.0, 1.0, 100), (high, 0.25, 0.5, 40)]
    for start, velocity in ((1.0, 41), (1.0, 101), (7.5, 42)):
        same_events(check, encoding([*nested, (high, start, start + 0.5, velocity)]))


@exercise("encode_notes")
def test_short_notes_leave_no_trace(check, draw):
    """A note within one tick leaves no velocity or time shift, but one across two ticks stays."""
    low, high = some_pitches(draw, 2)
    kept = [(low, 0.0, 0.25, 80), (low, 0.754, 0.756, 80)]
    dropped = [(high, 0.496, 0.504, 40), (low, 0.25, 0.25, 100), (high, 1.5, 1.502, 60)]
    same_events(check, encoding(kept + dropped))
    same_events(check, encoding(dropped))


@exercise("encode_notes", weight=0.5)
def test_no_notes(check):
    """With no notes, the result is a list of END alone, whatever became of an earlier result."""
    check.matches_reference(lambda impl: a_list(impl.encode_notes([])))
    same_events(check, once_more(encoding([])))


@exercise("encode_notes", weight=0.5, supporting=True)
def test_encoding_leaves_the_notes_alone(check):
    """The list of notes is not modified."""
    notes = [(64, 0.5, 1.003, 80), (67, 0.0, 0.001, 80), (60, 0.0, 0.5, 40), (62, 2.0, 2.5, 40)]
    check.unchanged(lambda impl: changed_arguments(impl.encode_notes, notes=as_notes(impl, notes)))


@exercise("encode_notes")
def test_bins_and_not_distances(check, draw):
    """Velocities 1 apart may lie in two bins, also on one tick, and bin 0 is like any other."""
    velocities = [79, 80, 20, 83, 3, 1, 4, 127, 124, 31, 123, 2]
    pitches = some_pitches(draw, len(velocities))
    notes = zip(pitches, velocities, strict=True)
    same_events(check, encoding([(pitch, 0.0, 0.5, velocity) for pitch, velocity in notes]))


@exercise("decode_events")
def test_one_note_is_heard(check, draw):
    """A note has its pitch, its times in seconds, and the velocity in the middle of its bin."""
    pitch, ticks = draw.integer(21, 109), draw.integer(2, 100)
    events = [shift(20), loudness(draw.integer(1, 32)), on(pitch), shift(ticks), off(pitch), END]
    same_notes(check, decoding(events))


@exercise("decode_events", weight=3)
def test_overlapping_notes_are_heard(check, draw):
    """Notes may overlap. Each keeps the velocity of its note-on, and they are sorted by start."""
    same_notes(check, decoding([*phrase(draw), END]))


@exercise("decode_events")
def test_a_key_struck_twice_or_released_twice(check, draw):
    """A second note-on ends the first note, and a second note-off is skipped."""
    pitch = draw.integer(21, 109)
    struck = [loudness(20), on(pitch), shift(30), on(pitch), shift(45)]
    same_notes(check, decoding([*struck, off(pitch), shift(10), off(pitch), END]))


@exercise("decode_events")
def test_the_piece_stops_at_the_end(check, draw):
    """The piece stops at END, and so do the notes that are still sounding."""
    low, high = some_pitches(draw, 2)
    events = [loudness(20), on(low), shift(30), END, on(high), shift(45), off(high), PAD]
    same_notes(check, decoding(events))


@exercise("decode_events")
def test_a_chord_is_sorted_by_pitch(check, draw):
    """Notes that start together are sorted by pitch, whatever the order of their events."""
    a, b, c = some_pitches(draw, 3)
    chord = [loudness(9), on(c), loudness(25), on(a), loudness(3), on(b)]
    same_notes(check, decoding([*chord, shift(9), off(b), shift(5), off(c), shift(8), off(a), END]))


@exercise("decode_events", weight=0.5)
def test_the_velocity_before_any_is_sent(check, draw):
    """Before the first velocity event the velocity is 64, and of two in a row the later holds."""
    low, high = some_pitches(draw, 2)
    first, second = [on(low), shift(30), off(low)], [on(high), shift(20), off(high)]
    events = [*first, loudness(3), loudness(25), shift(5), *second, END]
    same_notes(check, decoding(events))
    same_notes(check, once_more(lambda impl: impl.decode_events(list(events))))


@exercise("decode_events", weight=0.5)
def test_stray_note_offs_and_padding(check, draw):
    """PAD and a note-off for a silent pitch are skipped, wherever they stand."""
    low, high = some_pitches(draw, 2)
    events = [PAD, off(low), loudness(9), PAD, on(low), shift(30), PAD, off(high), shift(5)]
    same_notes(check, decoding([*events, off(low), on(high), shift(8), off(high), END, PAD]))


@exercise("decode_events", weight=0.5)
def test_a_piece_that_breaks_off(check, draw):
    """Without END, the notes still sounding end at the clock's last time."""
    a, b, c = some_pitches(draw, 3)
    events = [loudness(9), on(b), shift(30), loudness(20), on(a), on(c), shift(5), off(c)]
    same_notes(check, decoding([*events, shift(100), shift(12)]))


@exercise("decode_events", weight=0.5)
def test_the_first_end_counts(check, draw):
    """Nothing after the first END is heard, even when it is the first event."""
    same_notes(check, decoding([*phrase(draw), END, *phrase(draw), END]))
    same_notes(check, decoding([END, *phrase(draw), END]))
    same_notes(check, decoding([]))


@exercise("decode_events")
def test_notes_of_no_length(check, draw):
    """A note of no length is left out, whether a note-off, a note-on or the end cuts it short."""
    a, b, c = some_pitches(draw, 3)
    events = [loudness(9), on(a), off(a), shift(4), on(b), loudness(20), on(b), shift(30), off(b)]
    same_notes(check, decoding([*events, on(c), END]))


def by_field(notes):
    """Fails on a plain tuple, which would otherwise come back looking like a Note."""
    return [{field: getattr(note, field) for field in FIELDS} for note in notes]


@exercise("decode_events", weight=0.5)
def test_decoding_gives_notes(check, draw):
    """The result is a list of Note."""
    events = [loudness(9), on(draw.integer(21, 109)), shift(30)]
    events += [off(events[1]), END]

    def probe(impl):
        notes = impl.decode_events(events)
        return isinstance(notes, list), by_field(notes)

    check.matches_reference(probe, ("whether the result is a list", "notes"))


@exercise("decode_events", weight=0.5, supporting=True)
def test_decoding_leaves_the_events_alone(check, draw):
    """The list of events is not modified."""
    for events in ([*phrase(draw), PAD, END, PAD], phrase(draw)):
        check.unchanged(lambda impl, e=events: changed_arguments(impl.decode_events, events=e))


@exercise("transpose_events", weight=2)
def test_only_pitches_move(check, draw):
    """Note-ons and note-offs move, even after END, and every other event stays."""
    same_events(check, transposing([*phrase(draw), END, PAD, on(60)], draw.integer(1, 13)))


@exercise("transpose_events", weight=2)
def test_pitches_that_leave_the_keyboard(check, draw):
    """A note-on or note-off whose pitch leaves 0 to 127 is left out."""
    pitches = [1, draw.integer(21, 109), 126]
    events = [loudness(20), *map(on, pitches), shift(50), *map(off, pitches), END]
    same_events(check, transposing(events, draw.integer(2, 13)))
    same_events(check, transposing(events, -draw.integer(2, 13)))


@exercise("transpose_events")
def test_any_interval(check, draw):
    """semitones may be 0, more than 12, or so many that every pitch leaves 0 to 127."""
    events = [on(0), on(127), *phrase(draw), off(0), off(127), END]
    for semitones in (0, 12, -19, 127, -127, 128, -128, 300, -1024):
        same_events(check, transposing(events, semitones))
    check.matches_reference(lambda impl: a_list(impl.transpose_events([], 3)))


@exercise("transpose_events", weight=0.5, supporting=True)
def test_transposing_leaves_the_events_alone(check, draw):
    """The list of events is not modified."""
    events = [on(127), *phrase(draw), off(127), END]
    check.unchanged(
        lambda impl: changed_arguments(impl.transpose_events, events=events, semitones=3)
    )


@exercise("stretch_notes", weight=2)
def test_notes_and_silences_stretch(check, draw):
    """Notes and silences alike last factor times as long."""
    low, high = some_pitches(draw, 2)
    notes = [(low, 0.4, 1.2, 80), (high, 2.0, 2.8, 45)]
    same_notes(check, stretching(notes, 1 + draw.integer(1, 4) / 4))


@exercise("stretch_notes")
def test_stretching_rounds_nothing(check, draw):
    """Times are not rounded, and every note stays, even the shortest or a copy of another."""
    notes = [(60, 0.0, 0.0, 80), (61, 0.1234567, 0.1245678, 80), (62, 1 / 3, 6 / 7, 80)]
    same_notes(check, stretching(notes * 2, 0.9), atol=1e-6)
    same_notes(check, stretching(notes, 0.001), atol=1e-8)
    same_notes(check, stretching(performance(draw, 1), 1.05), atol=1e-5)


@exercise("stretch_notes", weight=0.5)
def test_stretching_gives_notes(check):
    """The result is a list of Note, which may be empty."""

    def probe(impl):
        notes = stretching([(60, 0.0, 1.0, 80)], 2.0)(impl)
        return isinstance(notes, list), by_field(notes), impl.stretch_notes([], 2.0)

    check.matches_reference(probe, ("whether the result is a list", "notes", "no notes"))


@exercise("stretch_notes", weight=0.5, supporting=True)
def test_stretching_leaves_the_notes_alone(check):
    """The list of notes is not modified."""
    notes = [(64, 1.0, 2.0, 80), (60, 0.0, 1.0, 40)]
    check.unchanged(
        lambda impl: changed_arguments(impl.stretch_notes, notes=as_notes(impl, notes), factor=1.5)
    )


@exercise("training_windows", weight=2)
def test_targets_are_one_event_ahead(check, draw):
    """Each target is the event after its input. Windows start stride apart, and may leave gaps."""
    events = draw.shuffled(range(END))[:20]

    def first_windows(length, stride):
        return lambda impl: [part[:3] for part in impl.training_windows(events, length, stride)]

    check.matches_reference(first_windows(5, 3), PAIR)
    check.matches_reference(first_windows(2, 5), PAIR)


@exercise("training_windows", weight=2)
def test_the_last_windows_are_padded(check, draw):
    """Windows go on while they have a real target, and PAD fills what is left."""
    check.matches_reference(cutting([*draw.shuffled(range(END))[:10], END], 6, 4), PAIR)


@exercise("training_windows")
def test_where_the_windows_stop(check, draw):
    """No window starts on the last event, and one may start just before it."""
    events = draw.shuffled(range(END))
    for size, length, stride in ((8, 4, 4), (9, 4, 4), (10, 4, 4), (5, 3, 1), (4, 1, 1)):
        check.matches_reference(cutting(events[:size], length, stride), PAIR)


@exercise("training_windows")
def test_a_piece_shorter_than_a_window(check, draw):
    """A short piece still gives a window, and fewer than two events give none."""
    events = draw.shuffled(range(END))
    for size in (4, 2, 1, 0):
        check.matches_reference(cutting(events[:size], 7, 5), PAIR)
    check.matches_reference(cutting(events[:3], 1100, 5), PAIR)


@exercise("training_windows", weight=0.5)
def test_end_and_zero_are_ordinary(check):
    """END and event 0 are events like any other, and a passage that repeats is cut again."""
    check.matches_reference(cutting([END, 0, 60, END, 0, 0, 300, 0] * 2, 3, 2), PAIR)


@exercise("training_windows", weight=0.5, supporting=True)
def test_cutting_leaves_the_events_alone(check, draw):
    """The list of events is not modified."""
    events = draw.shuffled(range(END))[:6]
    check.unchanged(
        lambda impl: changed_arguments(impl.training_windows, events=events, length=7, stride=2)
    )


@exercise("allowed_events", weight=2)
def test_keys_that_are_down(check, draw):
    """A key that is down may come up, any other may go down, and the piece may not end yet."""
    low, middle, high = some_pitches(draw, 3)
    chord = [loudness(20), on(low), on(middle), on(high)]
    same_mask(check, [*chord, shift(30), off(middle), shift(10)])


@exercise("allowed_events")
def test_silence_may_end_the_piece(check, draw):
    """The piece may end once every key is up."""
    same_mask(check, phrase(draw))


@exercise("allowed_events")
def test_a_note_needs_some_length(check, draw):
    """A note-off is not allowed until there has been a time shift since its note-on."""
    low, middle, high = some_pitches(draw, 3)
    same_mask(check, [loudness(20), on(middle), shift(30), on(low), on(high)])


@exercise("allowed_events")
def test_the_rules_for_velocities(check, draw):
    """A velocity comes before the first note-on, leads to a note-on, and is not repeated."""
    start = [loudness(draw.integer(0, 16)), on(draw.integer(21, 109)), shift(30)]
    for events in ([], start, [*start, loudness(draw.integer(16, 32))]):
        same_mask(check, events, velocities=True)


@exercise("allowed_events", weight=0.5)
def test_only_padding_follows_the_end(check, draw):
    """After END, only PAD is allowed."""
    same_mask(check, [*phrase(draw), END], velocities=True)


@exercise("allowed_events")
def test_only_a_time_shift_gives_length(check, draw):
    """Only a time shift since its latest note-on lets a key come up."""
    a, b, c = some_pitches(draw, 3)
    start = [loudness(20), on(a), shift(30)]
    same_mask(check, [loudness(20), on(a)])
    same_mask(check, [*start, off(a), on(a)])
    same_mask(check, [*start, on(c), off(a)])
    same_mask(check, [*start, on(b), loudness(0), on(c)])


def check_a_full_keyboard(check):
    """With every key down, the contract allows either no velocity event or all but the latest."""
    events = [loudness(9), *map(on, range(128))]
    same_mask(check, events)
    mask = check.run(lambda impl: impl.allowed_events(events))
    bins = mask[loudness(0) : END].nonzero().flatten().tolist()
    check.that(
        bins in ([], [each for each in range(32) if each != 9]),
        f"after bin:9 and all 128 note-ons, the mask allows the bins {bins}; expected none",
    )


@exercise("allowed_events")
def test_only_the_latest_velocity_is_barred(check, draw):
    """Of the velocities, only the latest is not allowed."""
    low, high = some_pitches(draw, 2)
    for first, second in ((0, 31), (31, 0), (16, 15)):
        events = [loudness(first), on(low), loudness(second), on(high), shift(9)]
        same_mask(check, events, velocities=True)
    same_mask(check, [*events, off(low), off(high), shift(4)], velocities=True)
    same_mask(check, [loudness(9), *map(on, range(127))], velocities=True)
    check_a_full_keyboard(check)


@exercise("allowed_events")
def test_a_velocity_leads_to_a_note_on(check, draw):
    """Directly after any velocity event only a note-on may come, even in silence."""
    same_mask(check, [loudness(0)], velocities=True)
    same_mask(check, [*phrase(draw), loudness(31)], velocities=True)
    same_mask(check, [loudness(9), on(0), on(127), loudness(0)], velocities=True)
    same_mask(check, [loudness(9), *map(on, range(127)), loudness(0)], velocities=True)


@exercise("allowed_events", weight=0.5)
def test_padding_goes_on(check, draw):
    """Once there has been an END, only PAD is ever allowed."""
    same_mask(check, [*phrase(draw), END, PAD, PAD], velocities=True)
    same_mask(check, [END], velocities=True)
    same_mask(check, [END, *[PAD] * 600], velocities=True)


@exercise("allowed_events", weight=0.5)
def test_each_call_stands_alone(check, draw):
    """A mask is not changed by later calls, and writing into it does not change later masks."""
    low, high = some_pitches(draw, 2)
    pieces = [[loudness(9), on(low), shift(5)], [loudness(20), on(high), shift(5)]]
    pieces += [[], [shift(5), END]]

    def probe(impl):
        for events in pieces:
            mask = impl.allowed_events(events)
            with torch.inference_mode():  # a mask made in this mode can be written only in it
                mask.fill_(True)
        return [impl.allowed_events(events) for events in pieces]

    check.matches_reference(probe, [f"the mask for pieces[{index}]" for index in range(4)])


@exercise("allowed_events", weight=0.5, supporting=True)
def test_masking_leaves_the_events_alone(check, draw):
    """The list of events is not modified."""
    for events in (phrase(draw), [*phrase(draw), END, PAD]):
        check.unchanged(lambda impl, e=events: changed_arguments(impl.allowed_events, events=e))


@exercise("allowed_events", weight=2)
def test_the_edges_of_the_mask(check):
    """The lowest and the highest id of each kind follow the same rules as the rest."""
    for events in (
        [loudness(0), on(0), shift(1)],
        [loudness(31), on(127), shift(100)],
        [loudness(0), on(0), on(127), shift(100), off(0)],
        [loudness(31), on(0), on(127), shift(1), off(127), off(0)],
        [loudness(5), *map(on, range(128)), shift(50), off(64)],
    ):
        same_mask(check, events)


@exercise("allowed_events", weight=0.5)
def test_silence_before_any_velocity(check):
    """Time may pass before the first velocity, and still no key may go down."""
    same_mask(check, [shift(100), shift(3)], velocities=True)
