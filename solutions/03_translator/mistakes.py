"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

NORM, FEED, EMBED = "LayerNorm", "FeedForward", "InputEmbedding"
ENCODER, DECODER, HEAD, MODEL = "EncoderLayer", "DecoderLayer", "Generator", "Transformer"
SHIFT, LOSS, STEP, TRANSLATE = "shift_right", "smoothed_loss", "train_step", "translate"

VARIANCE = "(deviation * deviation).mean(dim=-1, keepdim=True)"
UNBIASED = "x.var(dim=-1, keepdim=True)"
DIVIDE = "* torch.rsqrt(variance + self.eps)"
OUTSIDE = "/ (variance.sqrt() + self.eps)"
NARROW = "self.down(widened.relu())"
SCALE = " * math.sqrt(self.d_model)"
WHERE = "self.positions.weight[: ids.shape[1]]"
SUM = "self.dropout(what + where)"
NORMED = "normed = self.self_norm(x)"
FEEDING = "self.feed_forward(self.feed_norm(x))"
CROSSING = "self.cross_attention(self.cross_norm(x), memory, source_mask)"
ATTENDING = {
    ENCODER: "self.self_attention(normed, normed, source_mask)",
    DECODER: "self.self_attention(normed, normed, causal=True)",
}
SCORES = "self.proj(x).log_softmax(dim=-1)"
SHIFTED = "torch.cat([starts, labels[:, :-1]], dim=1)"
MIXTURE = "(1 - smoothing) * of_label + smoothing * of_uniform"
MEAN = "losses[labels != pad_id].mean()"
CLEAR, UPDATE = "optimizer.zero_grad()", "optimizer.step()"
ALL_ENDED = "(target[:, 1:] == eos_id).any(dim=1).all()"
CUT = "row[: row.index(eos_id)] if eos_id in row else row"

YES, NO = (1, 1), (0, 0)
IN_EVALUATION = "Your dropout acts in evaluation mode too, so the same input gives a different output each time. What tells dropout which mode the model is in?"
NO_DROPOUT = "Nothing is dropped in training mode. The constructor made a dropout module: where does it belong?"


def sublayers(layer: str) -> list[str]:
    return [ATTENDING[layer], *([CROSSING] if layer == DECODER else []), FEEDING]


def in_every_sublayer(layer: str, template: str) -> dict[str, str]:
    """``{}`` in the template stands for the call of the sublayer."""
    return {f"x + self.dropout({call})": template.format(call) for call in sublayers(layer)}


def in_sublayer(call: str, template: str) -> dict[str, str]:
    return {f"x + self.dropout({call})": template.format(call)}


def post_norm(layer: str) -> dict[str, str]:
    edits = {NORMED: "normed = x"}
    edits |= in_sublayer(ATTENDING[layer], "self.self_norm(x + self.dropout({}))")
    edits |= in_sublayer(FEEDING, "self.feed_norm(x + self.dropout(self.feed_forward(x)))")
    if layer == DECODER:
        edits |= in_sublayer(
            CROSSING,
            "self.cross_norm(x + self.dropout(self.cross_attention(x, memory, source_mask)))",
        )
    return edits


def layer_mistakes(layer: str, dropout: str, overwritten: str) -> list[Mistake]:
    """Those that the two kinds of layer share."""
    attending = ATTENDING[layer]
    onto_the_norm = in_sublayer(attending, "normed + self.dropout({})")
    onto_the_norm |= in_sublayer(FEEDING, "self.feed_norm(x) + self.dropout({})")
    if layer == DECODER:
        onto_the_norm |= in_sublayer(CROSSING, "self.cross_norm(x) + self.dropout({})")
    return [
        Mistake(
            layer,
            "post-norm",
            "You normalise after each sum, as the 2017 paper does. This model is pre-norm: what does a sublayer read, and what is left untouched?",
            edits=post_norm(layer),
        ),
        Mistake(
            layer,
            "no residuals",
            "Each sublayer's output replaces the running sum. A sublayer only proposes a change: what is it a change to?",
            edits=in_every_sublayer(layer, "self.dropout({})"),
        ),
        Mistake(
            layer,
            "no residual around self-attention",
            "Self-attention's output replaces the running sum: its residual connection is missing.",
            edits=in_sublayer(attending, "self.dropout({})"),
        ),
        Mistake(
            layer,
            "no residual around the feed-forward network",
            "The feed-forward network's output replaces the running sum: its residual connection is missing.",
            edits=in_sublayer(FEEDING, "self.dropout({})"),
        ),
        Mistake(
            layer,
            "residuals from the normalised copy",
            "You add each sublayer's output to the normalised copy. The residual path goes around the norm too.",
            edits=onto_the_norm,
        ),
        Mistake(
            layer,
            "first residual from the normalised copy",
            "You add self-attention's output to the normalised copy. Did the norm overwrite something that you still need?",
            edits={NORMED: "x = normed = self.self_norm(x)"},
        ),
        Mistake(
            layer,
            "last residual from the input",
            "The feed-forward network's output is added to the layer's input, so what attention added is lost from the sum.",
            edits={
                NORMED: "first, normed = x, self.self_norm(x)",
                "return x +": "return first +",
            },
        ),
        Mistake(
            layer,
            "one norm for all",
            "The feed-forward network reads through self-attention's norm. Each sublayer has a norm of its own, with its own weights.",
            edits={"self.feed_norm(x)": "self.self_norm(x)"},
        ),
        Mistake(
            layer,
            "only the queries are normalised",
            "In self-attention your queries are normalised, but the keys and values are not. All three come from the same tensor.",
            edits={"normed, normed": "normed, x"},
        ),
        Mistake(
            layer,
            "dropout in evaluation",
            IN_EVALUATION,
            edits=in_every_sublayer(layer, "x + nn.functional.dropout({}, self.dropout.p)"),
            telltale=dropout,
            when={"random in evaluation": YES},
        ),
        Mistake(
            layer,
            "no dropout",
            NO_DROPOUT,
            edits=in_every_sublayer(layer, "x + {}"),
            telltale=dropout,
            when={"random in training": NO, "share of sums": (0, 0.25)},
            edge_case=True,
        ),
        Mistake(
            layer,
            "dropout on the running sum",
            "Your dropout wipes out parts of the running sum itself. It should thin only what a sublayer adds.",
            edits=in_every_sublayer(layer, "self.dropout(x + {})"),
            telltale=dropout,
            when={"zeros": (0.15, 1)},
            evidence="In training, {zeros:.0%} of the output is exactly 0.",
            edge_case=True,
        ),
        Mistake(
            layer,
            "a sublayer without dropout",
            "Not every sublayer's output goes through a dropout of its own before it is added.",
            edits=in_sublayer(FEEDING, "x + {}"),
            telltale=dropout,
            when={"adds every sublayer": YES, "share of sums": (0, 0.5)},
            edge_case=True,
        ),
        Mistake(
            layer,
            "overwrites its input",
            "Your layer changes the x that it is given, which its caller and backward both still need. Does one of your sums work in place?",
            edits={f"x = x + self.dropout({attending})": f"x += self.dropout({attending})"},
            telltale=overwritten,
            when={"overwritten": YES},
            edge_case=True,
        ),
    ]


def layer_breaches(layer: str) -> list[Breach]:
    attending = ATTENDING[layer]
    shared = f"kept = self.dropout(torch.ones_like(x))\n        {NORMED}"
    thinned = {
        "one dropout mask for all rows": "x + {} * self.dropout(torch.ones_like(x[:1]))",
        "one dropout mask for all positions": "x + {} * self.dropout(torch.ones_like(x[:, :1]))",
        "a fixed rate of dropout": "x + nn.functional.dropout({}, 0.3 * (self.dropout.p > 0), self.training)",
        "dropout without scaling": "x + self.dropout({}) * (1 - self.dropout.p * self.training)",
    }
    return [
        *(Breach(layer, name, edits=in_sublayer(FEEDING, new)) for name, new in thinned.items()),
        Breach(
            layer,
            "one dropout mask for all sublayers",
            edits={NORMED: shared} | in_every_sublayer(layer, "x + kept * {}"),
        ),
        Breach(layer, "reseeds", edits={NORMED: f"torch.manual_seed(0)\n        {NORMED}"}),
        Breach(
            layer,
            "dropout on a sublayer's input too",
            edits={"self.feed_norm(x)": "self.dropout(self.feed_norm(x))"},
        ),
        Breach(
            layer, "no gradient for the keys", edits={"normed, normed": "normed, normed.detach()"}
        ),
        Breach(
            layer,
            "the feed-forward network reads what was dropped",
            edits=in_sublayer(sublayers(layer)[-2], "(before := x) + self.dropout(whole := {})")
            | {"self.feed_norm(x)": "self.feed_norm(before + whole)"},
        ),
        Breach(
            layer,
            "adds in place",
            edits=in_sublayer(
                attending, "(x.clone() if x.requires_grad else x).add_(self.dropout({}))"
            ),
        ),
        Breach(
            layer,
            "first row's mask for all",
            edits={"source_mask))": "source_mask[:1].expand_as(source_mask)))"},
        ),
        Breach(
            layer,
            "padding assumed at the end",
            edits={"source_mask))": "source_mask.sort(descending=True).values))"},
        ),
        Breach(
            layer,
            "always float32",
            edits={"(x)))": "(x))).float()", "return x": "return x.float()"},
        ),
    ]


MISTAKES = [
    Mistake(
        NORM,
        "unbiased variance and eps outside the root",
        "Two things differ from the contract: your variance divides by one less than the number of features, and eps is added after the root.",
        edits={VARIANCE: UNBIASED, DIVIDE: OUTSIDE},
        telltale="large_eps",
    ),
    Mistake(
        NORM,
        "unbiased variance",
        "Your variance divides by one less than the number of features, as torch does by default. Layer norm uses the biased variance.",
        edits={VARIANCE: UNBIASED},
    ),
    Mistake(
        NORM,
        "eps outside the root",
        "You add eps to the standard deviation. It belongs with the variance, or the root's slope at 0 is infinite.",
        edits={DIVIDE: OUTSIDE},
        telltale="large_eps",
    ),
    Mistake(
        NORM,
        "eps ignored",
        "The layer's own eps has no effect on your result. The constructor may be given any value.",
        edits={"+ self.eps": "+ 1e-5"},
        telltale="large_eps",
    ),
    Mistake(
        NORM,
        "no root",
        "You divide by the variance. Which measure of spread has the same units as the features?",
        edits={DIVIDE: "/ (variance + self.eps)"},
    ),
    Mistake(
        NORM,
        "statistics over the positions",
        "Your mean and variance run along the sentence. Each token is standardised by itself: which axis holds its features?",
        edits={"x.mean(dim=-1": "x.mean(dim=-2", ").mean(dim=-1": ").mean(dim=-2"},
    ),
    Mistake(
        NORM,
        "statistics over everything",
        "You use one mean and one variance for the whole tensor. Every token needs its own.",
        edits={"x.mean(dim=-1, keepdim=True)": "x.mean()", VARIANCE: "deviation.square().mean()"},
    ),
    Mistake(
        NORM,
        "no weight or bias",
        "The standardising is right, but the two learned parameters are never used.",
        edits={" * self.weight + self.bias": ""},
    ),
    Mistake(
        NORM,
        "statistics lose their axis",
        "One vector works, but a batch of them raises an error. Once an axis has been averaged away, does what is left still line up with x?",
        edits={"x.mean(dim=-1, keepdim=True)": "x.mean(dim=-1)"},
        telltale="alone_and_in_a_batch",
    ),
    Mistake(
        FEED,
        "no activation",
        "Nothing stands between your two linear maps, so together they are just one linear map.",
        edits={".relu()": ""},
    ),
    Mistake(
        FEED,
        "another activation",
        "Your activation is a GELU, as in BERT and GPT. This model has the original Transformer's.",
        edits={"widened.relu()": "nn.functional.gelu(widened)"},
    ),
    Mistake(
        FEED,
        "activation at the end",
        "Your ReLU comes after both linear maps. Which of the two widths is it meant to act on?",
        edits={NARROW: "self.down(widened).relu()"},
    ),
    Mistake(
        FEED,
        "a second activation",
        "There is a ReLU on your output too, so the network could only ever add to a feature, never subtract.",
        edits={NARROW: f"{NARROW}.relu()"},
    ),
    Mistake(
        FEED,
        "a residual inside",
        "You add the input to the result. That is the job of the layer around this network.",
        edits={NARROW: f"x + {NARROW}"},
    ),
    Mistake(
        EMBED,
        "no scale",
        "The token vectors are not scaled, so the positions drown them out.",
        edits={SCALE: ""},
    ),
    Mistake(
        EMBED,
        "divided by the scale",
        "You shrink the token vectors, as attention does its scores. Here the scale is there to enlarge them.",
        edits={"* math.sqrt": "/ math.sqrt"},
    ),
    Mistake(
        EMBED,
        "positions scaled too",
        "You scale the sum. Only one of its two parts starts out too small.",
        edits={WHERE: WHERE + SCALE},
    ),
    Mistake(
        EMBED,
        "no positions",
        "The positions are never added, so the model cannot tell one order of words from another.",
        edits={"what + where": "what"},
    ),
    Mistake(
        EMBED,
        "positions along the batch",
        "Your positions count the sentences of the batch. Which axis runs along one sentence?",
        edits={WHERE: "self.positions.weight[: len(ids), None]"},
    ),
    Mistake(
        EMBED,
        "as many positions as sentences",
        "Your embedding works only when there are as many sentences as tokens in each. Which axis says how many positions are needed?",
        edits={"ids.shape[1]": "ids.shape[0]"},
        telltale="square_and_oblong",
    ),
    Mistake(
        EMBED,
        "positions looked up by id",
        "You look up the position table with the tokens' ids. Its rows stand for places in the sentence.",
        edits={WHERE: "self.positions(ids)"},
    ),
    Mistake(
        EMBED,
        "dropout in evaluation",
        IN_EVALUATION,
        edits={SUM: "nn.functional.dropout(what + where, self.dropout.p)"},
        telltale="embedding_dropout",
        when={"random in evaluation": YES},
    ),
    Mistake(
        EMBED,
        "no dropout",
        NO_DROPOUT,
        edits={SUM: "what + where"},
        telltale="embedding_dropout",
        when={"random in training": NO, "zeros": NO},
        edge_case=True,
    ),
    Mistake(
        EMBED,
        "dropout before the sum",
        "Your dropout acts, but leaves no zeros: something is added after it. It comes last.",
        edits={SUM: "self.dropout(what) + where"},
        telltale="embedding_dropout",
        when={"random in training": YES, "zeros": NO},
        edge_case=True,
    ),
    *layer_mistakes(ENCODER, "encoder_dropout", "encoder_input"),
    Mistake(
        ENCODER,
        "causal",
        "Your encoder hides the future. The whole source is known from the start, so a word may look both ways.",
        edits={"source_mask))": "source_mask, True))"},
    ),
    Mistake(
        ENCODER,
        "mask unused",
        "The mask has no effect, so real words attend to padding.",
        edits={", source_mask))": "))"},
        telltale="encoder_masked",
    ),
    Mistake(
        ENCODER,
        "mask inverted",
        "Your tokens attend to the padding alone. The given Attention already takes True to mean 'may attend'.",
        edits={", source_mask))": ", ~source_mask))"},
        telltale="encoder_masked",
    ),
    *layer_mistakes(DECODER, "decoder_dropout", "decoder_input"),
    Mistake(
        DECODER,
        "sees the future",
        "Your self-attention sees later positions, which hold the very words to be predicted. Training would look perfect, and translation would fail.",
        edits={", causal=True": ""},
    ),
    Mistake(
        DECODER,
        "causal cross-attention",
        "Your cross-attention is causal too. The first French word may depend on the last English one.",
        edits={"memory, source_mask))": "memory, source_mask, True))"},
    ),
    Mistake(
        DECODER,
        "mask unused",
        "The mask has no effect, so the decoder attends to the source's padding.",
        edits={"memory, source_mask))": "memory))"},
    ),
    Mistake(
        DECODER,
        "mask inverted",
        "Your decoder attends to the source's padding alone. The given Attention already takes True to mean 'may attend'.",
        edits={"memory, source_mask))": "memory, ~source_mask))"},
    ),
    Mistake(
        DECODER,
        "source mask on the target",
        "You give the source's mask to self-attention too. Whose positions are the keys there?",
        edits={"causal=True": "source_mask, causal=True"},
    ),
    Mistake(
        DECODER,
        "queries from the memory",
        "In your cross-attention the source asks and the target answers. Which sequence is looking for something?",
        edits={"self.cross_norm(x), memory": "memory, self.cross_norm(x)"},
    ),
    Mistake(
        DECODER,
        "memory normalised",
        "You normalise the memory. The encoder's final norm has done that, and this sublayer's norm is for the running sum alone.",
        edits={"(x), memory": "(x), self.cross_norm(memory)"},
    ),
    Mistake(
        DECODER,
        "one attention for both",
        "Your second sublayer uses the first one's attention module. The two have different jobs, and different weights.",
        edits={"self.cross_attention(": "self.self_attention("},
    ),
    Mistake(
        DECODER,
        "cross-attention through the first norm",
        "Cross-attention reads through self-attention's norm. Each sublayer has a norm of its own, with its own weights.",
        edits={"self.cross_norm(x)": "self.self_norm(x)"},
    ),
    Mistake(
        DECODER,
        "cross-attention reads a stale copy",
        "Cross-attention's queries are the copy that was normalised for self-attention. What has happened to the running sum since then?",
        edits={"self.cross_norm(x)": "normed"},
    ),
    Mistake(
        DECODER,
        "no cross-attention",
        "The memory has no effect on your result, so the decoder would write French without reading the English.",
        edits=in_sublayer(CROSSING, "x"),
    ),
    Mistake(
        DECODER,
        "no residual around cross-attention",
        "Cross-attention's output replaces the running sum: its residual connection is missing.",
        edits=in_sublayer(CROSSING, "self.dropout({})"),
    ),
    Mistake(
        HEAD,
        "raw scores",
        "You return the projection's raw scores. Their exponentials do not sum to 1.",
        edits={SCORES: "self.proj(x)"},
    ),
    Mistake(
        HEAD,
        "probabilities",
        "You return probabilities. The loss needs their logarithms.",
        edits={"log_softmax": "softmax"},
    ),
    Mistake(
        HEAD,
        "normalised over the positions",
        "Your probabilities sum to 1 along the sentence. Which axis holds the vocabulary?",
        edits={"dim=-1": "dim=1"},
    ),
    Mistake(
        HEAD,
        "normalised over the batch",
        "Your probabilities sum to 1 across the sentences of the batch. Which axis holds the vocabulary, and does torch know that you mean it?",
        edits={"dim=-1": "dim=0"},
    ),
    Mistake(
        HEAD,
        "a floor under the probabilities",
        "Ordinary scores work, but your log-probabilities never go below some floor, so very unlikely tokens all look alike. A guard against log(0) hides the underflow, and does not cure it.",
        edits={SCORES: "(self.proj(x).softmax(dim=-1) + 1e-9).log()"},
        telltale="huge_scores",
        edge_case=True,
    ),
    Mistake(
        HEAD,
        "logarithm taken afterwards",
        "Ordinary scores work, but with large ones an exponential underflows or overflows before its logarithm is taken. Can you avoid ever forming the probabilities?",
        edits={"log_softmax(dim=-1)": "softmax(dim=-1).log()"},
        telltale="huge_scores",
        edge_case=True,
    ),
    Mistake(
        MODEL,
        "encoder without its final norm",
        "Your memory is the last layer's raw output. Pre-norm layers never normalise the running sum, so what must the stack do at its end?",
        edits={"self.encoder_norm(x)": "x"},
    ),
    Mistake(
        MODEL,
        "encoder layers side by side",
        "Every encoder layer reads the embeddings, so only the last one counts. Each should read the output of the one before.",
        edits={"layer(x, source_mask)": "layer(self.source_embedding(source), source_mask)"},
    ),
    Mistake(
        MODEL,
        "only the first encoder layer",
        "Only the encoder's first layer runs. Does something end your loop early?",
        edits={"in self.encoder_layers": "in self.encoder_layers[:1]"},
    ),
    Mistake(
        MODEL,
        "encoder normalised after every layer",
        "The encoder's final norm runs after every layer. It should run once.",
        edits={
            "self.encoder_norm(x)": "x",
            "layer(x, source_mask)": "self.encoder_norm(layer(x, source_mask))",
        },
    ),
    Mistake(
        MODEL,
        "mask inverted",
        "Your mask is True on the padding. In this course, True means 'may attend'.",
        edits={"source != self.pad_id": "source == self.pad_id"},
        telltale="another_pad_id",
    ),
    Mistake(
        MODEL,
        "pad id assumed to be 0",
        "You treat id 0 as the padding, whatever the model's pad_id is.",
        edits={"!= self.pad_id": "!= 0"},
        telltale="another_pad_id",
        edge_case=True,
    ),
    Mistake(
        MODEL,
        "decoder without its final norm",
        "decode returns the last layer's raw output. Pre-norm layers never normalise the running sum, so what must the stack do at its end?",
        edits={"self.decoder_norm(x)": "x"},
        telltale="decoding",
    ),
    Mistake(
        MODEL,
        "decoder layers side by side",
        "Every decoder layer reads the embeddings, so only the last one counts. Each should read the output of the one before.",
        edits={"layer(x, memory": "layer(self.target_embedding(target), memory"},
        telltale="decoding",
    ),
    Mistake(
        MODEL,
        "target embedded as source",
        "You embed the target with the source's tables. The same id is a different word in each language.",
        edits={"self.target_embedding(target)": "self.source_embedding(target)"},
        telltale="decoding",
    ),
    Mistake(
        MODEL,
        "decoder with the encoder's norm",
        "Your decoder ends with the encoder's norm. Each stack has its own.",
        edits={"self.decoder_norm(x)": "self.encoder_norm(x)"},
        telltale="decoding",
    ),
    Mistake(
        MODEL,
        "generator inside decode",
        "Your decode runs the generator. It should stop before that, so that a caller can score only the positions it needs.",
        edits={"self.decoder_norm(x)": "self.generator(self.decoder_norm(x))"},
        telltale="decoding",
    ),
    Mistake(
        SHIFT,
        "first label overwritten",
        "The start token replaces the first label, and the others stay where they were. Each position would read the very word that it must predict.",
        edits={"labels[:, :-1]": "labels[:, 1:]"},
    ),
    Mistake(
        SHIFT,
        "one column too many",
        "Your result is one longer than the labels. Is there anything left to predict after the last label?",
        edits={"labels[:, :-1]": "labels"},
    ),
    Mistake(
        SHIFT,
        "shifted left",
        "Your labels move the wrong way, so each position would read a word that comes after the one it must predict.",
        edits={"[starts, labels[:, :-1]]": "[labels[:, 1:], starts]"},
    ),
    Mistake(
        SHIFT,
        "rolled around",
        "The last label has come round to the front, where the start token belongs.",
        edits={SHIFTED: "labels.roll(1, 1)"},
    ),
    Mistake(
        SHIFT,
        "no start token",
        "The last label is left out, but nothing comes in at the front. What does the decoder read to predict the first word?",
        edits={SHIFTED: "labels[:, :-1]"},
    ),
    Mistake(
        SHIFT,
        "float ids",
        "The ids are right, but they have become floats, which an embedding cannot look up. What dtype does your new column have?",
        edits={"labels.new_full((len(labels), 1), bos_id)": "torch.ones(len(labels), 1) * bos_id"},
    ),
    Mistake(
        LOSS,
        "target sums to less than 1",
        "Your smoothed target sums to less than 1: the label gets 1 - smoothing in place of its even share, not on top of it.",
        edits={"(1 - smoothing) *": "(1 - smoothing - smoothing / log_probs.shape[-1]) *"},
    ),
    Mistake(
        LOSS,
        "label keeps everything",
        "Your smoothed target sums to more than 1. What is spread over the vocabulary must be taken from somewhere.",
        edits={"(1 - smoothing) * ": ""},
    ),
    Mistake(
        LOSS,
        "smoothing not shared out",
        "Every token gets the whole of smoothing, so your target sums to far more than 1.",
        edits={" / log_probs.shape[-1]": ""},
    ),
    Mistake(
        LOSS,
        "spread over the other tokens",
        "You spread the smoothing over the wrong tokens only. Some papers do; here the label gets its even share too.",
        edits={
            "-log_probs.sum(dim=-1) / log_probs.shape[-1]": "(-log_probs.sum(-1) - of_label) / (log_probs.shape[-1] - 1)"
        },
    ),
    Mistake(
        LOSS,
        "no share for the pad token",
        "Your target gives the pad token no share. Padded positions are ignored, but as a word of the vocabulary it is like any other.",
        edits={
            "-log_probs.sum(dim=-1) / log_probs.shape[-1]": "(log_probs[..., pad_id] - log_probs.sum(-1)) / (log_probs.shape[-1] - 1)"
        },
    ),
    Mistake(
        LOSS,
        "no smoothing",
        "Your loss looks at the label alone, whatever smoothing is.",
        edits={MIXTURE: "of_label"},
    ),
    Mistake(
        LOSS,
        "wrong sign",
        "Your loss has the wrong sign: minimising it would make the right words unlikely.",
        edits={MEAN: f"-{MEAN}"},
    ),
    Mistake(
        LOSS,
        "summed",
        "You add up the positions' losses, so a larger batch would seem worse. The loss is an average.",
        edits={".mean()": ".sum()"},
    ),
    Mistake(
        LOSS,
        "averaged over sentences",
        "You divide by the number of sentences. The loss is an average over labels.",
        edits={".mean()": ".sum() / len(labels)"},
    ),
    Mistake(
        LOSS,
        "KL divergence",
        "Yours is the KL divergence, which is the cross-entropy less the target's own entropy. The gradient is the same, but the value is not.",
        edits={
            MIXTURE: f"{MIXTURE} - torch.special.entr(smoothing / log_probs.shape[-1] + (1 - smoothing) * torch.eye(log_probs.shape[-1])[0]).sum()"
        },
    ),
    Mistake(
        LOSS,
        "padding counted",
        "Padded positions count in your loss, so the model would be rewarded for predicting padding.",
        edits={MEAN: "losses.mean()"},
        telltale="uneven_rows",
    ),
    Mistake(
        LOSS,
        "padding in the denominator",
        "Padded positions add nothing to your sum, but they still count in what you divide by.",
        edits={MEAN: "(losses * (labels != pad_id)).mean()"},
        telltale="uneven_rows",
    ),
    Mistake(
        LOSS,
        "mean of the sentences' means",
        "You average within each sentence first, so a word of a short sentence counts for more than a word of a long one.",
        edits={MEAN: "((losses * (labels != pad_id)).sum(1) / (labels != pad_id).sum(1)).mean()"},
        telltale="uneven_rows",
    ),
    Mistake(
        LOSS,
        "pad id assumed to be 0",
        "You treat id 0 as the padding, whatever pad_id is.",
        edits={"!= pad_id": "!= 0"},
        telltale="zero_is_a_word",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "cut off from the graph",
        "No gradient can flow from your result to log_probs. Did it become a plain number on the way?",
        edits={MEAN: f"torch.tensor({MEAN}.item())"},
        telltale="gradient_flows",
        when={"flows": NO},
        edge_case=True,
    ),
    Mistake(
        STEP,
        "no shift",
        "Your decoder reads the labels unshifted, so each position sees the word that it must predict, and learns only to copy.",
        edits={"shift_right(labels, bos_id)": "labels"},
    ),
    Mistake(
        STEP,
        "labels shifted too",
        "Your loss compares the predictions with the decoder's own input, so the model learns only to copy. Which of the two is shifted?",
        edits={"log_probs, labels,": "log_probs, shift_right(labels, bos_id),"},
    ),
    Mistake(
        STEP,
        "labels sliced",
        "You take the labels' first column for a start token, so the first word is never predicted. These labels have no start token.",
        edits={
            "shift_right(labels, bos_id)": "labels[:, :-1]",
            "probs, labels,": "probs, labels[:, 1:],",
        },
    ),
    Mistake(
        STEP,
        "source and target swapped",
        "Your encoder reads the translation, and your decoder the source. In which order does the model take them?",
        edits={"source, shift_right(labels, bos_id)": "shift_right(labels, bos_id), source"},
    ),
    Mistake(
        STEP,
        "generator applied twice",
        "You run the generator on the model's output. What does calling the model return?",
        edits={"smoothed_loss(log_probs,": "smoothed_loss(model.generator(log_probs),"},
    ),
    Mistake(
        STEP,
        "no generator",
        "Your loss is given the decoder's features. Which part of the model turns them into log-probabilities?",
        edits={
            "model(source, shift_right(labels, bos_id))": "model.decode(shift_right(labels, bos_id), *model.encode(source))"
        },
    ),
    Mistake(
        STEP,
        "nothing moves",
        "The loss is right, but no weight moves. Are gradients computed, still there when the optimizer steps, and does it step?",
        edits={UPDATE: f"{CLEAR}\n    {UPDATE}"},
    ),
    Mistake(
        STEP,
        "no smoothing",
        "The smoothing that you are given never reaches the loss.",
        edits={"pad_id, smoothing)": "pad_id, 0.0)"},
    ),
    Mistake(
        STEP,
        "loss from afterwards",
        "You return the loss after the update, which costs a second pass through the model. The one from before is wanted.",
        edits={
            "loss.item()": "smoothed_loss(model(source, shift_right(labels, bos_id)), labels, model.pad_id, smoothing).item()"
        },
    ),
    Mistake(
        STEP,
        "returns nothing",
        "The step is right, but the loss is not returned.",
        edits={"return loss.item()": "return"},
    ),
    Mistake(
        STEP,
        "gradients pile up",
        "The first step is right, but the second also follows the first batch's gradients. Does backward replace them, or add to them?",
        edits={CLEAR: "pass"},
        telltale="two_steps",
    ),
    Mistake(
        STEP,
        "Adam forgets",
        "The first step is right, but Adam's running averages are lost before the second. They live in the optimizer that you are given.",
        edits={UPDATE: "type(optimizer)(model.parameters(), **optimizer.defaults).step()"},
        telltale="two_steps",
    ),
    Mistake(
        STEP,
        "cleared only afterwards",
        "Gradients that the parameters held before the call count in your step. Clearing them at the end is too late for those.",
        edits={CLEAR: "pass", UPDATE: f"{UPDATE}\n    {CLEAR}"},
        telltale="old_gradients",
        edge_case=True,
    ),
    Mistake(
        STEP,
        "stays in evaluation mode",
        "A model that arrives in evaluation mode is trained in it, with its dropout off.",
        edits={"model.train()": "pass"},
        telltale="after_evaluation",
        edge_case=True,
    ),
    Mistake(
        STEP,
        "pad id assumed to be 0",
        "You treat id 0 as the padding. The model knows which id it is.",
        edits={"model.pad_id": "0"},
        telltale="other_specials",
        edge_case=True,
    ),
    Mistake(
        TRANSLATE,
        "keeps the start token",
        "Your translations begin with the start token. It is given to the decoder, not chosen by it.",
        edits={"rows = target[:, 1:]": "rows = target"},
    ),
    Mistake(
        TRANSLATE,
        "keeps the end token",
        "Your translations still have their end token. It marks the end, and is no part of the sentence.",
        edits={"index(eos_id)]": "index(eos_id) + 1]"},
    ),
    Mistake(
        TRANSLATE,
        "keeps both marks",
        "Your translations still have their start and end tokens. Only the words between them are wanted.",
        edits={"rows = target[:, 1:]": "rows = target", "index(eos_id)]": "index(eos_id) + 1]"},
    ),
    Mistake(
        TRANSLATE,
        "reads the first position",
        "You choose from the first position's output at every step, so the first word repeats. Which position predicts the next word?",
        edits={"[:, -1]": "[:, 0]"},
    ),
    Mistake(
        TRANSLATE,
        "feeds only the newest token",
        "After the first step your decoder is given the newest token alone. It remembers nothing between calls.",
        edits={"decode(target,": "decode(target[:, -1:],"},
    ),
    Mistake(
        TRANSLATE,
        "no generator",
        "You choose among the decoder's features, not among words. Which part of the model turns the one into the other?",
        edits={"model.generator(newest)": "newest"},
    ),
    Mistake(
        TRANSLATE,
        "stops at the first ending",
        "The whole batch stops as soon as one row ends, so the longer translations are cut short.",
        edits={".all()": ".any()"},
        telltale="three_rows",
    ),
    Mistake(
        TRANSLATE,
        "keeps the rambling",
        "A row that ends early keeps what it chose while the others went on. Its translation stops at its first end token.",
        edits={CUT: "[token for token in row if token != eos_id]"},
        telltale="three_rows",
    ),
    Mistake(
        TRANSLATE,
        "start token counted in the limit",
        "A translation that reaches the limit is one token short. The limit counts chosen tokens, and the start token is not one.",
        edits={"range(max_new_tokens)": "range(max_new_tokens - 1)"},
        telltale="at_the_limit",
        edge_case=True,
    ),
    Mistake(
        TRANSLATE,
        "drops special tokens",
        "You remove pad and start tokens wherever they stand. If the model chose one, it is kept.",
        edits={
            "rows = target[:, 1:].tolist()": "rows = [[t for t in row if t == eos_id or t not in (bos_id, model.pad_id)] for row in target[:, 1:].tolist()]"
        },
        telltale="special_words",
        edge_case=True,
    ),
    Mistake(
        TRANSLATE,
        "dropout in evaluation",
        "The model runs in training mode if it arrives in it, so dropout would garble the translation. Switching off gradients does not change the mode.",
        edits={"model.eval()": "pass"},
        telltale="habits",
        when={"in training": YES},
    ),
    Mistake(
        TRANSLATE,
        "encodes at every step",
        "The source does not change from step to step, so neither does its memory.",
        edits={
            "model.decode(target, memory, source_mask)": "model.decode(target, *model.encode(source))"
        },
        telltale="habits",
        when={"encodings": (2, 1000)},
        evidence="Each sentence was encoded {encodings:g} times, on average.",
        edge_case=True,
    ),
    Mistake(
        TRANSLATE,
        "never stops early",
        "The translations are right, but decoding goes on after every row has ended. Rows end at different steps: does your loop remember which have?",
        edits={ALL_ENDED: "(chosen == eos_id).all()"},
        telltale="habits",
        when={"right": YES, "steps": (7, 1000)},
        edge_case=True,
    ),
    Mistake(
        TRANSLATE,
        "records gradients",
        "The model runs with gradients recorded, which costs time and memory for a backward pass that never comes. Evaluation mode does not stop that.",
        edits={"torch.no_grad()": "torch.enable_grad()"},
        telltale="habits",
        when={"recorded": YES},
        edge_case=True,
    ),
]


def restyled(exercise: str, like: str, edits: dict[str, str]) -> Breach:
    return Breach(exercise, f"{like}, in another style", edits=edits, like=like)


def looped(layer: str, step: str) -> dict[str, str]:
    """The layer as a loop over pairs of a ``norm`` and a ``part``."""
    parts = [f"(self.self_norm, lambda normed: {ATTENDING[layer]})"]
    if layer == DECODER:
        parts.append("(self.cross_norm, lambda h: self.cross_attention(h, memory, source_mask))")
    parts.append("(self.feed_norm, self.feed_forward)")
    loop = f"for norm, part in {', '.join(parts)}:\n            x = {step}"
    return in_every_sublayer(layer, "x") | {NORMED: loop}


def loss_by_table(q: str, reduction: str) -> str:
    return f"""def smoothed_loss(log_probs, labels, pad_id, smoothing):
    size, real = log_probs.size(2), labels != pad_id
    hot = torch.eye(size, dtype=log_probs.dtype)[labels]
    losses = -torch.einsum("blv,blv->bl", {q}, log_probs) * real
    return {reduction}"""


def row_by_row(scores: str, kept: str) -> str:
    return f"""@torch.no_grad()
def translate(model, source, bos_id, eos_id, max_new_tokens):
    model.eval()
    results = []
    for row in source.split(1):
        encoded, said = model.encode(row), [bos_id]
        while len(said) <= max_new_tokens and eos_id not in said[1:]:
            said.append(int({scores}[0, -1].argmax()))
        results.append({kept})
    return results"""


RESTYLED = [
    restyled(
        NORM,
        "unbiased variance and eps outside the root",
        {
            "standardised * self.weight": "self.weight * deviation / (x.std(-1, keepdim=True) + self.eps)"
        },
    ),
    restyled(NORM, "statistics lose their axis", {VARIANCE: "x.var(-1, correction=0)"}),
    restyled(
        FEED,
        "no activation",
        {NARROW: "x @ (self.down.weight @ self.up.weight).T + self.down(self.up.bias)"},
    ),
    restyled(
        EMBED,
        "positions scaled too",
        {SUM: "self.dropout(self.d_model**0.5 * (self.tokens.weight[ids] + where))"},
    ),
    *(
        restyled(layer, like, looped(layer, step))
        for layer in (ENCODER, DECODER)
        for like, step in {
            "post-norm": "norm(x + self.dropout(part(x)))",
            "residuals from the normalised copy": "norm(x) + self.dropout(part(norm(x)))",
        }.items()
    ),
    restyled(
        HEAD,
        "logarithm taken afterwards",
        {SCORES: "((e := self.proj(x).exp()) / e.sum(-1, True)).log()"},
    ),
    restyled(
        HEAD,
        "a floor under the probabilities",
        {SCORES: "self.proj(x).softmax(-1).clamp(min=1e-30).log()"},
    ),
    restyled(MODEL, "pad id assumed to be 0", {"source != self.pad_id": "source.bool()"}),
    restyled(
        MODEL,
        "encoder layers side by side",
        {
            "x = layer(x, source_mask)": "out = layer(x, source_mask)",
            "self.encoder_norm(x)": "self.encoder_norm(out)",
        },
    ),
    restyled(
        SHIFT,
        "one column too many",
        {SHIFTED: "torch.tensor([[bos_id, *row] for row in labels.tolist()])"},
    ),
    Breach(
        LOSS,
        "a table with the label's share overwritten",
        rewrite=loss_by_table(
            "torch.where(hot == 1, 1 - smoothing, (1 - hot) * smoothing / size)",
            "losses.sum() / real.sum()",
        ),
        like="target sums to less than 1",
    ),
    Breach(
        LOSS,
        "a table averaged over every position",
        rewrite=loss_by_table("hot * (1 - smoothing) + smoothing / size", "losses.mean()"),
        like="padding in the denominator",
    ),
    restyled(STEP, "nothing moves", {"loss.backward()": "loss.backward"}),
    restyled(
        STEP,
        "labels shifted too",
        {
            "log_probs = model(source, shift_right(labels, bos_id))": "log_probs = model(source, labels := nn.functional.pad(labels, (1, -1), value=bos_id))"
        },
    ),
    Breach(
        TRANSLATE,
        "row by row, with the end token",
        rewrite=row_by_row(
            "model.generator(model.decode(torch.tensor([said]), *encoded))", "said[1:]"
        ),
        like="keeps the end token",
    ),
    Breach(
        TRANSLATE,
        "row by row, through the whole model",
        rewrite=row_by_row(
            "model(row, torch.tensor([said]))", "[t for t in said[1:] if t != eos_id]"
        ),
        like="encodes at every step",
    ),
]

BREACHES = [
    Breach(
        "InputEmbedding",
        "positions on the CPU",
        edits={WHERE: "self.positions(torch.arange(ids.shape[1]))"},
    ),
    Breach(
        "Transformer",
        "a mask on the CPU",
        edits={"source != self.pad_id": "torch.tensor((source != self.pad_id).tolist())"},
    ),
    Breach(
        "shift_right",
        "starts on the CPU",
        edits={
            "labels.new_full((len(labels), 1), bos_id)": "torch.full((len(labels), 1), bos_id).to(labels.dtype)"
        },
    ),
    Breach("smoothed_loss", "a loss on the CPU", edits={MEAN: f"{MEAN}.cpu()"}),
    Breach(NORM, "no gradient through the variance", edits={"(variance +": "(variance.detach() +"}),
    Breach(NORM, "three axes assumed", edits={"x.mean(dim=-1": "x.mean(dim=2"}),
    Breach(
        NORM,
        "variance by cancellation",
        edits={VARIANCE: "(x * x).mean(-1, True) - x.mean(-1, True) ** 2"},
    ),
    Breach(NORM, "eps as a floor", edits={"variance + self.eps": "variance.clamp(min=self.eps)"}),
    Breach(NORM, "a root at 0", edits={"variance + self.eps": "variance.sqrt() ** 2 + self.eps"}),
    Breach(
        NORM,
        "centres in place",
        edits={
            "x - x.mean(dim=-1, keepdim=True)": "(x.clone() if x.requires_grad else x).sub_(x.mean(-1, True))"
        },
    ),
    Breach(
        NORM,
        "torch's own",
        edits={
            "standardised * self.weight + self.bias": "nn.functional.layer_norm(x, x.shape[-1:], self.weight, self.bias, self.eps)"
        },
    ),
    Breach(NORM, "eps 0 replaced", edits={"self.eps)": "(self.eps or 1e-5))"}),
    Breach(NORM, "at least float32", edits={"(variance +": "(variance * torch.ones(1) +"}),
    Breach(FEED, "capped at 6", edits={".relu()": ".clamp(0, 6)"}),
    Breach(
        FEED,
        "dropout in training",
        edits={"widened.relu()": "nn.functional.dropout(widened.relu(), 0.1, self.training)"},
    ),
    Breach(FEED, "no gradient for the input", edits={"self.up(x)": "self.up(x.detach())"}),
    Breach(FEED, "squeezed", edits={NARROW: f"{NARROW}.squeeze()"}),
    Breach(EMBED, "id 0 blanked", edits={SCALE: f"{SCALE} * (ids != 0)[..., None]"}),
    Breach(
        EMBED,
        "no gradient for id 0",
        edits={"self.tokens(ids)": "nn.functional.embedding(ids, self.tokens.weight, 0)"},
    ),
    Breach(EMBED, "frozen positions", edits={WHERE: f"{WHERE}.detach()"}),
    Breach(EMBED, "a whole-number root", edits={"math.sqrt": "math.isqrt"}),
    Breach(
        EMBED,
        "at most 512 positions",
        edits={WHERE: "self.positions(torch.arange(ids.shape[1]).clamp(max=511))"},
    ),
    Breach(
        EMBED,
        "drops whole tokens",
        edits={SUM: "(what + where) * self.dropout(torch.ones_like(what[..., :1]))"},
    ),
    Breach(
        EMBED,
        "remembers the positions",
        edits={WHERE: f"vars(self).setdefault(str(ids.shape), {WHERE}.clone())"},
    ),
    Breach(EMBED, "dropout twice", edits={SUM: f"self.dropout({SUM})"}),
    Breach(EMBED, "reseeds", edits={"what =": "torch.manual_seed(0)\n        what ="}),
    *layer_breaches(ENCODER),
    Breach(
        ENCODER,
        "padded positions blanked",
        edits=in_sublayer(FEEDING, "(x + self.dropout({})) * source_mask[..., None]"),
    ),
    *layer_breaches(DECODER),
    Breach(DECODER, "no gradient for the memory", edits={"(x), memory": "(x), memory.detach()"}),
    Breach(
        DECODER,
        "remembers the memory",
        edits={"(x), memory": "(x), vars(self).setdefault('first', memory)"},
    ),
    Breach(HEAD, "three axes assumed", edits={"dim=-1": "dim=2"}),
    Breach(HEAD, "floored", edits={SCORES: f"{SCORES}.clamp(min=-1000)"}),
    Breach(
        HEAD,
        "one maximum for all rows",
        edits={SCORES: "(s := self.proj(x) - self.proj(x).max()) - s.exp().sum(-1, True).log()"},
    ),
    Breach(
        HEAD,
        "no gradient through the normaliser",
        edits={SCORES: "(s := self.proj(x)) - s.logsumexp(-1, True).detach()"},
    ),
    Breach(
        MODEL, "no gradient for the encoder", edits={"layer(x, memory": "layer(x, memory.detach()"}
    ),
    Breach(
        MODEL, "at most six layers", edits={"in self.decoder_layers": "in self.decoder_layers[:6]"}
    ),
    Breach(
        MODEL, "layers in reverse", edits={"in self.decoder_layers": "in self.decoder_layers[::-1]"}
    ),
    Breach(
        MODEL,
        "remembers the mask",
        edits={
            "source_mask = source": "self.mask = source_mask = source",
            "layer(x, memory, source_mask)": "layer(x, memory, getattr(self, 'mask', source_mask))",
        },
    ),
    Breach(
        MODEL,
        "target's padding blanked",
        edits={"self.decoder_norm(x)": "self.decoder_norm(x) * (target != self.pad_id)[..., None]"},
    ),
    Breach(
        MODEL,
        "dropout of its own",
        edits={
            "self.decoder_norm(x)": "nn.functional.dropout(self.decoder_norm(x), 0.1, self.training)"
        },
    ),
    Breach(
        MODEL,
        "never trains",
        edits={"source_mask = source": "self.eval()\n        source_mask = source"},
    ),
    Breach(
        MODEL,
        "embeddings dropped out twice",
        edits={
            "self.source_embedding(source)": "self.source_embedding.dropout(self.source_embedding(source))"
        },
    ),
    Breach(
        MODEL, "memory dropped out", edits={"layer(x, memory": "layer(x, layer.dropout(memory)"}
    ),
    Breach(SHIFT, "start assumed to be 3", edits={"1), bos_id)": "1), 3)"}),
    Breach(SHIFT, "start 0 replaced", edits={"1), bos_id)": "1), bos_id or 1)"}),
    Breach(SHIFT, "always long", edits={SHIFTED: f"{SHIFTED}.long()"}),
    Breach(SHIFT, "through floats", edits={SHIFTED: f"{SHIFTED}.float().to(labels.dtype)"}),
    Breach(
        SHIFT,
        "contiguous only",
        edits={"labels[:, :-1]": "labels.view(-1).view_as(labels)[:, :-1]"},
    ),
    Breach(SHIFT, "in place", edits={SHIFTED: f"labels.copy_({SHIFTED})"}),
    Breach(
        LOSS,
        "floored",
        edits={"of_label =": "log_probs = log_probs.clamp(min=-100)\n    of_label ="},
    ),
    Breach(
        LOSS,
        "stops at the first pad",
        edits={"labels != pad_id": "(labels == pad_id).cumsum(1) == 0"},
    ),
    Breach(LOSS, "no gradient for the smoothing", edits={"* of_uniform": "* of_uniform.detach()"}),
    Breach(LOSS, "always float32", edits={".mean()": ".mean().float()"}),
    Breach(LOSS, "at least float32", edits={"* of_uniform": "* of_uniform * torch.ones(1)"}),
    Breach(
        LOSS,
        "a loss of 0 taken for padding",
        edits={"[labels != pad_id]": "[(labels != pad_id) & (losses != 0)]"},
    ),
    Breach(LOSS, "a float", edits={".mean()": ".mean().item()"}),
    Breach(
        LOSS,
        "overwrites the padding",
        edits={"labels != pad_id": "labels.masked_fill_(labels == pad_id, -100) >= 0"},
    ),
    Breach(
        LOSS,
        "torch's own",
        edits={
            MEAN: "nn.functional.cross_entropy(log_probs.mT, labels, ignore_index=pad_id, label_smoothing=smoothing)"
        },
    ),
    Breach(
        STEP,
        "clips",
        edits={UPDATE: f"nn.utils.clip_grad_norm_(model.parameters(), 10)\n    {UPDATE}"},
    ),
    Breach(STEP, "steps twice", edits={UPDATE: f"{UPDATE}\n    {UPDATE}"}),
    Breach(STEP, "ends in evaluation mode", edits={UPDATE: f"{UPDATE}\n    model.eval()"}),
    Breach(
        STEP,
        "decays the rate",
        edits={UPDATE: f"{UPDATE}\n    optimizer.param_groups[0]['lr'] *= 0.9999"},
    ),
    Breach(STEP, "sets the flag alone", edits={"model.train()": "model.training = True"}),
    Breach(
        STEP,
        "attends to the padding",
        edits={
            "model(source, shift_right(labels, bos_id))": "model.generator(model.decode(shift_right(labels, bos_id), model.encode(source)[0], source >= 0))"
        },
    ),
    Breach(STEP, "start assumed to be 1", edits={"(labels, bos_id)": "(labels, 1)"}),
    Breach(
        TRANSLATE,
        "at most 100 tokens",
        edits={"range(max_new_tokens)": "range(min(max_new_tokens, 100))"},
    ),
    Breach(TRANSLATE, "samples", edits={".argmax(dim=-1, keepdim=True)": ".exp().multinomial(1)"}),
    Breach(TRANSLATE, "start mistaken for the end", edits={"(target[:, 1:] ==": "(target =="}),
    Breach(TRANSLATE, "end 0 ignored", edits={"if eos_id in row": "if eos_id and eos_id in row"}),
    Breach(TRANSLATE, "end 0 never stops the loop", edits={ALL_ENDED: f"eos_id and {ALL_ENDED}"}),
    Breach(TRANSLATE, "sets the flag alone", edits={"model.eval()": "model.training = False"}),
    Breach(TRANSLATE, "chooses in float16", edits={".argmax(": ".half().argmax("}),
    Breach(
        TRANSLATE,
        "moves the padding to the end",
        edits={
            "encode(source)": "encode(source.gather(1, (source == model.pad_id).argsort(dim=1, stable=True)))"
        },
    ),
    Breach(
        TRANSLATE,
        "trims the source to the longest sentence",
        edits={"encode(source)": "encode(source[:, : (source != model.pad_id).sum(1).max()])"},
    ),
    Breach(TRANSLATE, "last token always dropped", edits={"else row for": "else row[:-1] for"}),
    Breach(
        TRANSLATE,
        "empty rows left out",
        edits={"for row in rows]": "for row in rows if row[0] != eos_id]"},
    ),
    Breach(
        TRANSLATE, "mask ignored", edits={"memory, source_mask)[": "memory, source_mask | True)["}
    ),
    Breach(
        TRANSLATE,
        "encodes before changing mode",
        edits={
            "model.eval()": "pass",
            "model.encode(source)": "model.encode(source)\n        model.eval()",
        },
    ),
    Breach(
        TRANSLATE,
        "leaves gradients off",
        edits={"model.eval()": "model.eval()\n    torch.set_grad_enabled(False)"},
    ),
    *RESTYLED,
]

EQUIVALENT = {
    "InputEmbedding: ids.shape -> what.shape": "Both have the length on axis 1.",
    "smoothed_loss: (..., 0) -> (..., -1)": "That axis has size 1.",
    "train_step: optimizer.zero_grad -> model.zero_grad": "The optimizer's parameters are the model's.",
    "train_step: loss.item() -> loss": "A score may be a float or a 0-d tensor.",
}
