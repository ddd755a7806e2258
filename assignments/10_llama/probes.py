"""Probes that the public and the hidden tests share."""

import torch

from headwork.checks import gradients, telltale

OUTPUT, LOGITS, ROUTES = ("output", "cache"), ("logits", "cache"), ("weights", "chosen")
# A gradient sums many terms that partly cancel, so its rounding error is larger than a value's.
GRADIENTS = {"rtol": 1e-3, "atol": 1e-3}
# Half precision keeps two or three digits.
HALF = {"rtol": 0.03, "atol": 0.1}
# vocab_size, d_model, d_ff, num_blocks, num_heads, num_kv_heads, rotary_base, eps
SMALL = (11, 24, 10, 2, 6, 2, 50.0, 0.01)


def built(draw, impl, name, sizes):
    """The module of this name, with large weights."""
    arguments = [impl.Config(*sizes)] if name in ("LlamaBlock", "Llama") else sizes
    return draw.fill(getattr(impl, name)(*arguments))


def through(draw, name, sizes, x, *cache):
    """A probe that sends ``x`` through a module whose weights have its dtype."""

    def probe(impl):
        module = built(draw, impl, name, sizes)
        return (module.to(x.dtype) if x.is_floating_point() else module)(x, *cache)

    return probe


def learning(draw, name, sizes, x, *cache):
    """A probe for the gradients of a module's output, by its input and each of its weights."""

    def probe(impl):
        module = built(draw, impl, name, sizes)
        inputs = {"x": x.requires_grad_()} if x.is_floating_point() else {}
        result = module(x, *cache)
        output = result if torch.is_tensor(result) else result[0]
        return gradients(output, inputs | dict(module.named_parameters()))

    return probe


def continuing(draw, name, sizes, first, second, third):
    """A probe that continues one cache in two ways, then further, and then starts afresh."""

    def probe(impl):
        module = built(draw, impl, name, sizes).eval()
        with torch.no_grad():
            _, cache = module(first)
            one, other = module(second, cache), module(third, cache=cache)
            return {
                "one continuation": one,
                "another continuation": other,
                "a later call": module(third, one[1]),
                "a fresh start": module(second, None),
            }

    return probe


def drawn_cache(draw, past, batch=3, kv_heads=2, d_head=4, dtype=torch.float32):
    """Random keys and values, so that a test of reading a cache does not depend on writing one."""
    return tuple(draw(batch, kv_heads, past, d_head, dtype=dtype) for _ in range(2))


def turning(x, offset, base=50.0):
    return lambda impl: impl.apply_rotary(x, offset, base)


def sizing(sizes, batch, length, dtype):
    return lambda impl: impl.cache_bytes(impl.Config(*sizes), batch, length, dtype)


def routing(logits, top_k):
    return lambda impl: impl.route(logits, top_k)


def workloads(draw, sizes, x):
    """A probe for a mixture's output, and for how many tokens each of its experts was called on."""

    def probe(impl):
        layer = built(draw, impl, "MixtureOfExperts", sizes)
        counts = [0] * len(layer.experts)

        def counted(index, forward):
            def call(x):
                counts[index] += x.shape[:-1].numel()
                return forward(x)

            return call

        for index, expert in enumerate(layer.experts):
            expert.forward = counted(index, expert.forward)
        output = layer(x)
        return {"output": output} | {
            f"the number of tokens sent to expert {index}": count
            for index, count in enumerate(counts)
        }

    return probe


@telltale("MixtureOfExperts")
def a_busy_layer(draw):
    """The output, and whether every expert was sent at least as many tokens as there are."""
    counting = workloads(draw, (6, 7, 3, 2), draw(4, 9, 6))

    def probe(impl):
        output, *counts = counting(impl).values()
        return output, min(counts) >= 4 * 9

    return probe
