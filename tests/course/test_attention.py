"""The attention reference against torch's own, and its lab."""

import pytest
import torch
from torch import nn

from headwork.checks import Draw

from support import pretrained, reference, run_lab

ours = reference("attention")


def test_attention_agrees_with_torch():
    draw = Draw("attention")
    query, key, value = draw(2, 4, 3, 7), draw(2, 4, 5, 7), draw(2, 4, 5, 6)
    mask = draw.booleans(2, 1, 3, 5)
    mask[0, 0, 1] = False
    torch.testing.assert_close(
        ours.scaled_dot_product_attention(query, key, value, mask)[0],
        nn.functional.scaled_dot_product_attention(query, key, value, mask),
    )


def test_the_layer_and_both_masks_agree_with_torch():
    draw = Draw("layer")
    layer, theirs = draw.fill(ours.MultiHeadAttention(12, 3)), nn.MultiheadAttention(12, 3)
    for part in ("weight", "bias"):
        parts = [layer.get_parameter(f"{name}_proj.{part}") for name in "qkv"]
        setattr(theirs, f"in_proj_{part}", nn.Parameter(torch.cat(parts)))
    theirs.out_proj, theirs.batch_first = layer.out_proj, True
    inputs = draw(2, 5, 12), draw(2, 5, 12), draw(2, 5, 12)
    ids = torch.tensor([[4, 2, 9, 0, 0], [3, 0, 5, 5, 1]])
    future = nn.Transformer.generate_square_subsequent_mask(5).isinf()
    torch.testing.assert_close(
        layer(*inputs, ours.padding_mask(ids, 0) & ours.causal_mask(5)),
        theirs(*inputs, key_padding_mask=ids == 0, attn_mask=future, average_attn_weights=False),
    )


@pytest.mark.parametrize("width", [8, 7])
def test_positions_agree_with_hugging_faces_distilbert(width):
    from transformers.models.distilbert.modeling_distilbert import create_sinusoidal_embeddings

    theirs = torch.empty(50, width)
    create_sinusoidal_embeddings(50, width, theirs)
    torch.testing.assert_close(ours.sinusoidal_positions(50, width), theirs)


def test_the_handouts_example():
    key = torch.tensor([[1.0, 1, 0, 0], [1, -1, 0, 0], [2, 2, 2, 2]])
    value, mask = torch.tensor([[10.0, 0], [0, 10], [50, 50]]), torch.tensor([True, True, False])
    output, _ = ours.scaled_dot_product_attention(torch.ones(1, 4), key, value, mask)
    assert output[0].tolist() == pytest.approx([7.31, 2.69], abs=0.005)


@pytest.mark.hub
def test_the_lab_reproduces_berts_attention(tmp_path):
    from transformers import BertModel

    pretrained(BertModel, "google-bert/bert-base-uncased")
    figures = run_lab("attention", tmp_path, "--size", "tiny")
    assert figures["shapes"]["after split_heads"] == [1, 8, 6, 32]
    assert (figures["heads"], figures["largest_difference"] < 1e-4) == (144, True)
    assert len(list(tmp_path.glob("*.png"))) == 3
