"""Your GPT with the weights of the real DistilGPT2, and then trained from scratch."""

import copy
import math
import time
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

from headwork.errors import UserError
from headwork.labs import Lab
from library.text import (
    UNKNOWN,
    Document,
    Vocabulary,
    generated_documents,
    hold_out,
    read_documents,
)
from library.training import fit, loss_figure, unigram_loss

DISTILGPT2 = "distilbert/distilgpt2"
PROMPT = "The meaning of life is to"
END = "[END]"
MAX_VOCAB, CONTEXT = 10_600, 128
CHECK_EVERY = 40  # steps
CHECKED_TOKENS, SCORED_TOKENS = 4_096, 65_536  # at most, so that a large text is no slower
# Name: (vocab_size, context, d_model, num_heads, num_blocks), and the true count.
KNOWN_MODELS = {
    "this lab's own": ((MAX_VOCAB, CONTEXT, 256, 4, 3), 5_116_160),
    "DistilGPT2": ((50_257, 1_024, 768, 12, 6), 81_912_576),
    "GPT-2 XL": ((50_257, 1_024, 1_600, 25, 48), 1_557_611_200),
}
# Your name for each part of a block, and Hugging Face's.
BLOCK_PARTS = {
    "attention_norm": "ln_1",
    "attention.qkv_proj": "attn.c_attn",
    "attention.out_proj": "attn.c_proj",
    "mlp_norm": "ln_2",
    "mlp.0": "mlp.c_fc",
    "mlp.2": "mlp.c_proj",
}


class Corpus(NamedTuple):
    """Three runs of token ids, from different documents."""

    vocabulary: Vocabulary
    training: Tensor
    validation: Tensor  # chooses the weights to keep
    held_out: Tensor  # gives the final score


def run(lab: Lab) -> None:
    corpus = read_corpus(lab)
    count(lab)
    run_distilgpt2(lab)
    write_samples(lab, train(lab, corpus), corpus.vocabulary)


def read_corpus(lab: Lab) -> Corpus:
    if lab.data is None:
        documents = generated_documents(lab.seed, lab.sized(tiny=100, small=2_000, full=10_000))
    else:
        documents = read_documents(lab.data)
    rest, held_out = hold_out(documents, lab.seed)
    training, validation = hold_out(rest, lab.seed)
    vocabulary = Vocabulary(training, [UNKNOWN, END], MAX_VOCAB)

    def encode(part: list[Document]) -> Tensor:
        words = [END]
        for document in part:
            words += [word for sentence in document for word in sentence] + [END]
        return torch.tensor(vocabulary.encode(words))

    return Corpus(
        vocabulary,
        encode(training),
        encode(validation)[:CHECKED_TOKENS],
        encode(held_out)[:SCORED_TOKENS],
    )


def count(lab: Lab) -> None:
    lab.heading("Parameters")
    counts, rows = {}, []
    for name, (sizes, known) in KNOWN_MODELS.items():
        config = lab.impl.Config(*sizes)
        counts[name] = lab.impl.count_parameters(config)
        numbers = config.vocab_size, config.d_model, config.num_blocks, counts[name], known
        rows.append((name, *(f"{number:,}" for number in numbers)))
    lab.table(["model", "vocabulary", "width", "blocks", "your count", "true count"], rows)
    lab.record(parameters=counts)


@torch.no_grad()
def run_distilgpt2(lab: Lab) -> None:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    lab.heading("The real DistilGPT2, computed by your model")
    real = lab.pretrained(AutoModelForCausalLM, DISTILGPT2, dtype=torch.float32)
    if real.config.model_type != "gpt2":
        raise UserError(f"{lab.model} is not a GPT-2; pass --model one that is, or leave it out.")
    tokenizer = lab.pretrained(AutoTokenizer, DISTILGPT2)
    model = with_weights_of(real, lab.impl).to(lab.device)
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids.to(lab.device)
    text = lab.impl.generate(model, prompt, 20)
    greedy, loaded = tokenizer.decode(text[0]), sum(p.numel() for p in model.parameters())
    gap = (model(text)[0].cpu() - real(text.cpu()).logits).abs().max().item()
    verdict = "They agree." if gap < 1e-3 else "That is too much: run headwork check."
    lab.say(f"Loaded {loaded:,} parameters. Your greedy text:\n  {greedy}")
    lab.say(f"On it, your logits differ from Hugging Face's by at most {gap:.1e}. {verdict}")
    lab.record(loaded_parameters=loaded, greedy_text=greedy, largest_difference=gap)
    lab.save("distilgpt2.txt", tokenizer.decode(race(lab, model, prompt)[0]) + "\n")


def with_weights_of(real: Any, impl: Any) -> nn.Module:
    """Your model, in evaluation mode, with the weights of a Hugging Face ``GPT2LMHeadModel``."""
    c, theirs = real.config, real.transformer.state_dict()
    model = impl.GPT(impl.Config(c.vocab_size, c.n_positions, c.n_embd, c.n_head, c.n_layer))
    parts = {"embeddings.tokens": "wte", "embeddings.positions": "wpe", "final_norm": "ln_f"}
    for n in range(c.n_layer):
        parts |= {f"blocks.{n}.{ours}": f"h.{n}.{name}" for ours, name in BLOCK_PARTS.items()}
    for ours, name in parts.items():
        part = model.get_submodule(ours)
        state = {kind: theirs[f"{name}.{kind}"] for kind in part.state_dict()}
        if isinstance(part, nn.Linear):  # GPT-2 stores its matrices the other way round
            state["weight"] = state["weight"].T
        part.load_state_dict(state)
    return model.eval()


class Timed(nn.Module):
    """Notes when each call ends. With ``forget``, it ignores the cache and reads the text anew."""

    def __init__(self, lab: Lab, model: nn.Module, forget: bool) -> None:
        super().__init__()
        self.lab, self.model, self.forget = lab, model, forget
        self.fed: list[Tensor] = []
        self.times = [time.perf_counter()]

    def forward(self, token_ids: Tensor, cache: Any = None) -> tuple[Tensor, Any]:
        self.fed.append(token_ids)
        if self.forget:
            logits, cache = self.model(torch.hstack(self.fed))
        else:
            logits, cache = self.model(token_ids, cache)
        logits[0, 0, 0].item()  # makes a GPU finish before the clock is read
        self.times.append(time.perf_counter())
        if len(self.fed) % 25 == 0:
            self.lab.say(f"  step {len(self.fed)} after {self.times[-1] - self.times[0]:.1f} s")
        return logits[:, -token_ids.shape[1] :], cache


def race(lab: Lab, model: nn.Module, prompt: Tensor) -> Tensor:
    """Generate the same text with the cache and without, and return it."""
    tokens = lab.sized(tiny=6, small=200, full=200)
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    texts, seconds = [], []
    for label, forget in ("with the cache", False), ("without the cache", True):
        lab.heading(f"{tokens} tokens {label}")
        timed = Timed(lab, model, forget)
        texts.append(lab.impl.generate(timed, prompt, tokens))
        seconds.append(timed.times[-1] - timed.times[0])
        steps = [1000 * (end - start) for start, end in pairwise(timed.times)]
        axes.plot(range(1, len(steps) + 1), steps, label=f"{label}: {seconds[-1]:.1f} s in all")
    same, speed_up = torch.equal(*texts), seconds[1] / seconds[0]
    verdict = "The tokens are the same" if same else "The tokens differ (run headwork check)"
    lab.say(f"\n{verdict}, and the cache is {speed_up:.1f} times as fast.")
    lab.record(same_tokens=same, timed_tokens=tokens, speed_up=speed_up)
    lab.record(cached_seconds=seconds[0], uncached_seconds=seconds[1])
    axes.set(title="The time for each new token", xlabel="step", ylabel="milliseconds", ylim=0)
    axes.legend()
    lab.save_figure("cache.png", figure)
    return texts[0]


@torch.no_grad()
def loss_on(lab: Lab, model: nn.Module, tokens: Tensor) -> float:
    """The mean loss of every token but the first. Windows overlap by one, so each counts once."""
    was_training, total = model.training, 0.0
    model.eval()
    for start in range(0, len(tokens) - 1, CONTEXT - 1):
        window = tokens[None, start : start + CONTEXT].to(lab.device)
        total += lab.impl.next_token_loss(model(window)[0], window).item() * (window.shape[1] - 1)
    model.train(was_training)
    return total / (len(tokens) - 1)


class BestWeights:
    """A small text is soon learned by heart, so the last weights are seldom the best."""

    def __init__(self, lab: Lab, model: nn.Module, validation: Tensor) -> None:
        self.lab, self.model, self.validation = lab, model, validation
        self.losses: dict[int, float] = {}  # by step
        self.step = 0
        self.state: dict[str, Tensor] = {}

    def consider(self, step: int) -> None:
        self.losses[step] = loss_on(self.lab, self.model, self.validation)
        if self.losses[step] <= self.losses[self.step] or not self.state:
            self.step, self.state = step, copy.deepcopy(self.model.state_dict())


def untrained(impl: Any, vocab_size: int) -> nn.Module:
    """Each block starts by adding nothing, so that it does not drown the small embeddings."""
    model = impl.GPT(impl.Config(vocab_size, CONTEXT, 256, 4, 3, dropout=0.1))
    for block in model.blocks:
        for last in block.attention.out_proj, block.mlp[-1]:
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)
    return model


def train(lab: Lab, corpus: Corpus) -> nn.Module:
    vocab_size = len(corpus.vocabulary)
    lab.heading(f"Training from scratch on {lab.data or 'generated stories'}")
    model = untrained(lab.impl, vocab_size).to(lab.device)
    size = sum(p.numel() for p in model.parameters())
    lab.say(f"{len(corpus.training):,} tokens, a vocabulary of {vocab_size:,}, {size:,} parameters")
    windows = corpus.training.unfold(0, min(CONTEXT, len(corpus.training)), 1)
    rows, step = lab.sized(tiny=2, small=4, full=32), 0
    best = BestWeights(lab, model, corpus.validation)

    def batch_losses() -> dict[str, Tensor]:
        nonlocal step
        if step % CHECK_EVERY == 0:
            best.consider(step)
        step += 1
        batch = windows[torch.randint(len(windows), (rows,))].to(lab.device)
        return {"loss": lab.impl.next_token_loss(model(batch)[0], batch)}

    minutes = lab.sized(tiny=0.1, small=1.25, full=15.0)
    history = fit(lab, model, batch_losses, peak_rate=1e-3, weight_decay=0.1, minutes=minutes)
    best.consider(step)
    model.load_state_dict(best.state)
    report(lab, corpus, best, history)
    lab.record(vocab_size=vocab_size, trained_parameters=size)
    return model


def report(lab: Lab, corpus: Corpus, best: BestWeights, history: dict[str, list[float]]) -> None:
    yours = loss_on(lab, best.model, corpus.held_out)
    unigram = unigram_loss(corpus.training, corpus.held_out[1:], len(corpus.vocabulary))
    losses = {"unigram": unigram, "your GPT": yours}
    lab.say(f"Kept the weights of step {best.step}, which did best on the validation text.")
    lab.table(
        ["model", "held-out loss", "perplexity"],
        [(name, f"{loss:.3f}", f"{math.exp(loss):,.1f}") for name, loss in losses.items()],
    )
    lab.say(
        "Your model beats the unigram model."
        if yours < unigram
        else "Your model does not beat the unigram model: try more --minutes, or more text."
    )
    lab.record(held_out_loss=yours, unigram_loss=unigram, best_step=best.step)
    figure = loss_figure(history, {"loss": {f"{name}, held out": x for name, x in losses.items()}})
    axes = figure.axes[0]
    axes.plot(list(best.losses), list(best.losses.values()), ".-", color="C3", label="validation")
    axes.set_title("Next-token loss")
    axes.legend()
    lab.save_figure("loss.png", figure)


class Noisy(nn.Module):
    """Adds Gumbel noise to the logits. The largest is then a draw from their softmax."""

    def __init__(self, model: nn.Module, temperature: float) -> None:
        super().__init__()
        self.model, self.temperature = model, temperature

    def forward(self, token_ids: Tensor, cache: Any = None) -> tuple[Tensor, Any]:
        logits, cache = self.model(token_ids, cache)
        return logits - self.temperature * torch.empty_like(logits).exponential_().log(), cache


def write_samples(lab: Lab, model: nn.Module, vocabulary: Vocabulary) -> None:
    lab.heading("What it writes, at a temperature of 0.7")
    prompt = torch.full((3, 1), vocabulary.id(END), device=lab.device)
    texts = lab.impl.generate(Noisy(model, 0.7), prompt, lab.sized(tiny=10, small=90, full=120))
    stories = [" ".join(vocabulary.words(row[1:])).partition(END)[0] for row in texts.tolist()]
    samples = "\n\n".join(story.strip() for story in stories) + "\n"
    lab.say(samples)
    lab.save("samples.txt", samples)
