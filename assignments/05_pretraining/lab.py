"""Look at your batches, measure them, and pretrain a tiny BERT on them."""

import itertools
import math
import random
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from headwork.errors import UserError
from headwork.labs import Lab
from library.text import Document, Vocabulary, generated_documents, hold_out, read_documents
from library.training import fit, loss_figure, unigram_loss

NEEDS = ["pack_pair", "mask_tokens", "make_nsp_pairs", "pretraining_loss"]

SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PAD, UNK, CLS, SEP, MASK = range(len(SPECIALS))
IGNORE = -100
SHARD = 64  # documents that are paired up at a time
WORDS, NEXT = "masked words", "next sentence"


class Size(NamedTuple):
    words: int
    length: int
    batch: int
    width: int
    layers: int
    rate: float
    minutes: float
    test_batches: int


TINY = Size(300, length=32, batch=16, width=32, layers=1, rate=1e-2, minutes=0.1, test_batches=8)
SMALL = Size(3000, length=40, batch=24, width=64, layers=2, rate=4e-3, minutes=1.5, test_batches=80)
FULL = Size(
    16000, length=128, batch=64, width=256, layers=4, rate=7e-4, minutes=20, test_batches=80
)


class Batch(NamedTuple):
    original: Tensor
    segments: Tensor
    inputs: Tensor
    labels: Tensor
    nsp_labels: Tensor

    def fates(self) -> dict[str, Tensor]:
        """Where the selected tokens are, by what became of them."""
        selected = self.labels != IGNORE
        masked, kept = self.inputs == MASK, self.inputs == self.original
        return {
            "masked": selected & masked,
            "random": selected & ~masked & ~kept,
            "kept": selected & kept,
        }


class TinyBert(nn.Module):
    """Torch's own encoder with a linear head for each task. The real one is the next assignment."""

    def __init__(self, vocab_size: int, size: Size) -> None:
        super().__init__()
        # One table holds a row for each word, then for each segment, then for each position.
        self.vocab_size = vocab_size
        self.table = nn.Embedding(vocab_size + 2 + size.length, size.width)
        nn.init.normal_(self.table.weight, std=size.width**-0.5)
        layer = nn.TransformerEncoderLayer(
            size.width, 4, 2 * size.width, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(
            layer, size.layers, nn.LayerNorm(size.width), enable_nested_tensor=False
        )
        self.word_head = nn.Linear(size.width, len(self.table.weight))
        self.word_head.weight = self.table.weight  # sharing makes a small text go further
        self.pair_head = nn.Linear(size.width, 2)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The four arguments of ``pretraining_loss``, on the model's device."""
        _, segments, inputs, labels, nsp_labels = (t.to(self.table.weight.device) for t in batch)
        places = torch.arange(inputs.shape[1], device=inputs.device).expand_as(inputs)
        rows = torch.stack([inputs, self.vocab_size + segments, self.vocab_size + 2 + places])
        padding = (batch.original == PAD).to(inputs.device)
        states = self.encoder(self.table(rows).sum(0), src_key_padding_mask=padding)
        # Scoring every word everywhere is the costly part, so keep just enough columns to hold
        # each row's selected positions, in their order.
        skipped = labels == IGNORE
        columns = skipped.int().argsort(dim=1, stable=True)[:, : int((~skipped).sum(1).max()) + 1]
        scores = self.word_head(states.take_along_dim(columns[..., None], 1))
        word_logits = scores[..., : self.vocab_size].contiguous()
        return word_logits, labels.gather(1, columns), self.pair_head(states[:, 0]), nsp_labels


def run(lab: Lab) -> None:
    size = lab.sized(tiny=TINY, small=SMALL, full=FULL)
    documents = read_documents(lab.data) if lab.data else generated_documents(lab.seed, 2000)
    training, held_out = hold_out([each for each in documents if len(each) > 1], lab.seed)
    training += [each for each in documents if len(each) == 1]
    vocabulary = Vocabulary(training, SPECIALS, size.words)
    text = torch.tensor(
        [n for each in training for words in each for n in vocabulary.encode(words)]
    )
    lab.say(
        f"{lab.data or 'Generated stories'}: {len(training):,} documents ({len(text):,} tokens) to "
        f"train on, {len(held_out):,} held out, and a vocabulary of {len(vocabulary):,}."
    )
    lab.record(documents=len(documents), vocabulary=len(vocabulary))
    tests = list(itertools.islice(batches(lab, held_out, vocabulary, size), size.test_batches))
    answers = torch.cat([batch.labels[batch.labels != IGNORE] for batch in tests])
    if not len(answers):
        raise UserError(
            f"No held-out word of {lab.data or 'the stories'} was selected; run headwork check, "
            f"or pass a text whose words recur."
        )
    show_examples(lab, tests[0], vocabulary)
    measure_shares(lab, tests)

    model = TinyBert(len(vocabulary), size).to(lab.device)
    lab.heading(f"Pretraining {sum(p.numel() for p in model.parameters()):,} parameters")
    stream = batches(lab, training, vocabulary, size)

    def batch_losses() -> dict[str, Tensor]:
        return dict(
            zip((WORDS, NEXT), lab.impl.pretraining_loss(*model(next(stream))), strict=True)
        )

    history = fit(lab, model, batch_losses, peak_rate=size.rate, minutes=size.minutes)
    levels = evaluate(lab, model, tests, text[text != UNK])
    lab.save_figure("losses.png", loss_figure(history, levels))
    show_guesses(lab, model, tests[0], vocabulary)


def batches(
    lab: Lab, documents: list[Document], vocabulary: Vocabulary, size: Size
) -> Iterator[Batch]:
    """Your pipeline, without end: pair the sentences, pack each pair, pad, and mask."""
    rng, generator = random.Random(lab.seed), torch.Generator().manual_seed(lab.seed)
    encoded = [[vocabulary.encode(words) for words in document] for document in documents]
    waiting: list[tuple[list[int], list[int], int]] = []
    while True:
        while len(waiting) < size.batch:
            pairs = lab.impl.make_nsp_pairs(rng.sample(encoded, min(SHARD, len(encoded))), rng)
            if not pairs:
                raise UserError("Your make_nsp_pairs gave no examples; run headwork check.")
            waiting += rng.sample(pairs, len(pairs))
        chosen = [waiting.pop() for _ in range(size.batch)]
        packed = [lab.impl.pack_pair(a, b, CLS, SEP, size.length) for a, b, _ in chosen]
        original, segments = (
            pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=PAD)
            for rows in zip(*packed, strict=True)
        )
        special_ids = set(range(len(SPECIALS)))
        inputs, labels = lab.impl.mask_tokens(
            original.clone(), special_ids, MASK, len(vocabulary), generator
        )
        yield Batch(original, segments, inputs, labels, torch.tensor([int(p[2]) for p in chosen]))


def flattened(some: list[Batch]) -> Batch:
    """Batches of different lengths as one long row, in reading order."""
    return Batch(*(torch.cat([t.flatten() for t in field]) for field in zip(*some, strict=True)))


def spell(batch: Batch, row: int, vocabulary: Vocabulary, notes: Iterator[str]) -> str:
    """A row's inputs in words, with the next note beside each selected one."""
    real = batch.original[row] != PAD
    words = vocabulary.words(batch.inputs[row, real].tolist())
    return " ".join(
        word if label == IGNORE else f"‹{word} → {next(notes)}›"
        for word, label in zip(words, batch.labels[row, real].tolist(), strict=True)
    )


def show_examples(lab: Lab, batch: Batch, vocabulary: Vocabulary) -> None:
    lab.heading("Some of your examples: ‹what the model sees → what it must predict›")
    answers = iter(vocabulary.words(batch.labels[batch.labels != IGNORE].tolist()))
    lines = [
        f"{'NotNext' if label else 'IsNext':8}{spell(batch, row, vocabulary, answers)}"
        for row, label in enumerate(batch.nsp_labels.tolist())
    ]
    lab.say("\n".join(lines[:4]))
    lab.save("batch.txt", "\n".join(lines) + "\n")


def measure_shares(lab: Lab, tests: list[Batch]) -> None:
    whole = flattened(tests)
    selected, ordinary = whole.labels != IGNORE, whole.original >= len(SPECIALS)
    fates = whole.fates()
    measured = {
        "selected": ("ordinary tokens", selected[ordinary], 0.15),
        "selected in error": ("special tokens", selected[~ordinary], 0.0),
        "masked": ("selected tokens", fates["masked"][selected], 0.8),
        "random": ("selected tokens", fates["random"][selected], 0.1),
        "kept": ("selected tokens", fates["kept"][selected], 0.1),
        "NotNext": ("pairs", whole.nsp_labels == 1, 0.5),
    }
    shares = {name: flags.float().mean().item() for name, (_, flags, _) in measured.items()}
    lab.heading(f"Your shares, over {len(tests)} batches")
    lab.table(
        ["", "out of", "measured", "aim"],
        [
            (name, f"{len(flags):,} {among}", f"{shares[name]:.1%}", f"{aim:.0%}")
            for name, (among, flags, aim) in measured.items()
        ],
    )
    lab.record(shares=shares)


@torch.no_grad()
def evaluate(
    lab: Lab, model: TinyBert, tests: list[Batch], text: Tensor
) -> dict[str, dict[str, float]]:
    """Score the model and the unigram model on the same positions, and return levels to plot."""
    surprises, pair_surprises, right = [], [], []
    for batch in tests:
        word_logits, labels, pair_logits, nsp_labels = model(batch)
        surprises.append(surprise(word_logits, labels)[labels != IGNORE])
        pair_surprises.append(surprise(pair_logits, nsp_labels))
        right.append(pair_logits.argmax(-1) == nsp_labels)
    ours = torch.cat(surprises).cpu()
    whole = flattened(tests)
    selected = whole.labels != IGNORE
    groups = {"all selected": selected} | whole.fates()
    scores = {
        name: (
            ours[at[selected]].mean().item(),
            unigram_loss(text, whole.labels[at], model.vocab_size),
        )
        for name, at in groups.items()
        if at.any()
    }
    lab.heading("Masked-word loss on held-out documents, in nats")
    lab.table(
        ["tokens", "your BERT", "unigram"],
        [(name, f"{bert:.2f}", f"{unigram:.2f}") for name, (bert, unigram) in scores.items()],
    )
    loss, baseline = scores["all selected"]
    accuracy = torch.cat(right).float().mean().item()
    lab.say(
        "It beats the unigram model."
        if loss < baseline
        else "It does not beat the unigram model yet: try more --minutes, or more text."
    )
    lab.say(f"It tells IsNext from NotNext in {accuracy:.1%} of the pairs; a coin gets 50%.")
    lab.record(held_out_loss=loss, unigram_loss=baseline, nsp_accuracy=accuracy, by_fate=scores)
    return {
        WORDS: {"held out": loss, "unigram, held out": baseline},
        NEXT: {"held out": torch.cat(pair_surprises).mean().item(), "a coin": math.log(2)},
    }


def surprise(logits: Tensor, labels: Tensor) -> Tensor:
    """Each position's own loss."""
    return nn.CrossEntropyLoss(reduction="none")(logits.movedim(-1, 1), labels)


@torch.no_grad()
def show_guesses(lab: Lab, model: TinyBert, batch: Batch, vocabulary: Vocabulary) -> None:
    lab.heading("The same examples: ‹what the model sees → its guess›, and after ✗ the truth")
    word_logits, labels, pair_logits, _ = model(batch)
    at = labels != IGNORE
    guesses, truths = (vocabulary.words(t[at].tolist()) for t in (word_logits.argmax(-1), labels))
    notes = (
        f"{guess} ✓" if guess == truth else f"{guess} ✗ {truth}"
        for guess, truth in zip(guesses, truths, strict=True)
    )
    lines = [
        f"IsNext {chance:4.0%}  {spell(batch, row, vocabulary, notes)}"
        for row, chance in enumerate(pair_logits.softmax(-1)[:, 0].tolist())
    ]
    lab.say("\n".join(lines[:4]))
    lab.save("guesses.txt", "\n".join(lines) + "\n")
