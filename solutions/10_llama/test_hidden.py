"""Hidden tests: more inputs, and no rule that the docstrings do not state."""

import torch
from test_public import ATTENTION, HEADS, MIXTURE

from headwork.checks import exercise

from probes import (
    HALF,
    LOGITS,
    OUTPUT,
    ROUTES,
    SMALL,
    continuing,
    drawn_cache,
    routing,
    sizing,
    through,
    turning,
    workloads,
)


@exercise("RMSNorm", weight=2)
def test_rms_norm_other_sizes(check, draw):
    """Any shape and layout works, a vector of zeros stays zero, and every dtype is kept."""
    x = draw(4, 4, 4, 4, scale=0.01).transpose(0, 3)
    x[1, 2] = 0
    check.matches_reference(through(draw, "RMSNorm", [4], x))
    check.matches_reference(through(draw, "RMSNorm", [1, 0.5], draw(5, 1, dtype=torch.float64)))
    check.matches_reference(through(draw, "RMSNorm", [6], draw(2, 6).bfloat16()), **HALF)


@exercise("SwiGLU", weight=2)
def test_swiglu_other_sizes(check, draw):
    """The inner width may be the same or smaller, and the gate far from 0."""
    check.matches_reference(through(draw, "SwiGLU", [4, 4], draw(2, 1, 3, 4)))
    check.matches_reference(through(draw, "SwiGLU", [6, 1], draw(9, 6, scale=8)), atol=1e-3)


@exercise("rotary_angles", weight=2)
def test_rotary_angles_other_sizes(check, draw):
    """One pair or one position works, and so do wide heads, far positions and a large base."""
    for positions, d_head, base in ([4, 0, 4], 2, 50.0), ([70_001], 64, 500_000.0):
        check.matches_reference(angles_at(torch.tensor(positions), d_head, base))


def angles_at(positions, d_head, base):
    return lambda impl: impl.rotary_angles(positions, d_head, base)


@exercise("apply_rotary", weight=3)
def test_apply_rotary_other_sizes(check, draw):
    """Any leading dimensions, length, width, base and layout work, and float64 stays float64."""
    check.matches_reference(turning(draw(1, 6), offset=1, base=10_000.0))
    check.matches_reference(turning(draw(4, 4, 4, dtype=torch.float64).mT, offset=2, base=7.0))
    check.matches_reference(turning(draw(2, 1, 2, 3, 12), offset=5))


@exercise("apply_rotary", weight=0.5)
def test_far_positions(check, draw):
    """There is no last position, in float16 either."""
    check.matches_reference(turning(draw(3, 8, dtype=torch.float16), offset=9_001), **HALF)


@exercise("repeat_kv", weight=2)
def test_repeat_kv_other_sizes(check, draw):
    """One head may serve all, sizes may be equal or 1, and the input need not be contiguous."""
    for x, num_heads in (draw(2, 1, 3, 4), 5), (draw(1, 3, 1, 1), 6), (draw(2, 2, 2, 2).mT, 4):
        check.matches_reference(repeating(x, num_heads))


def repeating(x, num_heads):
    return lambda impl: impl.repeat_kv(x, num_heads)


# batch, new, heads, kv_heads, d_head
SHAPES = (1, 3, 3, 1, 6), (4, 4, 4, 4, 4), (2, 2, 6, 3, 2)


@exercise(ATTENTION, weight=3)
def test_attention_other_sizes(check, draw):
    """The key-value heads may be one, or as many as the query heads, and sizes may be equal."""
    for batch, new, heads, kv_heads, d_head in SHAPES:
        x, sizes = draw(batch, new, heads * d_head), (heads * d_head, heads, kv_heads, 9.0)
        check.matches_reference(through(draw, ATTENTION, sizes, x), OUTPUT)


@exercise(ATTENTION, weight=1.5)
def test_other_sizes_on_a_cache(check, draw):
    """Any number of heads works on top of a cache too, which may be as long as the new tokens."""
    for batch, new, heads, kv_heads, d_head in SHAPES:
        x, cache = draw(batch, new, heads * d_head), drawn_cache(draw, new, batch, kv_heads, d_head)
        sizes = heads * d_head, heads, kv_heads
        check.matches_reference(through(draw, ATTENTION, sizes, x, cache), OUTPUT)


@exercise(ATTENTION)
def test_short_and_long_caches(check, draw):
    """A cache may be empty, shorter than the new tokens, or long."""
    for past in 0, 1, 150:
        x, cache = draw(1, 3, 24), drawn_cache(draw, past, batch=1)
        check.matches_reference(through(draw, ATTENTION, HEADS, x, cache), OUTPUT, atol=3e-4)


@exercise("LlamaBlock", weight=2)
def test_a_block_continues_its_own_cache(check, draw):
    """With other sizes too, one cache can be continued in two ways, and nothing else is kept."""
    pieces = draw(1, 3, 8), draw(1, 2, 8), draw(1, 1, 8)
    check.matches_reference(continuing(draw, "LlamaBlock", (5, 8, 3, 1, 2, 1), *pieces))


@exercise("Llama", weight=1.5)
def test_a_model_continues_its_own_cache(check, draw):
    """One cache can be continued in two ways, and nothing else is kept."""
    pieces = (draw.integers(0, 8, 1, new) for new in (3, 2, 1))
    check.matches_reference(continuing(draw, "Llama", (8, 8, 3, 1, 2, 1, *SMALL[-2:]), *pieces))


@exercise("Llama", weight=1.5)
def test_a_deeper_model(check, draw):
    """Any number of blocks works, and id 0 is a token like any other."""
    cache = [drawn_cache(draw, 1, batch=1) for _ in range(4)]
    probe = through(draw, "Llama", (5, 8, 6, 4, 2, 2), torch.tensor([[0, 4, 0]]), cache)
    check.matches_reference(probe, LOGITS, atol=5e-4)


@exercise("cache_bytes", weight=2)
def test_caches_of_other_sizes(check, draw):
    """The key-value heads may be one, or as many as the query heads, in any dtype."""
    batch, length = draw.integer(2, 9), draw.integer(10, 999)
    check.matches_reference(sizing((9, 30, 7, 3, 5, 1), batch, length, torch.float16))
    check.matches_reference(sizing((9, 42, 7, 1, 3, 3), batch, length, torch.float8_e4m3fn))


@exercise("route", weight=2)
def test_route_other_sizes(check, draw):
    """Sizes may be equal or 1, and all the logits negative."""
    for logits, top_k in (draw(4, 4, 4) - 9, 2), (draw(1, 1), 1), (draw(2, 1, 3, 9, scale=2), 6):
        check.matches_reference(routing(logits, top_k), ROUTES)


@exercise(MIXTURE, weight=3)
def test_mixtures_of_other_sizes(check, draw):
    """A token may choose one expert, several or all, and there may be a single token."""
    for batch, length, experts, top_k in (2, 4, 3, 1), (1, 1, 5, 3), (3, 3, 3, 3):
        x = draw(batch, length, 3)
        check.matches_reference(through(draw, MIXTURE, (3, 4, experts, top_k), x))


@exercise(MIXTURE, weight=0.5)
def test_idle_experts_get_no_tokens(check, draw):
    """With many experts and few tokens, most experts have nothing to do."""
    check.matches_reference(workloads(draw, (3, 4, 7, 1), draw(1, 3, 3)))
