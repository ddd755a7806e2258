"""The training assignment's reference against torch and transformers, its meter, and its lab."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.optimization import get_cosine_with_min_lr_schedule_with_warmup
from transformers.trainer_pt_utils import get_parameter_names

from headwork.checks import Draw
from headwork.errors import UserError
from library.memory import Meter

from support import reference, run_lab

FLOAT64 = {"dtype": torch.float64}


@pytest.fixture(scope="module")
def training():
    return reference("training")


@pytest.fixture
def draw():
    return Draw("training")


@pytest.fixture
def llama(draw):
    sizes = {"hidden_size": 12, "intermediate_size": 10, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=11, num_hidden_layers=2, tie_word_embeddings=True, **sizes)
    return draw.fill(LlamaForCausalLM(config)).double()


@pytest.mark.parametrize("scale", [1, 3_000])
def test_the_loss_and_its_gradient_are_torchs(training, draw, scale):
    logits = draw(3, 5, 7, scale=scale, **FLOAT64).requires_grad_()
    targets = draw.integers(0, 7, 3, 5).masked_fill(draw.booleans(3, 5), training.IGNORE)
    losses = training.cross_entropy(logits, targets), F.cross_entropy(logits.mT, targets)
    torch.testing.assert_close(*[(loss, torch.autograd.grad(loss, logits)) for loss in losses])


def test_the_optimizer_is_torchs_through_a_schedule_gaps_and_a_checkpoint(training, draw):
    start = [draw(3, 4, **FLOAT64), draw(5, **FLOAT64)]
    grads = [[draw(*each.shape, scale=1e-3, **FLOAT64) for each in start] for _ in range(20)]
    grads[0][1] = grads[7][0] = None

    def trained_by(kind):
        first, second = parameters = [nn.Parameter(each.clone()) for each in start]
        groups = [{"params": [first]}, {"params": [second], "weight_decay": 0.0}]
        optimizer = kind(groups, betas=(0.8, 0.95), eps=1e-4, weight_decay=0.3)
        for step, given in enumerate(grads):
            first.grad, second.grad = given
            optimizer.param_groups[0]["lr"] = 0.3 / (1 + step)
            optimizer.step()
            if step == 10:
                saved = copy.deepcopy(optimizer.state_dict())
                optimizer = kind([{"params": [each]} for each in parameters])
                optimizer.load_state_dict(saved)
        return parameters

    torch.testing.assert_close(trained_by(training.AdamW), trained_by(torch.optim.AdamW))


def test_a_llama_decays_what_transformers_would(training, llama):
    names = {id(weight): name for name, weight in llama.named_parameters()}
    decayed, spared = (
        {names[id(weight)] for weight in group["params"]}
        for group in training.parameter_groups(llama, 0.1)
    )
    theirs = get_parameter_names(llama, [type(llama.model.norm)], ["bias"])
    assert decayed == set(theirs) - {"lm_head.weight"}  # tied, so it has another name too
    assert spared == set(names.values()) - decayed and len(spared) == 5


@pytest.mark.parametrize(("warmup_steps", "floor"), [(5, 0.0), (0, 0.1)])
def test_the_schedule_is_transformers(training, warmup_steps, floor):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=0.7)
    theirs = get_cosine_with_min_lr_schedule_with_warmup(optimizer, warmup_steps, 23, min_lr=floor)
    rates = [training.scheduled_rate(step, 0.7, warmup_steps, 23, floor) for step in range(24)]
    assert rates == pytest.approx([0.7 * theirs.lr_lambdas[0](step) for step in range(24)])


@pytest.mark.parametrize("max_norm", [0.5, 500.0])
def test_clipping_is_torchs(training, draw, llama, max_norm):
    found, grads = [], [draw(*weight.shape, **FLOAT64) for weight in llama.parameters()]
    for clip in training.clip_gradients, nn.utils.clip_grad_norm_:
        for weight, grad in zip(llama.parameters(), grads, strict=True):
            weight.grad = grad.clone()
        norm = float(clip(llama.parameters(), max_norm))
        found.append((norm, [weight.grad for weight in llama.parameters()]))
    torch.testing.assert_close(*found)


def test_micro_batches_give_a_llamas_own_loss_and_gradients(training, draw, llama):
    tokens, lengths = draw.integers(0, 11, 4, 8), torch.tensor([[8], [3], [2], [5]])
    labels = tokens.masked_fill(torch.arange(8) >= lengths, training.IGNORE)
    loss = llama(tokens, labels=labels).loss  # computed in float32
    expected = loss.item(), torch.autograd.grad(loss, list(llama.parameters()))
    llama.register_forward_hook(lambda module, inputs, output: output.logits)
    pieces = [(tokens[:1, :7], labels[:1, 1:]), (tokens[1:, :4], labels[1:, 1:5])]
    actual = training.accumulate_gradients(llama, pieces), [p.grad for p in llama.parameters()]
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("tile", [1, 4, 50])
@pytest.mark.parametrize(("keys", "causal"), [(13, False), (10, True)])
def test_tiled_attention_is_torchs_attention(training, draw, tile, keys, causal):
    inputs = [draw(2, 3, *end, scale=3, **FLOAT64) for end in [(10, 4), (keys, 4), (keys, 5)]]
    expected = F.scaled_dot_product_attention(*inputs, is_causal=causal)
    torch.testing.assert_close(training.tiled_attention(*inputs, tile, causal), expected)


def test_the_handouts_examples(training):
    logits = torch.tensor([[1000.0, 999, 800]])
    losses = [training.cross_entropy(logits, torch.tensor([right])).item() for right in range(3)]
    assert losses == pytest.approx([0.313, 1.313, 200.313], abs=5e-4)
    assert torch.tensor([89.0, -104]).exp().tolist() == [math.inf, 0]

    p = nn.Parameter(torch.tensor(1.0))
    optimizer = training.AdamW([p], lr=0.1, betas=(0.9, 0.99), weight_decay=0.5)
    for gradient, row in (2.0, [0.2, 0.04, 0.85]), (-1.0, [0.08, 0.0496, 0.781]):
        p.grad = torch.tensor(gradient)
        optimizer.step()
        found = optimizer.state[p]["m"], optimizer.state[p]["v"], p
        assert [each.item() for each in found] == pytest.approx(row, rel=5e-4)

    summary = torch.tensor([[-math.inf]]), torch.zeros(1, 1), torch.zeros(1, 1)
    tiles = ([1.0, 0], [10.0, 20], [1, 1.368, 17.36]), ([3.0, 2], [40.0, 80], [3, 1.553, 71.78])
    for scores, values, row in tiles:
        summary = training.add_tile(summary, torch.tensor([scores]), torch.tensor([values]).T)
        assert [part.item() for part in summary] == pytest.approx(row, rel=5e-4)


def test_the_meter_counts_what_is_new_for_as_long_as_it_lives():
    given = torch.ones(1_000)
    with Meter() as meter:
        given.mul_(2).view(10, 100).T[:5]
        corner = (given[:100] * 2)[:1]  # a view keeps the whole of its tensor alive
        for _ in range(3):
            given[:30].double()
        del corner
        given[:150] + 1
    assert (meter.largest, meter.peak_bytes) == (150, 100 * 4 + 30 * 8)


def test_the_lab(tmp_path):
    figures = run_lab("training", tmp_path, "--size", "tiny", "--steps", 8)
    losses, peaks = figures["held_out_losses"], figures["peak_mebibytes"]
    assert figures["resumed_at"] == 4 and figures["early_difference"] < 1e-4
    assert losses["yours"] == pytest.approx(losses["torch's"], abs=1e-3)
    assert losses["yours"] != pytest.approx(losses["yours, no warm-up or clipping"], abs=1e-3)
    assert figures["tiled_loss"] == pytest.approx(losses["yours"], abs=1e-5)
    assert peaks["plain"][-1] > 3.5 * peaks["plain"][-2] > 3.5 * peaks["tiled"][-1]
    assert peaks["tiled"][-1] < 2 * peaks["tiled"][-2]
    for name in "training.png", "memory.png":
        assert (tmp_path / name).stat().st_size


def test_the_lab_refuses_a_text_that_is_too_short(tmp_path):
    (data := tmp_path / "book.txt").write_text("One sentence.")
    with pytest.raises(UserError, match=r"book\.txt is too short"):
        run_lab("training", tmp_path / "out", "--size", "tiny", "--data", data)
