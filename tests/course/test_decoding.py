"""The decoding reference against Hugging Face and exhaustive search, and its lab."""

import functools
import itertools
import json
import math
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers

from headwork.checks import Check
from headwork.checks.collect import collect
from headwork.errors import UserError
from headwork.sandbox import wire

from support import COURSE, pretrained, reference, run_lab

decoding = reference("decoding")
KNOWN = json.loads(Path(__file__).with_name("decoding-beams.json").read_text(encoding="utf-8"))
PROMPT = [3, 1, 4]


@functools.cache
def random_gpt2(vocab):
    """A tiny GPT-2 with large weights, and the same as a function of prefixes."""
    torch.manual_seed(0)
    sizes = {"vocab_size": vocab, "n_positions": 32, "n_embd": 16, "n_layer": 1, "n_head": 2}
    config = transformers.GPT2Config(
        **sizes, initializer_range=0.4, bos_token_id=None, eos_token_id=None
    )
    gpt2 = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    return gpt2, lambda prefixes: gpt2(prefixes).logits[:, -1]


def generate(gpt2, **options):
    ids = torch.tensor([PROMPT])
    return gpt2.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        return_dict_in_generate=True,
        output_scores=True,
        pad_token_id=0,
        **options,
    )


def assert_same_beams(beams, expected, tolerance=1e-4):
    assert [tokens for tokens, _ in beams] == [tokens for tokens, _ in expected]
    assert [score for _, score in beams] == pytest.approx([s for _, s in expected], abs=tolerance)


@pytest.mark.parametrize("ends", [False, True])
def test_greedy_agrees_with_generate(ends):
    gpt2, model = random_gpt2(23)
    eos_id = int(generate(gpt2, max_new_tokens=5).sequences[0, -1]) if ends else None
    theirs = generate(gpt2, max_new_tokens=12, eos_token_id=eos_id)
    steps = gpt2.compute_transition_scores(theirs.sequences, theirs.scores, normalize_logits=True)
    tokens, log_prob = decoding.greedy_decode(model, PROMPT, 12, eos_id)
    assert_same_beams([(tokens, log_prob)], [(theirs.sequences[0].tolist(), float(steps.sum()))])
    assert (len(tokens) < len(PROMPT) + 12) == ends


@pytest.mark.parametrize(("width", "penalty"), [(2, 0.0), (3, 1.0), (5, -0.5)])
def test_beams_agree_with_generate(width, penalty):
    """With no end token, because ``generate`` treats finished beams differently."""
    gpt2, model = random_gpt2(23)
    theirs = generate(
        gpt2, max_new_tokens=8, num_beams=width, num_return_sequences=width, length_penalty=penalty
    )
    expected = list(zip(theirs.sequences.tolist(), theirs.sequences_scores.tolist(), strict=True))
    assert_same_beams(decoding.beam_search(model, PROMPT, width, 8, None, penalty), expected)


@pytest.mark.parametrize("eos_id", [None, 0, PROMPT[-1]])
@pytest.mark.parametrize("penalty", [0.0, 0.7, -1.0])
def test_a_wide_beam_is_exhaustive_search(eos_id, penalty):
    gpt2, model = random_gpt2(5)
    endings = torch.tensor(list(itertools.product(range(5), repeat=3)))
    ids = torch.cat([torch.tensor(PROMPT).expand(len(endings), -1), endings], dim=1)
    terms = gpt2(ids).logits[:, -4:-1].log_softmax(-1).gather(-1, endings[..., None])[..., 0]
    scores = {}
    for ending, row in zip(endings.tolist(), terms.tolist(), strict=True):
        length = ending.index(eos_id) + 1 if eos_id in ending else 3
        scores[tuple(PROMPT + ending[:length])] = sum(row[:length]) / length**penalty
    beams = decoding.beam_search(model, PROMPT, 125, 3, eos_id, penalty)
    assert len(beams) == len(scores)
    assert {tuple(tokens): score for tokens, score in beams} == pytest.approx(scores, abs=1e-4)
    assert all(better[1] >= worse[1] for better, worse in itertools.pairwise(beams))


@pytest.mark.parametrize("temperature", [0.3, 1.0, 2.0])
@pytest.mark.parametrize("top_k", [None, 1, 7, 500])
@pytest.mark.parametrize("top_p", [None, 0.05, 0.8])
def test_filters_agree_with_the_logits_processors(temperature, top_k, top_p):
    logits = 3 * torch.randn(9, 60, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    processors = transformers.LogitsProcessorList(
        [transformers.TemperatureLogitsWarper(temperature)]
        + ([transformers.TopKLogitsWarper(top_k)] if top_k else [])
        + ([transformers.TopPLogitsWarper(top_p)] if top_p else [])
    )
    expected = processors(torch.zeros(9, 1, dtype=torch.long), logits)
    assert torch.equal(decoding.filter_logits(logits, temperature, top_k, top_p), expected)


def test_a_top_p_of_one_keeps_even_a_negligible_token():
    logits = torch.tensor([0.0, -40.0, -200.0])
    assert torch.equal(decoding.filter_logits(logits, top_p=1.0), logits)


@pytest.mark.parametrize("seed", range(3))
def test_samples_agree_with_generate(seed):
    """Both draw once per step with ``multinomial``, so the same seed gives the same tokens."""
    gpt2, model = random_gpt2(23)
    settings = {"temperature": 1.5, "top_k": 12, "top_p": 0.9}
    torch.manual_seed(seed)
    theirs = generate(gpt2, max_new_tokens=15, do_sample=True, eos_token_id=7, **settings)
    generator = torch.Generator().manual_seed(seed)
    ours = decoding.sample_decode(model, PROMPT, 15, generator, 7, **settings)
    assert ours == theirs.sequences[0].tolist()


def near_ties(model, prompt, width, limit, eos_id=None, penalty=0.0):
    """The gaps below 0.001 at any step's cut, or in the final order."""
    beams, gaps = {(): 0.0}, []
    for _ in range(limit):
        pool = {new: total for new, total in beams.items() if eos_id in new}
        for new in beams.keys() - pool.keys():
            row = model(torch.tensor([[*prompt, *new]]))[0].double().log_softmax(0).tolist()
            pool |= {(*new, t): beams[new] + x for t, x in enumerate(row) if x > -math.inf}
        ranked = sorted(pool, key=pool.get, reverse=True)
        gaps += [pool[a] - pool[b] for a, b in itertools.pairwise(ranked[width - 1 : width + 1])]
        beams = {new: pool[new] for new in ranked[:width]}
    scores = sorted(total / len(new) ** penalty for new, total in beams.items())
    return [gap for gap in gaps + [b - a for a, b in itertools.pairwise(scores)] if gap < 1e-3]


def test_no_graded_search_meets_a_near_tie():
    """A seed only renames a toy's tokens and shifts its logits, so one seed speaks for all."""
    assignment, found, tied = COURSE.assignment("decoding"), [], {}

    def greedy_decode(model, prompt, *settings):
        found.extend(near_ties(model, prompt, 1, *settings))
        return decoding.greedy_decode(model, prompt, *settings)

    def beam_search(*arguments):
        found.extend(near_ties(*arguments))
        return decoding.beam_search(*arguments)

    def as_graded(output):
        return wire.decode(wire.encode(output))

    watched = SimpleNamespace(greedy_decode=greedy_decode, beam_search=beam_search)
    check = Check(
        lambda probe: as_graded(probe(decoding)), lambda probe, _: (as_graded(probe(watched)),) * 2
    )
    for case in collect(assignment.public, assignment.staff_folder).cases:
        if case.mark.exercise in vars(watched):
            found.clear()
            case.run(check, seed=0)
            tied |= {case.name: min(found)} if found else {}
    assert tied == {}


@pytest.mark.hub
def test_the_lab_finds_the_known_beams_of_distilgpt2(tmp_path):
    pretrained(transformers.AutoModelForCausalLM, KNOWN["model"])
    figures = run_lab("decoding", tmp_path, "--size", "tiny")
    assert figures["prompt"] == KNOWN["prompt"]
    assert sum(map(len, KNOWN["steps"])) == 60
    for beams, expected in zip(figures["steps"], KNOWN["steps"], strict=True):
        assert_same_beams(beams, expected, tolerance=1e-3)
    assert_same_beams([figures["greedy"]], [KNOWN["greedy"]], tolerance=1e-3)
    assert figures["agrees_with_generate"]
    repeated = figures["repeated"]
    assert repeated["beam search"] > 0.5 > repeated["sampling, top_p=0.9"]
    assert (tmp_path / "search-tree.png").read_bytes().startswith(b"\x89PNG")
    assert KNOWN["prompt"] in (tmp_path / "samples.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b" \r\n\t\n", "is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "is not plain text"),
        (None, "does not exist"),
    ],
)
def test_the_lab_refuses_a_file_without_a_prompt(tmp_path, content, cause):
    data = tmp_path / "prompt.txt"
    if content is not None:
        data.write_bytes(content)
    with pytest.raises(UserError, match=cause) as error:
        run_lab("decoding", tmp_path / "out", "--data", data)
    assert str(data) in str(error.value)
