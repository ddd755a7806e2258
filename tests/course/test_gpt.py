"""The gpt assignment's reference against Hugging Face's GPT-2, and its lab."""

import re
import runpy

import pytest
import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from headwork.checks import Draw
from headwork.errors import UserError

from support import COURSE, pretrained, reference, run_lab

DISTILGPT2 = "distilbert/distilgpt2"
GREEDY = (
    "The meaning of life is to be understood as a whole, and to be understood as a whole, "
    "and to be understood as a"
)
TOKEN_IDS = Draw("gpt").integers(0, 31, 2, 9)


@pytest.fixture(scope="module")
def gpt():
    return reference("gpt")


@pytest.fixture(scope="module")
def lab():
    return runpy.run_path(str(COURSE.assignment("gpt").public / "lab.py"))


@pytest.fixture(scope="module")
def theirs():
    """Tiny, in float64, and with weights large enough for any slip to show."""
    sizes = {"vocab_size": 31, "n_positions": 40, "n_embd": 12, "n_head": 3, "n_layer": 2}
    config = GPT2Config(**sizes, bos_token_id=None, eos_token_id=None)
    return Draw("gpt").fill(GPT2LMHeadModel(config), scale=2).double().eval()


@pytest.fixture(scope="module")
def ours(gpt, lab, theirs):
    return lab["with_weights_of"](theirs, gpt).double()


def agree(actual, expected, tolerance=1e-9):
    return actual.shape == expected.shape and torch.allclose(actual, expected, atol=tolerance)


@pytest.mark.parametrize("pieces", [[9], [4, 3, 1, 1], [1] * 9], ids=str)
def test_logits_and_cache_are_gpt2s_however_the_text_is_cut(ours, theirs, pieces):
    expected, cache, logits = theirs(TOKEN_IDS, use_cache=True), None, []
    for piece in TOKEN_IDS.split(pieces, dim=1):
        part, cache = ours(piece, cache)
        logits.append(part)
    assert agree(torch.cat(logits, dim=1), expected.logits)
    for (keys, values), layer in zip(cache, expected.past_key_values.layers, strict=True):
        assert agree(keys, layer.keys) and agree(values, layer.values)


def test_the_loss_and_the_tied_tables_gradient_are_gpt2s(gpt, ours, theirs):
    loss = gpt.next_token_loss(ours(TOKEN_IDS)[0], TOKEN_IDS)
    expected = theirs(TOKEN_IDS, labels=TOKEN_IDS).loss  # computed in float32
    assert loss.item() == pytest.approx(expected.item(), abs=1e-5)
    (gradient,) = torch.autograd.grad(loss, ours.embeddings.tokens.weight)
    assert agree(gradient, *torch.autograd.grad(expected, theirs.lm_head.weight), 1e-5)


def test_generation_is_gpt2s_without_a_cache(gpt, ours, theirs):
    mask = torch.ones_like(TOKEN_IDS)
    expected = theirs.generate(TOKEN_IDS, attention_mask=mask, max_new_tokens=20, use_cache=False)
    assert len(expected[:, 9:].unique()) > 3
    assert torch.equal(gpt.generate(ours, TOKEN_IDS, 20), expected)


@pytest.mark.parametrize(
    ("sizes", "count"),
    [
        ((10_600, 128, 256, 4, 3), 5_116_160),
        ((50_257, 1_024, 768, 12, 6), 81_912_576),
        ((50_257, 1_024, 1_600, 25, 48), 1_557_611_200),
    ],
    ids=["the lab's", "distilgpt2", "xl"],
)
def test_known_parameter_counts(gpt, sizes, count):
    config = gpt.Config(*sizes)
    with torch.device("meta"):
        built = sum(weight.numel() for weight in gpt.GPT(config).parameters())
    assert gpt.count_parameters(config) == built == count


def test_the_mask_follows_the_input_to_another_device(gpt, monkeypatch):
    masks = []

    def attend(queries, keys, values, attn_mask):
        masks.append(attn_mask)
        return queries

    monkeypatch.setattr(gpt.F, "scaled_dot_product_attention", attend)
    gpt.CausalSelfAttention(4, 2).to("meta")(torch.empty(1, 3, 4, device="meta"))
    assert [mask.device.type for mask in masks] == ["meta"]


def test_the_handouts_example(gpt):
    layer = gpt.CausalSelfAttention(2, 1).requires_grad_(False)
    # The features are a token's key and its value. The query's bias cancels the scale.
    layer.qkv_proj.weight[:] = torch.cat([torch.zeros(2, 2), torch.eye(2), torch.eye(2)])
    layer.qkv_proj.bias[:] = torch.tensor([2**0.5, 0, 0, 0, 0, 0])
    layer.out_proj.weight[:], layer.out_proj.bias[:] = torch.eye(2), 0
    _, cache = layer(torch.tensor([[[0.0, 10], [1, 20]]]))
    output, _ = layer(torch.tensor([[[0.0, 40], [1, 80]]]), cache)
    assert output[0, :, 1].tolist() == pytest.approx([22.1, 43.3], abs=0.05)


def test_the_labs_noise_samples_from_the_softmax(gpt, lab):
    chances = torch.tensor([0.6, 0.3, 0.1])

    def model(token_ids, cache):
        return 0.7 * chances.log().repeat(*token_ids.shape, 1), []

    torch.manual_seed(0)
    drawn = gpt.generate(lab["Noisy"](model, 0.7), torch.zeros(20_000, 1).long(), 1)[:, 1]
    assert agree(drawn.bincount() / 20_000, chances, 0.02)


@pytest.mark.hub
def test_the_lab(tmp_path):
    pretrained(AutoTokenizer, DISTILGPT2)
    pretrained(GPT2LMHeadModel, DISTILGPT2)
    figures = run_lab("gpt", tmp_path, "--size", "tiny", "--steps", 20)
    assert list(figures["parameters"].values()) == [5_116_160, 81_912_576, 1_557_611_200]
    assert figures["loaded_parameters"] == 81_912_576
    assert figures["largest_difference"] < 1e-3
    assert figures["greedy_text"] == GREEDY
    assert figures["same_tokens"]
    assert figures["held_out_loss"] < figures["unigram_loss"]
    for name in "cache.png", "loss.png", "distilgpt2.txt", "samples.txt":
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"One sentence.", "too short"), (b"%PDF-1.7 A. B.", "not plain text")],
)
def test_the_lab_refuses_unusable_data(tmp_path, content, cause):
    data = tmp_path / "book.txt"
    data.write_bytes(content)
    with pytest.raises(UserError, match=f"{re.escape(str(data))}.*{cause}"):
        run_lab("gpt", tmp_path / "out", "--size", "tiny", "--data", data)
