"""Your pieces, batches and masks against the real tokenizers of BERT, RoBERTa, T5 and GPT-2."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from headwork.errors import UserError
from headwork.files import read_text
from headwork.labs import Lab

T = TypeVar("T")

MODELS = {  # each one's title, its name on the hub, and a token that only its vocabulary has
    "bert": ("BERT", "google-bert/bert-base-uncased", "[CLS]"),
    "roberta": ("RoBERTa", "FacebookAI/roberta-base", "<mask>"),
    "t5": ("T5", "google-t5/t5-small", "<extra_id_0>"),
    "gpt2": ("GPT-2", "distilbert/distilgpt2", "Ġthe"),
}
EXAMPLE = "The studious student graduated with honors."
LINES = [
    EXAMPLE,
    "Yes.",
    "Tokenization is unglamorous, but nothing works without it.",
    "Zoë ordered a crème brûlée at the café in São Paulo.",
    "It cost $1,234.56 on 2019-07-04, didn't it?",
    "She writes C# by day and #poetry by night.",
    "Pneumonoultramicroscopicsilicovolcanoconiosis is hard to spell.",
    "東京 means 'eastern capital'.",
    "Well done 🎉",
    "Der Donaudampfschifffahrtskapitän trinkt Tee.",
    "Кошка спит на окне.",
    "The sample read " + "GATTACA" * 16 + ".",
]
PICTURED = ["The studious student graduated.", "Well done!", "Embeddings."]
BATCH_SIZE = 32
COMPARED_AT_ONCE = 8  # lines; the side of the padding changes from one batch to the next
MAX_CHARS = 10_000  # of one line, since the longest line sets the size of its whole batch
RESULTS = ("input_ids", "attention_mask", "special_tokens_mask")
BLUE, ORANGE, GREY = "#dbe7fa", "#fde7cf", "#eceef1"


@dataclass(frozen=True)
class Real:
    """One of the real tokenizers."""

    model: str
    title: str
    tokenizer: Any
    vocab: dict[str, int]

    def cut(self, lines: list[str]) -> list[list[str]]:
        rows = self.tokenizer(lines, add_special_tokens=False).input_ids
        return [self.tokenizer.convert_ids_to_tokens(row) for row in rows]

    def words(self, line: str) -> list[str]:
        """The step before WordPiece."""
        backend = self.tokenizer.backend_tokenizer
        spans = backend.pre_tokenizer.pre_tokenize_str(backend.normalizer.normalize_str(line))
        return [word for word, _ in spans]


class Tally:
    """Counts the agreements of each kind, and keeps the first disagreement to show."""

    def __init__(self) -> None:
        self.counts: dict[str, dict[str, int]] = {}
        self.first_miss = ""

    def compare(self, what: str, line: str, yours: object, real: object) -> None:
        count = self.counts.setdefault(what, {"agree": 0, "of": 0})
        count["of"] += 1
        count["agree"] += yours == real
        if yours != real and not self.first_miss:
            self.first_miss = (
                f"The first difference is in {what}, for {line[:80]!r}; run headwork check.\n"
                f"  yours: {yours!s:.300}\n  real:  {real!s:.300}"
            )


def run(lab: Lab) -> None:
    lines = chosen_lines(lab)
    reals = {model: load(lab, model) for model in MODELS}
    show_the_example(lab, reals)

    lab.heading(f"Your code against the real tokenizers, on {len(lines):,} lines")
    tally, cuts = Tally(), {}
    for model, real in reals.items():
        lab.say(f"Comparing with {real.title}...")
        cuts[model] = real.cut(lines)
        if model == "bert":
            compare_pieces(lab, tally, real, lines, cuts[model])
        compare_batches(lab, tally, real, lines, cuts[model])
    rows = [(what, f"{n['agree']:,} of {n['of']:,}") for what, n in tally.counts.items()]
    lab.table(["compared", "agree"], rows)
    lab.say(tally.first_miss or "They agree everywhere.")
    lab.record(lines=len(lines), agreement=tally.counts)

    show_the_costs(lab, reals, lines, cuts)
    draw_batches(lab, reals)


def read_lines(lab: Lab) -> list[str]:
    if lab.data is None:
        return LINES
    text = read_text(lab.data)
    if "\0" in text:
        raise UserError(f"{lab.data} is not plain text; save it as a UTF-8 text file.")
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if not lines:
        raise UserError(f"{lab.data} holds no text; write a sentence on each line.")
    return lines


def chosen_lines(lab: Lab) -> list[str]:
    everything = read_lines(lab)
    lines = everything[: lab.sized(tiny=50, small=5_000, full=len(everything))]
    if len(lines) < len(everything):
        lab.say(
            f"Taking the first {len(lines):,} of {len(everything):,} lines; --size full takes all."
        )
    if long := sum(len(line) > MAX_CHARS for line in lines):
        lab.say(f"Lines cut short at {MAX_CHARS:,} characters: {long:,}.")
    return [line[:MAX_CHARS] for line in lines]


def load(lab: Lab, model: str) -> Real:
    from transformers import AutoTokenizer

    title, name, own_token = MODELS[model]
    lab.say(f"Loading the tokenizer of {title}...")
    # With this option, a "[SEP]" that someone typed is cut up like any other text.
    tokenizer = lab.pretrained(AutoTokenizer, name, split_special_tokens=True)
    vocab = tokenizer.get_vocab()
    if own_token not in vocab:
        folders = ", ".join(name.rpartition("/")[2] for _, name, _ in MODELS.values())
        raise UserError(
            f"{lab.model or name} has no tokenizer for {title}; "
            f"give --model a folder with the subfolders {folders}."
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return Real(model, title, tokenizer, vocab)


def show_the_example(lab: Lab, reals: dict[str, Real]) -> None:
    lab.heading(EXAMPLE)
    bert, entries = reals["bert"], set(reals["bert"].vocab)
    pieces = [piece for word in bert.words(EXAMPLE) for piece in lab.impl.wordpiece(word, entries)]
    framed, rows = {}, []
    for model, real in reals.items():
        tokens = pieces if real is bert else real.cut([EXAMPLE])[0]
        framed[model] = lab.impl.add_special_tokens(model, list(tokens))
        lab.say(f"{real.title:<8} {spaced(framed[model])}")
        pair = lab.impl.add_special_tokens(model, ["A"], ["B"])
        start = spaced(lab.impl.decoder_prompt(model, [])) if model in ("t5", "gpt2") else ""
        rows.append((real.title, spaced(pair), start or "no decoder"))
    lab.say("BERT's pieces are yours. The others come from the real tokenizers, and mark a space")
    lab.say("with Ġ or ▁ where BERT marks its absence with ##. All the special tokens are yours.")
    lab.table(["model", "a pair", "decoding with no opening starts from"], rows)
    lab.record(example=framed)


def compare_pieces(
    lab: Lab, tally: Tally, bert: Real, lines: list[str], cuts: list[list[str]]
) -> None:
    from tokenizers.decoders import WordPiece

    entries, decoder = set(bert.vocab), WordPiece(cleanup=False)
    split = functools.cache(lambda word: lab.impl.wordpiece(word, entries))
    sample = []
    for line, real in zip(lines, cuts, strict=True):
        yours = [piece for word in bert.words(line) for piece in split(word)]
        tally.compare("BERT: pieces", line, yours, real)
        joined = lab.impl.join_pieces(list(real))
        tally.compare("BERT: words joined again", line, joined, decoder.decode(real).split())
        sample.append(spaced(yours) + "\n")
    lab.save("pieces.txt", "".join(sample))


def compare_batches(
    lab: Lab, tally: Tally, real: Real, lines: list[str], cuts: list[list[str]]
) -> None:
    # The real special mask marks only what was added. It differs from ours for a text that holds a
    # special token, which T5 can make out of typed characters.
    marks = {real.tokenizer.eos_token, real.tokenizer.pad_token}
    examples = [pair for pair in zip(lines, cuts, strict=True) if marks.isdisjoint(pair[1])]
    if left_out := len(lines) - len(examples):
        lab.say(f"Lines left out because they spell one of its special tokens: {left_out:,}.")
    for number, batch in enumerate(batches(examples, COMPARED_AT_ONCE)):
        texts, firsts = [line for line, _ in batch], [tokens for _, tokens in batch]
        kinds = ("texts", None, None), ("pairs", firsts[::-1], texts[::-1])
        sides = ("left", "right") if number % 2 else ("right", "left")
        for (kind, seconds, partners), side in zip(kinds, sides, strict=True):
            yours = lab.impl.make_batch(real.model, real.vocab, firsts, seconds, side)
            theirs = real.tokenizer(
                texts, partners, padding=True, padding_side=side, return_special_tokens_mask=True
            )
            parts = [torch.as_tensor(part).tolist() for part in yours]
            for row, line in enumerate(texts):
                tally.compare(
                    f"{real.title}: ids and masks of {kind}",
                    line,
                    [part[row : row + 1] for part in parts],
                    [theirs[name][row : row + 1] for name in RESULTS],
                )
            if kind == "texts" and real.model != "gpt2":
                compare_ends(lab, tally, real, texts, theirs)


def compare_ends(lab: Lab, tally: Tally, real: Real, texts: list[str], theirs: Any) -> None:
    """A single text is closed by one end token, so both ways of finding its end must meet there."""
    closing = real.tokenizer("").input_ids[-1]
    by_mask = lab.impl.last_real_positions(torch.tensor(theirs.attention_mask).bool())
    by_token = lab.impl.sentence_ends(torch.tensor(theirs.input_ids), closing)
    found = [torch.as_tensor(ends).long().flatten().tolist() for ends in (by_mask, by_token)]
    for row, (line, ids) in enumerate(zip(texts, theirs.input_ids, strict=True)):
        there = [ids[end : end + 1] for ends in found for end in ends[row : row + 1]]
        tally.compare(f"{real.title}: the id at the end", line, there, [[closing]] * 2)


def show_the_costs(
    lab: Lab, reals: dict[str, Real], lines: list[str], cuts: dict[str, list[list[str]]]
) -> None:
    lab.heading(f"What this text costs, and how much of a batch of {BATCH_SIZE} is padding")
    words = sum(len(line.split()) for line in lines)
    costs, rows = {}, []
    for model, real in reals.items():
        texts = cuts[model]
        tokens = sum(map(len, texts))
        unknown = sum(text.count(real.tokenizer.unk_token) for text in texts)
        wasted = [padding_share(lab, real, order) for order in (texts, sorted(texts, key=len))]
        costs[model] = {"tokens": tokens, "unknown": unknown, "padding": wasted[0]}
        costs[model]["padding_when_sorted"] = wasted[1]
        shares = [f"{share:.0%}" for share in wasted]
        rows.append((real.title, f"{tokens:,}", f"{tokens / max(words, 1):.2f}", unknown, *shares))
    lab.table(["model", "tokens", "per word", "unknown", "padding", "if sorted by length"], rows)
    lab.record(words=words, costs=costs)


def padding_share(lab: Lab, real: Real, texts: list[list[str]]) -> float:
    made = (lab.impl.make_batch(real.model, real.vocab, batch) for batch in batches(texts))
    is_real = torch.cat([torch.as_tensor(batch[1]).flatten() for batch in made])
    return 1 - is_real.float().mean().item() if len(is_real) else 0.0


def draw_batches(lab: Lab, reals: dict[str, Real]) -> None:
    figure = Figure(figsize=(15, 6.4), layout="constrained")
    panels = figure.subplots(3, 2, gridspec_kw={"wspace": 0.06, "hspace": 0.08})
    sides = {"bert": "right", "gpt2": "left"}
    for column, (model, side) in zip(panels.T, sides.items(), strict=True):
        real = reals[model]
        texts = real.cut(PICTURED)
        if model == "gpt2":
            texts[1].append(real.tokenizer.eos_token)
        made = lab.impl.make_batch(model, real.vocab, texts, None, side)
        ids, attention, special = (torch.as_tensor(part).long() for part in made)
        labels = [
            [f"{real.tokenizer.convert_ids_to_tokens(id_)}\n{id_}" for id_ in row]
            for row in ids.tolist()
        ]
        title = f"{real.title}, padded on the {side}"
        title += " (the middle text has a real end token)" if model == "gpt2" else ""
        draw_cells(column[0], title, labels, attention * (1 + special), [GREY, BLUE, ORANGE])
        for axes, name, mask, colour in (
            (column[1], "Attention mask: may the model look here?", attention, BLUE),
            (column[2], "Special mask: is this something other than text?", special, ORANGE),
        ):
            draw_cells(axes, name, mask.bool().tolist(), mask, [GREY, colour])
    lab.save_figure("padded-batch.png", figure)


def draw_cells(
    axes: Any, title: str, labels: list[list[Any]], kinds: torch.Tensor, colours: list[str]
) -> None:
    palette = ListedColormap(colours)
    axes.pcolormesh(kinds, cmap=palette, vmin=0, vmax=len(colours) - 1, ec="white", lw=3)
    for row, cells in enumerate(labels):
        for column, label in enumerate(cells):
            size = 8 if len(str(label)) > 16 else 9.5
            style = {"ha": "center", "va": "center", "fontsize": size, "parse_math": False}
            axes.text(column + 0.5, row + 0.5, label, **style)
    axes.set_title(title, loc="left")
    axes.invert_yaxis()
    axes.axis("off")


def batches(items: Sequence[T], size: int = BATCH_SIZE) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))


def spaced(tokens: Sequence[object]) -> str:
    return " ".join(map(str, tokens))
