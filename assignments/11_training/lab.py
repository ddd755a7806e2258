"""A small Llama trained with your code and with torch's, and the memory that tiles save."""

import copy
import io
import math
import random
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.rnn import pad_sequence

from headwork.labs import Lab
from library.memory import Meter
from library.text import (
    UNKNOWN,
    Document,
    Vocabulary,
    generated_documents,
    hold_out,
    read_documents,
)
from library.training import unigram_loss

END, IGNORE = "[END]", -100
MAX_VOCAB, CONTEXT, SCORED_ROWS = 2_000, 48, 256
PEAK_RATE, BETAS, WEIGHT_DECAY, MAX_NORM = 2e-2, (0.9, 0.95), 0.1, 1.0
STEPS = 400  # of a small run, so that a faster machine does not learn the text by heart
WARMUP, TOTAL = 200, 1_000  # in thousandths of the run, since --minutes ends it by the clock
EARLY_STEPS = 10  # before rounding errors have had time to grow
TILE, D_HEAD = 128, 64
YOURS, TORCHS, RECKLESS = "yours", "torch's", "yours, no warm-up or clipping"

Batch = tuple[Tensor, Tensor]  # inputs and targets


class Llama(nn.Module):
    """Hugging Face's Llama, with random weights, as a function from token ids to logits."""

    def __init__(self, vocab_size: int, width: int, blocks: int) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        super().__init__()
        config = LlamaConfig(
            vocab_size=vocab_size,
            hidden_size=width,
            intermediate_size=3 * width,
            num_hidden_layers=blocks,
            num_attention_heads=4,
            max_position_embeddings=CONTEXT,
            tie_word_embeddings=True,
        )
        self.llama = LlamaForCausalLM(config)

    def forward(self, token_ids: Tensor) -> Tensor:
        return self.llama(token_ids, use_cache=False).logits


@dataclass
class Run:
    """One model, and how it is trained."""

    model: Llama
    optimizer: torch.optim.Optimizer
    warmup: int = WARMUP
    max_norm: float = MAX_NORM
    losses: list[float] = field(default_factory=list)
    norms: list[float] = field(default_factory=list)


def run(lab: Lab) -> None:
    vocab_size, training, held_out = read_rows(lab)
    runs = train(lab, vocab_size, training)
    scored = padded(lab, held_out[:SCORED_ROWS])
    unigram = unigram_loss(torch.cat(training), scored[1][scored[1] != IGNORE].cpu(), vocab_size)
    compare(lab, runs, scored, unigram)
    swap_attention(lab, runs[YOURS].model, scored)
    measure_memory(lab)


def read_rows(lab: Lab) -> tuple[int, list[Tensor], list[Tensor]]:
    """The vocabulary's size, and rows of token ids of many lengths: to train on, and held out."""
    if lab.data is None:
        documents = generated_documents(lab.seed, lab.sized(tiny=60, small=2_000, full=20_000))
    else:
        documents = read_documents(lab.data)
    training, held_out = hold_out(documents, lab.seed)
    vocabulary = Vocabulary(training, [UNKNOWN, END], MAX_VOCAB)

    def rows(part: list[Document]) -> list[Tensor]:
        texts = ([END, *(word for words in document for word in words), END] for document in part)
        pieces = (torch.tensor(vocabulary.encode(text)).split(CONTEXT) for text in texts)
        return [row for each in pieces for row in each if len(row) > 1]

    return len(vocabulary), rows(training), rows(held_out)


def padded(lab: Lab, rows: list[Tensor]) -> Batch:
    """Padding comes last, where a causal model's real tokens never see it."""
    inputs = pad_sequence([row[:-1] for row in rows], batch_first=True)
    targets = pad_sequence([row[1:] for row in rows], batch_first=True, padding_value=IGNORE)
    return inputs.to(lab.device), targets.to(lab.device)


def torchs_loss(model: Llama, batch: Batch) -> Tensor:
    inputs, targets = batch
    return model.llama(inputs, labels=targets, shift_labels=targets, use_cache=False).loss


def new_optimizer(lab: Lab, kind: Any, model: Llama) -> torch.optim.Optimizer:
    return kind(lab.impl.parameter_groups(model, WEIGHT_DECAY), betas=BETAS)


def your_gradients(lab: Lab, run: Run, rows: list[Tensor]) -> None:
    """Short rows go together, so the micro-batches need little padding, and differ in tokens."""
    rows, half = sorted(rows, key=len), len(rows) // 2
    micro_batches = [padded(lab, rows[:half]), padded(lab, rows[half:])]
    run.losses.append(float(lab.impl.accumulate_gradients(run.model, micro_batches)))
    run.norms.append(float(lab.impl.clip_gradients(run.model.parameters(), run.max_norm)))


def torchs_gradients(lab: Lab, run: Run, rows: list[Tensor]) -> None:
    loss, weights = torchs_loss(run.model, padded(lab, rows)), list(run.model.parameters())
    for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
        weight.grad = gradient
    run.losses.append(loss.item())
    run.norms.append(nn.utils.clip_grad_norm_(weights, run.max_norm).item())


def save_and_resume(lab: Lab, run: Run) -> None:
    checkpoint = io.BytesIO()
    torch.save(run.optimizer.state_dict(), checkpoint)
    checkpoint.seek(0)
    run.optimizer = new_optimizer(lab, lab.impl.AdamW, run.model)
    run.optimizer.load_state_dict(torch.load(checkpoint))


def train(lab: Lab, vocab_size: int, training: list[Tensor]) -> dict[str, Run]:
    lab.heading(f"Training three Llamas on {lab.data or 'generated stories'}")
    width, blocks, rows = lab.sized(tiny=(16, 1, 4), small=(96, 3, 16), full=(256, 6, 64))
    start = Llama(vocab_size, width, blocks).to(lab.device)
    size, tokens = sum(p.numel() for p in start.parameters()), sum(map(len, training))
    lab.say(f"{tokens:,} tokens, a vocabulary of {vocab_size:,}, {size:,} parameters")

    def begun(kind: Any, **options: Any) -> Run:
        model = copy.deepcopy(start)
        return Run(model, new_optimizer(lab, kind, model), **options)

    runs = {
        YOURS: begun(lab.impl.AdamW),
        TORCHS: begun(torch.optim.AdamW),
        RECKLESS: begun(lab.impl.AdamW, warmup=0, max_norm=1e30),
    }
    steps = lab.steps or (STEPS if lab.size == "small" and not lab.minutes else None)
    resumed_at = None
    for step in replace(lab, steps=steps).training("training", minutes=15):
        if step.fraction >= 0.5 and resumed_at is None:
            save_and_resume(lab, runs[YOURS])
            resumed_at = step.number
        batch, done = random.choices(training, k=rows), int(step.fraction * TOTAL)
        for name, each in runs.items():
            (torchs_gradients if name == TORCHS else your_gradients)(lab, each, batch)
            rate = lab.impl.scheduled_rate(done, PEAK_RATE, each.warmup, TOTAL, PEAK_RATE / 10)
            for group in each.optimizer.param_groups:
                group["lr"] = float(rate)
            each.optimizer.step()
        yours, torchs, reckless = (each.losses[-1] for each in runs.values())
        step.status = f"yours {yours:.3f}  torch's {torchs:.3f}  no warm-up {reckless:.3f}"
    if resumed_at is not None:
        lab.say(f"Your optimizer was saved and resumed after step {resumed_at}.")
    lab.record(parameters=size, steps=len(runs[YOURS].losses), resumed_at=resumed_at)
    return runs


@torch.no_grad()
def compare(lab: Lab, runs: dict[str, Run], scored: Batch, unigram: float) -> None:
    losses = {name: torchs_loss(each.model, scored).item() for name, each in runs.items()}
    lab.table(
        ["run", "final training loss", "held-out loss"],
        [(name, f"{fmean(runs[name].losses[-20:]):.3f}", f"{x:.3f}") for name, x in losses.items()],
    )
    lab.say(f"Knowing only how common each word is gives {unigram:.3f}.")
    gaps = (torch.tensor(runs[YOURS].losses) - torch.tensor(runs[TORCHS].losses)).abs()
    gap = gaps[:EARLY_STEPS].max().item()
    lab.say(f"In the first steps, your loss and torch's differ by at most {gap:.1e}.")
    lab.say(
        "They agree. It is normal for the two to drift a little apart later."
        if gap < 1e-3
        else "That is too much: run headwork check."
    )
    lab.record(held_out_losses=losses, unigram_loss=unigram, early_difference=gap)
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    for (name, each), style in zip(runs.items(), ["C0-", "k:", "C3-"], strict=True):
        left.plot(each.losses, style, label=name, linewidth=1)
        right.plot(each.norms, style, linewidth=1)
    right.axhline(MAX_NORM, color="grey", linestyle="--", label="clipped above this")
    left.set(title="Training loss", xlabel="step", ylabel="cross-entropy (nats)")
    right.set(title="The gradients' norm, before clipping", xlabel="step", yscale="log")
    left.legend()
    right.legend()
    lab.save_figure("training.png", figure)


@torch.no_grad()
def swap_attention(lab: Lab, model: Llama, scored: Batch) -> None:
    from transformers import AttentionInterface

    def tiled(_: Any, query: Tensor, key: Tensor, value: Tensor, *rest: Any, **options: Any) -> Any:
        return lab.impl.tiled_attention(query, key, value, 16, True).transpose(1, 2), None

    lab.heading("Your tiled attention inside the trained Llama")
    plain = torchs_loss(model, scored).item()
    AttentionInterface.register("tiled", tiled)
    model.llama.set_attn_implementation("tiled")
    yours = torchs_loss(model, scored).item()
    verdict = "They agree." if abs(yours - plain) < 1e-3 else "They differ: run headwork check."
    lab.say(f"The held-out loss is {yours:.5f} with yours, and {plain:.5f} with torch's. {verdict}")
    lab.record(tiled_loss=yours)


def measure_memory(lab: Lab) -> None:
    lab.heading(f"The memory of one causal head of width {D_HEAD}, with a tile of {TILE}")
    lengths = [2**power for power in range(7, lab.sized(tiny=10, small=13, full=14))]
    peaks: dict[str, list[float]] = {"plain": [], "tiled": []}
    for length in lengths:
        query, key, value = torch.randn(3, 1, length, D_HEAD, device=lab.device)
        # Left to choose, torch would work in tiles too.
        with sdpa_kernel(SDPBackend.MATH), Meter() as plain:
            F.scaled_dot_product_attention(query, key, value, is_causal=True)
        with Meter() as tiled:
            lab.impl.tiled_attention(query, key, value, TILE, True)
        for name, meter in ("plain", plain), ("tiled", tiled):
            peaks[name].append(meter.peak_bytes / 2**20)
    rows = zip(lengths, *peaks.values(), strict=True)
    lab.table(
        ["tokens", "plain (MiB)", "tiled (MiB)", "ratio"],
        [(f"{n:,}", f"{a:.2f}", f"{b:.2f}", f"{a / b if b else math.nan:.1f}") for n, a, b in rows],
    )
    lab.record(lengths=lengths, peak_mebibytes=peaks)
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, mebibytes in peaks.items():
        axes.loglog(lengths, mebibytes, "o-", label=name)
    axes.set(title="Attention's peak memory", xlabel="tokens", ylabel="MiB")
    axes.set_xticks(lengths, [f"{length:,}" for length in lengths])
    axes.set_xticks([], minor=True)
    axes.legend()
    lab.save_figure("memory.png", figure)
