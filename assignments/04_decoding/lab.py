"""Your decoders on a real GPT-2: every beam, the search tree, and who repeats themselves."""

import unicodedata
from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor

from headwork.errors import UserError
from headwork.files import read_text
from headwork.labs import Lab

GPT2 = "distilbert/distilgpt2"
PROMPT = "The meaning of life is to"
WIDTH, STEPS = 3, 20
MAX_PROMPT = 60  # tokens; every step reads the whole prompt again
SAMPLERS: dict[str, dict[str, float]] = {
    "sampling, top_p=0.9": {"top_p": 0.9},
    "sampling, unfiltered": {},
    "sampling, temperature=0.7, top_k=40": {"temperature": 0.7, "top_k": 40},
}
BLUE, PALE_BLUE, ORANGE, GREY, RED = "#2563b8", "#dbe7fa", "#d9730d", "#8a93a1", "#c22f2f"

Beam = tuple[tuple[int, ...], float]  # the new tokens and their score


class Writer:
    """A pretrained model, with a prompt, in the form that your decoders expect."""

    def __init__(self, lab: Lab, text: str) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.tokenizer = lab.pretrained(AutoTokenizer, GPT2)
        self.network = lab.pretrained(AutoModelForCausalLM, GPT2).to(lab.device).eval()
        self.prompt: list[int] = self.tokenizer(text).input_ids
        if len(self.prompt) > MAX_PROMPT:
            lab.say(f"The prompt has {len(self.prompt):,} tokens; using the first {MAX_PROMPT}.")
            del self.prompt[MAX_PROMPT:]
        # The lab repeats each search with one more step, so most prefixes have been seen before.
        self.known: dict[tuple[int, ...], Tensor] = {}

    def __call__(self, prefixes: Tensor) -> Tensor:
        rows = [tuple(prefix) for prefix in prefixes.tolist()]
        if unseen := [row for row in rows if row not in self.known]:
            ids = torch.tensor(unseen, device=self.network.device)
            logits = self.network(ids, use_cache=False, logits_to_keep=1).logits[:, -1]
            self.known.update(zip(unseen, logits.float().cpu(), strict=True))
        return torch.stack([self.known[row] for row in rows])

    def new(self, tokens: list[int]) -> tuple[int, ...]:
        return tuple(map(int, tokens[len(self.prompt) :]))

    def spell(self, tokens: tuple[int, ...] | list[int]) -> str:
        return self.tokenizer.decode(list(tokens)).replace("\n", "\\n")


@torch.no_grad()
def run(lab: Lab) -> None:
    writer = Writer(lab, read_prompt(lab))
    steps = follow_the_beams(lab, writer)
    greedy = follow_greedy(lab, writer)
    compare_with_generate(lab, writer, steps[-1])
    lab.save_figure("search-tree.png", draw_tree(writer, steps, greedy))
    measure_repetition(lab, writer)


def read_prompt(lab: Lab) -> str:
    if lab.data is None:
        return PROMPT
    text = " ".join(read_text(lab.data).split())
    if not text:
        raise UserError(f"{lab.data} is empty; write the beginning of a sentence in it.")
    if any(unicodedata.category(character) == "Cc" for character in text):
        raise UserError(f"{lab.data} is not plain text; save your prompt as a .txt file.")
    return text


def follow_the_beams(lab: Lab, writer: Writer) -> list[list[Beam]]:
    """With no end token and no penalty, a search of n steps ends on the beams of step n."""
    lab.heading(f"Your beam search, {WIDTH} wide: {writer.spell(writer.prompt)} ...")
    steps = []
    for step in range(1, STEPS + 1):
        found = lab.impl.beam_search(writer, list(writer.prompt), WIDTH, step)
        steps.append([(writer.new(tokens), float(score)) for tokens, score in found])
        for rank, (new, score) in enumerate(steps[-1]):
            lab.say(f"{'' if rank else f'step {step}':8}{score:7.2f} {writer.spell(new)}")
    texts = [[(writer.spell(new), score) for new, score in beams] for beams in steps]
    lab.record(prompt=writer.spell(writer.prompt), steps=texts)
    return steps


def follow_greedy(lab: Lab, writer: Writer) -> list[Beam]:
    lab.heading("Your greedy search")
    found = (lab.impl.greedy_decode(writer, list(writer.prompt), n + 1) for n in range(STEPS))
    path = [(writer.new(tokens), float(score)) for tokens, score in found]
    new, score = path[-1]
    lab.say(f"step {STEPS} {score:7.2f} {writer.spell(new)}")
    lab.record(greedy=(writer.spell(new), score))
    return path


def compare_with_generate(lab: Lab, writer: Writer, beams: list[Beam]) -> None:
    lab.heading(f"Hugging Face's generate(num_beams={WIDTH})")
    # It treats finished beams differently, so it gets no end token either.
    writer.network.generation_config.eos_token_id = None
    ids = torch.tensor([writer.prompt], device=lab.device)
    output = writer.network.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        num_beams=WIDTH,
        num_return_sequences=WIDTH,
        max_new_tokens=STEPS,
        length_penalty=0.0,
        return_dict_in_generate=True,
        output_scores=True,
    )
    texts = [writer.new(tokens) for tokens in output.sequences.tolist()]
    theirs = dict(zip(texts, output.sequences_scores.tolist(), strict=True))
    for new, score in theirs.items():
        lab.say(f"{score:15.2f} {writer.spell(new)}")
    same_tokens = texts == [new for new, _ in beams]
    agrees = same_tokens and all(abs(score - theirs[new]) < 0.01 for new, score in beams)
    lab.say("Your beams agree." if agrees else "Your beams differ: run headwork check.")
    lab.record(agrees_with_generate=agrees)


def draw_tree(writer: Writer, steps: list[list[Beam]], greedy: list[Beam]) -> Figure:
    """A row for each step and a column for each rank. Greedy has its own once it is pruned."""
    places: dict[tuple[int, ...], tuple[int, float]] = {}
    for beams in steps:
        places |= {new: (rank, score) for rank, (new, score) in enumerate(beams)}
    beam_paths = set(places)
    places = {new: (WIDTH, score) for new, score in greedy} | places
    surviving = {new[:length] for new, _ in steps[-1] for length in range(1, STEPS + 1)}
    dead_ends = beam_paths - surviving - {new[:-1] for new in beam_paths}
    greedy_path = {new for new, _ in greedy}

    figure = Figure(figsize=(9, 12), layout="constrained")
    axes: Any = figure.subplots()
    axes.set(xlim=(-0.5, WIDTH + 0.5), ylim=(STEPS + 0.6, -0.6), ylabel="step")
    axes.set_yticks(range(1, STEPS + 1))
    columns = [f"beam {rank + 1}" for rank in range(WIDTH)] + ["greedy, outside the beam"]
    axes.set_xticks(range(WIDTH + 1), columns)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

    def box(x: float, y: float, text: str, face: str, edge: str) -> None:
        style = {"boxstyle": "round,pad=0.25", "facecolor": face, "edgecolor": edge}
        axes.text(x, y, text, ha="center", va="center", size=9, bbox=style, parse_math=False)

    prompt = writer.spell(writer.prompt)
    box(1, 0, prompt if len(prompt) < 60 else f"...{prompt[-57:]}", "white", "black")
    for new, (column, score) in places.items():
        colour = BLUE if new in surviving else GREY if new in beam_paths else ORANGE
        edge = (places.get(new[:-1], (1, 0))[0], column), (len(new) - 0.8, len(new) - 0.2)
        if new in greedy_path:
            axes.plot(*edge, color=ORANGE, lw=4.5)
        axes.plot(*edge, color=colour, lw=1.5, ls=":" if colour == GREY else "-")
        label = f"{writer.spell(new[-1:]).strip()}   {score:.2f}"
        face = PALE_BLUE if new in surviving else "white"
        box(column, len(new), label, face, ORANGE if new in greedy_path else colour)
        if new in dead_ends:
            axes.plot(column + 0.32, len(new), "x", color=RED, mew=2)
    axes.plot([], [], color=BLUE, label="leads to a final beam")
    axes.plot([], [], ":", color=GREY, label="pruned branch")
    axes.plot([], [], "x", color=RED, mew=2, label="no extension survived")
    axes.plot([], [], color=ORANGE, lw=4.5, label="greedy's path")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def measure_repetition(lab: Lab, writer: Writer) -> None:
    length = lab.sized(tiny=STEPS, small=40, full=100)
    lab.heading(f"In {length} new tokens, how many runs of three repeat an earlier one?")
    prompt, generator = writer.prompt, torch.Generator().manual_seed(lab.seed)
    repeated, lines = {}, []

    def report(name: str, tokens: list[int]) -> None:
        new = writer.new(tokens)
        runs = [new[start : start + 3] for start in range(len(new) - 2)]
        repeated[name] = (len(runs) - len(set(runs))) / max(len(runs), 1)
        lines.append(f"{name}: {repeated[name]:.0%}\n  {writer.spell(tokens)}\n")
        lab.say(lines[-1])

    report("greedy search", lab.impl.greedy_decode(writer, list(prompt), length)[0])
    report("beam search", lab.impl.beam_search(writer, list(prompt), WIDTH, length)[0][0])
    for name, settings in list(SAMPLERS.items())[: lab.sized(tiny=1, small=3, full=3)]:
        report(name, lab.impl.sample_decode(writer, list(prompt), length, generator, **settings))
    lab.save("samples.txt", "\n".join(lines))
    lab.record(repeated=repeated)
