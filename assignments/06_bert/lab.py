"""The real BERT's weights in your model, and then a classifier on [CLS]."""

import csv
import dataclasses
import io
import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from headwork.errors import UserError
from headwork.labs import Lab
from library.labelled import Example, Labelled, generated, read_labelled
from library.training import fit, loss_figure

NEEDS = [
    "Embeddings",
    "BertLayer",
    "Bert",
    "Pooler",
    "MaskedWordHead",
    "NextSentenceHead",
    "Classifier",
]
BERT = "google-bert/bert-base-uncased"
MASKED, HIDDEN_WORD = "The quick brown [MASK] jumps over the lazy dog.", "fox"
OPENING, SEQUELS = "He went to the store.", ["He bought milk.", "The Eiffel Tower is in Paris."]
TOLERANCE = 1e-3
BATCH = 32

# Where Hugging Face keeps what each part of your model needs.
EMBEDDING_PARTS = {
    "tokens": "word_embeddings",
    "segments": "token_type_embeddings",
    "positions": "position_embeddings",
    "norm": "LayerNorm",
}
LAYER_PARTS = {
    "attention.out_proj": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}


def run(lab: Lab) -> None:
    data = read_labelled(lab.data) if lab.data else generated()
    from transformers import AutoTokenizer, BertForPreTraining

    lab.heading("The real BERT's weights in your model")
    tokenizer = lab.pretrained(AutoTokenizer, BERT)
    real = lab.pretrained(BertForPreTraining, BERT).float().eval()
    if (real.config.hidden_act, getattr(real.config, "type_vocab_size", 0)) != ("gelu", 2):
        raise UserError(f"{lab.model} is not built like BERT; pass another --model.")
    with torch.no_grad():
        yours = Pretrained(lab.impl, real).to(lab.device).eval()
        compare_logits(lab, tokenizer, yours, real)
        fill_the_mask(lab, tokenizer, yours)
        judge_sequels(lab, tokenizer, yours)
    del yours
    classify(lab, tokenizer, real, data)


class Pretrained(nn.Module):
    """Your encoder and your two pretraining heads, with the weights of Hugging Face's model."""

    def __init__(self, impl: Any, real: Any) -> None:
        super().__init__()
        config = config_of(impl, real)
        self.encoder = impl.Bert(config)
        self.words = impl.MaskedWordHead(config, self.encoder.embeddings.tokens)
        self.sequel = impl.NextSentenceHead(config)
        load_encoder(self.encoder, real.bert)
        load(self.words.dense, real.cls.predictions.transform.dense)
        load(self.words.norm, real.cls.predictions.transform.LayerNorm)
        self.words.bias.data.copy_(real.cls.predictions.bias.data)
        load(self.sequel.pooler.dense, real.bert.pooler.dense)
        load(self.sequel.output, real.cls.seq_relationship)

    def forward(self, batch: Any) -> tuple[Tensor, ...]:
        """For a tokenizer's batch: the words' logits, the pair's, and the chance of IsNext."""
        device = self.words.bias.device
        parts = batch["input_ids"], batch["token_type_ids"], batch["attention_mask"].bool()
        vectors = self.encoder(*(part.to(device) for part in parts))
        return tuple(result.cpu() for result in (self.words(vectors), *self.sequel(vectors)))


def config_of(impl: Any, real: Any) -> Any:
    return impl.Config(
        vocab_size=real.config.vocab_size,
        max_length=real.config.max_position_embeddings,
        d_model=real.config.hidden_size,
        num_heads=real.config.num_attention_heads,
        d_ff=real.config.intermediate_size,
        num_layers=real.config.num_hidden_layers,
        norm_eps=real.config.layer_norm_eps,
    )


def load(yours: nn.Module, theirs: nn.Module) -> None:
    """Copy a layer's weights. Where yours is narrower, it gets the first rows or columns."""
    for name, parameter in yours.named_parameters():
        corner = tuple(slice(size) for size in parameter.shape)
        parameter.data.copy_(theirs.get_parameter(name).data[corner])


def load_encoder(yours: Any, theirs: Any) -> None:
    for own, other in EMBEDDING_PARTS.items():
        load(yours.embeddings.get_submodule(own), theirs.embeddings.get_submodule(other))
    for layer, block in zip(yours.layers, theirs.encoder.layer, strict=False):
        for own, other in LAYER_PARTS.items():
            load(layer.get_submodule(own), block.get_submodule(other))
        # Torch keeps the three projections in one matrix.
        three = [getattr(block.attention.self, name) for name in ("query", "key", "value")]
        layer.attention.in_proj_weight.data.copy_(torch.cat([each.weight.data for each in three]))
        layer.attention.in_proj_bias.data.copy_(torch.cat([each.bias.data for each in three]))


def encode_pairs(tokenizer: Any, firsts: list[str], seconds: list[str]) -> Any:
    return tokenizer(firsts, seconds, padding=True, return_tensors="pt")


def compare_logits(lab: Lab, tokenizer: Any, yours: Pretrained, real: Any) -> None:
    batch = encode_pairs(tokenizer, [OPENING, OPENING, MASKED], [*SEQUELS, OPENING])
    (words, pairs, _), theirs = yours(batch), real(**batch)
    gaps = [words - theirs.prediction_logits, pairs - theirs.seq_relationship_logits]
    gap = torch.cat([each.flatten() for each in gaps]).abs().max().item()
    verdict = "They agree." if gap < TOLERANCE else "That is too much: run headwork check."
    count = sum(parameter.numel() for parameter in yours.parameters())
    lab.say(f"Your model has {count:,} parameters.")
    lab.say(f"Its logits differ from Hugging Face's by at most {gap:.1e}. {verdict}")
    lab.record(parameters=count, largest_difference=gap)


def fill_the_mask(lab: Lab, tokenizer: Any, yours: Pretrained) -> None:
    lab.heading(MASKED)
    batch = tokenizer(MASKED, return_tensors="pt")
    logits = yours(batch)[0][batch["input_ids"] == tokenizer.mask_token_id][0]
    chances, ids = logits.softmax(0).sort(descending=True)
    words = tokenizer.convert_ids_to_tokens(ids.tolist())
    place = ids.tolist().index(tokenizer.convert_tokens_to_ids(HIDDEN_WORD))
    shown = [(n + 1, words[n], chances[n].item()) for n in sorted({*range(10), place})]
    lab.table(["rank", "word", "probability"], [(n, word, f"{p:.3f}") for n, word, p in shown])
    lab.record(
        top_words=[row[1:] for row in shown[:10]],
        fox_rank=place + 1,
        fox_probability=chances[place].item(),
    )
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    colours = ["C1" if n == place + 1 else "C0" for n, _, _ in shown]
    bars = axes.barh([f"{n}. {w}" for n, w, _ in shown], [p for _, _, p in shown], color=colours)
    axes.bar_label(bars, fmt="%.3f", padding=3)
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.set(title=MASKED, xlabel="probability")
    lab.save_figure("masked-word.png", figure)


def judge_sequels(lab: Lab, tokenizer: Any, yours: Pretrained) -> None:
    lab.heading(f"What follows {OPENING!r}?")
    batch = encode_pairs(tokenizer, [OPENING] * len(SEQUELS), SEQUELS)
    _, logits, is_next = yours(batch)
    _, _, forgetful = yours({**batch, "token_type_ids": 0 * batch["token_type_ids"]})
    rows = list(zip(SEQUELS, logits.tolist(), is_next.tolist(), forgetful.tolist(), strict=True))
    lab.table(
        ["second sentence", "IsNext", "without segment ids"],
        [(text, f"{chance:.5f}", f"{without:.5f}") for text, _, chance, without in rows],
    )
    keys = ("logits", "is_next", "without_segment_ids")
    lab.record(next_sentence={text: dict(zip(keys, rest, strict=True)) for text, *rest in rows})


def classify(lab: Lab, tokenizer: Any, real: Any, data: Labelled) -> None:
    lab.heading("A classifier on [CLS]")
    for note in data.notes:
        lab.say(note)
    training = at_most(
        lab, data.training, lab.sized(tiny=400, small=30_000, full=10**6), "training"
    )
    held_out = at_most(lab, data.held_out, lab.sized(tiny=200, small=4_000, full=10**5), "held-out")
    numbers = {label: number for number, label in enumerate(data.classes)}
    lab.say(f"{len(training):,} to train on, {len(held_out):,} held out, {len(numbers)} classes.")
    limit = min(lab.sized(tiny=32, small=64, full=256), real.config.max_position_embeddings)

    def encode(examples: list[Example]) -> list[Tensor]:
        rows = tokenizer([each.text for each in examples], truncation=True, max_length=limit)
        return [torch.tensor(row) for row in rows["input_ids"]]

    model = build_classifier(lab, real, len(numbers))
    rows, labels = encode(training), torch.tensor([numbers[each.label] for each in training])
    batches = endless_batches([len(row) for row in rows])

    def batch_losses() -> dict[str, Tensor]:
        chosen = next(batches)
        logits = logits_for(lab, model, [rows[index] for index in chosen])
        return {"loss": nn.functional.cross_entropy(logits, labels[chosen].to(lab.device))}

    rate, minutes = lab.sized(tiny=(6e-4, 1.5), small=(6e-4, 1.5), full=(5e-5, 10.0))
    history = fit(lab, model, batch_losses, peak_rate=rate, minutes=minutes)
    chance = torch.special.entr(labels.bincount() / len(labels)).sum().item()
    lab.save_figure("loss.png", loss_figure(history, {"loss": {"ignoring the text": chance}}))
    lab.say(f"Classifying the held-out texts, by their first {limit} tokens at most.")
    classes = data.classes
    guesses = [classes[number] for number in predict(lab, model, encode(held_out))]
    report(lab, held_out, guesses, data.majority)
    lab.record(classes=len(classes), training_examples=len(training))


def at_most(lab: Lab, examples: list[Example], limit: int, kind: str) -> list[Example]:
    if len(examples) <= limit:
        return examples
    lab.say(f"This size uses a random {limit:,} of the {len(examples):,} {kind} texts.")
    return random.sample(examples, limit)


def build_classifier(lab: Lab, real: Any, num_classes: int) -> nn.Module:
    """All of BERT, or as much of its start as a laptop can train in a minute or two."""
    config, whole = config_of(lab.impl, real), lab.size == "full"
    if not whole:
        config = dataclasses.replace(config, num_layers=1, d_ff=min(config.d_ff, 256))
    model = lab.impl.Classifier(config, num_classes)
    load_encoder(model.bert, real.bert)
    if whole:  # the pooler was trained on the last layer's output, and suits no other
        load(model.pooler.dense, real.bert.pooler.dense)
    model.bert.embeddings.requires_grad_(whole)
    count = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    part = "every layer" if whole else "a slimmed first layer on frozen embeddings"
    lab.say(f"Fine-tuning {part}: {count:,} parameters.")
    lab.record(layers=config.num_layers, trained_parameters=count)
    return model.to(lab.device)


def in_batches(order: Sequence[int], lengths: list[int]) -> list[list[int]]:
    """Texts of like length go together, so that little time is spent on padding."""
    ranked = sorted(order, key=lengths.__getitem__)
    return [ranked[start : start + BATCH] for start in range(0, len(ranked), BATCH)]


def endless_batches(lengths: list[int]) -> Iterator[list[int]]:
    while True:
        pool = random.sample(range(len(lengths)), len(lengths))
        for start in range(0, len(pool), 20 * BATCH):
            batches = in_batches(pool[start : start + 20 * BATCH], lengths)
            yield from random.sample(batches, len(batches))


def logits_for(lab: Lab, model: nn.Module, rows: list[Tensor]) -> Tensor:
    ids = pad_sequence(rows, batch_first=True, padding_value=-1).to(lab.device)
    return model(ids.clamp(min=0), None, ids >= 0)


@torch.no_grad()
def predict(lab: Lab, model: nn.Module, rows: list[Tensor]) -> list[int]:
    guesses = torch.zeros(len(rows), dtype=torch.long)
    for chosen in in_batches(range(len(rows)), [len(row) for row in rows]):
        guesses[chosen] = logits_for(lab, model, [rows[index] for index in chosen]).argmax(1).cpu()
    return guesses.tolist()


def report(lab: Lab, held_out: list[Example], guesses: list[str], majority: str) -> None:
    rows = [(*example, guess) for example, guess in zip(held_out, guesses, strict=True)]
    wrong = [(text, label, guess) for text, label, guess in rows if label != guess]
    accuracy = 1 - len(wrong) / len(rows)
    baseline = sum(example.label == majority for example in held_out) / len(rows)
    lab.table(
        ["", "held-out accuracy"],
        [("your classifier", f"{accuracy:.1%}"), (f"always {majority!r}", f"{baseline:.1%}")],
    )
    lab.record(accuracy=accuracy, majority_accuracy=baseline, held_out_examples=len(rows))
    if wrong:
        lab.say("Some of its mistakes:")
        some = random.sample(wrong, min(5, len(wrong)))
        lab.table(["text", "label", "guess"], [(text[:120], *rest) for text, *rest in some])
    sheet = io.StringIO()
    csv.writer(sheet).writerows([("text", "label", "guess"), *rows])
    lab.save("predictions.csv", sheet.getvalue())
