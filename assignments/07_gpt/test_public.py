"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import pytest
import torch

from headwork.checks import changed_arguments, exercise, gradients, left_on_the_cpu

from probes import (
    LOGITS,
    OUTPUT,
    Recorder,
    Successor,
    attempting,
    counting,
    demand_tokens,
    demand_use_of_the_cache,
    drawn_cache,
    drawn_caches,
    embedding,
    filled_gpt,
    generating,
    scoring,
    through_attention,
    through_block,
    through_gpt,
)

ATTENTION = "CausalSelfAttention"
FLOAT64 = {"rtol": 1e-5, "atol": 1e-5}
# A gradient sums many terms that partly cancel, so its rounding error is larger than a value's.
GRADIENTS = {"rtol": 1e-3, "atol": 1e-3}
ATTENTION_PARTS = ["qkv_proj", "out_proj"]
BLOCK_PARTS = ["attention_norm", "mlp_norm", "mlp.0", "mlp.2"]
BLOCK_PARTS += [f"attention.{part}" for part in ATTENTION_PARTS]
GPT_PARTS = ["final_norm", *(f"blocks.{n}.{part}" for n in range(2) for part in BLOCK_PARTS)]


@exercise("cache_mask")
def test_nothing_is_cached(check, draw):
    """With nothing cached, a token sees itself and those before it."""
    new, past = draw.integer(3, 9), 0
    check.matches_reference(lambda impl: impl.cache_mask(new, past))


@exercise("cache_mask", supporting=True)
def test_one_new_token_sees_everything(check, draw):
    """A single new token sees the whole cache, and itself."""
    new, past = 1, draw.integer(2, 9)
    check.matches_reference(lambda impl: impl.cache_mask(new, past))


@exercise("cache_mask", weight=3)
def test_several_new_tokens(check, draw):
    """Several new tokens all see the cache, and none sees a later one."""
    new, past = draw.integer(3, 6), draw.integer(6, 9)
    check.matches_reference(lambda impl: impl.cache_mask(new, past))


@exercise("CausalSelfAttention", weight=2)
def test_attention_without_a_cache(check, draw):
    """With no cache or an empty one, a token attends to those up to itself, and all are cached."""
    for cache in None, drawn_cache(draw, 0):
        check.matches_reference(through_attention(draw, draw(2, 5, 12), cache), OUTPUT)


@exercise("CausalSelfAttention", weight=2)
def test_one_token_on_a_cache(check, draw):
    """One new token attends to all 6 cached ones, and joins the cache after them."""
    check.matches_reference(through_attention(draw, draw(2, 1, 12), drawn_cache(draw, 6)), OUTPUT)


@exercise("CausalSelfAttention", weight=3)
def test_several_tokens_on_a_cache(check, draw):
    """Several new tokens attend to all 6 cached ones, and causally to each other."""
    check.matches_reference(through_attention(draw, draw(2, 5, 12), drawn_cache(draw, 6)), OUTPUT)


@exercise(ATTENTION, weight=0.5)
def test_extreme_scores(check):
    """A later token stays hidden, even if it scores 1,000,000 and an allowed one -1,000,000."""
    x = torch.tensor([[[1000.0], [-1000], [-900], [500]]])

    def probe(impl):
        layer = impl.CausalSelfAttention(1, 1).requires_grad_(False)
        # The first token scores -1,000,000 with itself, and 1,000,000 with the second.
        layer.qkv_proj.weight[:] = torch.tensor([[-1], [1], [0.001]])
        layer.qkv_proj.bias[:], layer.out_proj.weight[:], layer.out_proj.bias[:] = 0, 1, 0
        return layer(x)

    check.matches_reference(probe, OUTPUT)


def continuing(draw, module, first, second, third):
    """In evaluation: one cache continued in two ways, then further, and then a fresh start."""
    with torch.no_grad():
        module.eval()(first)  # nothing may be kept of the weights that it had then
        start = draw.fill(module)(first)
        one, other = module(second, start[1]), module(third, cache=start[1])
        calls = {
            "the first call": start,
            "one continuation": one,
            "another continuation": other,
            "a later call": module(third, one[1]),
            "a fresh start": module(second, None),
        }
    return {
        f"{call}'s {part}": value
        for call, returned in calls.items()
        for part, value in zip(OUTPUT, returned, strict=True)
    }


@exercise(ATTENTION, weight=1.5)
def test_the_attention_continues_its_own_cache(check, draw):
    """One cache can be continued in two ways, in evaluation too, and nothing else is kept."""
    first, second, third = draw(2, 5, 12), draw(2, 2, 12), draw(2, 1, 12)
    check.matches_reference(
        lambda impl: continuing(draw, impl.CausalSelfAttention(12, 3), first, second, third)
    )


def weights_of(module, parts):
    names = [f"{part}.{kind}" for part in parts for kind in ("weight", "bias")]
    return {name: module.get_parameter(name) for name in names}


@exercise(ATTENTION)
@pytest.mark.parametrize("past", [None, 3])
def test_attention_gradients(check, draw, past):
    """Gradients reach the input and both projections, in evaluation too."""
    x, cache = draw(2, 4, 6), past and drawn_cache(draw, past, d_head=2)

    def probe(impl):
        layer = draw.fill(impl.CausalSelfAttention(6, 3)).train(cache is None)
        output, _ = layer(x.requires_grad_(), cache)
        return gradients(output, {"x": x} | weights_of(layer, ATTENTION_PARTS))

    check.matches_reference(probe, **GRADIENTS)


@exercise(ATTENTION, weight=0.5)
def test_attention_in_any_dtype_and_layout(check, draw):
    """Results are float64 or bfloat16 if the inputs are, and inputs need not be contiguous."""
    x = draw(5, 2, 12, dtype=torch.float64).transpose(0, 1)
    cache = tuple(draw(2, 6, 3, 4, dtype=torch.float64).transpose(1, 2) for _ in range(2))
    check.matches_reference(through_attention(draw, x), OUTPUT, **FLOAT64)
    check.matches_reference(through_attention(draw, x, cache), OUTPUT, **FLOAT64)
    # Bfloat16 keeps two or three digits, so this is about the dtype and not about the values.
    check.matches_reference(through_attention(draw, x.bfloat16()), OUTPUT, atol=1)


@exercise(ATTENTION, weight=0.5, supporting=True)
def test_the_attention_leaves_its_arguments_alone(check, draw):
    """Neither the input nor the cache is modified."""
    x, cache = draw(2, 5, 12), drawn_cache(draw, 6)
    check.unchanged(
        lambda impl: changed_arguments(impl.CausalSelfAttention(12, 3), x=x, cache=cache)
    )


@exercise("CausalSelfAttention", weight=0.25, supporting=True)
def test_attention_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    x, cache = draw(2, 3, 12), drawn_cache(draw, 2)

    def probe(impl):
        layer = draw.fill(impl.CausalSelfAttention(12, 3))
        return left_on_the_cpu(layer, x) or left_on_the_cpu(layer, x, cache)

    check.on_device(probe)


@exercise("Block", weight=2)
def test_a_block_without_a_cache(check, draw):
    """Each sublayer reads a normalised copy of the running sum x, and adds its result to x."""
    check.matches_reference(through_block(draw, draw(2, 5, 12)), OUTPUT)


@exercise("Block", weight=2)
def test_a_block_on_a_cache(check, draw):
    """A cache of 6 tokens reaches the attention, and comes back longer."""
    check.matches_reference(through_block(draw, draw(2, 5, 12), drawn_cache(draw, 6)), OUTPUT)


@exercise("Block", weight=3)
def test_dropout_acts_in_training_only(check, draw):
    """A dropout of 1 removes both sublayers' results in training, and nothing in evaluation."""
    x = draw(2, 5, 12)
    check.matches_reference(through_block(draw, x, dropout=1.0, training=True), OUTPUT)
    check.matches_reference(through_block(draw, x, dropout=1.0, training=False), OUTPUT)


def in_float64(cache):
    return tuple(tensor.double() for tensor in cache)


@exercise("Block")
def test_blocks_of_other_sizes(check, draw):
    """Any batch and length works, inputs need not be contiguous, and float64 stays float64."""
    cache = drawn_cache(draw, 4, batch=1, heads=1, d_head=8)
    check.matches_reference(through_block(draw, draw(1, 1, 8), cache, num_heads=1), OUTPUT)
    x, cache = draw(3, 2, 12, dtype=torch.float64).transpose(0, 1), in_float64(drawn_cache(draw, 1))
    check.matches_reference(through_block(draw, x, cache), OUTPUT, **FLOAT64)


@exercise("Block")
def test_block_gradients(check, draw):
    """Gradients reach the input and every weight, in training and in evaluation."""
    x, cache = draw(2, 4, 6), drawn_cache(draw, 3, d_head=2)

    def learning(training, cache):
        def probe(impl):
            block = draw.fill(impl.Block(6, 3)).train(training)
            output, _ = block(x.requires_grad_(), cache)
            return gradients(output, {"x": x} | weights_of(block, BLOCK_PARTS))

        return probe

    check.matches_reference(learning(True, None), **GRADIENTS)
    check.matches_reference(learning(False, cache), **GRADIENTS)


@exercise("Block", weight=0.5)
@pytest.mark.parametrize("silent", ["attention.out_proj", "mlp.2"])
def test_dropout_acts_on_a_sublayers_result(check, draw, silent):
    """If one sublayer gives only 0s, each number that the other adds is dropped, or scaled up."""
    x = draw(2, 5, 12, scale=0.02)  # so small that a norm's epsilon shows

    def probe(impl):
        block = draw.fill(impl.Block(12, 3, dropout=0.2))
        for weight in weights_of(block, [silent]).values():
            weight.data.zero_()
        return block.eval()(x)[0] - x, block.train()(x)[0] - x

    (whole, added), (expected, _) = check.both(probe)
    check.equal(whole, expected, "what is added in evaluation")
    check.equal(added, torch.where(added.abs() < 1e-5, 0, whole / 0.8), "what is added in training")


@exercise("Block", weight=1.5)
def test_dropout_draws_afresh(check, draw):
    """Dropout has the given rate, and draws anew for each sublayer, call, row and position."""
    x, seed = torch.zeros(4, 8, 32), draw.seed()
    cache = drawn_cache(draw, 2, batch=4, heads=1, d_head=32)

    def probe(impl):
        torch.manual_seed(seed)
        block = impl.Block(32, 1, dropout=0.25)
        # The sublayers then add 1 and 2 where they are kept, so the output spells out both draws.
        for last, constant in (block.attention.out_proj, 0.75), (block.mlp[2], 1.5):
            last.weight.data.zero_()
            last.bias.data.fill_(constant)
        return torch.stack([block(x, given)[0] for given in (None, None, cache, cache)])

    sums = check.run(probe).round().long()
    for what, kept in ("the attention's", sums % 2 == 1), ("the mlp's", sums // 2 == 1):
        check.share((~kept).sum(), kept.numel(), 0.25, f"{what} results were dropped")
        for axis, between in enumerate(["calls", "rows", "positions", "features"]):
            one, other = kept.unflatten(axis, (-1, 2)).unbind(axis + 1)
            unlike = f"{what} draws differed between two {between}"
            check.share((one != other).sum(), one.numel(), 2 * 0.25 * 0.75, unlike)
    check.share((sums == 0).sum(), sums.numel(), 0.25**2, "features lost both results")


@exercise("Block", weight=0.5, supporting=True)
def test_a_block_leaves_its_arguments_alone(check, draw):
    """Neither the input nor the cache is modified."""
    x, cache = draw(2, 5, 12), drawn_cache(draw, 6)

    def probe(impl):
        with torch.no_grad():
            return changed_arguments(impl.Block(12, 3), x=x, cache=cache)

    check.unchanged(probe)


@exercise("Embeddings", weight=2)
def test_positions_count_from_zero(check, draw):
    """Each token's vector is added to its position's."""
    check.matches_reference(embedding(draw, draw.integers(0, 17, 2, 5), past=0))


@exercise("Embeddings", weight=2)
def test_positions_continue(check, draw):
    """The first new token's position is past, the number of tokens before it."""
    check.matches_reference(embedding(draw, draw.integers(0, 17, 2, 5), draw.integer(2, 8)))


@exercise("Embeddings")
def test_the_context_is_a_limit(check, draw):
    """Tokens may fill the context of 14, and one more raises ValueError."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.matches_reference(embedding(draw, token_ids, past=9))
    check.matches_reference(attempting(embedding(draw, token_ids, past=10), new=5, past=10))


@exercise("Embeddings")
def test_embedding_gradients(check, draw):
    """Gradients reach both tables, in the row of every token and position that was used."""
    token_ids, past = torch.tensor([[3, 0, 3], [4, 3, 1]]), 2

    def probe(impl):
        layer = draw.fill(impl.Embeddings(5, 7, 4))
        tables = {"tokens": layer.tokens.weight, "positions": layer.positions.weight}
        return [gradients(layer.train(mode)(token_ids, past), tables) for mode in (True, False)]

    check.matches_reference(probe, ("in training", "in evaluation"))


@exercise("Embeddings", weight=0.5)
def test_embeddings_keep_nothing(check, draw):
    """Each call stands alone and modifies nothing, and float64 weights give float64 results."""
    token_ids = draw.integers(0, 17, 2, 5)

    def probe(impl):
        layer = impl.Embeddings(17, 14, 6).eval()
        with torch.no_grad():
            layer(token_ids)  # nothing may be kept of the weights that it had then
            draw.fill(layer).double()
            results = [layer(token_ids[:1], past=3), layer(token_ids), layer(token_ids, 3)]
            return results, changed_arguments(layer, token_ids=token_ids, past=3)

    check.matches_reference(probe, ("the results", "the modified arguments"), **FLOAT64)


@exercise("Embeddings", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.on_device(lambda impl: left_on_the_cpu(impl.Embeddings(17, 14, 6), token_ids, 2))


@exercise("GPT", weight=2)
def test_logits_without_a_cache(check, draw):
    """Every position gets logits from the tied head, and every block begins a cache."""
    check.matches_reference(through_gpt(draw, draw.integers(0, 17, 2, 5)), LOGITS)


@exercise("GPT", weight=3)
def test_logits_on_a_cache(check, draw):
    """After 6 cached tokens, positions go on from 6, and each block continues its own cache."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.matches_reference(through_gpt(draw, token_ids, drawn_caches(draw, 6)), LOGITS)


@exercise("GPT", weight=0.5)
def test_only_the_blocks_drop(check, draw):
    """In training the blocks' dropout acts, on top of a cache too, and there is no other."""
    token_ids = draw.integers(0, 17, 2, 5)
    for cache in None, drawn_caches(draw, 6):
        check.matches_reference(through_gpt(draw, token_ids, cache, dropout=1.0), LOGITS)


@exercise("GPT", weight=1.5)
def test_model_gradients(check, draw):
    """Gradients reach every weight, and the table of tokens through both of its uses."""
    token_ids, sizes = draw.integers(0, 5, 2, 4), (7, 8, 6, 3, 2)
    cache = [in_float64(pair) for pair in drawn_caches(draw, 3, sizes=sizes)]

    def learning(training, cache):
        def probe(impl):
            # In float64, because a norm's gradient is large when its input happens to be small.
            model = filled_gpt(draw, impl, sizes).double().train(training)
            tables = {
                "tokens": model.embeddings.tokens.weight,
                "positions": model.embeddings.positions.weight,
            }
            return gradients(model(token_ids, cache)[0], tables | weights_of(model, GPT_PARTS))

        return probe

    check.matches_reference(learning(True, None), **GRADIENTS)
    check.matches_reference(learning(False, cache), **GRADIENTS)


@exercise("GPT", weight=0.5)
def test_the_head_stays_tied(check, draw):
    """When the table of tokens changes, the head changes with it, and float64 stays float64."""
    token_ids, table = draw.integers(0, 17, 5, 2).T, draw(17, 12)

    def probe(impl):
        model = filled_gpt(draw, impl).double()
        model(token_ids)
        with torch.no_grad():
            model.embeddings.tokens.weight.copy_(table)
        return model(token_ids)

    check.matches_reference(probe, LOGITS, **FLOAT64)


@exercise("GPT", weight=0.5)
def test_the_models_context_is_a_limit(check, draw):
    """Tokens may fill the context of 14, and more raise ValueError."""
    for new, past in (14, None), (15, None), (2, 12), (2, 13), (1, 14):
        cache = past and drawn_caches(draw, past, batch=1)
        probe = through_gpt(draw, draw.integers(0, 17, 1, new), cache)
        check.matches_reference(attempting(probe, new, past))


@exercise("GPT", weight=0.5, supporting=True)
def test_a_model_leaves_its_arguments_alone(check, draw):
    """Neither the token ids nor the list of caches is modified."""
    token_ids, cache = draw.integers(0, 17, 2, 5), drawn_caches(draw, 6)
    check.unchanged(
        lambda impl: changed_arguments(filled_gpt(draw, impl), token_ids=token_ids, cache=cache)
    )


@exercise("GPT", weight=0.25, supporting=True)
def test_the_cache_is_a_list(check, draw):
    """The returned cache is a list."""
    whole = through_gpt(draw, draw.integers(0, 17, 2, 5))
    is_a_list = check.run(lambda impl: isinstance(whole(impl)[1], list))
    check.that(is_a_list, "the returned cache is not a list")


@exercise("GPT", weight=0.25, supporting=True)
def test_the_model_follows_the_device(check, draw):
    """The model would work on a GPU."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.on_device(lambda impl: left_on_the_cpu(filled_gpt(draw, impl), token_ids))


@exercise("next_token_loss", weight=2)
def test_the_loss_of_one_row(check, draw):
    """Each position is scored on the token after it."""
    token_ids = torch.tensor([draw.shuffled(range(1, 7))])
    check.matches_reference(scoring(draw(1, 6, 9, scale=2), token_ids))


@exercise("next_token_loss", weight=2)
def test_the_loss_of_a_batch(check, draw):
    """The mean is over all the predictions of the batch, and id 0 is a token like any other."""
    token_ids = draw.integers(0, 7, 3, 5)
    token_ids[1, 2] = 0
    check.matches_reference(scoring(draw(3, 5, 7, scale=2), token_ids))


@exercise("next_token_loss", weight=0.5)
def test_extreme_logits(check):
    """Logits may be as low as -1,000 or as high as 1,000."""
    logits = torch.tensor([[[1000.0, -1000, 0], [-1000, -999, -998], [0, 999, 1000], [0, 0, 0]]])
    check.matches_reference(scoring(logits, torch.tensor([[2, 1, 0, 1]])))


@exercise("next_token_loss")
def test_loss_gradients(check, draw):
    """Gradients reach the logits of every position that predicts."""
    logits, token_ids = draw(2, 4, 5), draw.integers(0, 5, 2, 4)
    check.matches_reference(
        lambda impl: gradients(
            impl.next_token_loss(logits.requires_grad_(), token_ids), {"logits": logits}
        )
    )


@exercise("next_token_loss", weight=0.5)
def test_the_loss_in_any_dtype_and_layout(check, draw):
    """Float64 logits give a float64 loss, and inputs need not be contiguous in memory."""
    logits, token_ids = draw(5, 3, 7, dtype=torch.float64), draw.integers(0, 7, 5, 3)
    check.matches_reference(scoring(logits.transpose(0, 1), token_ids.T), **FLOAT64)


@exercise("next_token_loss", weight=0.5, supporting=True)
def test_the_loss_leaves_its_arguments_alone(check, draw):
    """The arguments are not modified."""
    logits, token_ids = draw(3, 5, 7), draw.integers(0, 7, 3, 5)
    check.unchanged(
        lambda impl: changed_arguments(impl.next_token_loss, logits=logits, token_ids=token_ids)
    )


@exercise("generate", weight=2)
def test_rows_continue_greedily(check, draw):
    """Each row of the prompt is continued by its likeliest tokens, and no token ends it."""
    demand_tokens(check, generating(draw.integers(0, 23, 2, 4), max_new_tokens=6))
    demand_tokens(check, generating(torch.tensor([[0, 2, 0, 0]]), 12, vocab_size=3))


@exercise("generate", weight=3)
def test_no_token_is_fed_twice(check, draw):
    """The model is fed each token once, along with the latest cache."""
    demand_use_of_the_cache(check, generating(draw.integers(0, 23, 2, 4), max_new_tokens=6))


@exercise("generate")
def test_gradients_are_not_tracked(check, draw):
    """The model is called with gradient tracking off."""
    _, calls = demand_tokens(check, generating(draw.integers(0, 23, 2, 4), max_new_tokens=3))
    tracked = sum(call["tracking"] for call in calls)
    check.that(not tracked, f"gradients were tracked in {tracked} of {len(calls)} calls")


@exercise("generate")
def test_few_new_tokens(check, draw):
    """There may be one new token, or none."""
    prompt = draw.integers(1, 23, 4, 3)
    demand_tokens(check, generating(prompt, max_new_tokens=0))
    demand_tokens(check, generating(prompt, max_new_tokens=1))


@exercise("generate", weight=0.5)
def test_any_function_is_a_model(check, draw):
    """The model may be a plain function, with logits far from 0 and a cache that stays empty."""
    prompt = draw.integers(0, 23, 2, 4)

    def probe(impl):
        fed = []

        def model(token_ids, cache=None):
            fed.append(token_ids.clone())
            ranks = (torch.arange(23) - token_ids[..., None] - 5) % 23
            return -300 - ranks / 64, []

        return impl.generate(model, prompt, 6), fed

    tokens, fed = demand_tokens(check, probe)
    count, length = sum(piece.shape[1] for piece in fed), tokens.shape[1]
    check.that(count <= length, f"the model was fed {count} tokens for a text of {length}")


@exercise("generate", weight=0.5)
def test_generating_leaves_no_trace(check, draw):
    """Each call stands alone, and the prompt and gradient tracking are left as they were."""
    prompt = draw.integers(1, 23, 2, 4)

    def probe(impl):
        model, found = Recorder(23).eval(), {}
        for setting, tracking in ("off", False), ("on", True):
            torch.set_grad_enabled(tracking)
            for count in 0, 3:
                when = f"after {count} new tokens with tracking {setting}"
                found[f"the result {when}"] = impl.generate(model, prompt, count)
                found[f"the tracking {when}"] = torch.is_grad_enabled()
        return found | {"the prompt": prompt}

    check.matches_reference(probe)


@exercise("generate", weight=0.25, supporting=True)
def test_the_model_keeps_its_mode(check, draw):
    """The model is only called, so a module is left in the mode that it was in."""
    prompt = draw.integers(1, 23, 2, 4)

    def probe(impl):
        found = {}
        for mode, training in ("evaluation", False), ("training", True):
            model = Recorder(23).train(training)  # it predicts the same in either mode
            impl.generate(model, prompt, 3)
            found[f"the mode of a model that was in {mode}"] = (
                "training" if model.training else "evaluation"
            )
        return found

    check.matches_reference(probe)


@exercise("generate", weight=0.25, supporting=True)
def test_generation_follows_the_device(check, draw):
    """Generation would work on a GPU."""
    prompt = draw.integers(0, 23, 2, 4)
    check.on_device(lambda impl: left_on_the_cpu(impl.generate, Successor(23).eval(), prompt, 3))


@exercise("count_parameters")
def test_a_model_of_one_block(check, draw):
    """A model of one block is counted exactly."""
    check.matches_reference(counting(draw.integer(40, 90), draw.integer(20, 40), 6, 2, 1))


@exercise("count_parameters")
def test_the_labs_model(check):
    """The model of 3 blocks that the lab trains is counted exactly."""
    check.matches_reference(counting(10_600, 128, 256, 4, 3))


@exercise("count_parameters")
def test_models_too_large_to_build(check):
    """Models of billions of parameters are counted exactly."""
    check.matches_reference(counting(50_257, 1_024, 1_600, 25, 48))
    check.matches_reference(counting(50_257, 2_048, 12_288, 96, 96))
