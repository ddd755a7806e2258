"""Probes that several tests share, and the telltales on which known mistakes show."""

import random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from headwork.checks import attempt, gradients, telltale
from headwork.checks.compare import describe

PACKED = ("token_ids", "segment_ids")
LOSSES = ("mlm_loss", "nsp_loss")
CORRUPTED = ("inputs", "targets")

# (special_ids, mask_id, vocab_size). Like the real BERT's, the special ids are not all neighbours.
PAD, CLS, SEP, MASK = 0, 11, 12, 13
BERT = ({PAD, CLS, SEP, MASK}, MASK, 1000)


def packing(a, b, max_length, cls_id=101, sep_id=102):
    return lambda impl: impl.pack_pair(list(a), list(b), cls_id, sep_id, max_length)


def corrupting(token_ids, spans, first_sentinel_id=999, eos_id=1):
    return lambda impl: impl.corrupt_spans(list(token_ids), list(spans), first_sentinel_id, eos_id)


def sentence(draw, length):
    """Ids that all differ, so that it shows which of them went where."""
    return draw.shuffled(range(200, 300 + length))[:length]


def losses(mlm_logits, mlm_labels, nsp_logits, nsp_labels):
    return lambda impl: impl.pretraining_loss(mlm_logits, mlm_labels, nsp_logits, nsp_labels)


def predictions(draw, counts, length=7, vocab=11, dtype=torch.float32):
    """Arguments for the loss, with ``counts[row]`` selected positions in each row."""
    batch = len(counts)
    places = torch.tensor([draw.shuffled(range(length)) for _ in counts])
    labels = draw.integers(1, vocab, batch, length)
    labels[places >= torch.tensor(counts)[:, None]] = -100
    return {
        "mlm_logits": draw(batch, length, vocab, scale=3, dtype=dtype),
        "mlm_labels": labels,
        "nsp_logits": draw(batch, 2, scale=3, dtype=dtype),
        "nsp_labels": torch.tensor(draw.shuffled([1, 0, 0] * batch)[:batch]),
    }


def loss_gradients(mlm_logits, mlm_labels, nsp_logits, nsp_labels):
    def probe(impl):
        logits = {"mlm_logits": mlm_logits.clone(), "nsp_logits": nsp_logits.clone()}
        mlm, nsp = (tensor.requires_grad_() for tensor in logits.values())
        first, second = impl.pretraining_loss(mlm, mlm_labels, nsp, nsp_labels)
        return gradients(first + second, logits)

    return probe


def disturb_global_generators(seed):
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)


# Masking


def words(draw, batch, length):
    """A batch of nothing but ordinary tokens."""
    return draw.integers(20, 1000, batch, length)


def padded(draw, lengths, width):
    """Rows of two sentences and padding, with ``lengths[row]`` ordinary tokens in each."""
    token_ids, ends = words(draw, len(lengths), width), torch.tensor(lengths)[:, None] + 2
    columns = torch.arange(width)
    token_ids[(columns == ends // 2) | (columns == ends)] = SEP
    token_ids[columns > ends] = PAD
    token_ids[:, 0] = CLS
    return token_ids


class Masking(NamedTuple):
    """What became of each token. Every field is ``[calls, batch, length]``."""

    inputs: Tensor
    ordinary: Tensor
    selected: Tensor
    masked: Tensor
    replaced: Tensor
    kept: Tensor


def masking(check, draw, token_ids, select_prob=None, calls=1, tokenizer=BERT):
    """Mask a batch ``calls`` times with one generator, and demand what must hold every time."""
    special_ids, mask_id, vocab_size = tokenizer
    seed = draw.seed()

    def probe(impl):
        batch, generator = token_ids.clone(), torch.Generator().manual_seed(seed)
        arguments = [batch, set(special_ids), mask_id, vocab_size, generator]
        arguments += [] if select_prob is None else [select_prob]
        return [impl.mask_tokens(*arguments) for _ in range(calls)], batch

    results, batch = check.run(probe)
    intact = calls == 1 or torch.equal(batch, token_ids)
    check.that(intact, "the first call modified token_ids, which the next one needs")
    for result in results:
        is_pair = isinstance(result, list) and len(result) == 2
        check.that(is_pair, "the result is not a pair (inputs, labels)")
        for name, part in zip(("inputs", "labels"), result, strict=True):
            if not isinstance(part, Tensor) or part.shape != token_ids.shape:
                check.equal(part, token_ids, name)
            check.that(part.dtype == torch.long, f"{name} has dtype {part.dtype}, not torch.int64")
    inputs, labels = (torch.stack(parts) for parts in zip(*results, strict=True))
    ordinary = sum(token_ids == special for special in special_ids).eq(0).expand_as(inputs)
    selected, kept = labels != -100, inputs == token_ids
    for wrong, fault in (
        (selected & (labels != token_ids), "the label is neither that token nor -100"),
        (~ordinary & (selected | ~kept), "a special token must be left alone"),
        (~selected & ~kept, "a token that changes must have a label"),
        ((inputs < 0) | (inputs >= vocab_size), "the input lies outside the vocabulary"),
    ):
        if wrong.any():
            call, row, column = at = tuple(wrong.nonzero()[0].tolist())
            raise AssertionError(
                f"token {token_ids[row, column]} at [{row}, {column}] has the input {inputs[at]} "
                f"and the label {labels[at]}{f' in call {call + 1}' if call else ''}: {fault}"
            )
    masked = selected & (inputs == mask_id)
    return Masking(inputs, ordinary, selected, masked, ~masked & ~kept, selected & kept)


def check_split(check, result):
    """80/10/10, allowing for the random token that happens to be [MASK] or the original."""
    count, luck = result.selected.sum(), 0.1 / (BERT[2] - len(BERT[0]))
    for fate, chance, what in (
        (result.masked, (0.8, 0.8 + luck), "became [MASK]"),
        (result.replaced, (0.1 - 2 * luck, 0.1), "became a random token"),
        (result.kept, (0.1, 0.1 + luck), "stayed as they were"),
    ):
        check.share(fate.sum(), count, chance, f"selected tokens {what}")


def rounded(select_prob, length):
    """The shares that a fixed count per row may come to, however it is rounded."""
    return max(select_prob - 1 / length, 0), min(select_prob + 1 / length, 1)


# Sentence pairs


def corpus(sizes):
    """Documents of these sizes. Each sentence is ``[its document, its place there]``."""
    return [[[number, place] for place in range(size)] for number, size in enumerate(sizes)]


class Pairs(NamedTuple):
    """Where each A and B came from. Every field is ``[calls, pairs]``."""

    a_document: Tensor
    a_place: Tensor
    b_document: Tensor
    b_place: Tensor
    not_next: Tensor


def pairing(check, draw, sizes, calls, documents=None):
    """Pair up a corpus ``calls`` times with one generator, and demand what must always hold."""
    documents, seed = documents or corpus(sizes), draw.seed()

    def probe(impl):
        rng = random.Random(seed)
        return [
            impl.make_nsp_pairs([[*map(list, d)] for d in documents], rng) for _ in range(calls)
        ]

    places = {repr(s): (n, p) for n, d in enumerate(documents) for p, s in enumerate(d)}
    firsts = [s for d in documents for s in d[:-1]]
    found = []
    for pairs in check.run(probe):
        if not isinstance(pairs, list) or any(type(p) is not list or len(p) != 3 for p in pairs):
            raise AssertionError(
                f"the result is {describe(pairs)}; expected a list of (a, b, label)"
            )
        if [pair[0] for pair in pairs] != firsts:
            check.equal([pair[0] for pair in pairs], firsts, "the list of first sentences")
        for a, b, label in pairs:
            home, origin = places[repr(a)], places.get(repr(b))
            if not origin or not isinstance(label, int) or label not in (0, 1):
                fault = "B must be a sentence of the corpus, and the label 0 or 1"
            elif label == 0 and origin != (home[0], home[1] + 1):
                fault = "its label says IsNext, but B is not the successor of A"
            elif label == 1 and origin[0] == home[0]:
                fault = "its label says NotNext, but B comes from A's own document"
            else:
                found += (*home, *origin, label)
                continue
            raise AssertionError(f"one example is {describe((a, b, label))}: {fault}")
    *fields, labels = torch.from_numpy(np.array(found).reshape(calls, len(firsts), 5)).unbind(-1)
    return Pairs(*fields, labels == 1)


# The telltales of the random functions, which return measured figures.


def share(flags):
    return flags.float().mean().item()


def mask_once(impl, token_ids, generator, select_prob=0.15):
    return impl.mask_tokens(token_ids.clone(), set(BERT[0]), *BERT[1:], generator, select_prob)


def fates(token_ids, inputs, labels):
    originals, inputs = token_ids[labels != -100], inputs[labels != -100]
    masked, kept = inputs == MASK, inputs == originals
    return {"masked": share(masked), "random": share(~masked & ~kept), "kept": share(kept)}


@telltale("mask_tokens")
def a_padded_batch(draw):
    token_ids, plain = padded(draw, [100] * 250, 160), words(draw, 20, 200)
    is_word, is_pad = token_ids >= 20, token_ids == PAD

    def probe(impl):
        generator, batch = torch.Generator().manual_seed(1), token_ids.clone()
        inputs, labels = impl.mask_tokens(batch, set(BERT[0]), *BERT[1:], generator, 0.15)
        selected, changed = labels != -100, inputs != token_ids
        everything = mask_once(impl, plain, generator, 1.0)
        return fates(token_ids, inputs, labels) | {
            "modified": share(batch != token_ids),
            "ignored_inputs": share(inputs == -100),
            "other_filler": share(((labels == 0) | (labels == -1))[is_word]),
            "mask_labels": share(labels[selected] == MASK),
            "true_labels": share((labels == token_ids)[selected & is_word]),
            "selected": share(selected[is_word]),
            "changed": share(changed[is_word]),
            "unlabelled": share(~selected[changed]),
            "padding": share(selected[is_pad]),
            "special": share(selected[~is_word & ~is_pad]),
            "unpadded": share(mask_once(impl, plain, generator)[1] != -100),
            "selected_at_1": share(everything[1] != -100),
            "masked_at_1": share(everything[0] == MASK),
        }

    return probe


@telltale("mask_tokens")
def repeated_masking(draw):
    token_ids = words(draw, 30, 100)

    def probe(impl):
        def run(global_seed, calls):
            disturb_global_generators(global_seed)
            generator = torch.Generator().manual_seed(1)
            return [torch.stack(mask_once(impl, token_ids, generator, 0.5)) for _ in range(calls)]

        (first, second), (again,) = run(1, 2), run(2, 1)
        inputs, selected = first[0], first[1] != -100
        masked, replacements = inputs == MASK, inputs[(inputs != MASK) & (inputs != token_ids)]
        return {
            "selected": share(selected),
            "seed_changes": share((first != again).any(0)),
            "calls_agree": share((first == second).all(0)),
            "rows_agree": share(selected[1:] == selected[:-1]),
            "mixed_rows": share(masked.any(1) & (selected & ~masked).any(1)),
            "masked": share(masked[selected]),
            "replacements": len(replacements),
            "different": len(replacements.unique()),
        }

    return probe


@telltale("mask_tokens")
def every_token_selected(draw):
    token_ids = words(draw, 160, 1000)

    def probe(impl):
        inputs, labels = mask_once(impl, token_ids, torch.Generator().manual_seed(1), 1.0)
        masked, kept = inputs == MASK, inputs == token_ids
        return fates(token_ids, inputs, labels) | {
            "rows_agree": share(masked[1:] == masked[:-1]),
            "mixed_rows": share(kept.any(1) & (~masked & ~kept).any(1)),
        }

    return probe


@telltale("make_nsp_pairs")
def four_documents(draw):
    def probe(impl):
        def run(global_seed, calls):
            disturb_global_generators(global_seed)
            rng = random.Random(1)
            return [impl.make_nsp_pairs(corpus([7] * 4), rng) for _ in range(calls)]

        runs, (again,) = run(1, 150), run(2, 1)
        table = torch.tensor([[*a, *b, label] for pairs in runs for a, b, label in pairs])
        a_document, a_place, b_document, b_place, labels = table.unbind(1)
        at_home, negative = a_document == b_document, labels == 1
        follows, away = at_home & (b_place == a_place + 1), ~at_home
        neighbours = (a_document[1:] == a_document[:-1]) & (a_place[1:] == a_place[:-1] + 1)
        same_source = b_document[1:] == b_document[:-1]
        return {
            "pairs": len(table) / len(runs),
            "last_sentences": share(a_place == 6),
            "last_pairs": share(a_place == 5),
            "in_order": share(neighbours),
            "follows": share(follows),
            "not_next": share(negative),
            "successors_labelled_1": share(negative[follows]),
            "strangers_labelled_1": share(negative[away]),
            "at_home": share(at_home[negative]),
            "first": share(b_place[away] == 0),
            "last": share(b_place[away] == 6),
            "next_document": share((b_document == (a_document + 1) % 4)[away]),
            "labels_agree": share((labels[1:] == labels[:-1])[neighbours]),
            "sources_agree": share(same_source[neighbours & away[1:] & away[:-1]]),
            "calls_agree": sum(pairs == runs[0] for pairs in runs) / len(runs),
            "seed_changes": sum(x != y for x, y in zip(runs[0], again, strict=False)),
        }

    return probe


@telltale("make_nsp_pairs")
def empty_documents(draw):
    def probe(impl):
        rng = random.Random(1)

        def outcomes(sizes):
            return [attempt(lambda: impl.make_nsp_pairs(corpus(sizes), rng)) for _ in range(40)]

        return {
            "plain_crashes": sum(isinstance(each, str) for each in outcomes([3, 3])),
            "crashes": sum(isinstance(each, str) for each in outcomes([2, 0, 2, 0])),
            "refusals": outcomes([1, 0]).count("raised ValueError"),
        }

    return probe


@telltale("make_nsp_pairs")
def twin_documents(draw):
    def probe(impl):
        def from_a_twin(first, second):
            pairs = impl.make_nsp_pairs([first, second, corpus([0, 60])[1]], random.Random(1))
            return share(torch.tensor([b[0] == 0 for a, b, label in pairs if label and a[0] == 0]))

        (text,), (twin,), (longer,) = corpus([60]), corpus([60]), corpus([61])
        return {"unlike": from_a_twin(text, longer), "alike": from_a_twin(text, twin)}

    return probe
