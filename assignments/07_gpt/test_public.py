"""Public tests. The grader runs them again on other inputs, along with hidden ones."""

import torch

from headwork.checks import exercise, left_on_the_cpu

from probes import (
    LOGITS,
    OUTPUT,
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
    """Without a cache, each token attends to those up to itself, and a cache is begun."""
    check.matches_reference(through_attention(draw, draw(2, 5, 12)), OUTPUT)


@exercise("CausalSelfAttention", weight=2)
def test_one_token_on_a_cache(check, draw):
    """One new token attends to all 6 cached ones, and joins the cache after them."""
    check.matches_reference(through_attention(draw, draw(2, 1, 12), drawn_cache(draw, 6)), OUTPUT)


@exercise("CausalSelfAttention", weight=3)
def test_several_tokens_on_a_cache(check, draw):
    """Several new tokens attend to all 6 cached ones, and causally to each other."""
    check.matches_reference(through_attention(draw, draw(2, 5, 12), drawn_cache(draw, 6)), OUTPUT)


@exercise("Block", weight=2)
def test_a_block_without_a_cache(check, draw):
    """Each sublayer reads the normalised stream, and adds its result to the stream."""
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


@exercise("Embeddings", weight=2)
def test_positions_count_from_zero(check, draw):
    """Each token's vector is added to its position's."""
    check.matches_reference(embedding(draw, draw.integers(0, 17, 2, 5), past=0))


@exercise("Embeddings", weight=2)
def test_positions_continue(check, draw):
    """Positions continue after the past."""
    check.matches_reference(embedding(draw, draw.integers(0, 17, 2, 5), draw.integer(2, 8)))


@exercise("Embeddings")
def test_the_context_is_a_limit(check, draw):
    """Tokens may fill the context of 14, and one more raises ValueError."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.matches_reference(embedding(draw, token_ids, past=9))
    check.matches_reference(attempting(embedding(draw, token_ids, past=10), new=5, past=10))


@exercise("GPT", weight=2)
def test_logits_without_a_cache(check, draw):
    """Every position gets logits from the tied head, and every block begins a cache."""
    check.matches_reference(through_gpt(draw, draw.integers(0, 17, 2, 5)), LOGITS)


@exercise("GPT", weight=3)
def test_logits_on_a_cache(check, draw):
    """After 6 cached tokens, positions go on from 6, and each block continues its own cache."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.matches_reference(through_gpt(draw, token_ids, drawn_caches(draw, 6)), LOGITS)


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


@exercise("generate", weight=2)
def test_rows_continue_greedily(check, draw):
    """Each row of the prompt is continued by its likeliest tokens."""
    demand_tokens(check, generating(draw.integers(0, 23, 2, 4), max_new_tokens=6))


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


@exercise("count_parameters")
def test_a_model_of_one_block(check, draw):
    """A model of one block is counted exactly."""
    check.matches_reference(counting(draw.integer(40, 90), draw.integer(20, 40), 6, 2, 1))


@exercise("count_parameters")
def test_the_labs_model(check):
    """The model of 3 blocks that the lab trains is counted exactly."""
    check.matches_reference(counting(10_600, 128, 256, 4, 3))


@exercise("CausalSelfAttention", weight=0.25, supporting=True)
def test_attention_follows_the_device(check, draw):
    """The layer would work on a GPU."""
    x, cache = draw(2, 3, 12), drawn_cache(draw, 2)

    def probe(impl):
        layer = draw.fill(impl.CausalSelfAttention(12, 3))
        return left_on_the_cpu(layer, x) or left_on_the_cpu(layer, x, cache)

    check.on_device(probe)


@exercise("Embeddings", weight=0.25, supporting=True)
def test_embeddings_follow_the_device(check, draw):
    """The embeddings would work on a GPU."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.on_device(lambda impl: left_on_the_cpu(impl.Embeddings(17, 14, 6), token_ids, 2))


@exercise("GPT", weight=0.25, supporting=True)
def test_the_model_follows_the_device(check, draw):
    """The model would work on a GPU."""
    token_ids = draw.integers(0, 17, 2, 5)
    check.on_device(lambda impl: left_on_the_cpu(filled_gpt(draw, impl), token_ids))


@exercise("generate", weight=0.25, supporting=True)
def test_generation_follows_the_device(check, draw):
    """Generation would work on a GPU."""
    prompt = draw.integers(0, 23, 2, 4)
    check.on_device(lambda impl: left_on_the_cpu(impl.generate, Successor(23).eval(), prompt, 3))
