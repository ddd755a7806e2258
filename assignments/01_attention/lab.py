"""Your attention, shape by shape, and then with the weights of the real BERT."""

from typing import Any

import torch
from matplotlib.figure import Figure
from torch import Tensor

from headwork.errors import UserError
from headwork.files import read_text
from headwork.labs import Lab

BERT = "google-bert/bert-base-uncased"
SENTENCE = "The animal didn't cross the street because it was too tired."
MAX_TOKENS = 40  # more would not be legible


@torch.no_grad()
def run(lab: Lab) -> None:
    sentence = read_sentence(lab)
    follow_the_shapes(lab)
    draw_masks_and_positions(lab)
    look_inside_bert(lab, sentence)


def read_sentence(lab: Lab) -> str:
    if lab.data is None:
        return SENTENCE
    sentence = " ".join(read_text(lab.data).split())
    if not sentence or not sentence.isprintable():
        raise UserError(f"{lab.data} holds no plain text; write a sentence in it.")
    return sentence


def follow_the_shapes(lab: Lab) -> None:
    lab.heading("One sentence of 6 tokens through 8 heads of 32")
    x = torch.randn(1, 6, 256)
    layer = lab.impl.MultiHeadAttention(256, 8)
    heads = lab.impl.split_heads(x, 8)
    mixed, _ = lab.impl.scaled_dot_product_attention(heads, heads, heads)
    output, weights = layer(x, x, x)
    steps = [
        ("input", x, "batch, length, d_model"),
        ("after a projection", layer.q_proj(x), "batch, length, d_model"),
        ("after split_heads", heads, "batch, heads, length, d_head"),
        ("attention weights", weights, "batch, heads, queries, keys"),
        ("weighted values", mixed, "batch, heads, queries, d_head"),
        ("after merge_heads", lab.impl.merge_heads(mixed), "batch, queries, d_model"),
        ("output", output, "batch, queries, d_model"),
    ]
    lab.table(["step", "shape", "axes"], [(name, tuple(t.shape), axes) for name, t, axes in steps])
    lab.record(shapes={name: list(tensor.shape) for name, tensor, _ in steps})


def draw_masks_and_positions(lab: Lab) -> None:
    words = ["the", "cat", "sat", "down", "[PAD]", "[PAD]"]
    padding = lab.impl.padding_mask(torch.tensor([[5, 9, 4, 7, 0, 0]]), 0)[0, 0].expand(6, 6)
    causal = lab.impl.causal_mask(6)
    masks = {"padding": padding, "causal": causal, "both": padding & causal}
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    figure.suptitle("Your masks: dark means that the query (row) may attend to the key (column)")
    for axes, (title, mask) in zip(figure.subplots(1, 3), masks.items(), strict=True):
        draw_grid(axes, mask.float(), words, title)
    lab.save_figure("masks.png", figure)

    table = lab.impl.sinusoidal_positions(100, 128)
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    figure.colorbar(left.imshow(table, cmap="RdBu", aspect="auto"))
    left.set(title="Your positions", xlabel="column", ylabel="position")
    figure.colorbar(right.imshow(table @ table.T, cmap="Blues"))
    right.set(title="Their dot products depend on distance", xlabel="position", ylabel="position")
    lab.save_figure("positions.png", figure)


def look_inside_bert(lab: Lab, sentence: str) -> None:
    from transformers import AutoTokenizer, BertModel

    lab.heading("The real BERT's attention, computed by your layer")
    tokenizer = lab.pretrained(AutoTokenizer, BERT)
    bert = lab.pretrained(BertModel, BERT, attn_implementation="eager").to(lab.device).eval()
    ids = tokenizer(sentence, truncation=True, max_length=MAX_TOKENS, return_tensors="pt").input_ids
    real = bert(ids.to(lab.device), output_attentions=True, output_hidden_states=True)
    maps = []
    for block, x in zip(bert.encoder.layer, real.hidden_states, strict=False):
        layer = lab.impl.MultiHeadAttention(x.shape[-1], bert.config.num_attention_heads)
        theirs = block.attention.self
        layer.q_proj, layer.k_proj, layer.v_proj = theirs.query, theirs.key, theirs.value
        layer.out_proj = block.attention.output.dense
        maps.append(layer.to(lab.device)(x, x, x)[1][0].cpu())
    yours = torch.stack(maps)
    gap = (yours - torch.cat(real.attentions).cpu()).abs().max().item()
    verdict = "They agree." if gap < 1e-4 else "That is too much: run headwork check."
    count = yours.shape[0] * yours.shape[1]
    lab.say(f"Over {count} heads, your weights differ from BERT's by at most {gap:.1e}. {verdict}")
    lab.record(heads=count, largest_difference=gap)
    draw_heads(lab, yours, tokenizer.convert_ids_to_tokens(ids[0]))


def draw_heads(lab: Lab, maps: Tensor, tokens: list[str]) -> None:
    """For each of four habits, the head that shows it most strongly."""
    own = maps - maps.mean(-2, keepdim=True)  # less what every query looks at, such as full stops
    habits = {
        "the next token": maps.diagonal(1, -2, -1).mean(-1),
        "the previous token": maps.diagonal(-1, -2, -1).mean(-1),
        "the end of the text": maps[..., -1].mean(-1),
        "distant words": (own.triu(3) + own.tril(-3))[..., 1:-1, :].amax(-1).mean(-1),
    }
    figure = Figure(figsize=(10, 10), layout="constrained")
    for axes, (habit, strength) in zip(figure.subplots(2, 2).flat, habits.items(), strict=True):
        layer, head = divmod(int(strength.argmax()), maps.shape[1])
        draw_grid(axes, maps[layer, head], tokens, f"Layer {layer}, head {head}: {habit}")
    lab.save_figure("bert-attention.png", figure)


def draw_grid(axes: Any, grid: Tensor, words: list[str], title: str) -> None:
    axes.imshow(grid, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(words)), words, rotation=90, parse_math=False)
    axes.set_yticks(range(len(words)), words, parse_math=False)
    axes.set_title(title)
