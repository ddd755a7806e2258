"""Probes that several tests share, and the telltales on which known mistakes show."""

import torch
from torch import nn

from headwork.checks import attempt, gradients, telltale

OUTPUT = ("output", "cache")
LOGITS = ("logits", "cache")
# vocab_size, context, d_model, num_heads, num_blocks
SMALL = (17, 14, 12, 3, 2)


def drawn_cache(draw, past, batch=2, heads=3, d_head=4):
    """Random keys and values, so that a test of reading a cache does not depend on writing one."""
    return draw(batch, heads, past, d_head), draw(batch, heads, past, d_head)


def drawn_caches(draw, past, batch=2, sizes=SMALL):
    *_, d_model, heads, blocks = sizes
    return [drawn_cache(draw, past, batch, heads, d_model // heads) for _ in range(blocks)]


def through_attention(draw, x, cache=None, num_heads=3):
    def probe(impl):
        layer = draw.fill(impl.CausalSelfAttention(x.shape[-1], num_heads)).to(x.dtype)
        return layer(x, cache) if cache else layer(x)

    return probe


def through_block(draw, x, cache=None, num_heads=3, dropout=0.0, training=True):
    def probe(impl):
        block = draw.fill(impl.Block(x.shape[-1], num_heads, dropout)).to(x.dtype).train(training)
        return block(x, cache) if cache else block(x)

    return probe


def embedding(draw, token_ids, past, context=14, d_model=6):
    return lambda impl: draw.fill(impl.Embeddings(17, context, d_model))(token_ids, past)


def attempting(probe, new, past):
    """The probe's result or its error, under a name that says how many tokens there were."""
    return lambda impl: {f"the result for {past or 0} + {new} tokens": attempt(lambda: probe(impl))}


def filled_gpt(draw, impl, sizes=SMALL, dropout=0.0):
    return draw.fill(impl.GPT(impl.Config(*sizes, dropout)))


def through_gpt(draw, token_ids, cache=None, sizes=SMALL, dropout=0.0):
    def probe(impl):
        model = filled_gpt(draw, impl, sizes, dropout)
        return model(token_ids, cache) if cache else model(token_ids)

    return probe


def scoring(logits, token_ids):
    return lambda impl: impl.next_token_loss(logits, token_ids)


def counting(vocab_size, context, d_model, num_heads, num_blocks, dropout=0.0):
    return lambda impl: impl.count_parameters(
        impl.Config(vocab_size, context, d_model, num_heads, num_blocks, dropout)
    )


class Recorder(nn.Module):
    """Is called like a GPT, and notes each call. Its cache holds the token ids themselves.

    Its favourite token depends on every token so far, and on their order. No two logits tie.
    """

    def __init__(self, vocab_size):
        super().__init__()
        self.vocab_size = vocab_size
        self.calls = []

    def forward(self, token_ids, cache=None):
        before = token_ids[:, :0] if cache is None else cache[0][0][:, 0, :, 0].long()
        self.calls.append(
            {"fed": token_ids.clone(), "cached": before, "tracking": torch.is_grad_enabled()}
        )
        seen = torch.hstack([before, token_ids])
        places = torch.arange(1, seen.shape[1] + 1)
        favourite = -(((seen + 1) * places).cumsum(1) % 1009)
        ranks = (torch.arange(self.vocab_size) - favourite[..., None]) % self.vocab_size
        kept = seen[:, None, :, None].float()
        return -2 - ranks[:, before.shape[1] :] / 8, [(kept, kept)]


class Successor(nn.Module):
    """Is called like a GPT, but looks only at the latest token. It works on any device."""

    def __init__(self, vocab_size):
        super().__init__()
        self.table = nn.Embedding(vocab_size, vocab_size)

    def forward(self, token_ids, cache=None):
        kept = token_ids[:, None, :, None].float()
        if cache is not None:
            kept = torch.cat([cache[0][0], kept], dim=2)
        return self.table(token_ids), [(kept, kept)]


def generating(prompt, max_new_tokens, vocab_size=23):
    """A probe that returns the tokens, and the calls that the model received."""

    def probe(impl):
        model = Recorder(vocab_size).eval()
        return impl.generate(model, prompt, max_new_tokens), model.calls

    return probe


def demand_tokens(check, probe):
    """Demand the reference's tokens. Returns them, and the calls of the student's model."""
    (tokens, calls), (expected, _) = check.both(probe)
    check.equal(tokens, expected)
    return tokens, calls


def demand_use_of_the_cache(check, probe):
    """Each call must bring the next tokens of the text, and a cache of all those before them."""
    tokens, calls = demand_tokens(check, probe)
    done = 0
    for number, call in enumerate(calls, 1):
        (rows, new), cached = call["fed"].shape, call["cached"].shape[1]
        check.that(rows == len(tokens), f"call {number} got {rows} of the {len(tokens)} rows")
        check.that(new > 0, f"call {number} got no tokens; a model needs at least one")
        check.that(
            cached == done and torch.equal(call["fed"], tokens[:, done : done + new]),
            f"the model had been fed {done} tokens of each row, but call {number} "
            f"got a cache of {cached} and then the tokens {call['fed'][0].tolist()}",
        )
        done += new
    check.that(done >= tokens.shape[1] - 1, f"the model was fed only {done} tokens of each row")


# Telltales, for the few mistakes that fail the tests differently in each style of code. Where one
# has a second result, the first is a plain case: a deeper fault must not pass for the small one.


@telltale("GPT")
def the_same_call_twice(draw):
    """The cache, whether the logits repeat, and whether the head reads the table of tokens."""
    token_ids = draw.integers(0, 16, 2, 5)

    def probe(impl):
        model = filled_gpt(draw, impl).eval()
        logits, cache = model(token_ids)
        learned = gradients(logits[..., 16], {"tokens": model.embeddings.tokens.weight})
        tied = bool(learned["the gradient of tokens"][16].any())
        return cache, torch.allclose(logits, model(token_ids)[0]), tied

    return probe


@telltale("next_token_loss")
def huge_logits(draw):
    logits, token_ids = draw(2, 5, 7, scale=2), draw.integers(1, 7, 2, 5)
    plain, huge = scoring(logits, token_ids), scoring(logits * 150, token_ids)
    return lambda impl: (plain(impl), bool(huge(impl).isfinite()))
