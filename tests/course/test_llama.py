"""The llama assignment's reference against torch and Hugging Face's Llama and Mixtral; its lab."""

import re
import runpy

import pytest
import torch
import torch.nn.functional as F
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM, MixtralConfig
from transformers.models.llama import modeling_llama
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

from headwork.checks import Draw
from headwork.course import load_mistakes
from headwork.errors import UserError
from headwork.sandbox.probes import reference_module

from support import COURSE, pretrained, reference, run_lab

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
TOKEN_IDS = Draw("llama").integers(0, 31, 2, 9)
TINY = {
    "vocab_size": 31,
    "hidden_size": 48,
    "intermediate_size": 20,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "rope_parameters": {"rope_type": "default", "rope_theta": 70.0},
    "rms_norm_eps": 0.02,
    "tie_word_embeddings": True,
}


@pytest.fixture(scope="module")
def llama():
    return reference("llama")


@pytest.fixture(scope="module")
def lab():
    return runpy.run_path(str(COURSE.assignment("llama").public / "lab.py"))


@pytest.fixture(scope="module")
def theirs():
    """Tiny, and with weights large enough for any slip to show."""
    return Draw("llama").fill(LlamaForCausalLM(LlamaConfig(**TINY))).eval()


@pytest.fixture(scope="module")
def ours(llama, lab, theirs):
    return lab["with_weights_of"](theirs, llama)


def agree(actual, expected, tolerance=1e-4):
    alike = actual.shape == expected.shape and actual.dtype == expected.dtype
    return alike and torch.allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("pieces", [[9], [4, 3, 1, 1], [1] * 9], ids=str)
def test_logits_and_cache_are_llamas_however_the_text_is_cut(llama, ours, theirs, pieces):
    expected, cache, logits = theirs(TOKEN_IDS, use_cache=True), None, []
    for piece in TOKEN_IDS.split(pieces, dim=1):
        part, cache = ours(piece, cache)
        logits.append(part)
    assert agree(torch.cat(logits, dim=1), expected.logits)
    layers = expected.past_key_values.layers
    for (keys, values), layer in zip(cache, layers, strict=True):
        assert agree(keys, layer.keys) and agree(values, layer.values)
    held = sum(layer.keys.nbytes + layer.values.nbytes for layer in layers)
    assert llama.cache_bytes(ours.config, *TOKEN_IDS.shape, torch.float32) == held


def test_the_tied_tables_gradient_is_llamas(ours, theirs):
    (gradient,) = torch.autograd.grad(ours(TOKEN_IDS)[0].square().sum(), ours.embedding.weight)
    expected = torch.autograd.grad(theirs(TOKEN_IDS).logits.square().sum(), theirs.lm_head.weight)
    assert agree(gradient, *expected, 1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_the_norm_is_torchs_and_llamas(llama, dtype):
    x = Draw("norm")(3, 8, scale=3_000, dtype=dtype)
    mine, *others = (
        Draw("norm").fill(kind(8, 1e-5)).to(dtype)(x)
        for kind in (llama.RMSNorm, torch.nn.RMSNorm, modeling_llama.LlamaRMSNorm)
    )
    assert all(agree(mine, other, 2 * torch.finfo(dtype).eps) for other in others)


def test_sharing_heads_is_torchs_grouped_attention(llama):
    draw = Draw("groups")
    queries, keys, values = draw(2, 6, 5, 4), draw(2, 2, 7, 4), draw(2, 2, 7, 4)
    shared = (llama.repeat_kv(x, 6) for x in (keys, values))
    expected = F.scaled_dot_product_attention(queries, keys, values, enable_gqa=True)
    assert agree(F.scaled_dot_product_attention(queries, *shared), expected)


@pytest.mark.parametrize("top_k", [1, 2, 5])
def test_the_mixture_is_mixtrals(llama, top_k):
    config = MixtralConfig(**TINY, num_local_experts=5, num_experts_per_tok=top_k)
    mixtral, draw = MixtralSparseMoeBlock(config).eval(), Draw("mixture")
    mine, x = draw.fill(llama.MixtureOfExperts(48, 20, 5, top_k)), draw(2, 7, 48)
    wide = [torch.cat([each.gate_proj.weight, each.up_proj.weight]) for each in mine.experts]
    mixtral.load_state_dict(
        {
            "gate.weight": mine.router.weight,
            "experts.gate_up_proj": torch.stack(wide),
            "experts.down_proj": torch.stack([each.down_proj.weight for each in mine.experts]),
        }
    )
    assert agree(mine(x), mixtral(x))


def test_the_handouts_examples(llama):
    assert F.silu(torch.tensor([-5.0, 0, 1, 5])).tolist() == pytest.approx(
        [-0.03, 0, 0.73, 4.97], abs=0.005
    )
    angles = llama.rotary_angles(torch.tensor([1, 50]), 8, 10_000.0)
    assert agree(angles, torch.tensor([[1, 0.1, 0.01, 0.001], [50, 5, 0.5, 0.05]]))
    turned = llama.apply_rotary(torch.tensor([[1.0, 0]] * 4), 0, 10_000.0)
    expected = torch.tensor([[1, 0], [0.540, 0.841], [-0.416, 0.909], [-0.990, 0.141]])
    assert agree(turned, expected, 5e-4)
    scores = [(turned[query] @ turned[key]).item() for query, key in ((1, 0), (3, 2), (3, 0))]
    assert scores == pytest.approx([0.540, 0.540, -0.990], abs=5e-4)
    weights, chosen = llama.route(torch.tensor([1.0, -1, 2, 0]), 2)
    assert agree(weights, torch.tensor([0.731, 0.269]), 5e-4) and chosen.tolist() == [2, 0]


def test_the_handouts_cache_sizes(llama):
    handout = (COURSE.assignment("llama").public / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| [SL][^|]+" + r"\| ([\d,]+) " * 5, handout)
    assert len(rows) == 3
    for row in rows:
        blocks, width, heads, kv_heads, size = (int(cell.replace(",", "")) for cell in row)
        config = llama.Config(1, width, 1, blocks, heads, kv_heads)
        assert llama.cache_bytes(config, 1, 4_096, torch.bfloat16) == size


@pytest.mark.parametrize(
    ("imitation", "exercise", "name"),
    [
        ("pairs interleaved", "apply_rotary", "interleaved"),
        ("key-value heads tiled", "repeat_kv", "tiled"),
    ],
)
def test_the_labs_reordered_weights_give_what_the_mistakes_give(
    lab, ours, theirs, imitation, exercise, name
):
    assignment = COURSE.assignment("llama")
    [mistake] = [m for m in load_mistakes(assignment).of(exercise).mistakes if m.name == name]
    wrong = lab["with_weights_of"](theirs, reference_module(mistake.apply(assignment.solution)))
    weights = lab["misread_weights"](ours)[imitation]
    logits, _ = torch.func.functional_call(ours, weights, (TOKEN_IDS,))
    assert agree(logits, wrong(TOKEN_IDS)[0]) and not agree(logits, ours(TOKEN_IDS)[0], 0.01)


@pytest.mark.parametrize(
    "change",
    [
        {"tie_word_embeddings": False},
        {"head_dim": 4},
        {"attention_bias": True},
        {"rope_parameters": {"rope_type": "linear", "rope_theta": 70.0, "factor": 2.0}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_lab_knows_a_model_that_it_cannot_copy(lab, change):
    assert lab["fits"](LlamaConfig(**TINY)) and not lab["fits"](LlamaConfig(**TINY | change))


@pytest.mark.hub
def test_the_lab(tmp_path):
    pretrained(AutoTokenizer, SMOLLM2)
    pretrained(LlamaForCausalLM, SMOLLM2)
    figures = run_lab("llama", tmp_path, "--size", "tiny")
    assert figures["parameters"] == 134_515_008
    expected = {" the": 0.262, " Paris": 0.094, " located": 0.073}
    assert figures["likeliest"] == pytest.approx(expected, abs=5e-4)
    for gap in "largest_difference", "cached_difference", "mixture_difference", "score_drift":
        assert figures[gap] < 1e-3
    assert figures["score_range"] > 1
    assert min(figures["perplexity"], key=figures["perplexity"].get) == "none"
    assert figures["text"] == "The best way to learn a new language is to practice it"
    assert figures["cache_bytes"] == figures["counted_bytes"]
    for name in "distance.png", "smollm2.txt":
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("content", [b" \n", b"PK\x03\x04\x00\x00"])
def test_the_lab_refuses_unusable_data(tmp_path, content):
    data = tmp_path / "prompt.txt"
    data.write_bytes(content)
    with pytest.raises(UserError, match=f"{re.escape(str(data))} holds no plain text"):
        run_lab("llama", tmp_path / "out", "--size", "tiny", "--data", data)
