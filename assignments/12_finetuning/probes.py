"""Inputs and probes that several tests share, and the telltales on which known mistakes show."""

import math

import torch
from torch import nn

from headwork.checks import changed_arguments, gradients, left_on_the_cpu, telltale

IGNORE = -100
START, END, NEWLINE, SYSTEM, USER, ASSISTANT = 1, 2, 3, 6, 7, 8
HEADER = [START, ASSISTANT, NEWLINE]
QUANTIZED = {"names": ("integers", "scales"), "atol": 0}
# A variance may be worked out as the difference of two large numbers.
ADVANTAGES = {"rtol": 1e-3, "atol": 1e-3}


# Each of these takes a function's name, and its arguments in order.


def calling(name, arguments):
    return lambda impl: getattr(impl, name)(*arguments.values())


def learning(name, arguments, *inputs):
    def probe(impl):
        tracked = {each: arguments[each].requires_grad_() for each in inputs}
        return gradients(calling(name, arguments)(impl), tracked)

    return probe


def changing(name, arguments):
    return lambda impl: changed_arguments(getattr(impl, name), **arguments)


def placing(name, arguments):
    return lambda impl: left_on_the_cpu(getattr(impl, name), *arguments.values())


def unusual(arguments):
    """The same values in float64, with gaps between them in memory."""

    def spread(value):
        if not torch.is_tensor(value):
            return value
        value = value.double() if value.is_floating_point() else value
        return torch.stack([value, value], dim=-1)[..., 0]

    return {name: spread(value) for name, value in arguments.items()}


def starting(weight, rank, seed):
    def probe(impl):
        torch.manual_seed(seed)
        return impl.lora_factors(weight, rank)

    return probe


def demand_factors(check, draw, d_out, d_in, rank, dtype=torch.float32):
    """Demand the right shapes and dtypes. Returns ``a`` in units of its bound, and ``b``."""
    factors = check.run(starting(draw(d_out, d_in, dtype=dtype), rank, draw.seed()))
    expected = [torch.zeros(rank, d_in, dtype=dtype), torch.zeros(d_out, rank, dtype=dtype)]
    check.that(isinstance(factors, list) and len(factors) == 2, "the result is not a pair (a, b)")
    for name, factor, like in zip("ab", factors, expected, strict=True):
        check.equal(factor, like, name, atol=math.inf)
    return factors[0] * math.sqrt(d_in), factors[1]


def demand_uniform(check, a):
    largest = a.abs().max()
    check.that(0.99 < largest < 1.01, f"a reaches {largest:.3g} times 1 / sqrt(d_in)")
    for quarter, low in enumerate([-1, -0.5, 0, 0.5], 1):
        inside = (low <= a) & (a < low + 0.5)
        check.share(inside.sum(), a.numel(), 0.25, f"a lies in quarter {quarter} of its range")


def wrapped(impl, base, rank=2, alpha=5.0):
    a, b = torch.zeros(rank, base.in_features), torch.zeros(base.out_features, rank)
    return impl.LoRALinear(base, a, b, alpha)


def lora_layer(draw, impl, d_in=5, d_out=7, rank=3, alpha=7.5, bias=True):
    """The factors are filled first, so that the feedback shows the constructor's true arguments."""
    a, b = draw.fill(nn.ParameterList([torch.zeros(rank, d_in), torch.zeros(d_out, rank)]))
    return impl.LoRALinear(draw.fill(nn.Linear(d_in, d_out, bias)), a.data, b.data, alpha)


def through_lora(draw, x, **sizes):
    return lambda impl: lora_layer(draw, impl, x.shape[-1], **sizes).to(x.dtype)(x)


def model_of(layers):
    """Modules by dotted name, nested in ``nn.Sequential``s, so that they run in this order."""
    model = nn.Sequential()
    for path, layer in layers.items():
        parent, (*parents, name) = model, path.split(".")
        for step in parents:
            if not hasattr(parent, step):
                parent.add_module(step, nn.Sequential())
            parent = getattr(parent, step)
        parent.add_module(name, layer)
    return model


def layer_for(path):
    return nn.LayerNorm(4) if path.endswith("norm") else nn.Linear(4, 4, bias="q_" not in path)


FLAT = ["q_proj", "k_proj", "v_proj", "norm"]
DEEP = [f"blocks.{n}.{name}" for n in "01" for name in ("norm", "attn.q_proj", "attn.v_proj", "up")]


def lora_layers(impl, model):
    return {n: each for n, each in model.named_modules() if isinstance(each, impl.LoRALinear)}


def fresh_factors(impl, model):
    """Whether, in every LoRA layer, b is zero and a is a draw of its own."""
    layers = lora_layers(impl, model).values()
    draws = {tuple(each.a.flatten().tolist()) for each in layers if each.a.any()}
    fresh = len(draws) == len(layers) and not any(each.b.any() for each in layers)
    return {"whether each layer has a random a of its own, and a b of zeros": fresh}


def adapting(paths, targets, rank=2, alpha=5.0):
    """Where the LoRA layers are, how they are set, and whether each kept the layer it replaced."""

    def probe(impl):
        layers = {path: layer_for(path) for path in paths}
        model = model_of(layers)
        impl.add_lora(model, targets, rank, alpha)
        found = lora_layers(impl, model)
        return {
            "the names of the LoRA layers": " ".join(found),
            "their ranks and alphas": [(each.rank, float(each.alpha)) for each in found.values()],
            "the layers that are not their LoRA layer's base": " ".join(
                name for name, each in found.items() if each.base is not layers.get(name)
            ),
            "the order of all the layers": " ".join(
                name for name, _ in model.named_modules() if name in layers
            ),
        } | fresh_factors(impl, model)

    return probe


def trainable(model):
    return " ".join(name for name, weight in model.named_parameters() if weight.requires_grad)


def freezing(paths, targets, frozen=False):
    def probe(impl):
        model = model_of({path: layer_for(path) for path in paths}).requires_grad_(not frozen)
        model.gain = nn.Parameter(torch.ones(4))  # it belongs to no layer
        impl.add_lora(model, targets, 2, 5.0)
        return {"the parameters that require gradients": trainable(model)} | fresh_factors(
            impl, model
        )

    return probe


def adapted_model(draw, impl, paths, settings):
    """``settings`` gives the rank and alpha of the layers that have LoRA. Each width is new."""
    layers = {}
    for d_in, path in enumerate(paths, 3):
        layer = nn.Linear(d_in, d_in + 1, bias="q_" not in path)
        layers[path] = wrapped(impl, layer, *settings[path]) if path in settings else layer
    return draw.fill(model_of(layers))


def merged(impl, model):
    """The kind of each layer, and every weight, after merging."""
    impl.merge_lora(model)
    kinds = (
        f"{name}: {'Linear' if isinstance(each, nn.Linear) else type(each).__name__}"
        for name, each in model.named_modules()
        if not isinstance(each, nn.Sequential)
    )
    return {"the layers": ", ".join(kinds)} | dict(model.named_parameters(remove_duplicate=False))


def merging(draw, paths, settings, dtype=torch.float32):
    return lambda impl: merged(impl, adapted_model(draw, impl, paths, settings).to(dtype))


def chat(draw, *roles):
    """Turns as SmolLM2 writes them: START, the role, NEWLINE, some words, END and NEWLINE."""
    tokens = []
    for role in roles:
        words = draw.integers(10, 100, draw.integer(2, 5)).tolist()
        tokens += [START, role, NEWLINE, *words, END, NEWLINE]
    return tokens


def chats(*rows, pad_id=END, left=False, header=HEADER, end_id=END):
    length = max(map(len, rows))
    pads = [[pad_id] * (length - len(row)) for row in rows]
    padded = [pad + row if left else row + pad for row, pad in zip(rows, pads, strict=True)]
    return {"token_ids": torch.tensor(padded), "header": header, "end_id": end_id}


def responses(draw, batch=3, length=7, vocab=11, scale=2):
    """Each row has a prompt and a response, and every other row has padding."""
    labels = draw.integers(1, vocab, batch, length)
    for row in range(batch):
        labels[row, : 1 + row % 3] = IGNORE
    labels[1::2, -1] = IGNORE
    return {"logits": draw(batch, length, vocab, scale=scale), "labels": labels}


def pairs(draw, batch=4, **options):
    """Log-probabilities, whose margins have both signs, and are not close to 0."""
    reference_chosen, reference_rejected = -60 + draw(2, batch, scale=5)
    drift, lead = 3 + draw(batch).abs(), 4 + 4 * draw(batch).abs()
    lead[1::3] *= -0.5
    return {
        "chosen": reference_chosen + drift + lead,
        "rejected": reference_rejected + drift,
        "reference_chosen": reference_chosen.clone(),
        "reference_rejected": reference_rejected.clone(),
    } | options


def with_margins(*margins):
    reference = torch.full((len(margins),), -1200.0)
    return {
        "chosen": reference + torch.tensor(margins),
        "rejected": reference.clone(),
        "reference_chosen": reference.clone(),
        "reference_rejected": reference.clone(),
        "beta": 1.0,
    }


def groups(draw, count, group_size, **options):
    """Each group has a level and a spread of its own, and no two of its rewards are equal."""
    rows = [draw.shuffled(range(-4, group_size))[:group_size] for _ in range(count)]
    spreads = 2.0 ** (torch.arange(count)[:, None] % 3 - 1)
    rewards = torch.tensor(rows) * spreads + torch.arange(count)[:, None] % 5
    return {"rewards": rewards.flatten(), "group_size": group_size} | options


def rollouts(draw, lengths=(8, 8, 8), ratios=(0.4, 0.6, 0.75, 0.9, 1.1, 1.25, 1.5, 2.5), **options):
    """Advantages have both signs. No ratio is at the edge of a range, where gradients jump."""
    batch, length = len(lengths), max(lengths)
    ratio = torch.tensor([draw.shuffled(ratios)[:length] for _ in lengths])
    old = -1 - draw(batch, length).abs()
    advantages = 0.5 + draw(batch).abs()
    advantages[1::2] *= -1
    return {
        "log_probs": old + ratio.log(),
        "old_log_probs": old,
        "advantages": advantages,
        "mask": torch.arange(length) < torch.tensor(lengths)[:, None],
    } | options


def weights(draw, *scales, d_in=7):
    """A row for each scale, whose sign is that of its largest weight. None is near a half."""
    shape = len(scales), d_in
    steps = draw.integers(-120, 121, *shape) + draw.integers(-40, 41, *shape) / 100
    for row in steps:
        row[draw.integer(0, d_in)] = 127
    return {"weight": steps * torch.tensor(scales)[:, None]}


# Telltales: for the random function, and for mistakes that fail differently in each style of code.
# Where one has a second result, the first is a plain case, so that a deeper fault cannot pass for
# the small one.


@telltale("lora_factors")
def starting_values(draw):
    start = starting(draw(100, 400), 16, draw.seed())

    def probe(impl):
        a, b = start(impl)
        return {
            "zeros_in_a": (a == 0).float().mean().item(),
            "zeros_in_b": (b == 0).float().mean().item(),
            "negative": (a < 0).float().mean().item(),
            "reach": a.abs().max().item() * 20,
            "near_the_edge": (a.abs() > 0.9 * a.abs().max()).float().mean().item(),
            "rows_of_a": len(a),
        }

    return probe


@telltale("merge_lora")
def biases(draw):
    plain, bare = (merging(draw, [name], {name: (2, 5.0)}) for name in ("up", "q_proj"))
    return lambda impl: (plain(impl), "q_proj.bias" in bare(impl))


@telltale("response_log_prob")
def huge_logits(draw):
    plain, huge = (calling("response_log_prob", responses(draw, scale=s)) for s in (2, 250))
    return lambda impl: (plain(impl), bool(huge(impl).isfinite().all()))


@telltale("dpo_loss")
def huge_margins(draw):
    plain, huge = calling("dpo_loss", pairs(draw)), calling("dpo_loss", with_margins(-1000.0))
    return lambda impl: (plain(impl), bool(abs(huge(impl) - 1000) < 1))


@telltale("quantize_rows")
def scales_alone(draw):
    """Integers that do not fit wrap round in one style, and are clamped in another."""
    rows = weights(draw, 0.02, -0.5, -0.1)
    return lambda impl: calling("quantize_rows", rows)(impl)[1]


@telltale("quantize_rows")
def tiny_rows(draw):
    plain, tiny = (calling("quantize_rows", weights(draw, s, -s)) for s in (0.02, 1e-20))
    return lambda impl: (plain(impl), bool(tiny(impl)[1].min() > 1e-19))
