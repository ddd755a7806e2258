"""Probes and stand-in models that several tests share, and the telltales of known mistakes."""

import zlib
from collections import Counter

import torch
from torch import nn

from headwork.checks import gradients, telltale

RATE = 0.3  # of dropout


def builder(draw, name, *sizes, training=False, dtype=torch.float32):
    """Gives a function that builds one of the student's modules, with large weights."""
    # A stack has so many parameters that one draw for all is much faster than draw.fill.
    numbers = draw(4096)

    def build(impl):
        module = getattr(impl, name)(*sizes)
        for label, parameter in module.named_parameters():
            start = zlib.crc32(label.encode()) % (len(numbers) - parameter.numel())
            values = numbers[start : start + parameter.numel()].view_as(parameter)
            if parameter.dim() > 1:
                parameter.data = (values / values.shape[-1] ** 0.5).to(dtype)
            else:
                parameter.data = (0.3 * values + (not label.endswith("bias"))).to(dtype)
        return module.train(training)

    return build


def layer_of(draw, name, rate=RATE, **options):
    return builder(draw, name, 12, 3, 10, rate, **options)


def model_of(draw, pad_id=0, layers=2, rate=RATE, **options):
    return builder(draw, "Transformer", 13, 11, pad_id, layers, 12, 3, 10, rate, 9, **options)


def mixed_mask(draw, batch, length):
    """Each row has allowed and masked positions, and differs from the next."""
    mask, start = draw.booleans(batch, length), draw.integer(0, length)
    for row in range(batch):
        mask[row, (start + row) % length], mask[row, (start + row + 1) % length] = True, False
    return mask


def padded(draw, vocab, lengths, pad_id=0):
    """Rows with these numbers of real ids, and padding after them."""
    ids = (pad_id + draw.integers(1, vocab, len(lengths), max(lengths))) % vocab
    for row, length in enumerate(lengths):
        ids[row, length:] = pad_id
    return ids


def all_gradients(build, **inputs):
    def probe(impl):
        module = build(impl)
        leaves = {name: x.requires_grad_() for name, x in inputs.items() if x.is_floating_point()}
        return gradients(module(*inputs.values()), leaves | dict(module.named_parameters()))

    return probe


# Dropout is judged by what it leaves and by statistics, so any random stream will do.


def sublayer_ends(layer):
    """The last linear map of each sublayer, in order."""
    parts = [part for name, part in layer.named_children() if name.endswith("attention")]
    return [*(part.heads.out_proj for part in parts), layer.feed_forward.down]


def with_constant_sublayers(draw, name, training=True, shape=(8, 16, 12)):
    """The sublayers return 1, 2 and 4 after dropout's scaling, so a sum shows which were kept.

    The probe returns the layer's output in each of two calls, and ``x``.
    """
    x, build = draw(*shape), layer_of(draw, name, training=training)
    other_arguments = [torch.ones(shape[:2], dtype=torch.bool)]
    if name == "DecoderLayer":
        other_arguments.insert(0, draw(*shape))

    def probe(impl):
        layer = build(impl)
        for bit, linear in enumerate(sublayer_ends(layer)):
            linear.weight.data[:], linear.bias.data[:] = 0, 2**bit * (1 - RATE)
        return torch.stack([layer(x.clone(), *other_arguments) for _ in range(2)]), x

    return probe


def kept_by_sublayer(check, draw, name, count):
    """Bool [sublayer, call, batch, length, d_model]."""
    output, x = check.run(with_constant_sublayers(draw, name))
    codes = (output - x).round().clamp(0, 2**count - 1)
    check.that(
        (output - x - codes).abs().max() < 1e-3,
        "in training, the output is not x plus each sublayer's output, dropped or scaled up",
    )
    return torch.stack([codes.long() >> bit & 1 == 1 for bit in range(count)])


def kept_by_embedding(check, draw, rate=RATE):
    """Bool [call, batch, length, d_model]."""
    ids, build = draw.integers(0, 3, 8, 16), builder(draw, "InputEmbedding", 3, 12, 16, rate)

    def probe(impl):
        embed = build(impl)
        embed.positions.weight.data += 20  # so that no sum is 0 by chance
        return embed(ids), torch.stack([embed.train()(ids) for _ in range(2)])

    whole, thinned = check.run(probe)
    kept = thinned != 0
    check.equal(thinned, kept * whole / (1 - rate), "the output in training")
    return kept


def check_rate(check, kept, what, rate=RATE):
    """With 3,072 numbers, a rate that is wrong by 0.1 lies 12 standard deviations away."""
    check.share((~kept).sum(), kept.numel(), rate, f"the numbers of {what} were dropped")


# The loss and the training step.


def predictions(draw, labels, vocab=7):
    """Scores that favour the right label, and more so in each later row."""
    scores = draw(*labels.shape, vocab)
    lead = 2.0 + 2 * torch.arange(len(labels))[:, None, None]
    return scores + lead * nn.functional.one_hot(labels, vocab)


def loss_of(draw, labels, pad_id, smoothing, vocab=7):
    log_probs = predictions(draw, labels, vocab).log_softmax(-1)
    return lambda impl: impl.smoothed_loss(log_probs, labels, pad_id, smoothing)


class Learner(nn.Module):
    """Stands in for a Transformer: two tables and a head, with other scores in evaluation."""

    def __init__(self, pad_id, gain):
        super().__init__()
        self.pad_id, self.gain = pad_id, gain
        self.source_table, self.target_table = nn.Embedding(7, 7), nn.Embedding(7, 7)
        self.generator = nn.Sequential(nn.Linear(7, 7), nn.LogSoftmax(-1))

    def encode(self, source):
        return self.source_table(source), source != self.pad_id

    def decode(self, target, memory, source_mask):
        shares = source_mask / source_mask.sum(1, keepdim=True)
        gist = (memory * shares[..., None]).sum(1, keepdim=True)
        scores = self.target_table(target).cumsum(1) + gist
        return scores * self.gain * (1 if self.target_table.training else 0.5)

    def forward(self, source, target):
        return self.generator(self.decode(target, *self.encode(source)))


def learner(draw, pad_id=0, gain=2):
    """The model and its Adam, whose large eps keeps a tiny gradient from deciding a whole step."""
    model = draw.fill(Learner(pad_id, gain))
    return model, torch.optim.Adam(model.parameters(), lr=0.2, eps=0.05)


def weights_of(model):
    return {f"{name} afterwards": weight.clone() for name, weight in model.state_dict().items()}


def stepping(
    draw, steps=1, pad_id=0, bos_id=1, smoothing=0.2, training=True, old_gradients=False, width=5
):
    sources = [padded(draw, 7, (width, 2, 3), pad_id) for _ in range(steps)]
    labels = [padded(draw, 7, (2, 4, 3), pad_id) for _ in range(steps)]

    def probe(impl):
        model, adam = learner(draw, pad_id)
        model.train(training)
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter) if old_gradients else None
        losses = {
            f"the loss of step {number}": impl.train_step(model, adam, *batch, bos_id, smoothing)
            for number, batch in enumerate(zip(sources, labels, strict=True), 1)
        }
        return losses | weights_of(model)

    return probe


# Translation.

PAD, BOS, EOS = 0, 1, 2
RAMBLE, VOCAB = 18, 28
COMPLAINTS = {  # tokens that the stand-in chooses when it is used wrongly
    20: "the model was in training mode",
    22: "the decoder was not given a sentence's memory and mask as encode made them",
    24: "the decoder's input did not begin with bos_id",
    26: "the decoder's input did not hold all the tokens chosen so far",
}
IN_TRAINING, WRONG_MEMORY, NO_START, STRAYED = COMPLAINTS


def placed_words(ids, real):
    """A sentence as a Transformer knows it: its real tokens, and where each stands."""
    return tuple(zip(real.nonzero().flatten().tolist(), ids[real].tolist(), strict=True))


class Reciter(nn.Module):
    """Stands in for a Transformer: it knows some sentences by heart, and notes how it is used."""

    def __init__(self, known, pad_id, bos_id, eos_id):
        super().__init__()
        self.known, self.pad_id, self.bos_id, self.eos_id = known, pad_id, bos_id, eos_id
        self.one = nn.Parameter(torch.ones(()))
        self.dropout = nn.Dropout()  # as in a Transformer, it is the parts' mode that matters
        self.is_word = torch.ones(VOCAB, dtype=torch.bool)
        self.is_word[pad_id] = False
        self.encoded = self.decoded = self.longest = 0
        self.visits = Counter()
        self.recorded = self.encoded_in_training = False

    def encode(self, source):
        self.encoded += len(source)
        self.encoded_in_training |= self.dropout.training
        return self.noted(source[..., None].float()), self.is_word[source]

    def decode(self, target, memory, source_mask):
        self.decoded += 1
        self.longest = max(self.longest, target.shape[1])
        if self.decoded > 400:
            raise RuntimeError("the decoder has been called 400 times; does your loop ever end?")
        if target.is_floating_point():
            raise TypeError("the decoder needs whole-number ids, and was given floats")
        sentences = [placed_words(*row) for row in zip(memory[..., 0], source_mask, strict=True)]
        self.visits.update(sentences)
        following = [self.recite(*row) for row in zip(target.tolist(), sentences, strict=True)]
        # The right token leads by little, though by far more than float32 rounds.
        leading = 2.0005 * torch.eye(VOCAB)[torch.tensor(following)]
        chances = leading.maximum(torch.linspace(2, 1, VOCAB))
        return self.noted((chances / chances.sum(-1, keepdim=True)).roll(1, -1))

    def generator(self, x):
        return self.noted(x.roll(-1, -1).log())

    def forward(self, source, target):
        return self.generator(self.decode(target, *self.encode(source)))

    def steps(self):
        """A loop may fill a target of fixed width, or call twice in a step: neither is a step."""
        return min(self.longest, max(self.visits.values(), default=0))

    def noted(self, x):
        x = x * self.one
        self.recorded |= x.requires_grad
        return x

    def recite(self, row, sentence):
        """What follows each position. After the end it rambles, and says the end once more."""
        if self.dropout.training or self.encoded_in_training:
            return [IN_TRAINING] * len(row)
        if sentence not in self.known:
            return [WRONG_MEMORY] * len(row)
        script = [self.bos_id, *self.known[sentence]]
        following = [*script[1:], self.eos_id, RAMBLE, self.eos_id, *[RAMBLE] * len(row)]
        for position, (token, expected) in enumerate(zip(row, script, strict=False)):
            if token != expected:
                following[position:] = [STRAYED if position else NO_START] * len(row)
                break
        return following[: len(row)]


def wordings(draw, *lengths):
    """Translations of these lengths, in which neighbouring words differ."""
    return [(draw.shuffled(range(5, 17)) * length)[:length] for length in lengths]


def translating(translations, max_new_tokens, specials=(PAD, BOS, EOS), training=False, gaps=False):
    """The probe returns what ``translate`` returns, and the stand-in's notes."""
    pad_id, bos_id, eos_id = specials
    sentences = [(5 + row, 9, 7, 8)[: 4 - row % 3] for row in range(len(translations))]
    source = torch.tensor([[*words, pad_id, pad_id][:4] for words in sentences])
    if gaps:  # in every row, so that the last word stands beyond the longest sentence's length
        source = nn.functional.pad(source, (0, 1), value=pad_id)[:, [3, 0, 4, 2, 1]]
    keys = [placed_words(row, row != pad_id) for row in source]
    known = dict(zip(keys, translations, strict=True))

    def probe(impl):
        model, given = Reciter(known, pad_id, bos_id, eos_id).train(training), source.clone()
        result = impl.translate(model, given, bos_id, eos_id, max_new_tokens)
        return result, {
            "encodings": model.encoded / len(source),
            "steps": model.steps(),
            "recorded": model.recorded,
            "can learn": torch.is_grad_enabled() and model.one.requires_grad,
            "modified": not torch.equal(given, source),
        }

    return probe


def check_translations(check, translations, max_new_tokens, **options):
    """Demand the translations, cut at the limit, and return the stand-in's notes."""
    result, notes = check.run(translating(translations, max_new_tokens, **options))
    for row in result if isinstance(result, list) else []:
        for token in row if isinstance(row, list) else []:
            if isinstance(token, int):
                check.that(token not in COMPLAINTS, COMPLAINTS.get(token, ""))
    check.equal(result, [words[:max_new_tokens] for words in translations])
    return notes


# Telltales, for the mistakes that fail the tests differently in each style, or with each seed.


def varies(outputs):
    return bool((outputs[0] - outputs[1]).abs().max() > 1e-3)


@telltale("InputEmbedding")
def embedding_dropout(draw):
    ids, build = draw.integers(0, 6, 8, 8), builder(draw, "InputEmbedding", 6, 10, 8, RATE)

    def probe(impl):
        embed = build(impl)
        evaluated = [embed.eval()(ids) for _ in range(2)]
        trained = [embed.train()(ids) for _ in range(2)]
        return {
            "random in evaluation": varies(evaluated),
            "random in training": varies(trained),
            "zeros": (trained[0] == 0).float().mean().item(),
        }

    return probe


def layer_dropout(draw, name, count):
    evaluating = with_constant_sublayers(draw, name, training=False, shape=(4, 8, 12))
    training = with_constant_sublayers(draw, name, shape=(4, 8, 12))

    def probe(impl):
        (evaluated, given), (trained, x) = evaluating(impl), training(impl)
        whole_sum = given + (2**count - 1) * (1 - RATE)
        # There are 2 ** count different sums, and half as many if a sublayer has no dropout.
        sums = len((trained - x).mul(10).round().unique())
        return {
            "random in evaluation": varies(evaluated),
            "adds every sublayer": not varies([evaluated[0], whole_sum]),
            "random in training": varies(trained),
            "zeros": (trained == 0).float().mean().item(),
            "share of sums": sums / 2**count,
        }

    return probe


@telltale("EncoderLayer")
def encoder_dropout(draw):
    return layer_dropout(draw, "EncoderLayer", 2)


@telltale("DecoderLayer")
def decoder_dropout(draw):
    return layer_dropout(draw, "DecoderLayer", 3)


@telltale("Generator")
def huge_scores(draw):
    x, head = draw(2, 3, 5), builder(draw, "Generator", 5, 7)

    def probe(impl):
        huge = head(impl)(x * 2000)
        finite = bool(huge.isfinite().all())
        return {
            "ordinary": head(impl)(x),
            "finite": finite,
            "floored": finite and bool(huge.min() > -200),
        }

    return probe


@telltale("translate")
def habits(draw):
    translations = [[7, 5, 9, 8], [6]]
    evaluating, training = (
        translating(translations, 12),
        translating(translations, 12, training=True),
    )

    def probe(impl):
        result, notes = evaluating(impl)
        in_training = str(IN_TRAINING) in str(training(impl)[0])
        return notes | {"right": result == translations, "in training": in_training}

    return probe
