"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

SHIFTS = "time_shifts"
ENCODE = "encode_notes"
DECODE = "decode_events"
TRANSPOSE = "transpose_events"
STRETCH = "stretch_notes"
WINDOWS = "training_windows"
MASK = "allowed_events"

START = "round(note.start * TICKS_PER_SECOND)"
STOP = "round(note.end * TICKS_PER_SECOND)"
SORT = "changes.sort()"
WAIT = "events += time_shifts(tick - clock)"
NEW_BIN = "if velocity_bin != current_bin:"
KEEP_BIN = "current_bin = velocity_bin"
ORDER = "sorted(notes, key=lambda note: (note.start, note.pitch))"
RESTRIKE = "release(pitch)\n            sounding[pitch] = (clock, velocity)"
LEFT_OVER = "for pitch in list(sounding):"
IN_RANGE = "if 0 <= pitch + semitones < PITCHES:"
MOVE = "moved.append(event + semitones)"
TIMES = "start=note.start * factor, end=note.end * factor"
STARTS = "range(0, len(events) - 1, stride)"
HALVES = "windows[:, :-1], windows[:, 1:]"
RELEASES = "for pitch in releasable]"
AFTER_VELOCITY = "events and events[-1] == latest_velocity"

MISTAKES = [
    Mistake(
        SHIFTS,
        "one tick too long",
        "Your shift for a short gap is one tick too long. There is no shift of 0 ticks: how long is the first one in the vocabulary?",
        edits={"length - 1": "length"},
    ),
    Mistake(
        SHIFTS,
        "lengths for events",
        "You return numbers of ticks. Read as events, those are note-ons: where in the vocabulary are the time shifts?",
        edits={"TIME_SHIFT + length - 1": "length"},
    ),
    Mistake(
        SHIFTS,
        "one event for any gap",
        "A long gap becomes a single id beyond the time shifts, where it means something else. What is the most that one event can hold?",
        edits={"divmod(ticks, MAX_SHIFT)": "0, ticks"},
        telltale="beyond_a_second",
    ),
    Mistake(
        SHIFTS,
        "cut to a second",
        "A long gap is cut down to one second, and the rest of the time is lost.",
        edits={"divmod(ticks, MAX_SHIFT)": "0, min(ticks, MAX_SHIFT)"},
        telltale="beyond_a_second",
    ),
    Mistake(
        SHIFTS,
        "only one full second",
        "You take one second off a long gap, and write all the rest as one id. What if more than a second is still left?",
        edits={
            "divmod(ticks, MAX_SHIFT)": "(1, ticks - MAX_SHIFT) if ticks > MAX_SHIFT else (0, ticks)"
        },
        telltale="beyond_a_second",
    ),
    Mistake(
        SHIFTS,
        "shortest first",
        "Your shifts add up, but the short one comes first. A model learns best when each gap has just one spelling.",
        edits={"lengths.append(rest)": "lengths.insert(0, rest)"},
        telltale="beyond_a_second",
    ),
    Mistake(
        SHIFTS,
        "a shift of nothing",
        "When no time is left over you still write an event. Which event is the id just below the shortest shift?",
        edits={"if rest:": "if True:"},
        telltale="whole_seconds",
        edge_case=True,
    ),
    Mistake(
        SHIFTS,
        "a shift for no gap",
        "A gap of 0 ticks gives an event. Which event is the id just below the shortest shift?",
        edits={"if rest:": "if rest or not ticks:"},
        telltale="whole_seconds",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "no end",
        "Your piece is not closed, so a model could never learn when to stop.",
        edits={"[*events, END]": "events"},
    ),
    Mistake(
        ENCODE,
        "lists within the list",
        "Some items of your result are lists themselves. A piece is one flat list, however many events a gap takes.",
        edits={WAIT: "events.append(time_shifts(tick - clock))"},
        telltale="lists_among_the_events",
    ),
    Mistake(
        ENCODE,
        "raw velocity as the event",
        "Your velocity events hold the velocity itself, and run past the end of the vocabulary. There are only 32 of them.",
        edits={"VELOCITY + velocity_bin": "VELOCITY + velocity"},
    ),
    Mistake(
        ENCODE,
        "velocity after the note-on",
        "Your velocity events follow their note-on, so each would apply to the next note.",
        edits={
            "            events.append(NOTE_ON + pitch)\n": "",
            "velocity_bin = velocity //": "events.append(NOTE_ON + pitch)\n            velocity_bin = velocity //",
        },
    ),
    Mistake(
        ENCODE,
        "the clock never moves",
        "Your shifts measure the time since the piece began. A shift is the time since the event before it.",
        edits={"clock = tick": "pass"},
    ),
    Mistake(
        ENCODE,
        "raw velocity compared with its bin",
        "You compare a velocity (1 to 127) with a bin (0 to 31). They seldom agree, so an unchanged bin is sent again; and when they do, a real change is missed.",
        edits={NEW_BIN: "if velocity != current_bin:"},
        telltale="changing_velocities",
    ),
    Mistake(
        ENCODE,
        "raw velocity remembered",
        "You compare the new bin (0 to 31) with the last velocity (1 to 127). What should be remembered from one note-on to the next?",
        edits={KEEP_BIN: "current_bin = velocity"},
        telltale="changing_velocities",
    ),
    Mistake(
        ENCODE,
        "raw velocities compared",
        "You send a velocity event whenever the velocity changes. 80 and 82 differ, but do their bins?",
        edits={NEW_BIN: "if velocity != current_bin:", KEEP_BIN: "current_bin = velocity"},
        telltale="changing_velocities",
    ),
    Mistake(
        ENCODE,
        "a velocity for every note",
        "Every note-on gets a velocity event, even when the bin is the same as before. Is the last bin remembered?",
        edits={NEW_BIN: "if True:"},
        telltale="changing_velocities",
    ),
    Mistake(
        ENCODE,
        "times cut down",
        "Your times go to the tick below, not to the nearest one: 0.247 s is closer to tick 25 than to tick 24.",
        edits={START: START.replace("round", "int"), STOP: STOP.replace("round", "int")},
        telltale="off_the_grid",
    ),
    Mistake(
        ENCODE,
        "gaps rounded",
        "You round each gap on its own. The errors add up, and the piece drifts away from its true times. What else could be rounded?",
        edits={
            "(start, True": "(note.start, True",
            "(end, False": "(note.end, False",
            "tick - clock": "round((tick - clock) * TICKS_PER_SECOND)",
        },
        telltale="off_the_grid",
    ),
    Mistake(
        ENCODE,
        "gaps cut down",
        "You cut each gap down to whole ticks. Every gap loses a little, and the piece drifts ever earlier. What should go to its nearest tick?",
        edits={
            "(start, True": "(note.start, True",
            "(end, False": "(note.end, False",
            "tick - clock": "int((tick - clock) * TICKS_PER_SECOND)",
        },
        telltale="off_the_grid",
    ),
    Mistake(
        ENCODE,
        "durations rounded",
        "You round a note's duration and add it to the start. Two roundings can put the end on the wrong tick.",
        edits={STOP: "start + round((note.end - note.start) * TICKS_PER_SECOND)"},
        telltale="off_the_grid",
    ),
    Mistake(
        ENCODE,
        "a float just below its tick",
        "A time of 0.29 s lands on tick 28. A float holds it only nearly, so cutting off a fraction can lose a whole tick.",
        edits={STOP: "int(round(note.end, 2) * TICKS_PER_SECOND)"},
        telltale="just_below_a_tick",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "note-ons first",
        "Within a tick your note-ons come before the note-offs. When a key is struck again just as it is released, which note does that note-off end?",
        edits={SORT: "changes.sort(key=lambda c: (c[0], not c[1], c[2]))"},
        telltale="legato",
    ),
    Mistake(
        ENCODE,
        "pitch before kind",
        "Within a tick you order by pitch alone, so a low note-on comes before a higher note-off. Which matters more, the kind or the pitch?",
        edits={SORT: "changes.sort(key=lambda c: (c[0], c[2], c[1]))"},
        telltale="legato",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "one note at a time",
        "You finish each note before you begin the next. Notes overlap, so their starts and ends must share one timeline.",
        edits={SORT: "pass", "tick - clock": "max(tick - clock, 0)"},
        telltale="overlapping",
    ),
    Mistake(
        ENCODE,
        "one event for a long gap",
        "A gap of more than a second becomes one id beyond the time shifts. Have you not solved that already?",
        edits={WAIT: "events += [TIME_SHIFT + tick - clock - 1] * (tick > clock)"},
        telltale="a_long_note",
    ),
    Mistake(
        ENCODE,
        "opening silence lost",
        "Your clock starts at the first note. It starts at 0, so the silence before that note counts too.",
        edits={"current_bin = 0, None": "current_bin = changes[0][0] if changes else 0, None"},
        telltale="a_late_start",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "chords in the order given",
        "The notes of a chord keep the order of the list, so one chord has several spellings. What decides the order within a tick?",
        edits={SORT: "changes.sort(key=lambda c: c[:2])"},
        telltale="a_chord_out_of_order",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "chords not by rounded time and pitch",
        "Note-ons that share a tick are not in order of pitch. After rounding they are simultaneous: does pitch decide between them, or their order before?",
        edits={
            "(start, True, note.pitch, note.velocity)": "(start, True, note.pitch, note.velocity, note.start)",
            "(end, False, note.pitch, note.velocity)": "(end, False, note.pitch, note.velocity, note.end)",
            SORT: "changes = [c[:4] for c in sorted(changes, key=lambda c: (c[4], c[1], c[2]))]",
        },
        telltale="a_rolled_chord",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "short notes kept",
        "A note that starts and ends on the same tick is still written. Its length must be judged after rounding.",
        edits={"if start < end:": "if note.start < note.end:"},
        telltale="a_very_short_note",
        edge_case=True,
    ),
    Mistake(
        ENCODE,
        "nothing for no notes",
        "With no notes you return no events. Even a silent piece has to be closed.",
        edits={"[*events, END]": "[*events, END] if notes else []"},
        telltale="no_notes",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "one tick short",
        "Each shift moves your clock one tick too little. How long is the first shift in the vocabulary?",
        edits={"TIME_SHIFT + 1": "TIME_SHIFT"},
    ),
    Mistake(
        DECODE,
        "ticks for seconds",
        "Your times are in ticks. A Note holds seconds.",
        edits={"start / TICKS_PER_SECOND, clock / TICKS_PER_SECOND": "float(start), float(clock)"},
    ),
    Mistake(
        DECODE,
        "duration for the end",
        "Your notes hold their duration where the time of their end belongs.",
        edits={"clock / TICKS_PER_SECOND": "(clock - start) / TICKS_PER_SECOND"},
    ),
    Mistake(
        DECODE,
        "bin for the velocity",
        "Your notes hold the bin (0 to 31), not a velocity (1 to 127).",
        edits={" * BIN_WIDTH + BIN_WIDTH // 2": ""},
    ),
    Mistake(
        DECODE,
        "bottom of the bin",
        "Your velocities lie at the bottom of their bin, not in its middle. Bin 0 would be silent.",
        edits={" + BIN_WIDTH // 2": ""},
    ),
    Mistake(
        DECODE,
        "a float for the velocity",
        "Your velocities have the right size, but they are floats. A Note holds a whole number there.",
        edits={"BIN_WIDTH // 2": "BIN_WIDTH / 2"},
    ),
    Mistake(
        DECODE,
        "a released key still sounds",
        "A note that has had its note-off is ended again when the piece stops. Is its key still counted as down?",
        edits={"sounding.pop(pitch)": "sounding[pitch]"},
    ),
    Mistake(
        DECODE,
        "note-offs end nothing",
        "Your notes sound on past their note-offs, until the piece stops. Is a note-off's id the same as its pitch?",
        edits={"release(event - NOTE_OFF)": "release(event)"},
    ),
    Mistake(
        DECODE,
        "in order of ending",
        "Your notes are listed in the order in which they end. A long note may start first and end last.",
        edits={ORDER: "notes"},
        telltale="nested_notes",
    ),
    Mistake(
        DECODE,
        "sorted by pitch",
        "Your notes are sorted by pitch first. A tuple sorts by its first field: which is that in a Note?",
        edits={ORDER: "sorted(notes)"},
        telltale="nested_notes",
    ),
    Mistake(
        DECODE,
        "chords not by pitch",
        "Notes that start together are not in order of pitch.",
        edits={"(note.start, note.pitch)": "note.start"},
        telltale="a_chord_from_the_top",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "velocity at the note-off",
        "A note gets the velocity that holds when it ends. By then a later note may have changed it.",
        edits={"SECOND, force)": "SECOND, velocity)"},
        telltale="louder_meanwhile",
    ),
    Mistake(
        DECODE,
        "velocity used once",
        "A velocity event reaches only the next note. It holds until another replaces it.",
        edits={RESTRIKE: RESTRIKE + "\n            velocity = DEFAULT_VELOCITY"},
        telltale="one_velocity_for_two",
    ),
    Mistake(
        DECODE,
        "no velocity to begin with",
        "A note that comes before any velocity event gets the wrong velocity. What holds until the first is sent?",
        edits={"0, DEFAULT_VELOCITY": "0, 0"},
        telltale="a_note_before_any_velocity",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "the first of two strikes is lost",
        "When a sounding key is struck again, the earlier note vanishes. It was heard until that moment.",
        edits={RESTRIKE: "sounding[pitch] = (clock, velocity)"},
        telltale="struck_twice",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "the second of two strikes is lost",
        "You skip a note-on for a key that is sounding. It should be heard as a new note.",
        edits={RESTRIKE: "sounding.setdefault(pitch, (clock, velocity))"},
        telltale="struck_twice",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "a stray note-off crashes",
        "A note-off for a key that is not down raises an error. A model will write such events.",
        edits={
            "release(event - NOTE_OFF)": "sounding[event - NOTE_OFF]\n            release(event - NOTE_OFF)"
        },
        telltale="a_stray_note_off",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "padding is a velocity",
        "You read PAD as a velocity event. Where in the vocabulary do the velocities stop?",
        edits={"event < END": "event != END"},
        telltale="padding_before_a_note",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "unreleased notes lost",
        "Notes that are still sounding when the piece stops are lost.",
        edits={LEFT_OVER: "for pitch in []:"},
        telltale="never_released",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "keys removed during the loop",
        "Notes that are still sounding when the piece stops raise a RuntimeError. Do you remove keys from a dict or set while you loop over it?",
        edits={LEFT_OVER: "for pitch in sounding:"},
        telltale="never_released",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "plays past the end",
        "You play on after END. What follows it is no part of the piece.",
        edits={"break": "continue"},
        telltale="more_after_the_end",
        edge_case=True,
    ),
    Mistake(
        DECODE,
        "notes of no length kept",
        "You keep a note that ends at the very time it starts. Nobody hears it.",
        edits={"start < clock": "start <= clock"},
        telltale="no_time_between",
        edge_case=True,
    ),
    Mistake(
        TRANSPOSE,
        "everything moves",
        "Time shifts and velocities move too, which changes the rhythm and the loudness. Which events hold a pitch?",
        edits={"moved.append(event)": "moved.append(event + semitones)"},
    ),
    Mistake(
        TRANSPOSE,
        "all but the end moves",
        "Time shifts and velocities move too, which changes the rhythm and the loudness. Which events hold a pitch?",
        edits={"moved.append(event)": "moved.append(event + semitones * (event < END))"},
    ),
    Mistake(
        TRANSPOSE,
        "only keys are kept",
        "Only note-ons and note-offs reach your result, so the piece loses its rhythm and its loudness. What becomes of an event that holds no pitch?",
        edits={"moved.append(event)": "pass"},
    ),
    Mistake(
        TRANSPOSE,
        "note-offs stay",
        "Your note-ons move but their note-offs do not, so the keys that go down never come up.",
        edits={"event < TIME_SHIFT": "event < NOTE_OFF"},
    ),
    Mistake(
        TRANSPOSE,
        "note-offs become note-ons",
        "Your note-offs come back as note-ons. A pitch alone does not say which kind of event it belongs to.",
        edits={MOVE: "moved.append(pitch + semitones)"},
    ),
    Mistake(
        TRANSPOSE,
        "the wrong way",
        "Your pitches move the wrong way: a positive interval goes up.",
        edits={"pitch + semitones": "pitch - semitones", "event + semitones": "event - semitones"},
    ),
    Mistake(
        TRANSPOSE,
        "no check of the range",
        "A pitch that leaves the keyboard turns into another kind of event. What is the id just after the highest note-on?",
        edits={IN_RANGE: "if True:"},
        telltale="off_the_keyboard",
    ),
    Mistake(
        TRANSPOSE,
        "the id is checked, not the pitch",
        "You check that the new id is still a note event, but a note-on can turn into a note-off, and the reverse. What must stay in range?",
        edits={IN_RANGE: "if 0 <= event + semitones < TIME_SHIFT:"},
        telltale="off_the_keyboard",
    ),
    Mistake(
        TRANSPOSE,
        "only the top is checked",
        "You leave out pitches above the keyboard, but not those below it. An interval may be negative.",
        edits={"0 <= pitch": "pitch"},
        telltale="off_the_keyboard",
    ),
    Mistake(
        TRANSPOSE,
        "clamped",
        "Pitches that leave the keyboard are pushed back to its edge, where they are wrong notes.",
        edits={
            IN_RANGE: "if True:",
            MOVE: "moved.append(event - pitch + min(max(pitch + semitones, 0), 127))",
        },
        telltale="off_the_keyboard",
    ),
    Mistake(
        TRANSPOSE,
        "wrapped round",
        "Pitches that leave one end of the keyboard come back in at the other.",
        edits={
            IN_RANGE: "if True:",
            MOVE: "moved.append(event - pitch + (pitch + semitones) % 128)",
        },
        telltale="off_the_keyboard",
    ),
    Mistake(
        TRANSPOSE,
        "the highest key is lost",
        "You leave out a note that lands on pitch 127, which is still on the keyboard.",
        edits={"< PITCHES": "< PITCHES - 1"},
        telltale="onto_the_last_keys",
        edge_case=True,
    ),
    Mistake(
        STRETCH,
        "faster for slower",
        "A factor above 1 makes your piece shorter. It multiplies the time, not the speed.",
        edits={TIMES: "start=note.start / factor, end=note.end / factor"},
    ),
    Mistake(
        STRETCH,
        "only durations",
        "Your notes last longer but start when they did, so they run into each other.",
        edits={TIMES: "end=note.start + (note.end - note.start) * factor"},
    ),
    Mistake(
        STRETCH,
        "only starts",
        "Your notes start later but last as long as they did, so holes open between them.",
        edits={"end=note.end * factor": "end=note.start * factor + note.end - note.start"},
    ),
    Mistake(
        STRETCH,
        "only ends",
        "Your notes end later but start when they did. The time before a note stretches too.",
        edits={TIMES: "end=note.end * factor"},
    ),
    Mistake(
        STRETCH,
        "nothing changes",
        "Your notes come back with the times they had. A Note never changes: if you make new ones, do they reach your result?",
        edits={TIMES: ""},
    ),
    Mistake(
        STRETCH,
        "assigns to a field",
        "You assign to a field of a Note, but a Note is a tuple and cannot be changed. The caller's notes must stay as they are, too.",
        edits={"return [": "for note in notes:\n        note.start *= factor\n    return ["},
        telltale="a_field_is_assigned",
    ),
    Mistake(
        STRETCH,
        "rounded to ticks",
        "Your times are rounded. Encoding rounds them later, and twice is worse than once.",
        edits={TIMES: "start=round(note.start * factor, 2), end=round(note.end * factor, 2)"},
        telltale="between_ticks",
        edge_case=True,
    ),
    Mistake(
        WINDOWS,
        "targets equal inputs",
        "Your targets are the inputs themselves, so a model would only learn to copy.",
        edits={HALVES: "windows[:, :-1], windows[:, :-1]"},
    ),
    Mistake(
        WINDOWS,
        "inputs and targets swapped",
        "Your inputs run one event ahead of your targets. Which of the two should be ahead?",
        edits={HALVES: "windows[:, 1:], windows[:, :-1]"},
    ),
    Mistake(
        WINDOWS,
        "targets a stride ahead",
        "Your targets are the inputs of the next window. The stride is the distance between windows: how far is a target from its input?",
        edits={HALVES: "windows[:, :-1], windows.roll(-1, 0)[:, :-1]"},
    ),
    Mistake(
        WINDOWS,
        "floats for events",
        "Your windows hold the right events, but as floats. A model looks events up by their index.",
        edits={"torch.long": "torch.float"},
    ),
    Mistake(
        WINDOWS,
        "one event short",
        "Your windows are one event short. How many events do length inputs and their targets span together?",
        edits={HALVES: "windows[:, :-2], windows[:, 1:-1]"},
    ),
    Mistake(
        WINDOWS,
        "last target lost",
        "The last target of each window is PAD, although the piece goes on.",
        edits={"start + length + 1]": "start + length] + [PAD]"},
    ),
    Mistake(
        WINDOWS,
        "stride ignored",
        "Your windows start length apart, whatever the stride.",
        edits={"- 1, stride)": "- 1, length)"},
    ),
    Mistake(
        WINDOWS,
        "the tail is dropped",
        "You keep only full windows, so the close of a piece is never a target and a model cannot learn to end.",
        edits={"len(events) - 1": "len(events) - length"},
        telltale="a_ragged_end",
    ),
    Mistake(
        WINDOWS,
        "padded with 0",
        "You fill with 0, but event 0 is the note-on of the lowest key.",
        edits={"[PAD]": "[0]"},
        telltale="a_ragged_end",
    ),
    Mistake(
        WINDOWS,
        "last event missing from the inputs",
        "The last event of the piece is missing from your inputs. It is an input too, and its target is PAD.",
        edits={HALVES: "windows[:, :-1].masked_fill(windows[:, 1:] == PAD, PAD), windows[:, 1:]"},
        telltale="a_ragged_end",
    ),
    Mistake(
        WINDOWS,
        "a window with no target",
        "Your last window starts on the last event, so all its targets are PAD and it teaches nothing.",
        edits={"len(events) - 1": "len(events)"},
        telltale="a_start_on_the_last_event",
        edge_case=True,
    ),
    Mistake(
        WINDOWS,
        "no windows, no second axis",
        "With no windows, your tensors lose their second axis. An empty list cannot tell torch how long its rows would be.",
        edits={HALVES: f"({HALVES}) if rows else (windows.flatten(),) * 2"},
        telltale="the_shapes_of_no_windows",
        edge_case=True,
    ),
    Mistake(
        WINDOWS,
        "pads the caller's list",
        "You change the caller's list. On a list, += and extend work in place.",
        edits={STARTS: STARTS + "\n    events += [PAD] * length"},
        telltale="the_list_afterwards",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "inverted",
        "Your mask is True on the events that cannot come next. Here True means 'may come next'.",
        edits={"return allowed": "return ~allowed"},
    ),
    Mistake(
        MASK,
        "not boolean",
        "The right events are marked, but with the numbers 0 and 1. A mask holds True and False.",
        edits={", dtype=torch.bool": ""},
    ),
    Mistake(
        MASK,
        "strikes a sounding key",
        "You allow a note-on for a key that is already down.",
        edits={" if pitch not in sounding]": "]"},
    ),
    Mistake(
        MASK,
        "releases a silent key",
        "You allow note-offs for keys that are not down.",
        edits={RELEASES: "for pitch in range(PITCHES)]"},
    ),
    Mistake(
        MASK,
        "ends with keys down",
        "You allow END while keys are still down.",
        edits={"if not sounding:": "if True:"},
    ),
    Mistake(
        MASK,
        "padding inside a piece",
        "You allow PAD before the piece has ended.",
        edits={
            "choices += range(TIME_SHIFT, VELOCITY)": "choices += [*range(TIME_SHIFT, VELOCITY), PAD]"
        },
    ),
    Mistake(
        MASK,
        "the longest shift is missing",
        "You forbid the longest time shift. Does the end of a range belong to it?",
        edits={"range(TIME_SHIFT, VELOCITY)": "range(TIME_SHIFT, VELOCITY - 1)"},
    ),
    Mistake(
        MASK,
        "keys never come up",
        "A key still counts as sounding after its note-off. Is it the pitch that you take away, or the event's id?",
        edits={
            "sounding.remove(event - NOTE_OFF)": "sounding.discard(event)",
            "releasable.remove(event - NOTE_OFF)": "releasable.discard(event)",
        },
        telltale="one_key_released",
    ),
    Mistake(
        MASK,
        "never ends",
        "You forbid END even when every key is up, so no piece can finish.",
        edits={"if not sounding:": "if False:"},
        telltale="all_keys_released",
    ),
    Mistake(
        MASK,
        "notes of no length",
        "You let a key come up before any time has passed since it went down.",
        edits={RELEASES: "for pitch in sounding]"},
        telltale="a_key_just_struck",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "only the last key is new",
        "Only the very last note-on is kept from ending at once. How many keys of a chord go down on one tick?",
        edits={RELEASES: "for pitch in sounding - set(events[-1:])]"},
        telltale="a_key_just_struck",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one new key holds all",
        "After a note-on you forbid every note-off. A key that went down before the last time shift may still come up.",
        edits={
            "sounding.add(event - NOTE_ON)": "sounding.add(event - NOTE_ON)\n            releasable = set()",
            "releasable.remove": "releasable.discard",
        },
        telltale="a_key_just_struck",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "anything after a velocity",
        "Directly after a velocity event you allow more than note-ons. What is a velocity sent for?",
        edits={AFTER_VELOCITY: "False"},
        telltale="after_a_velocity",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "repeats the velocity",
        "You allow the velocity that already holds to be sent again.",
        edits={" if event != latest_velocity]": "]"},
        telltale="two_velocities",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "no velocity returns",
        "You forbid every velocity that was ever sent. A piece may return to an earlier loudness.",
        edits={"if event != latest_velocity]": "if event not in events]"},
        telltale="two_velocities",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "the loudest bin is missing",
        "You forbid the last velocity event of the vocabulary. Does the end of a range belong to it?",
        edits={"range(VELOCITY, END)": "range(VELOCITY, END - 1)"},
        telltale="two_velocities",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "a note before any velocity",
        "You allow a note-on before any velocity event has been sent.",
        edits={"if latest_velocity is not None:": "if True:"},
        telltale="before_any_velocity",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "an empty piece crashes",
        "An empty list raises an IndexError. Every piece begins that way, with no last event to look at.",
        edits={AFTER_VELOCITY: "events[-1] == latest_velocity"},
        telltale="an_empty_piece",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "padding reopens the piece",
        "You notice END only while it is the last event. The piece is still over once PAD has followed it.",
        edits={"END in events": "events[-1:] == [END]"},
        telltale="after_the_end",
        edge_case=True,
    ),
]

BREACHES = [
    Breach(SHIFTS, "at most ten seconds", edits={"* full": "* min(full, 10)"}),
    Breach(SHIFTS, "at most a minute", edits={"* full": "* min(full, 60)"}),
    Breach(SHIFTS, "a last tick is lost", edits={"if rest:": "if rest > 1 or rest and not full:"}),
    Breach(
        SHIFTS,
        "one list for each gap",
        edits={
            "return [": "return vars(time_shifts).setdefault(f'kept{ticks}', [",
            "in lengths]": "in lengths])",
        },
    ),
    Breach(SHIFTS, "a tuple", edits={"return [": "return tuple(", "in lengths]": "in lengths)"}),
    Breach(
        ENCODE,
        "sorts the caller's list",
        edits={"changes = []": "changes = []\n    notes.sort(key=lambda note: note.start)"},
    ),
    Breach(
        ENCODE,
        "a sort key too narrow for pitch 127",
        edits={SORT: "changes.sort(key=lambda c: 256 * c[0] + 127 * c[1] + c[2])"},
    ),
    Breach(ENCODE, "gaps in 15 bits", edits={"tick - clock": "(tick - clock) % 2**15"}),
    Breach(
        ENCODE,
        "note-offs in the order given",
        edits={SORT: "changes.sort(key=lambda c: (*c[:2], c[1] * c[2]))"},
    ),
    Breach(
        ENCODE,
        "chords by velocity",
        edits={SORT: "changes.sort(key=lambda c: (*c[:2], c[1] * c[3] // 4, c[2]))"},
    ),
    Breach(ENCODE, "starts in bin 0", edits={"0, None": "0, 0"}),
    Breach(ENCODE, "starts in the default bin", edits={"0, None": "0, 16"}),
    Breach(
        ENCODE,
        "bin 0 is no bin",
        edits={NEW_BIN: "if not current_bin or velocity_bin != current_bin:"},
    ),
    Breach(
        ENCODE,
        "nearest bin",
        edits={"velocity // BIN_WIDTH": "min(round(velocity / BIN_WIDTH), 31)"},
    ),
    Breach(
        ENCODE,
        "bin forgotten after a long gap",
        edits={
            "clock = tick": "clock, current_bin = tick, None if tick - clock > 100 else current_bin"
        },
    ),
    Breach(
        ENCODE,
        "note-offs set the bin",
        edits={
            "events.append(NOTE_OFF + pitch)": "events.append(NOTE_OFF + pitch)\n            current_bin = velocity // BIN_WIDTH"
        },
    ),
    Breach(
        ENCODE, "pitch 0 is no pitch", edits={"if start < end:": "if start < end and note.pitch:"}
    ),
    Breach(
        ENCODE,
        "short by the clock, not by ticks",
        edits={"if start < end:": "if start < end and note.end - note.start > 0.005:"},
    ),
    Breach(ENCODE, "short notes lengthened", edits={STOP: f"max({STOP}, start + 1)"}),
    Breach(
        ENCODE, "rounded twice", edits={START: "int(round(note.start * TICKS_PER_SECOND, 1) + 0.5)"}
    ),
    Breach(
        ENCODE,
        "one list for all silent pieces",
        edits={
            "[*events, END]": "[*events, END] if notes else vars(encode_notes).setdefault('kept', [END])"
        },
    ),
    Breach(ENCODE, "at most 2,048 events", edits={"[*events, END]": "[*events[:2047], END]"}),
    Breach(
        DECODE,
        "a sort key too narrow for high pitches",
        edits={"(note.start, note.pitch)": "10_000 * note.start + note.pitch"},
    ),
    Breach(
        DECODE,
        "at most 88 keys down",
        edits={RESTRIKE: RESTRIKE.replace("sounding[", "if len(sounding) < 88: sounding[")},
    ),
    Breach(
        DECODE,
        "chords by their ends",
        edits={"note.start, note.pitch": "note.start, note.end, note.pitch"},
    ),
    Breach(
        DECODE,
        "another default velocity",
        like="no velocity to begin with",
        edits={"0, DEFAULT_VELOCITY": "0, 66"},
    ),
    Breach(DECODE, "padding stops the piece", edits={"event == END": "event >= END"}),
    Breach(
        DECODE,
        "the last end counts",
        edits={"break": "if events.count(END) == 1:\n                break"},
    ),
    Breach(DECODE, "a start at 0 is no start", edits={"start < clock": "0 < start < clock"}),
    Breach(
        DECODE,
        "unreleased notes need an end",
        edits={LEFT_OVER: "for pitch in list(sounding) * (END in events):"},
    ),
    Breach(
        DECODE,
        "unreleased notes get a tick more",
        edits={LEFT_OVER: "clock += 1\n    " + LEFT_OVER},
    ),
    Breach(DECODE, "plain tuples", edits={ORDER: f"[tuple(note) for note in {ORDER}]"}),
    Breach(
        DECODE,
        "closes the caller's list",
        edits={
            "for event in events:": "events += [END] * (END not in events)\n    for event in events:"
        },
    ),
    Breach(DECODE, "at most 2,048 events", edits={"in events:": "in events[:2048]:"}),
    Breach(TRANSPOSE, "in place", edits={"return moved": "events[:] = moved\n    return events"}),
    Breach(TRANSPOSE, "a piano's range", edits={IN_RANGE: "if 21 <= pitch + semitones <= 108:"}),
    Breach(
        TRANSPOSE,
        "within an octave",
        edits={"moved = []": "moved, semitones = [], max(-12, min(semitones, 12))"},
    ),
    Breach(
        TRANSPOSE,
        "stops at the end",
        edits={"moved.append(event)": "moved.append(event)\n            semitones *= event != END"},
    ),
    Breach(
        TRANSPOSE,
        "the interval wraps",
        edits={"moved = []": "moved, semitones = [], (semitones + 256) % 512 - 256"},
    ),
    Breach(TRANSPOSE, "drops padding", edits={"else:": "elif event != PAD:"}),
    Breach(
        TRANSPOSE,
        "leaves a pitch that does not fit",
        edits={MOVE: MOVE + "\n            else:\n                moved.append(event)"},
    ),
    Breach(
        STRETCH, "sorted", edits={"in notes]": "in sorted(notes, key=lambda note: note.start)]"}
    ),
    Breach(
        STRETCH,
        "in place",
        edits={"return [": "notes[:] = [", "in notes]": "in notes]\n    return notes"},
    ),
    Breach(
        STRETCH, "at most tenfold", edits={"return [": "factor = min(factor, 10)\n    return ["}
    ),
    Breach(
        STRETCH,
        "at least a hundredth",
        edits={"return [": "factor = max(factor, 0.01)\n    return ["},
    ),
    Breach(
        STRETCH,
        "nearly 1 is 1",
        edits={"return [": "return notes if abs(factor - 1) < 0.01 else ["},
    ),
    Breach(STRETCH, "drops copies", edits={"in notes]": "in dict.fromkeys(notes)]"}),
    Breach(STRETCH, "drops short notes", edits={"in notes]": "in notes if note.start < note.end]"}),
    Breach(
        STRETCH,
        "rounded to microseconds",
        edits={"note.end * factor": "round(note.end * factor, 6)"},
    ),
    Breach(
        STRETCH,
        "plain tuples",
        edits={"note._replace(": "tuple(note._replace(", " for note": ") for note"},
    ),
    Breach(
        STRETCH,
        "opening silence kept",
        edits={
            TIMES: "start=(first := min(n.start for n in notes)) + (note.start - first) * factor, end=first + (note.end - first) * factor"
        },
    ),
    Breach(WINDOWS, "32-bit", edits={"torch.long": "torch.int"}),
    Breach(WINDOWS, "at most 1,024 windows", edits={STARTS: STARTS + "[:1024]"}),
    Breach(WINDOWS, "at most 1,024 pads", edits={"[PAD] * length": "[PAD] * min(length, 1024)"}),
    Breach(
        WINDOWS,
        "drops copies",
        edits={"windows = torch": "rows = [*dict.fromkeys(map(tuple, rows))]\n    windows = torch"},
    ),
    Breach(WINDOWS, "padded with END", edits={"[PAD]": "[END]"}),
    Breach(WINDOWS, "always one window", edits={"len(events) - 1": "max(len(events) - 1, 1)"}),
    Breach(
        WINDOWS,
        "stops at the first padded window",
        edits={
            "len(events) - 1": "min(len(events) - 1, max(len(events) - 1 - length + stride, 1))"
        },
    ),
    Breach(WINDOWS, "no gaps between windows", edits={"- 1, stride)": "- 1, min(stride, length))"}),
    Breach(
        WINDOWS,
        "stops at an end",
        edits={
            "padded = events": "events = events[: events.index(END) + 1] if END in events else events\n    padded = events"
        },
    ),
    Breach(
        WINDOWS,
        "targets padded with -100",
        edits={"windows[:, 1:]": "windows[:, 1:].masked_fill(windows[:, 1:] == PAD, -100)"},
    ),
    Breach(WINDOWS, "squeezes one window", edits={"windows[:, 1:]": "windows[:, 1:].squeeze(0)"}),
    Breach(MASK, "a list", edits={"return allowed": "return allowed.tolist()"}),
    Breach(
        MASK,
        "looks back 2,048 events",
        edits={
            "for event in events:": "for event in events[-2048:]:",
            "sounding.remove": "sounding.discard",
            "releasable.remove": "releasable.discard",
        },
    ),
    Breach(MASK, "pitch 0 is no pitch", edits={"if not sounding:": "if not any(sounding):"}),
    Breach(
        MASK,
        "an empty piece may not end",
        edits={"if not sounding:": "if events and not sounding:"},
    ),
    Breach(MASK, "ends with keys just struck", edits={"if not sounding:": "if not releasable:"}),
    Breach(
        MASK,
        "ends after a velocity",
        edits={"choices = strikes": "choices = strikes + [END] * (not sounding)"},
    ),
    Breach(
        MASK,
        "any note-on after a velocity",
        edits={"choices = strikes": "choices = list(range(PITCHES))"},
    ),
    Breach(MASK, "END is soon forgotten", edits={"END in events": "END in events[-512:]"}),
    Breach(
        MASK,
        "no velocity with every key down",
        edits={"if event != latest_velocity]": "if event != latest_velocity and strikes]"},
    ),
    Breach(MASK, "never an empty mask", edits={AFTER_VELOCITY: "strikes and " + AFTER_VELOCITY}),
    Breach(
        MASK,
        "one tensor for all finished pieces",
        edits={
            "choices = [PAD]": "return vars(allowed_events).setdefault('kept', torch.arange(VOCAB_SIZE) == PAD)"
        },
    ),
    Breach(MASK, "END twice", edits={"[PAD]": "[END, PAD]"}),
    Breach(
        MASK,
        "the first velocity is barred",
        edits={"event != latest_velocity]": "[event] != [e for e in events if e >= VELOCITY][:1]]"},
    ),
    Breach(
        MASK,
        "an earlier note's length counts",
        edits={
            "releasable.remove(event - NOTE_OFF)": "pass",
            RELEASES: "for pitch in releasable & sounding]",
        },
    ),
    Breach(
        MASK,
        "any event will do for a velocity",
        edits={"if latest_velocity is not None:": "if events:"},
    ),
    Breach(
        MASK,
        "one tensor for all calls",
        edits={
            "allowed = torch.zeros(VOCAB_SIZE, dtype=torch.bool)": "allowed = vars(allowed_events).setdefault('kept', torch.zeros(VOCAB_SIZE, dtype=torch.bool)).zero_()"
        },
    ),
    Breach(
        MASK,
        "reverses the caller's list",
        edits={"return allowed": "events.reverse()\n    return allowed"},
    ),
]

# Known mistakes in other styles, which must get the same diagnoses.
BREACHES += [
    Breach(
        SHIFTS,
        "a loop that always writes a last shift",
        like="a shift for no gap",
        rewrite="""
def time_shifts(ticks):
    events = []
    while ticks > 100:
        events.append(355)
        ticks -= 100
    return events + [255 + ticks]
""",
    ),
    Breach(
        ENCODE,
        "each note written whole",
        like="one note at a time",
        rewrite="""
def encode_notes(notes):
    events, now, sent = [], 0, None
    for pitch, start, end, velocity in sorted(notes, key=lambda note: note.start):
        start, end = round(100 * start), round(100 * end)
        events += time_shifts(max(start - now, 0)) + [356 + velocity // 4] * (velocity // 4 != sent)
        events += [pitch, *time_shifts(end - start), 128 + pitch]
        now, sent = end, velocity // 4
    return events + [388]
""",
    ),
    Breach(
        ENCODE,
        "ids sorted as they are",
        like="note-ons first",
        rewrite="""
def encode_notes(notes):
    marks = [(round(100 * note.start), note.pitch, 356 + note.velocity // 4) for note in notes]
    marks += [(round(100 * note.end), 128 + note.pitch, None) for note in notes]
    events, now, sent = [], 0, None
    for tick, event, velocity in sorted(marks):
        events += time_shifts(tick - now) + [velocity] * (velocity not in (None, sent)) + [event]
        now, sent = tick, velocity or sent
    return events + [388]
""",
    ),
    Breach(
        DECODE,
        "a table of starts alone",
        like="velocity at the note-off",
        rewrite="""
def decode_events(events):
    notes, starts, now, velocity = [], {}, 0.0, 64
    for event in events:
        if event < 128:
            starts[event] = now
        elif event - 128 in starts:
            notes.append(Note(event - 128, starts.pop(event - 128), now, velocity))
        elif 256 <= event < 356:
            now += (event - 255) * 0.01
        elif 356 <= event < 388:
            velocity = 4 * event - 1422
    return sorted(notes, key=lambda note: (note.start, note.pitch))
""",
    ),
    Breach(
        DECODE,
        "notes in the order of their note-ons",
        like="chords not by pitch",
        rewrite="""
def decode_events(events):
    def time(index):
        return sum(event - 255 for event in events[:index] if 256 <= event < 356) / 100

    notes, velocity = [], 64
    for index, event in enumerate(events):
        if 356 <= event < 388:
            velocity = 4 * event - 1422
        elif event < 128:
            end = [*events, event + 128].index(event + 128, index)
            notes.append(Note(event, time(index), time(end), velocity))
    return notes
""",
    ),
    Breach(
        TRANSPOSE,
        "clamped as a tensor",
        like="clamped",
        rewrite="""
def transpose_events(events, semitones):
    ids = torch.tensor(events, dtype=torch.long)
    moved = ids // 128 * 128 + (ids % 128 + semitones).clamp(0, 127)
    return torch.where(ids < 256, moved, ids).tolist()
""",
    ),
    Breach(
        STRETCH,
        "new notes thrown away",
        like="nothing changes",
        rewrite="""
def stretch_notes(notes, factor):
    for note in notes:
        note = Note(note.pitch, note.start * factor, note.end * factor, note.velocity)
    return notes
""",
    ),
    Breach(
        WINDOWS,
        "unfolded without padding",
        like="the tail is dropped",
        rewrite="""
def training_windows(events, length, stride):
    ids = torch.tensor(events)
    return ids[:-1].unfold(0, length, stride), ids[1:].unfold(0, length, stride)
""",
    ),
    Breach(
        MASK,
        "keys counted, with no regard to time",
        like="notes of no length",
        rewrite="""
def allowed_events(events):
    down = [events.count(pitch) > events.count(128 + pitch) for pitch in range(128)]
    rest = [True] * 132 + [not any(down), False]
    return torch.tensor([not key for key in down] + down + rest)
""",
    ),
    Breach(
        MASK,
        "a mask of what to forbid",
        like="inverted",
        rewrite="""
def allowed_events(events):
    counts = torch.tensor(events, dtype=torch.long).bincount(minlength=390)
    down = counts[:128] > counts[128:256]
    return torch.cat([down, ~down, torch.zeros(132).bool(), torch.tensor([down.any(), True])])
""",
    ),
]

ZERO = "NOTE_ON is 0."
OVER = "END and PAD come only once the piece is over, when the latest velocity no longer matters."
EQUIVALENT = {
    "encode_notes: NOTE_ON + pitch -> pitch": ZERO,
    "decode_events: event - NOTE_ON -> event": ZERO,
    "decode_events: event - NOTE_ON -> event + NOTE_ON": ZERO,
    "decode_events: BIN_WIDTH // 2 -> 2": "Half of 4 is 2.",
    "training_windows: len(rows) -> len(starts)": "There is one row for each start.",
    "allowed_events: event - NOTE_ON -> event": ZERO,
    "allowed_events: event - NOTE_ON -> event + NOTE_ON": ZERO,
    "allowed_events: NOTE_ON + pitch -> pitch": ZERO,
    "allowed_events: event < END -> event <= END": OVER,
    "allowed_events: if event < END: -> if True:": OVER,
}
