"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch

from headwork.checks import changed_arguments, exercise, gradients, left_on_the_cpu

from probes import (
    GRADIENTS,
    HALF,
    LOGITS,
    OUTPUT,
    ROUTES,
    SMALL,
    built,
    continuing,
    drawn_cache,
    learning,
    routing,
    sizing,
    through,
    turning,
    workloads,
)

ATTENTION, MIXTURE = "GroupedQueryAttention", "MixtureOfExperts"
HEADS = (24, 6, 2, 50.0)  # d_model, num_heads, num_kv_heads, rotary_base
EXPERTS = (6, 7, 4, 2)  # d_model, d_ff, num_experts, top_k


@exercise("RMSNorm", weight=3)
def test_rms_norm_values(check, draw):
    """Each vector is divided by its own root mean square, and multiplied by the weight."""
    check.matches_reference(through(draw, "RMSNorm", [4], draw(4) + 1))
    check.matches_reference(through(draw, "RMSNorm", [8], draw(3, 2, 8) + 1))


@exercise("RMSNorm", weight=4)
def test_rms_norm_epsilon(check, draw):
    """The layer's own eps is added to the mean of the squares, inside the root."""
    check.matches_reference(through(draw, "RMSNorm", [8, 0.1], draw(3, 2, 8, scale=0.3)))


@exercise("RMSNorm", weight=2)
def test_rms_norm_in_half_precision(check, draw):
    """Float16 values in the thousands are normalised correctly, and come back as float16."""
    x = draw(3, 8, scale=2_000, dtype=torch.float16)
    check.matches_reference(through(draw, "RMSNorm", [8], x), **HALF)


@exercise("RMSNorm")
def test_rms_norm_gradients(check, draw):
    """Gradients reach the input and the weight."""
    check.matches_reference(learning(draw, "RMSNorm", [8, 0.1], draw(3, 2, 8)), **GRADIENTS)


@exercise("RMSNorm", weight=0.5, supporting=True)
def test_rms_norm_arguments(check, draw):
    """The input is not modified."""
    x = draw(3, 2, 8)
    check.unchanged(lambda impl: changed_arguments(impl.RMSNorm(8).requires_grad_(False), x=x))


@exercise("SwiGLU", weight=3)
def test_swiglu_values(check, draw):
    """The SiLU of one projection multiplies the other, with leading dimensions or without."""
    check.matches_reference(through(draw, "SwiGLU", [3, 5], draw(3, scale=2)))
    check.matches_reference(through(draw, "SwiGLU", [8, 10], draw(3, 2, 8)))


@exercise("SwiGLU")
def test_swiglu_gradients(check, draw):
    """Gradients reach the input and all three projections."""
    check.matches_reference(learning(draw, "SwiGLU", [8, 10], draw(3, 2, 8)), **GRADIENTS)


@exercise("SwiGLU", weight=0.5)
def test_swiglu_in_float64(check, draw):
    """Float64 stays float64, and the input need not be contiguous."""
    check.matches_reference(through(draw, "SwiGLU", [8, 10], draw(8, 3, dtype=torch.float64).T))


@exercise("SwiGLU", weight=0.5, supporting=True)
def test_swiglu_arguments(check, draw):
    """The input is not modified."""
    x = draw(3, 2, 8)
    check.unchanged(lambda impl: changed_arguments(impl.SwiGLU(8, 10), x=x))


@exercise("rotary_angles", weight=2)
def test_rotary_angles_values(check, draw):
    """Each position has a row of angles, and each pair turns more slowly than the one before."""
    positions, d_head, base = torch.arange(draw.integer(4, 8)), 6, 10_000.0
    check.matches_reference(lambda impl: impl.rotary_angles(positions, d_head, base))


@exercise("rotary_angles", weight=3)
def test_rotary_angles_anywhere(check, draw):
    """The positions may be any, in any order, and so may the base. Angles are not wrapped."""
    positions, d_head, base = draw.integers(7, 90, 5), 8, 30.0
    check.matches_reference(lambda impl: impl.rotary_angles(positions, d_head, base))


@exercise("rotary_angles", weight=0.5, supporting=True)
def test_rotary_angles_arguments(check, draw):
    """The positions are not modified."""
    positions = draw.integers(1, 9, 5)
    check.unchanged(
        lambda impl: changed_arguments(impl.rotary_angles, positions=positions, d_head=4, base=9.0)
    )


@exercise("rotary_angles", weight=0.25, supporting=True)
def test_rotary_angles_follow_the_device(check):
    """The angles would be right on a GPU."""
    check.on_device(lambda impl: left_on_the_cpu(impl.rotary_angles, torch.tensor([3, 4]), 6, 9.0))


@exercise("apply_rotary", weight=3)
def test_one_pair_turns(check, draw):
    """A head of two features is one point, which turns anticlockwise by a radian per position."""
    check.matches_reference(turning(draw(3, 2), offset=0))


@exercise("apply_rotary", weight=3)
def test_the_half_split_layout(check, draw):
    """Feature i is paired with feature i + d_head // 2, and each pair turns at its own speed."""
    check.matches_reference(turning(draw(3, 2, 5, 8), offset=0))


@exercise("apply_rotary", weight=3)
def test_positions_start_at_the_offset(check, draw):
    """The first token stands at the position offset."""
    check.matches_reference(turning(draw(3, 4, 5, 2), draw.integer(6, 12)))


@exercise("apply_rotary")
def test_rotation_in_half_precision(check, draw):
    """Bfloat16 stays bfloat16, and still turns by the right angles beyond position 1,000."""
    check.matches_reference(turning(draw(3, 5, 2, dtype=torch.bfloat16), offset=1_001), **HALF)


@exercise("apply_rotary")
def test_apply_rotary_gradients(check, draw):
    """Gradients reach the input."""
    x = draw(2, 5, 6)
    check.matches_reference(
        lambda impl: gradients(impl.apply_rotary(x.requires_grad_(), 3, 50.0), {"x": x})
    )


@exercise("apply_rotary", weight=0.5, supporting=True)
def test_apply_rotary_arguments(check, draw):
    """The input is not modified."""
    x = draw(3, 2, 5, 4)
    check.unchanged(lambda impl: changed_arguments(impl.apply_rotary, x=x, offset=3, base=50.0))


@exercise("apply_rotary", weight=0.25, supporting=True)
def test_apply_rotary_follows_the_device(check, draw):
    """The rotation would work on a GPU."""
    x = draw(3, 2, 5, 4)
    check.on_device(lambda impl: left_on_the_cpu(impl.apply_rotary, x, 3, 11.0))


@exercise("repeat_kv", weight=3)
def test_neighbours_share_a_head(check, draw):
    """Neighbouring query heads get the same key-value head."""
    x, num_heads = draw(3, 2, 5, 4), 6
    check.matches_reference(lambda impl: impl.repeat_kv(x, num_heads))


@exercise("repeat_kv", weight=0.5)
def test_groups_of_one(check, draw):
    """There may be as many key-value heads as query heads, and float64 stays float64."""
    x, num_heads = draw(2, 3, 5, 4, dtype=torch.float64), 3
    check.matches_reference(lambda impl: impl.repeat_kv(x, num_heads))


@exercise("repeat_kv")
def test_repeat_kv_gradients(check, draw):
    """A head's gradient is the sum of its copies'."""
    x = draw(3, 2, 5, 4)
    check.matches_reference(lambda impl: gradients(impl.repeat_kv(x.requires_grad_(), 8), {"x": x}))


@exercise("repeat_kv", weight=0.5, supporting=True)
def test_repeat_kv_arguments(check, draw):
    """The input is not modified."""
    x = draw(3, 2, 5, 4)
    check.unchanged(lambda impl: changed_arguments(impl.repeat_kv, x=x, num_heads=6))


@exercise(ATTENTION, weight=4)
def test_attention_without_a_cache(check, draw):
    """Tokens attend to those up to themselves, and the turned keys and the values are cached."""
    check.matches_reference(through(draw, ATTENTION, HEADS, draw(3, 5, 24)), OUTPUT)


@exercise(ATTENTION, weight=1.5)
def test_one_token_on_a_cache(check, draw):
    """After 7 cached tokens, a new one stands at position 7, sees them all, and joins the cache."""
    x, cache = draw(3, 1, 24), drawn_cache(draw, 7)
    check.matches_reference(through(draw, ATTENTION, HEADS, x, cache), OUTPUT)


@exercise(ATTENTION, weight=2.5)
def test_several_tokens_on_a_cache(check, draw):
    """Several new tokens attend to all 7 cached ones, and causally to each other."""
    x, cache = draw(1, 3, 24), drawn_cache(draw, 7, batch=1)
    check.matches_reference(through(draw, ATTENTION, HEADS, x, cache), OUTPUT)


@exercise(ATTENTION)
def test_the_attention_continues_its_own_cache(check, draw):
    """One cache can be continued in two ways, and the layer itself remembers nothing."""
    pieces = draw(3, 5, 24), draw(3, 4, 24), draw(3, 1, 24)
    check.matches_reference(continuing(draw, ATTENTION, HEADS, *pieces))


@exercise(ATTENTION)
def test_attention_gradients(check, draw):
    """Gradients reach the input and all four projections."""
    check.matches_reference(learning(draw, ATTENTION, HEADS, draw(2, 3, 24)), **GRADIENTS)


@exercise(ATTENTION, weight=0.5)
def test_attention_in_other_dtypes(check, draw):
    """Float64, float16 and bfloat16 are all kept, and inputs need not be contiguous."""
    x = draw(5, 3, 24, dtype=torch.float64).transpose(0, 1)
    cache = drawn_cache(draw, 2, dtype=torch.float64)
    check.matches_reference(through(draw, ATTENTION, HEADS, x, cache), OUTPUT)
    for half in x.half(), x.bfloat16():  # this is about the dtype, and not about the values
        check.matches_reference(through(draw, ATTENTION, HEADS, half), OUTPUT, atol=1)


@exercise(ATTENTION, weight=0.5, supporting=True)
def test_attention_arguments(check, draw):
    """Neither the input nor the cache is modified."""
    x, cache = draw(3, 2, 24), drawn_cache(draw, 5)
    check.unchanged(
        lambda impl: changed_arguments(impl.GroupedQueryAttention(*HEADS), x=x, cache=cache)
    )


@exercise(ATTENTION, weight=0.25, supporting=True)
def test_attention_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    x, cache = draw(1, 2, 24), drawn_cache(draw, 3, batch=1)

    def probe(impl):
        layer = impl.GroupedQueryAttention(*HEADS)
        return left_on_the_cpu(layer, x) or left_on_the_cpu(layer, x, cache)

    check.on_device(probe)


@exercise("LlamaBlock", weight=2)
def test_a_block_without_a_cache(check, draw):
    """Each sublayer reads a normalised copy of the running sum x, and adds its result to x."""
    check.matches_reference(through(draw, "LlamaBlock", SMALL, draw(3, 5, 24)), OUTPUT)


@exercise("LlamaBlock", weight=3)
def test_a_block_on_a_cache(check, draw):
    """A cache of 7 tokens reaches the attention, and comes back longer."""
    x, cache = draw(3, 5, 24), drawn_cache(draw, 7)
    check.matches_reference(through(draw, "LlamaBlock", SMALL, x, cache), OUTPUT)


@exercise("LlamaBlock")
def test_block_gradients(check, draw):
    """Gradients reach the input and every weight, and float64 stays float64."""
    check.matches_reference(learning(draw, "LlamaBlock", SMALL, draw(2, 3, 24)), **GRADIENTS)
    x = draw(3, 2, 24, dtype=torch.float64).transpose(0, 1)
    check.matches_reference(through(draw, "LlamaBlock", SMALL, x), OUTPUT)


@exercise("LlamaBlock", weight=0.5, supporting=True)
def test_block_arguments(check, draw):
    """Neither the input nor the cache is modified."""
    x, cache = draw(3, 2, 24), drawn_cache(draw, 5)

    def probe(impl):
        with torch.no_grad():
            return changed_arguments(impl.LlamaBlock(impl.Config(*SMALL)), x=x, cache=cache)

    check.unchanged(probe)


@exercise("Llama", weight=2)
def test_logits_without_a_cache(check, draw):
    """Every position gets logits from the tied head, and every block begins a cache."""
    check.matches_reference(through(draw, "Llama", SMALL, draw.integers(0, 11, 3, 5)), LOGITS)


@exercise("Llama", weight=3)
def test_logits_on_a_cache(check, draw):
    """Each block continues its own cache."""
    token_ids, cache = draw.integers(0, 11, 3, 5), [drawn_cache(draw, 7) for _ in range(2)]
    check.matches_reference(through(draw, "Llama", SMALL, token_ids, cache), LOGITS)


@exercise("Llama")
def test_model_gradients(check, draw):
    """Gradients reach every weight, and the embedding through both of its uses."""
    check.matches_reference(learning(draw, "Llama", SMALL, draw.integers(0, 11, 2, 3)), **GRADIENTS)


@exercise("Llama", weight=0.5)
def test_the_head_stays_tied(check, draw):
    """When the embedding changes, the head changes with it, and float64 weights give float64."""
    token_ids = draw.integers(0, 11, 3, 1).T

    def probe(impl):
        model = impl.Llama(impl.Config(*SMALL))
        model(token_ids)
        return draw.fill(model).double()(token_ids)

    check.matches_reference(probe, LOGITS)


@exercise("Llama", weight=0.5, supporting=True)
def test_model_arguments(check, draw):
    """Neither the token ids nor the list of caches is modified."""
    token_ids, cache = draw.integers(0, 11, 3, 2), [drawn_cache(draw, 5) for _ in range(2)]

    def probe(impl):
        return changed_arguments(impl.Llama(impl.Config(*SMALL)), token_ids=token_ids, cache=cache)

    check.unchanged(probe)


@exercise("Llama", weight=0.25, supporting=True)
def test_the_model_follows_the_device(check, draw):
    """The model would work on a GPU."""
    token_ids = draw.integers(0, 11, 1, 2)
    check.on_device(lambda impl: left_on_the_cpu(impl.Llama(impl.Config(*SMALL)), token_ids))


@exercise("cache_bytes", weight=2)
def test_a_small_cache(check, draw):
    """The keys and values of every block, key-value head, text and token are counted."""
    check.matches_reference(sizing((11, 48, 10, 5, 6, 3), 7, draw.integer(9, 99), torch.float32))


@exercise("cache_bytes", weight=3)
def test_a_cache_too_large_to_build(check):
    """Llama 3's 70B model, with 64 texts of 8,192 tokens in bfloat16, is counted exactly."""
    sizes = 128_256, 8_192, 28_672, 80, 64, 8
    check.matches_reference(sizing(sizes, 64, 8_192, torch.bfloat16))


@exercise("cache_bytes")
def test_other_dtypes_and_no_tokens(check):
    """The numbers may be int8 or float64, and an empty cache takes no bytes."""
    for length, dtype in (5, torch.int8), (5, torch.float64), (0, torch.float32):
        check.matches_reference(sizing(SMALL, 3, length, dtype))


@exercise("route", weight=3)
def test_route_values(check, draw):
    """Each token gets its best experts, the best first, with weights that sum to 1."""
    for logits, top_k in (draw(4), 2), (draw(4, 2, 7), 3):
        check.matches_reference(routing(logits, top_k), ROUTES)


@exercise("route")
def test_one_expert_or_all(check, draw):
    """top_k may be 1, or the number of experts, and float64 stays float64."""
    for top_k in 1, 5:
        check.matches_reference(routing(draw(5, 3, dtype=torch.float64).T, top_k), ROUTES)


@exercise("route", weight=0.5)
def test_large_logits(check):
    """A token's logits may all lie near 200, or near -200."""
    logits = torch.tensor([[199.0, 201, 198, 200.5], [-200, -202, -199, -201]])
    check.matches_reference(routing(logits, 2), ROUTES)


@exercise("route")
def test_route_gradients(check, draw):
    """Gradients reach the logits through the weights."""
    logits = draw(4, 7)
    check.matches_reference(
        lambda impl: gradients(impl.route(logits.requires_grad_(), 3)[0], {"logits": logits})
    )


@exercise("route", weight=0.5, supporting=True)
def test_route_arguments(check, draw):
    """The logits are not modified."""
    logits = draw(4, 7)
    check.unchanged(lambda impl: changed_arguments(impl.route, logits=logits, top_k=3))


@exercise(MIXTURE, weight=3)
def test_mixture_values(check, draw):
    """Each token gets the weighted sum of its chosen experts' results."""
    check.matches_reference(through(draw, MIXTURE, EXPERTS, draw(3, 5, 6)))


@exercise(MIXTURE, weight=5)
def test_experts_get_only_their_tokens(check, draw):
    """An expert is called on the tokens that chose it, once each, and on no others."""
    check.matches_reference(workloads(draw, EXPERTS, draw(3, 5, 6)))


@exercise(MIXTURE)
def test_idle_and_crowded_experts(check, draw):
    """When all the tokens choose the same experts, none is turned away, and float64 stays so."""
    x = draw(6, dtype=torch.float64) * torch.linspace(0.5, 1.5, 10).view(2, 5, 1)
    check.matches_reference(through(draw, MIXTURE, EXPERTS, x.transpose(0, 1)))


@exercise(MIXTURE, weight=0.5)
def test_a_mixture_in_half_precision(check, draw):
    """Bfloat16 stays bfloat16."""
    x = draw(2, 3, 6, scale=0.5, dtype=torch.bfloat16)
    check.matches_reference(through(draw, MIXTURE, (6, 7, 2, 2), x), **HALF)


@exercise(MIXTURE)
def test_mixture_gradients(check, draw):
    """Gradients reach the input, the router and the chosen experts."""
    check.matches_reference(learning(draw, MIXTURE, EXPERTS, draw(2, 3, 6)), **GRADIENTS)


@exercise(MIXTURE, weight=0.5, supporting=True)
def test_mixture_arguments(check, draw):
    """The input is not modified."""
    x = draw(2, 3, 6)

    def probe(impl):
        with torch.no_grad():
            return changed_arguments(built(draw, impl, MIXTURE, EXPERTS), x=x)

    check.unchanged(probe)


@exercise(MIXTURE, weight=0.25, supporting=True)
def test_the_mixture_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    x = draw(2, 3, 6)
    check.on_device(lambda impl: left_on_the_cpu(built(draw, impl, MIXTURE, EXPERTS), x))
