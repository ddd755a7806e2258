"""Probes and comparisons that several tests share, and the telltales of known mistakes."""

import torch

from headwork.checks import attempt, changed_arguments, telltale

END, PAD = 388, 389
FIELDS = ("pitch", "start", "end", "velocity")
PAIR = ("inputs", "targets")


def on(pitch):
    return pitch


def off(pitch):
    return 128 + pitch


def shift(ticks):
    return 255 + ticks


def loudness(number):
    return 356 + number


WORDS = (
    {on(pitch): f"on:{pitch}" for pitch in range(128)}
    | {off(pitch): f"off:{pitch}" for pitch in range(128)}
    | {shift(ticks): f"shift:{ticks}" for ticks in range(1, 101)}
    | {loudness(number): f"bin:{number}" for number in range(32)}
    | {END: "end", PAD: "pad"}
)


def in_words(events):
    return " ".join(WORDS.get(event, f"?{event}") for event in events)


def tail(events, most=8):
    return ("… " if len(events) > most else "") + in_words(events[-most:])


# Probes. A note travels as a plain tuple, and becomes the student's own Note on arrival.


def as_notes(impl, notes):
    return [impl.Note(*note) for note in notes]


def waiting(ticks):
    return lambda impl: impl.time_shifts(ticks)


def encoding(notes):
    return lambda impl: impl.encode_notes(as_notes(impl, notes))


def decoding(events):
    return lambda impl: impl.decode_events(events)


def transposing(events, semitones):
    return lambda impl: impl.transpose_events(events, semitones)


def stretching(notes, factor):
    return lambda impl: impl.stretch_notes(as_notes(impl, notes), factor)


def cutting(events, length, stride):
    return lambda impl: impl.training_windows(events, length, stride)


def continuing(events):
    return lambda impl: impl.allowed_events(events)


# Comparisons with the reference, which speak of events and notes and not of bare numbers.


def same_events(check, probe):
    actual, expected = check.both(probe)
    if isinstance(actual, list) and all(type(event) is int for event in actual):
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=False)):
            if got != wanted:
                place = f"after {tail(actual[:index], 5)}" if index else "at the start"
                seen = f"{in_words([got])} ({got}); expected {in_words([wanted])} ({wanted})"
                check.that(False, f"{place}, event {index} is {seen}")
        check.that(
            len(actual) == len(expected),
            f"the result has length {len(actual)} and is [{tail(actual)}]; "
            f"expected length {len(expected)} and [{tail(expected)}]",
        )
    check.equal(actual, expected)


def same_notes(check, probe, atol=1e-4):
    actual, expected = check.both(probe)
    if isinstance(actual, list) and len(actual) == len(expected):
        for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            if isinstance(got, list) and len(got) == len(FIELDS):
                for field, one, other in zip(FIELDS, got, wanted, strict=True):
                    check.equal(one, other, f"the {field} of note {index}", rtol=0, atol=atol)
    check.equal(actual, expected, "the list of notes", rtol=0, atol=atol)


def same_mask(check, events, velocities=False):
    """Which velocities are allowed is a small matter, and is compared only on request."""
    actual, expected = check.both(continuing(events))
    kind = (expected.shape, expected.dtype)
    if not isinstance(actual, torch.Tensor) or (actual.shape, actual.dtype) != kind:
        check.equal(actual, expected, "the mask")
    wrong = (actual != expected).nonzero().flatten().tolist()
    wrong = [event for event in wrong if velocities or not loudness(0) <= event < END]
    if wrong:
        verb = "allows" if actual[wrong[0]] else "forbids"
        others = f", and is wrong about {len(wrong) - 1} more" if wrong[1:] else ""
        place = f"after {tail(events)}" if events else "in an empty piece"
        check.that(False, f"{place}, the mask {verb} {in_words(wrong[:1])}{others}")


# Inputs


def some_pitches(draw, count):
    """Different pitches of a piano, from the lowest up."""
    return sorted(draw.shuffled(range(21, 109))[:count])


def performance(draw, bars):
    """Notes off the grid, with chords, held and repeated keys, long gaps and changes of loudness.

    Times lie 3 to 4 ms from a tick, early and late by turns, so none is near a tie.
    """
    notes, tick = [], 0
    for _ in range(bars):
        times = []
        for step in range(6):
            times.append((tick + (-1) ** step * draw.integer(30, 41) / 100) / 100)
            tick += draw.integer(101, 260) if step == 3 else draw.integer(2, 60)
        low, middle, high = some_pitches(draw, 3)
        soft, loud = 4 * draw.integer(9, 16), 4 * draw.integer(17, 32)
        notes += [
            (low, times[0], times[3], loud),
            (high, times[0], times[1], loud + 3),
            (high, times[1], times[2], soft + 1),
            (middle, times[2], times[3], soft + 2),
            (low, times[4], times[5], loud + 1),
        ]
    return notes


def phrase(draw):
    """Events in which three notes overlap, and end in another order than they began."""
    low, middle, high = some_pitches(draw, 3)
    soft, loud = loudness(draw.integer(1, 15)), loudness(draw.integer(17, 31))
    a, b, c, d = (shift(draw.integer(2, 100)) for _ in range(4))
    return [
        *(loud, on(high), a, on(low), b, soft, on(middle)),
        *(c, off(middle), shift(100), d, off(low), off(high)),
    ]


# Telltales show one matter each, so that a student's second mistake does not hide the first.


@telltale("time_shifts")
def within_a_second(draw):
    return lambda impl: [impl.time_shifts(ticks) for ticks in (1, 37, 64)]


@telltale("time_shifts")
def beyond_a_second(draw):
    return lambda impl: [impl.time_shifts(ticks) for ticks in (37, 130, 342)]


@telltale("time_shifts")
def whole_seconds(draw):
    return lambda impl: [impl.time_shifts(ticks) for ticks in (37, 130, 100, 200, 0)]


@telltale("encode_notes")
def two_notes(draw):
    return encoding([(60, 0.0, 0.25, 80), (67, 0.5, 1.25, 40)])


@telltale("encode_notes")
def lists_among_the_events(draw):
    encode = encoding([(60, 0.0, 0.25, 80)])
    return lambda impl: any(isinstance(event, list) for event in encode(impl))


@telltale("encode_notes")
def changing_velocities(draw):
    velocities = [80, 80, 82, 20, 83, 40]
    return encoding([(60 + i, i / 2, i / 2 + 0.25, each) for i, each in enumerate(velocities)])


@telltale("encode_notes")
def off_the_grid(draw):
    return encoding([(60, 0.0, 0.127, 80), (62, 0.253, 0.377, 40), (64, 0.501, 0.627, 100)])


@telltale("encode_notes")
def just_below_a_tick(draw):
    return encoding([(60, 0.0, 0.29, 80)])


@telltale("encode_notes")
def legato(draw):
    notes = [(64, 0.0, 0.5, 80), (60, 0.5, 1.0, 40), (67, 1.0, 1.25, 80), (67, 1.25, 2.0, 40)]
    return encoding(notes)


@telltale("encode_notes")
def overlapping(draw):
    return encoding([(60, 0.0, 0.75, 80), (64, 0.25, 0.5, 40)])


@telltale("encode_notes")
def a_long_note(draw):
    return encoding([(60, 0.0, 2.25, 80)])


@telltale("encode_notes")
def a_late_start(draw):
    return encoding([(60, 0.5, 0.75, 80)])


@telltale("encode_notes")
def a_chord_out_of_order(draw):
    return encoding([(pitch, 0.0, 0.5, 80) for pitch in (64, 67, 60)])


@telltale("encode_notes")
def a_rolled_chord(draw):
    notes = [(67, 0.0, 0.502, 80), (60, 0.002, 0.498, 40), (64, 0.001, 0.5, 100)]
    return encoding(notes)


@telltale("encode_notes")
def a_very_short_note(draw):
    def probe(impl):
        events = encoding([(60, 0.0, 0.25, 80), (72, 0.501, 0.503, 80)])(impl)
        return encoding([(60, 0.0, 0.25, 80)])(impl), on(72) in events

    return probe


@telltale("encode_notes")
def no_notes(draw):
    return lambda impl: impl.encode_notes([]) == []


@telltale("decode_events")
def two_notes_in_turn(draw):
    first = [loudness(20), on(60), shift(25), off(60)]
    return decoding([*first, shift(10), loudness(9), on(67), shift(40), off(67), END])


@telltale("decode_events")
def nested_notes(draw):
    starts = [loudness(20), on(64), shift(25), on(67), shift(5), on(60), shift(10)]
    return decoding([*starts, off(67), shift(20), off(60), shift(5), off(64), END])


@telltale("decode_events")
def a_chord_from_the_top(draw):
    return decoding([loudness(20), on(67), on(60), shift(25), off(67), off(60), END])


@telltale("decode_events")
def louder_meanwhile(draw):
    starts = [loudness(9), on(60), shift(25), loudness(20), on(64), shift(10)]
    return decoding([*starts, off(60), shift(20), off(64), END])


@telltale("decode_events")
def one_velocity_for_two(draw):
    return decoding([loudness(20), on(60), shift(25), off(60), on(64), shift(10), off(64), END])


def beside_a_plain_note(events):
    plain = decoding([loudness(20), on(60), shift(25), off(60), END])
    return lambda impl: (plain(impl), attempt(lambda: impl.decode_events(events)))


@telltale("decode_events")
def a_note_before_any_velocity(draw):
    note = [on(60), shift(25), off(60), END]
    plain, bare = decoding([loudness(20), *note]), decoding(note)
    return lambda impl: (plain(impl), attempt(lambda: bool(bare(impl)[0][3] == 64)))


@telltale("decode_events")
def struck_twice(draw):
    return beside_a_plain_note([loudness(20), on(60), shift(25), on(60), shift(10), off(60), END])


@telltale("decode_events")
def a_stray_note_off(draw):
    return beside_a_plain_note([loudness(20), on(60), shift(25), off(64), off(60), END])


@telltale("decode_events")
def padding_before_a_note(draw):
    return beside_a_plain_note([loudness(20), PAD, on(60), shift(25), off(60), END])


@telltale("decode_events")
def never_released(draw):
    return beside_a_plain_note([loudness(20), on(60), on(64), shift(25), off(60), shift(10), END])


@telltale("decode_events")
def more_after_the_end(draw):
    return beside_a_plain_note([loudness(20), on(60), shift(25), off(60), END] * 2)


@telltale("decode_events")
def no_time_between(draw):
    return beside_a_plain_note([loudness(20), on(60), shift(25), off(60), on(64), off(64), END])


@telltale("transpose_events")
def up_a_third(draw):
    return transposing([loudness(20), on(60), shift(25), off(60), END], 4)


@telltale("transpose_events")
def off_the_keyboard(draw):
    events = [loudness(20), on(1), on(60), on(126), shift(25), off(1), off(60), off(126), END]
    return lambda impl: [impl.transpose_events(list(events), by) for by in (4, -4)]


@telltale("transpose_events")
def onto_the_last_keys(draw):
    events = [on(4), on(123), shift(25), off(4), off(123)]
    return lambda impl: [impl.transpose_events(list(events), by) for by in (4, -4)]


@telltale("stretch_notes")
def half_as_long_again(draw):
    return stretching([(60, 0.5, 1.0, 80), (64, 2.0, 3.5, 40)], 1.5)


@telltale("stretch_notes")
def between_ticks(draw):
    return stretching([(60, 0.13, 0.37, 80)], 1.1)


@telltale("stretch_notes")
def a_field_is_assigned(draw):
    def probe(impl):
        try:
            stretching([(60, 0.5, 1.0, 80)], 1.5)(impl)
        except AttributeError as error:
            return "can't set attribute" in str(error)
        return False

    return probe


@telltale("training_windows")
def the_first_two_windows(draw):
    return lambda impl: [part[:2] for part in impl.training_windows(list(range(10, 40)), 5, 3)]


@telltale("training_windows")
def a_ragged_end(draw):
    return cutting(list(range(10, 21)), 5, 3)


@telltale("training_windows")
def a_start_on_the_last_event(draw):
    return cutting(list(range(10, 20)), 5, 3)


@telltale("training_windows")
def the_shapes_of_no_windows(draw):
    return lambda impl: [list(part.shape) for part in impl.training_windows([10], 5, 3)]


@telltale("training_windows")
def the_list_afterwards(draw):
    def probe(impl):
        events = list(range(10, 21))
        return changed_arguments(impl.training_windows, events=events, length=5, stride=3)

    return probe


def without_velocities(events):
    def probe(impl):
        mask = impl.allowed_events(events)
        return torch.cat([mask[: loudness(0)], mask[END:]])

    return probe


@telltale("allowed_events")
def two_keys_down(draw):
    return without_velocities([loudness(20), on(60), on(64), shift(25)])


@telltale("allowed_events")
def one_key_released(draw):
    return without_velocities([loudness(20), on(60), on(64), shift(25), off(60), shift(10)])


@telltale("allowed_events")
def all_keys_released(draw):
    return without_velocities([loudness(20), on(60), shift(25), off(60)])


@telltale("allowed_events")
def a_key_just_struck(draw):
    return without_velocities([loudness(20), on(60), shift(25), on(64), on(67)])


@telltale("allowed_events")
def after_a_velocity(draw):
    return without_velocities([loudness(20), on(60), shift(25), loudness(9)])


@telltale("allowed_events")
def two_velocities(draw):
    return continuing([loudness(20), on(60), loudness(9), on(64), shift(25)])


@telltale("allowed_events")
def before_any_velocity(draw):
    return without_velocities([shift(25)])


@telltale("allowed_events")
def an_empty_piece(draw):
    plain = without_velocities([shift(25)])
    return lambda impl: (plain(impl), attempt(lambda: len(impl.allowed_events([]))))


@telltale("allowed_events")
def after_the_end(draw):
    piece = [loudness(20), on(60), shift(25), off(60), END]
    return lambda impl: [bool(impl.allowed_events(piece + pads)[on(60)]) for pads in ([], [PAD])]
