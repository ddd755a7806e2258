"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

import textwrap

from headwork.course import Breach, Mistake

EMBED, LAYER, STACK, POOLER = "Embeddings", "BertLayer", "Bert", "Pooler"
WORDS, NEXT, CLASSIFIER, SPAN = "MaskedWordHead", "NextSentenceHead", "Classifier", "best_span"

POSITIONS = "self.positions.weight[: token_ids.shape[1]]"
EMBEDDED = "self.dropout(self.norm(x))"
PADDING = "None if mask is None else ~mask"
MASKING = "key_padding_mask=padding"
FIRST = "self.attention_norm(x + self.dropout(attended))"
SECOND = "self.output_norm(mixed + self.dropout(transformed))"
ACTIVATED = "F.gelu(self.expand(mixed))"
STEP = "hidden = layer(hidden, mask)"
GUESS = "self.norm(F.gelu(self.dense(hidden)))"
TABLE = "self.tokens.weight.T"
SCORED = f"guess @ {TABLE} + self.bias"
IS_NEXT = "logits.softmax(dim=1)[:, 0]"
ENCODED = "self.bert(token_ids, segment_ids, mask)"
CLASSIFIED = "self.output(self.dropout(summary))"
NOT_THE_SEP = "in_paragraph[closing_sep] = False"
NO_ANSWER = "candidates[0, 0] = True"
BEST = "best = scores.masked_fill(~candidates, -math.inf).argmax()"
PAIR = "return divmod(int(best), len(scores))"

YES, NO = (1, 1), (0, 0)
STEADY = {"random in evaluation": NO}
ALWAYS_ON = "Two calls in evaluation mode give different results. Does your dropout know which mode the module is in?"
AS_NUMBERS = "Your mask reaches the attention as numbers, which are added to the scores. A difference of 1 hides nothing."
APPROXIMATED = (
    "You use the tanh approximation of GELU, as GPT-2 does. This model uses the exact function."
)


def trap(name: str) -> dict[str, tuple[float, float]]:
    """The search gets the plain case right, and falls into this trap."""
    return {"plain": YES, name: YES}


def shared_dropout(x: str, shape: str) -> str:
    """Dropout whose draws have this shape, and are broadcast over the rest."""
    return f"({x} * self.dropout({x}.new_ones({shape})))"


def repeated_dropout(x: str) -> str:
    """Dropout that makes the same draws at every call."""
    draws = f"torch.rand({x}.shape, generator=torch.Generator().manual_seed(1))"
    return f"({x} * ({draws} >= self.dropout.p) / (1 - self.dropout.p) if self.training else {x})"


def restyled(exercise: str, name: str, like: str, body: str) -> Breach:
    """A known mistake in another style. The body comes first, so the solution is never reached."""
    indent = " " * (4 if exercise == SPAN else 8)
    body = textwrap.indent(textwrap.dedent(body), indent).strip()
    return Breach(exercise, name, like=like, edits={"# BEGIN SOLUTION": body})


MISTAKES = [
    Mistake(
        EMBED,
        "no segments",
        "The segment ids have no effect, so the model cannot tell the two texts apart.",
        edits={" + self.segments(segment_ids)": ""},
    ),
    Mistake(
        EMBED,
        "always segment 0",
        "Every token is put in segment 0, even when segment ids are given.",
        edits={"if segment_ids is None": "if True"},
    ),
    Mistake(
        EMBED,
        "no positions",
        "Nothing tells your tokens where they stand. Attention alone ignores order.",
        edits={" + positions": ""},
    ),
    Mistake(
        EMBED,
        "positions from 1",
        "Your first token has position 1. Positions count from 0.",
        edits={"[: token_ids.shape[1]]": "[1 : token_ids.shape[1] + 1]"},
    ),
    Mistake(
        EMBED,
        "positions restart",
        "Your positions restart at 0 in the second segment. They run straight through the row.",
        edits={
            POSITIONS: "self.positions(torch.where(segment_ids == 1, segment_ids.cumsum(1), (1 - segment_ids).cumsum(1)) - 1)"
        },
    ),
    Mistake(
        EMBED,
        "positions looked up by token id",
        "You look up the position table with the token ids. They say what a token is, not where it stands.",
        edits={POSITIONS: "self.positions(token_ids)"},
        telltale="one_short_text",
    ),
    Mistake(
        EMBED,
        "positions counted along the batch",
        "In a batch of one row, all your tokens get position 0. Along which axis do you count the positions?",
        edits={"token_ids.shape[1]": "len(token_ids)"},
        telltale="one_short_text",
    ),
    Mistake(
        EMBED,
        "scaled tokens",
        "Your token embeddings are scaled by the root of the width. The original Transformer does that; BERT does not.",
        edits={"self.tokens(token_ids)": "self.tokens(token_ids) * self.tokens.embedding_dim**0.5"},
    ),
    Mistake(
        EMBED,
        "no norm",
        "The sum of the embeddings is right, but it is not normalised.",
        edits={"self.norm(x)": "x"},
    ),
    Mistake(
        EMBED,
        "unbiased variance",
        "Your own norm uses the unbiased variance, which layer norm does not. The norm is given.",
        edits={
            "self.norm(x)": "(x - x.mean(-1, True)) / x.std(-1, keepdim=True) * self.norm.weight + self.norm.bias"
        },
    ),
    Mistake(
        EMBED,
        "truth of a tensor",
        "You ask whether a whole tensor is true, which torch refuses. If you mean to ask whether the segment ids were given, what are they when they were not?",
        edits={"if segment_ids is None": "if not segment_ids"},
        telltale="embedding_errors",
        when={"truth": YES},
    ),
    Mistake(
        EMBED,
        "ids made of floats",
        "A table is looked up with something other than integer ids. What dtype do the ids have that you make yourself?",
        edits={"torch.zeros_like(token_ids)": "torch.zeros(token_ids.shape)"},
        telltale="embedding_errors",
        when={"float ids": YES},
        edge_case=True,
    ),
    Mistake(
        EMBED,
        "each embedding normalised",
        "You normalise each embedding and then add them. The norm acts once, on their sum.",
        edits={
            "self.tokens(token_ids) + self.segments(segment_ids) + positions": "self.norm(self.tokens(token_ids)) + self.norm(self.segments(segment_ids)) + self.norm(positions)",
            EMBEDDED: "self.dropout(x)",
        },
    ),
    Mistake(
        EMBED,
        "nothing added without segment ids",
        "Without segment ids you add no segment vector at all. Those tokens are in segment 0, which has a vector too.",
        edits={
            "if segment_ids is None:": "if absent := segment_ids is None:",
            "self.segments(segment_ids)": "self.segments(segment_ids) * (not absent)",
        },
        telltale="no_segment_ids",
        edge_case=True,
    ),
    Mistake(
        EMBED,
        "dropout in evaluation",
        ALWAYS_ON,
        edits={EMBEDDED: "F.dropout(self.norm(x), self.dropout.p)"},
        telltale="embedding_dropout",
        when={"random in evaluation": YES},
    ),
    Mistake(
        EMBED,
        "no dropout",
        "Your output is the same in training as in evaluation: nothing is dropped.",
        edits={EMBEDDED: "self.norm(x)"},
        telltale="embedding_dropout",
        when={"changed": NO},
        edge_case=True,
    ),
    Mistake(
        EMBED,
        "dropout before the norm",
        "Training changes your output, but leaves no feature at 0. Is dropout your last step?",
        edits={EMBEDDED: "self.norm(self.dropout(x))"},
        telltale="embedding_dropout",
        when=STEADY | {"changed": (0.5, 1), "zeros": (0, 0.02)},
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "pre-norm",
        "You normalise each sublayer's input, as GPT-2 does. BERT is post-norm: it normalises after the addition.",
        edits={
            "self.attention(x, x, x,": "self.attention(*[self.attention_norm(x)] * 3,",
            FIRST: "x + self.dropout(attended)",
            "self.expand(mixed)": "self.expand(self.output_norm(mixed))",
            SECOND: "mixed + self.dropout(transformed)",
        },
    ),
    Mistake(
        LAYER,
        "norm before the addition",
        "You normalise each sublayer's output and then add the input. It is the sum that is normalised.",
        edits={
            FIRST: "x + self.attention_norm(self.dropout(attended))",
            SECOND: "mixed + self.output_norm(self.dropout(transformed))",
        },
    ),
    Mistake(
        LAYER,
        "no residuals",
        "Each sublayer's output replaces its input. Where are the residual connections?",
        edits={"x + self.dropout": "self.dropout", "mixed + self.dropout": "self.dropout"},
    ),
    Mistake(
        LAYER,
        "no residual around attention",
        "The attention's output replaces the input. The residual connection around it is missing.",
        edits={"x + self.dropout": "self.dropout"},
    ),
    Mistake(
        LAYER,
        "no residual around the feed-forward",
        "The feed-forward network's output replaces its input. The residual connection around it is missing.",
        edits={"mixed + self.dropout": "self.dropout"},
    ),
    Mistake(
        LAYER,
        "second residual from the input",
        "Your second residual connection starts at the layer's input. Each starts at its own sublayer's input.",
        edits={"mixed + self.dropout": "x + self.dropout"},
    ),
    Mistake(
        LAYER,
        "second residual before the norm",
        "Your second residual connection goes around the first norm. In a post-norm layer, nothing does.",
        edits={"mixed + self.dropout": "x + attended + self.dropout"},
    ),
    Mistake(
        LAYER,
        "feed-forward on the input",
        "Your feed-forward network reads the layer's input, so it never sees what attention found.",
        edits={"self.expand(mixed)": "self.expand(x)"},
    ),
    Mistake(
        LAYER,
        "one norm for both",
        "Both sums pass through the same norm. Each has its own, with its own weights.",
        edits={"self.output_norm(mixed": "self.attention_norm(mixed"},
    ),
    Mistake(
        LAYER,
        "no activation",
        "Your feed-forward network has no activation, so its two layers amount to one linear map.",
        edits={ACTIVATED: "self.expand(mixed)"},
    ),
    Mistake(
        LAYER,
        "ReLU",
        "Your activation is ReLU, as in the original Transformer. Which does BERT use?",
        edits={"F.gelu": "F.relu"},
    ),
    Mistake(
        LAYER,
        "activation last",
        "Your activation comes after both linear layers. It belongs between them.",
        edits={f"self.contract({ACTIVATED})": "F.gelu(self.contract(self.expand(mixed)))"},
    ),
    Mistake(
        LAYER,
        "causal",
        "Your positions see only the past. BERT is bidirectional: only padding is hidden.",
        edits={MASKING: f"{MASKING}, attn_mask=torch.ones(x.shape[1], x.shape[1]).bool().triu(1)"},
    ),
    Mistake(
        LAYER,
        "attention across the batch",
        "Your tokens attend to other rows of the batch, not to their own. Which axis does the given attention expect first?",
        edits={
            "self.attention(x, x, x,": "self.attention(*[x.transpose(0, 1)] * 3,",
            "self.dropout(attended)": "self.dropout(attended.transpose(0, 1))",
        },
        telltale="mask_left_out",
    ),
    Mistake(
        LAYER,
        "attention's pair not unpacked",
        "A tuple arrives where a tensor is needed. How many things does torch's attention return?",
        edits={"attended, _ =": "attended ="},
        telltale="layer_errors",
        when={"tuple": YES},
    ),
    Mistake(
        LAYER,
        "the other mask",
        "Torch's attention takes two kinds of mask. You give yours as the kind that pairs queries with keys, but it has a row for each sequence.",
        edits={MASKING: "attn_mask=padding"},
        telltale="layer_errors",
        when={"other mask": YES},
    ),
    Mistake(
        LAYER,
        "mask not inverted",
        "Your tokens attend to the padding and to nothing else. What does True mean to torch's attention?",
        edits={PADDING: "mask"},
        telltale="some_padding",
    ),
    Mistake(
        LAYER,
        "mask ignored",
        "The mask has no effect, so padding is attended to. Does it reach the attention?",
        edits={f", {MASKING}": ""},
        telltale="some_padding",
    ),
    Mistake(
        LAYER,
        "float mask",
        AS_NUMBERS,
        edits={"~mask": "(~mask).to(x.dtype)"},
        telltale="some_padding",
    ),
    Mistake(
        LAYER,
        "float mask, not inverted",
        AS_NUMBERS,
        edits={"~mask": "mask.to(x.dtype)"},
        telltale="some_padding",
    ),
    Mistake(
        LAYER,
        "padding zeroed, not hidden",
        "You set the padding's vectors to zero, but a key of zeros still gets its share of the attention.",
        edits={
            f"padding = {PADDING}": "padding, x = None, x if mask is None else x * mask[..., None]"
        },
        telltale="some_padding",
    ),
    Mistake(
        LAYER,
        "padding's output zeroed",
        "The real tokens are right, but the padding's output is set to zero. Padding is hidden only as a key.",
        edits={SECOND: f"{SECOND} * (1 if mask is None else mask[..., None])"},
        telltale="some_padding",
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "crash without a mask",
        "Your layer works with a mask, and raises an error without one. The mask is optional.",
        edits={PADDING: "~mask"},
        telltale="no_mask",
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "mask subtracts 10,000",
        "Ordinary padding is hidden, but very large padding changes your real tokens. Does your mask rule its scores out, or only lower them?",
        edits={"~mask": "-1e4 * (~mask).to(x.dtype)"},
        telltale="large_padding",
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "approximate GELU",
        APPROXIMATED,
        edits={ACTIVATED: "F.gelu(self.expand(mixed), approximate='tanh')"},
        telltale="layer_magnified",
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "dropout in evaluation",
        ALWAYS_ON,
        edits={"self.dropout(attended)": "F.dropout(attended, self.dropout.p)"},
        telltale="layer_dropout",
        when={"random in evaluation": YES},
    ),
    Mistake(
        LAYER,
        "dropout on the sum",
        "In training, your dropout acts in another place or at another rate. It belongs on each sublayer's output alone, not on the residual path or inside a sublayer.",
        edits={
            "x + self.dropout(attended)": "self.dropout(x + attended)",
            "mixed + self.dropout(transformed)": "self.dropout(mixed + transformed)",
        },
        telltale="layer_dropout",
        when=STEADY | {"explained": (0, 0.8)},
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "no dropout",
        "Your output is the same in training as in evaluation: nothing is dropped.",
        edits={"self.dropout(attended)": "attended", "self.dropout(transformed)": "transformed"},
        telltale="layer_dropout",
        when={"explained": YES, "attention untouched": YES, "feed-forward untouched": YES},
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "no dropout after attention",
        "In training, nothing of the attention's output is dropped. Both sublayers have dropout.",
        edits={"self.dropout(attended)": "attended"},
        telltale="layer_dropout",
        when={"explained": YES, "attention untouched": YES},
        edge_case=True,
    ),
    Mistake(
        LAYER,
        "no dropout after the feed-forward",
        "In training, nothing of the feed-forward network's output is dropped. Both sublayers have dropout.",
        edits={"self.dropout(transformed)": "transformed"},
        telltale="layer_dropout",
        when={"explained": YES, "feed-forward untouched": YES},
        edge_case=True,
    ),
    Mistake(
        STACK,
        "segment ids not passed on",
        "The segment ids have no effect. Do they reach the embeddings?",
        edits={"(token_ids, segment_ids)": "(token_ids)"},
    ),
    Mistake(
        STACK,
        "mask not passed on",
        "The mask has no effect, so padding is attended to. Does it reach the layers?",
        edits={STEP: "hidden = layer(hidden)"},
    ),
    Mistake(
        STACK,
        "mask inverted for the layers",
        "Your layers attend to the padding and to nothing else. A BertLayer takes this course's kind of mask, not torch's.",
        edits={STEP: "hidden = layer(hidden, None if mask is None else ~mask)"},
    ),
    Mistake(
        STACK,
        "mask in the first layer only",
        "Only your first layer gets the mask. The padding is still there for the later ones to attend to.",
        edits={STEP: "hidden, mask = layer(hidden, mask), None"},
    ),
    Mistake(
        STACK,
        "every layer reads the embeddings",
        "Your result is the last layer applied to the embeddings. Each layer should read the output of the one before.",
        edits={
            "hidden = self.embeddings": "hidden = x = self.embeddings",
            "layer(hidden,": "layer(x,",
        },
    ),
    Mistake(
        STACK,
        "first layer only",
        "Your result comes from the first layer. Do you return before the loop has finished?",
        edits={"in self.layers": "in self.layers[:1]"},
    ),
    Mistake(
        STACK,
        "a residual around each layer",
        "You add each layer's input to its output. The residual connections are already inside the layer.",
        edits={STEP: "hidden = hidden + layer(hidden, mask)"},
    ),
    Mistake(
        POOLER,
        "mean of the tokens",
        "You average all the tokens. BERT's pooler reads [CLS] alone.",
        edits={"hidden[:, 0]": "hidden.mean(1)"},
    ),
    Mistake(
        POOLER,
        "last token",
        "You read the last token, which is [SEP] or padding. Where does [CLS] stand?",
        edits={"hidden[:, 0]": "hidden[:, -1]"},
    ),
    Mistake(
        POOLER,
        "first row",
        "You take the first sequence of the batch, not the first token of each sequence.",
        edits={"hidden[:, 0]": "hidden[0]"},
    ),
    Mistake(
        POOLER,
        "every token",
        "You transform every token. The pooler gives one vector for each sequence.",
        edits={"hidden[:, 0]": "hidden"},
    ),
    Mistake(
        POOLER,
        "token axis kept",
        "The values are right, but the axis of the tokens is still there, with size 1.",
        edits={"hidden[:, 0]": "hidden[:, :1]"},
    ),
    Mistake(
        POOLER,
        "no activation",
        "The dense layer's output is returned as it is. Its activation is missing.",
        edits={"torch.tanh(self.dense(first))": "self.dense(first)"},
    ),
    Mistake(
        POOLER,
        "activation first",
        "Your activation comes before the dense layer. It belongs after it.",
        edits={"torch.tanh(self.dense(first))": "self.dense(torch.tanh(first))"},
    ),
    Mistake(
        WORDS,
        "no transformation",
        "You score the encoder's vectors directly. They pass through the head's own layers first.",
        edits={GUESS: "hidden"},
    ),
    Mistake(
        WORDS,
        "no activation",
        "There is no activation between your dense layer and the norm.",
        edits={GUESS: "self.norm(self.dense(hidden))"},
    ),
    Mistake(
        WORDS,
        "ReLU",
        "Your activation is ReLU. Which does BERT use?",
        edits={"F.gelu": "F.relu"},
    ),
    Mistake(
        WORDS,
        "tanh",
        "Your activation is tanh, which is the pooler's. This head has the layers' activation.",
        edits={"F.gelu": "torch.tanh"},
    ),
    Mistake(
        WORDS,
        "no norm",
        "Your vectors are not normalised before the words are scored.",
        edits={GUESS: "F.gelu(self.dense(hidden))"},
    ),
    Mistake(
        WORDS,
        "norm before the activation",
        "Your norm comes before the activation. It belongs after it.",
        edits={GUESS: "F.gelu(self.norm(self.dense(hidden)))"},
    ),
    Mistake(
        WORDS,
        "residual added",
        "You add the input back before the norm. This head has no residual connection.",
        edits={"self.norm(F.gelu": "self.norm(hidden + F.gelu"},
    ),
    Mistake(
        WORDS,
        "no bias",
        "The dot products are right, but each word's own bias is missing.",
        edits={" + self.bias": ""},
    ),
    Mistake(
        WORDS,
        "table reshaped",
        "You reshape the table to make the sizes fit, which scrambles the words' vectors. Its two axes must change places.",
        edits={TABLE: "self.tokens.weight.reshape(guess.shape[-1], -1)"},
    ),
    Mistake(
        WORDS,
        "embedding called on vectors",
        "You call the embedding on vectors, but it turns ids into vectors. The head goes the other way, with the same numbers.",
        edits={f"guess @ {TABLE}": "self.tokens(guess)"},
        telltale="head_errors",
        when={"float ids": YES},
    ),
    Mistake(
        WORDS,
        "probabilities",
        "You return probabilities. The loss applies its own softmax, so it needs logits.",
        edits={SCORED: f"({SCORED}).softmax(-1)"},
    ),
    Mistake(
        WORDS,
        "log-probabilities",
        "You return log-probabilities. The logits themselves are wanted.",
        edits={SCORED: f"({SCORED}).log_softmax(-1)"},
    ),
    Mistake(
        WORDS,
        "table detached",
        "The logits are right, but no gradient reaches the embedding table. A detached copy is not tied.",
        edits={TABLE: "self.tokens.weight.data.T"},
        telltale="tied_gradients",
    ),
    Mistake(
        WORDS,
        "approximate GELU",
        APPROXIMATED,
        edits={"self.dense(hidden))": "self.dense(hidden), approximate='tanh')"},
        telltale="head_magnified",
        edge_case=True,
    ),
    Mistake(
        NEXT,
        "labels swapped",
        "Your probability is that of NotNext. Which class is IsNext?",
        edits={"[:, 0]": "[:, 1]"},
    ),
    Mistake(
        NEXT,
        "softmax over the batch",
        "Your probabilities sum to 1 over the batch. It is the two classes of one pair that compete.",
        edits={"dim=1": "dim=0"},
    ),
    Mistake(
        NEXT,
        "sigmoid of one logit",
        "Your probability ignores the NotNext logit. It depends on how the two compare.",
        edits={IS_NEXT: "logits[:, 0].sigmoid()"},
    ),
    Mistake(
        NEXT,
        "both probabilities",
        "You return the probabilities of both classes. Only that of IsNext is wanted.",
        edits={"[:, 0]": ""},
    ),
    Mistake(
        NEXT,
        "no pooler",
        "Your logits come straight from the vector of [CLS]. It passes through the pooler first.",
        edits={"self.pooler(hidden)": "hidden[:, 0]"},
        telltale="logits_alone",
    ),
    Mistake(
        CLASSIFIER,
        "mask not passed on",
        "The mask has no effect, so a text's class depends on its padding. Does it reach the encoder?",
        edits={ENCODED: "self.bert(token_ids, segment_ids)"},
    ),
    Mistake(
        CLASSIFIER,
        "segment ids not passed on",
        "The segment ids have no effect. Do they reach the encoder?",
        edits={ENCODED: "self.bert(token_ids, mask=mask)"},
    ),
    Mistake(
        CLASSIFIER,
        "ids alone",
        "Neither the segment ids nor the mask has any effect. Do they reach the encoder?",
        edits={ENCODED: "self.bert(token_ids)"},
    ),
    Mistake(
        CLASSIFIER,
        "no pooler",
        "Your logits come straight from the vector of [CLS]. It passes through the pooler first.",
        edits={"self.pooler(hidden)": "hidden[:, 0]"},
    ),
    Mistake(
        CLASSIFIER,
        "probabilities",
        "You return probabilities. The loss applies its own softmax, so it needs logits.",
        edits={CLASSIFIED: f"{CLASSIFIED}.softmax(-1)"},
    ),
    Mistake(
        CLASSIFIER,
        "frozen encoder",
        "The logits are right, but no gradient reaches the encoder. Fine-tuning trains it too.",
        edits={ENCODED: f"{ENCODED}.detach()"},
        telltale="fine_tuning",
    ),
    Mistake(
        CLASSIFIER,
        "dropout in evaluation",
        ALWAYS_ON,
        edits={"self.dropout(summary)": "F.dropout(summary, self.dropout.p)"},
        telltale="classifier_dropout",
        when={"random in evaluation": YES},
    ),
    Mistake(
        CLASSIFIER,
        "no dropout",
        "In training, the classifier's own dropout has no effect on the pooled vector.",
        edits={"self.dropout(summary)": "summary"},
        telltale="classifier_dropout",
        when={"changed": NO},
        edge_case=True,
    ),
    Mistake(
        CLASSIFIER,
        "dropout on the logits",
        "In training, your dropout acts somewhere other than between the pooler and the last layer.",
        edits={CLASSIFIED: "self.dropout(self.output(summary))"},
        telltale="classifier_dropout",
        when=STEADY | {"changed": (0.5, 1), "zeros": (0, 0.02)},
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "end left out",
        "Your end is one past the answer's last token, as in a slice. Here both ends are part of the answer.",
        edits={
            PAIR: "start, end = divmod(int(best), len(scores))\n    return start, end + (end > 0)"
        },
        when={"end left out": YES},
    ),
    Mistake(
        SPAN,
        "counted from the paragraph",
        "Your positions count from the start of the paragraph. They should count from [CLS].",
        edits={
            PAIR: f"{PAIR[:-1]}) if best == 0 else tuple(n - int(segment_ids.argmax()) for n in divmod(int(best), len(scores)))"
        },
        when={"from the paragraph": YES},
    ),
    Mistake(
        SPAN,
        "start and end swapped",
        "Your start and end have changed places. Which axis of your table holds the starts?",
        edits={PAIR: f"{PAIR}[::-1]"},
        when={"swapped": YES},
    ),
    Mistake(
        SPAN,
        "end before start",
        "Your answer can end before it starts. The best start and the best end need not make a span.",
        edits={".triu()": ""},
        when=trap("backwards"),
    ),
    Mistake(
        SPAN,
        "start chosen first",
        "You choose the best start and then an end for it. A weaker start with a stronger end can score more.",
        edits={
            NO_ANSWER: "first = start_logits.masked_fill(~in_paragraph, -math.inf).argmax()\n"
            f"    candidates[torch.arange(len(scores)) != first] = False\n    {NO_ANSWER}"
        },
        when=trap("start first"),
    ),
    Mistake(
        SPAN,
        "logits multiplied",
        "You multiply the two logits, so two very unlikely ends make a winner. Probabilities multiply; what do their logarithms do?",
        edits={"None] + end_logits": "None] * end_logits"},
        when=trap("multiplied"),
    ),
    Mistake(
        SPAN,
        "answer in the question",
        "Your answer can lie in the question. Only the paragraph's tokens are candidates.",
        edits={NOT_THE_SEP: f"in_paragraph[1:closing_sep] = True\n    {NOT_THE_SEP}"},
        when=trap("question"),
    ),
    Mistake(
        SPAN,
        "first separator included",
        "Your answer can start on the [SEP] before the paragraph.",
        edits={NOT_THE_SEP: f"in_paragraph[segment_ids.argmax() - 1] = True\n    {NOT_THE_SEP}"},
        when=trap("first separator"),
    ),
    Mistake(
        SPAN,
        "closing separator included",
        "Your answer can include the closing [SEP]. It has segment id 1, but it is no part of the paragraph.",
        edits={NOT_THE_SEP: "pass"},
        when=trap("closing separator"),
    ),
    Mistake(
        SPAN,
        "no limit",
        "Your answer can be far longer than max_tokens.",
        edits={".tril(max_tokens - 1)": ""},
        when=trap("far too long"),
    ),
    Mistake(
        SPAN,
        "one token too many",
        "Your answer can be one token longer than max_tokens. How many tokens does the span (3, 5) have?",
        edits={"max_tokens - 1": "max_tokens"},
        when=trap("one too long"),
    ),
    Mistake(
        SPAN,
        "one token too few",
        "You rule out answers of exactly max_tokens tokens. They are allowed.",
        edits={"max_tokens - 1": "max_tokens - 2"},
        when={"one too short": YES},
    ),
    Mistake(
        SPAN,
        "no single token",
        "You rule out answers of one token, which start and end at the same position.",
        edits={".triu()": ".triu(1)"},
        when=trap("no single token"),
    ),
    Mistake(
        SPAN,
        "first token left out",
        "Your answer cannot start on the paragraph's first token. Which segment is the [SEP] before it in?",
        edits={NOT_THE_SEP: f"in_paragraph[segment_ids.argmax()] = False\n    {NOT_THE_SEP}"},
        when=trap("first token left out"),
    ),
    Mistake(
        SPAN,
        "last token left out",
        "Your answer cannot end on the paragraph's last token. Does your search stop one position early?",
        edits={"in_paragraph[closing_sep]": "in_paragraph[closing_sep - 1 :]"},
        when=trap("last token left out"),
    ),
    Mistake(
        SPAN,
        "always answers",
        "You give an answer even when [CLS] scores more. 'No answer' is a candidate too.",
        edits={NO_ANSWER: "pass"},
        when=trap("always answers"),
    ),
    Mistake(
        SPAN,
        "gives up on the start alone",
        "You give no answer as soon as [CLS] has the best start logit. Its score, like any span's, has two parts.",
        edits={BEST: f"{BEST} * (start_logits[0] < start_logits * segment_ids).any()"},
        when=trap("gives up early"),
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "span from [CLS]",
        "Your answer can start at [CLS] and end in the paragraph. [CLS] is a candidate only on its own.",
        edits={NOT_THE_SEP: f"{NOT_THE_SEP}\n    in_paragraph[0] = True"},
        when=trap("starts at [CLS]"),
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "answer in the padding",
        "Your answer can lie in the padding. The paragraph need not run to the end of the sequence.",
        edits={NOT_THE_SEP: "in_paragraph[closing_sep:] = True\n    in_paragraph[-1] = False"},
        when=trap("padding"),
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "separator taken to be last",
        "With padding, your answer can include the closing [SEP]. It is not always the last token of the sequence.",
        edits={"in_paragraph[closing_sep]": "in_paragraph[-1]"},
        when=trap("padded separator"),
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "excluded by a score of zero",
        "Your search fails when every candidate scores below zero. What does an excluded span score, or what does your search start from?",
        edits={"-math.inf": "0"},
        when={"plain": YES, "negative": NO},
        edge_case=True,
    ),
    Mistake(
        SPAN,
        "tensors",
        "Your span is right, but its ends are tensors. Python ints are wanted.",
        edits={PAIR: "return best // len(scores), best % len(scores)"},
        when=trap("tensors"),
        edge_case=True,
    ),
]

BREACHES = [
    Breach(
        "Embeddings",
        "positions on the CPU",
        edits={POSITIONS: "self.positions(torch.arange(token_ids.shape[1]))"},
    ),
    Breach(
        "Embeddings",
        "segments on the CPU",
        edits={"zeros_like(token_ids)": "zeros(token_ids.shape).long()"},
    ),
    Breach(
        "BertLayer",
        "a mask on the CPU",
        edits={PADDING: "torch.zeros(x.shape[:2]).bool() if mask is None else ~mask"},
    ),
    Breach(
        "Bert",
        "a mask on the CPU",
        edits={
            STEP: "hidden = layer(hidden, torch.ones(token_ids.shape).bool() if mask is None else mask)"
        },
    ),
    Breach(
        EMBED,
        "id 0 has no vector",
        edits={"self.tokens(token_ids)": "self.tokens(token_ids) * (token_ids != 0)[..., None]"},
    ),
    Breach(
        EMBED,
        "id 0 has no gradient",
        edits={"self.tokens(token_ids)": "F.embedding(token_ids, self.tokens.weight, 0)"},
    ),
    Breach(
        EMBED, "first row's segments for all", edits={"ments(segment_ids)": "ments(segment_ids[0])"}
    ),
    Breach(
        EMBED,
        "segments only rise",
        edits={"ments(segment_ids)": "ments(segment_ids.cummax(1).values)"},
    ),
    Breach(
        EMBED,
        "at most 512 positions",
        edits={POSITIONS: "self.positions(torch.arange(token_ids.shape[1]).clamp(max=511))"},
    ),
    Breach(
        EMBED,
        "no gradient for the positions",
        edits={POSITIONS: f"{POSITIONS}.detach()"},
    ),
    Breach(
        EMBED,
        "the default epsilon",
        edits={"self.norm(x)": "F.layer_norm(x, x.shape[-1:], self.norm.weight, self.norm.bias)"},
    ),
    Breach(
        EMBED,
        "BERT's epsilon",
        edits={"self.norm(x)": "F.layer_norm(x, x.shape[-1:], *self.norm.parameters(), 1e-12)"},
    ),
    Breach(
        EMBED,
        "segments from id 102",
        edits={"torch.zeros_like(token_ids)": "(token_ids == 102).long().cummax(1).values"},
    ),
    Breach(
        EMBED,
        "contiguous ids only",
        edits={"self.tokens(token_ids)": "self.tokens(token_ids.view(-1).view_as(token_ids))"},
    ),
    Breach(
        EMBED,
        "dropout only with gradients",
        edits={EMBEDDED: f"{EMBEDDED} if x.requires_grad else self.norm(x)"},
    ),
    Breach(EMBED, "always float32", edits={EMBEDDED: f"{EMBEDDED}.float()"}),
    Breach(EMBED, "drops a batch of one", edits={EMBEDDED: f"{EMBEDDED}.squeeze(0)"}),
    Breach(EMBED, "a fixed rate", edits={EMBEDDED: "F.dropout(self.norm(x), 0.4, self.training)"}),
    Breach(EMBED, "dropout twice", edits={EMBEDDED: f"self.dropout({EMBEDDED})"}),
    Breach(
        EMBED,
        "dropout without rescaling",
        edits={EMBEDDED: f"{EMBEDDED} * (1 - self.dropout.p * self.training)"},
    ),
    Breach(
        EMBED,
        "one dropout for all rows",
        edits={EMBEDDED: shared_dropout("self.norm(x)", "x.shape[1:]")},
    ),
    Breach(
        EMBED,
        "whole tokens dropped",
        edits={EMBEDDED: shared_dropout("self.norm(x)", "*x.shape[:2], 1")},
    ),
    Breach(EMBED, "the same dropout each call", edits={EMBEDDED: repeated_dropout("self.norm(x)")}),
    Breach(
        EMBED,
        "modifies the ids",
        edits={
            "return self": "if not x.requires_grad:\n            token_ids.zero_()\n        return self"
        },
    ),
    Breach(
        LAYER,
        "first row's mask for all",
        edits={"~mask": "~mask[:1].expand_as(mask)"},
    ),
    Breach(
        LAYER,
        "padding only at the end",
        edits={"~mask": "torch.arange(x.shape[1]) >= mask.sum(1, keepdim=True)"},
    ),
    Breach(
        LAYER,
        "no mask if the first row is full",
        edits={"if mask is None": "if mask is None or mask[0].all()"},
    ),
    Breach(
        LAYER,
        "zero vectors are padding by default",
        edits={"None if mask": "(x == 0).all(-1) if mask"},
    ),
    Breach(LAYER, "activations clamped", edits={ACTIVATED: f"{ACTIVATED}.clamp(max=10)"}),
    Breach(
        LAYER,
        "no dropout with a mask",
        edits={"self.dropout(attended)": "(self.dropout(attended) if mask is None else attended)"},
    ),
    Breach(LAYER, "zero vectors are padding", edits={"~mask": "~mask | (x == 0).all(-1)"}),
    Breach(
        LAYER,
        "a window of 128",
        edits={
            MASKING: f"{MASKING}, attn_mask=torch.ones(x.shape[1], x.shape[1]).bool().triu(128)"
        },
    ),
    Breach(LAYER, "no gradient through the keys", edits={"(x, x, x,": "(x, x.detach(), x,"}),
    Breach(LAYER, "no gradient along the residual", edits={"(mixed + ": "(mixed.detach() + "}),
    Breach(
        LAYER, "dropout inside the feed-forward", edits={ACTIVATED: f"self.dropout({ACTIVATED})"}
    ),
    Breach(LAYER, "dropout on the output too", edits={SECOND: f"self.dropout({SECOND})"}),
    Breach(
        LAYER,
        "one dropout for both sublayers",
        edits={
            "self.dropout(attended)": "attended * (kept := self.dropout(torch.ones_like(x)))",
            "self.dropout(transformed)": "transformed * kept",
        },
    ),
    Breach(
        LAYER,
        "one dropout for all positions",
        edits={"self.dropout(attended)": shared_dropout("attended", "len(x), 1, x.shape[2]")},
    ),
    Breach(
        LAYER,
        "the same dropout each call",
        edits={"self.dropout(transformed)": repeated_dropout("transformed")},
    ),
    Breach(
        LAYER,
        "the default epsilon",
        edits={
            SECOND: "F.layer_norm(mixed + self.dropout(transformed), x.shape[-1:], *self.output_norm.parameters())"
        },
    ),
    Breach(
        LAYER,
        "adds in place",
        edits={
            "x + self.dropout": "(x.add if torch.is_grad_enabled() else x.add_)(self.dropout",
            "(attended))": "(attended)))",
        },
    ),
    Breach(
        LAYER,
        "remembers the mask",
        edits={
            "padding = None": "self.kept = mask = getattr(self, 'kept', None) if mask is None else mask\n        padding = None"
        },
    ),
    Breach(
        LAYER,
        "torch's own layer",
        edits={
            "padding = None": "nn.TransformerEncoderLayer(x.shape[-1], 1, 4, dtype=x.dtype)(x)\n        padding = None"
        },
    ),
    Breach(STACK, "at most 12 layers", edits={"in self.layers": "in self.layers[:12]"}),
    Breach(STACK, "layers in reverse", edits={"in self.layers": "in self.layers[::-1]"}),
    Breach(
        STACK,
        "id 0 is padding by default",
        edits={STEP: "hidden = layer(hidden, token_ids != 0 if mask is None else mask)"},
    ),
    Breach(
        STACK,
        "no mask without segment ids",
        edits={STEP: "hidden = layer(hidden, None if segment_ids is None else mask)"},
    ),
    Breach(STACK, "frozen embeddings", edits={"segment_ids)\n": "segment_ids).detach()\n"}),
    Breach(
        STACK,
        "a final norm",
        edits={"return hidden": "return F.layer_norm(hidden, hidden.shape[-1:])"},
    ),
    Breach(
        STACK, "a final dropout", edits={"return hidden": "return self.embeddings.dropout(hidden)"}
    ),
    Breach(
        STACK,
        "the embeddings' dropout again",
        edits={
            "self.embeddings(token_ids, segment_ids)": "self.embeddings.dropout(self.embeddings(token_ids, segment_ids))"
        },
    ),
    Breach(
        STACK,
        "columns of padding cut off",
        edits={
            "return hidden": "return hidden if mask is None else hidden[:, : mask.nonzero()[:, 1].max() + 1]"
        },
    ),
    Breach(STACK, "switches to evaluation", edits={STEP: "hidden = layer.eval()(hidden, mask)"}),
    Breach(POOLER, "drops a batch of one", edits={"hidden[:, 0]": "hidden[:, :1].squeeze()"}),
    Breach(
        POOLER,
        "overflows",
        edits={"torch.tanh(self.dense(first))": "(z := self.dense(first)).sinh() / z.cosh()"},
    ),
    Breach(POOLER, "no gradient", edits={"hidden[:, 0]": "hidden[:, 0].detach()"}),
    Breach(
        POOLER,
        "dropout in training",
        edits={"hidden[:, 0]": "F.dropout(hidden[:, 0], 0.1, self.training)"},
    ),
    Breach(
        WORDS,
        "three axes only",
        edits={f"guess @ {TABLE}": f"torch.einsum('bld,dv->blv', guess, {TABLE})"},
    ),
    Breach(
        WORDS,
        "keeps the first table",
        edits={TABLE: f"vars(self).setdefault('kept', {TABLE}.clone())"},
    ),
    Breach(
        WORDS,
        "keeps the first parameter",
        edits={TABLE: "vars(self).setdefault('kept', self.tokens.weight).T"},
    ),
    Breach(WORDS, "no gradient for the bias", edits={"+ self.bias": "+ self.bias.detach()"}),
    Breach(WORDS, "scaled dot products", edits={TABLE: f"{TABLE} / guess.shape[-1] ** 0.5"}),
    Breach(WORDS, "squeezes the result", edits={SCORED: f"({SCORED}).squeeze()"}),
    Breach(NEXT, "overflows", edits={IS_NEXT: "logits[:, 0].exp() / logits.exp().sum(1)"}),
    Breach(
        NEXT,
        "one maximum for the batch",
        edits={IS_NEXT: "(odds := (logits - logits.max()).exp())[:, 0] / odds.sum(1)"},
    ),
    Breach(
        NEXT,
        "the gradient overflows",
        edits={IS_NEXT: "1 / (1 + (logits[:, 1] - logits[:, 0]).exp())"},
    ),
    Breach(NEXT, "never quite 0", edits={IS_NEXT: f"{IS_NEXT}.clamp(min=1e-6)"}),
    Breach(NEXT, "no gradient for the probability", edits={IS_NEXT: f"{IS_NEXT}.detach()"}),
    Breach(NEXT, "drops a batch of one", edits={IS_NEXT: f"{IS_NEXT}.squeeze()"}),
    Breach(
        CLASSIFIER,
        "frozen in training",
        edits={"pooler(hidden)": "pooler(hidden.detach() if self.training else hidden)"},
    ),
    Breach(CLASSIFIER, "drops a single class", edits={CLASSIFIED: f"{CLASSIFIED}.squeeze(-1)"}),
    Breach(
        CLASSIFIER, "encoder in evaluation", edits={"self.bert(token": "self.bert.eval()(token"}
    ),
    Breach(
        CLASSIFIER,
        "dropout before the pooler too",
        edits={"pooler(hidden)": "pooler(self.dropout(hidden))"},
    ),
    Breach(
        CLASSIFIER,
        "the encoder's rate",
        edits={"self.dropout(summary)": "self.bert.embeddings.dropout(summary)"},
    ),
    Breach(
        CLASSIFIER,
        "one dropout for all rows",
        edits={"self.dropout(summary)": shared_dropout("summary", "summary.shape[1]")},
    ),
    Breach(
        CLASSIFIER,
        "id 0 is padding by default",
        edits={
            ENCODED: "self.bert(token_ids, segment_ids, token_ids != 0 if mask is None else mask)"
        },
    ),
    Breach(SPAN, "a fill of -10,000", edits={"-math.inf": "-1e4"}),
    Breach(SPAN, "at most 30 tokens", edits={"max_tokens - 1": "min(max_tokens, 30) - 1"}),
    Breach(
        SPAN,
        "only the first 384 tokens",
        edits={NO_ANSWER: f"candidates[:, 384:] = False\n    {NO_ANSWER}"},
    ),
    Breach(
        SPAN,
        "the twenty best starts",
        edits={
            NO_ANSWER: f"candidates[start_logits.argsort(descending=True)[20:]] = False\n    {NO_ANSWER}"
        },
    ),
    Breach(
        SPAN, "a margin for no answer", edits={NO_ANSWER: f"{NO_ANSWER}\n    scores[0, 0] += 0.001"}
    ),
    Breach(
        SPAN,
        "probabilities that underflow",
        edits={
            "start_logits[:, None] + end_logits": "start_logits.softmax(0)[:, None] * end_logits.softmax(0)"
        },
    ),
    Breach(
        SPAN,
        "no tie expected",
        edits={
            BEST: "scores = scores.masked_fill(~candidates, -math.inf)\n    best = (scores == scores.max()).flatten().nonzero().item()"
        },
    ),
    Breach(
        SPAN,
        "crash on an empty paragraph",
        edits={NOT_THE_SEP: f"{NOT_THE_SEP}\n    in_paragraph.nonzero().min()"},
    ),
    Breach(SPAN, "NumPy integers", edits={"int(best)": "best.numpy()[()]"}),
    Breach(SPAN, "crash on gradients", edits={BEST: f"scores.numpy()\n    {BEST}"}),
    Breach(
        SPAN,
        "modifies the segment ids",
        edits={NOT_THE_SEP: "in_paragraph[closing_sep] = segment_ids[closing_sep] = False"},
    ),
    restyled(
        EMBED,
        "each segment counted on its own",
        "positions restart",
        """
        segments = token_ids * 0 if segment_ids is None else segment_ids
        places = [[row[:n].count(s) for n, s in enumerate(row)] for row in segments.tolist()]
        total = self.positions(torch.tensor(places)) + self.segments(segments)
        return self.dropout(self.norm(total + self.tokens.weight[token_ids]))
        """,
    ),
    restyled(
        LAYER,
        "row by row, keys cut to the padding",
        "mask not inverted",
        """
        keys = x if mask is None else [r if m.all() else r[~m] for r, m in zip(x, mask)]
        found = torch.stack([self.attention(r, k, k)[0] for r, k in zip(x, keys)])
        x = self.attention_norm(self.dropout(found) + x)
        return self.output_norm(self.dropout(self.contract(F.gelu(self.expand(x)))) + x)
        """,
    ),
    restyled(
        LAYER,
        "a loop over sublayers, norm first",
        "pre-norm",
        """
        attend = lambda h: self.attention(h, h, h, None if mask is None else mask == 0, False)[0]
        network = nn.Sequential(self.expand, nn.GELU(), self.contract)
        for norm, sublayer in (self.attention_norm, attend), (self.output_norm, network):
            x = x + self.dropout(sublayer(norm(x)))
        return x
        """,
    ),
    restyled(
        STACK,
        "a Sequential",
        "mask not passed on",
        "return nn.Sequential(*self.layers)(self.embeddings(token_ids, segment_ids))",
    ),
    restyled(
        POOLER,
        "summed row by row",
        "mean of the tokens",
        "return torch.stack([self.dense(sum(row) / len(row)).tanh() for row in hidden])",
    ),
    restyled(
        WORDS,
        "a new parameter from the table",
        "table detached",
        "return F.linear(self.norm(F.gelu(self.dense(hidden))), nn.Parameter(self.tokens.weight), self.bias)",
    ),
    restyled(
        WORDS,
        "a Sequential in the wrong order",
        "norm before the activation",
        """
        vectors = nn.Sequential(self.dense, self.norm, nn.GELU())(hidden)
        return self.bias + torch.einsum("...d,vd->...v", vectors, self.tokens.weight)
        """,
    ),
    restyled(
        NEXT,
        "sigmoid of the wrong difference",
        "labels swapped",
        """
        scores = F.linear(self.pooler(hidden), self.output.weight, self.output.bias)
        return scores, scores.diff().sigmoid().flatten()
        """,
    ),
    restyled(
        CLASSIFIER,
        "encoded without gradients",
        "frozen encoder",
        """
        with torch.no_grad():
            features = self.bert(token_ids, mask=mask, segment_ids=segment_ids)
        return nn.Sequential(self.pooler, self.dropout, self.output)(features)
        """,
    ),
    restyled(
        SPAN,
        "a list of spans, measured by their difference",
        "one token too many",
        """
        inside = segment_ids.nonzero().flatten().tolist()[:-1]
        spans = [(s, e) for s in inside for e in inside if 0 <= e - s <= max_tokens]
        starts, ends = start_logits.tolist(), end_logits.tolist()
        return max([(0, 0), *spans], key=lambda span: starts[span[0]] + ends[span[1]])
        """,
    ),
    restyled(
        SPAN,
        "two maxima, one after the other",
        "start chosen first",
        """
        inside = [n for n, segment in enumerate(segment_ids) if segment][:-1]
        s = max(inside, key=lambda n: start_logits[n], default=0)
        e = max((n for n in inside if s <= n < s + max_tokens), key=lambda n: end_logits[n], default=0)
        return (s, e) if start_logits[s] + end_logits[e] > start_logits[0] + end_logits[0] else (0, 0)
        """,
    ),
]

EQUIVALENT = {
    "Embeddings: token_ids.shape -> segment_ids.shape": "The two kinds of id have the same shape.",
    "best_span: segment_ids == 1 -> segment_ids >= 1": "No segment id is above 1.",
}
