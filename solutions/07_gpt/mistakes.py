"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

import textwrap

from headwork.course import Breach, Mistake

MASK = "cache_mask"
ATTENTION = "CausalSelfAttention"
LOSS = "next_token_loss"
COUNT = "count_parameters"

ALLOWED = "key_positions <= query_positions"
MASKED = "attn_mask=mask"
SIZES = "3, self.num_heads, d_model // self.num_heads"
ORDER = "permute(2, 0, 3, 1, 4)"
ATTENDED = "return self.out_proj(side_by_side), (keys, values)"
FIRST_ADD = "x = x + self.dropout(attended)"
SECOND_ADD = "x = x + self.dropout(self.mlp(self.mlp_norm(x)))"
ROWS = "self.positions.weight[past:end]"
PAST = "cache[0][0].shape[2]"
OWN_CACHE = "None if cache is None else cache[index]"
HEAD = "self.embeddings.tokens.weight.T"
SHIFTED = "logits[:, :-1], token_ids[:, 1:]"
FLAT = "predictions.flatten(end_dim=1)"
TARGETS = "targets.flatten()"
CALL = "model(pieces[-1], cache)"
CHOICE = "logits[:, -1:].argmax(dim=-1)"
JOINED = "torch.cat(pieces, dim=1)"
TOTAL = "embeddings + config.num_blocks * block + norm"
SCORES = "(queries @ keys.mT / keys.shape[-1] ** 0.5)"
SPLIT_BY_RESHAPE = {
    f"projected.{ORDER}": "(p.reshape(batch, self.num_heads, new, -1) for p in projected.unbind(2))"
}
MERGED_BY_RESHAPE = {"attended.transpose(1, 2).flatten(2)": "attended.reshape(x.shape)"}
FIRST_ADD_TO_NORM = {
    "x + self.dropout(attended)": "self.attention_norm(x) + self.dropout(attended)"
}
SECOND_ADD_TO_NORM = {"x + self.dropout(self.mlp": "self.mlp_norm(x) + self.dropout(self.mlp"}


def weighted(weights: str) -> dict[str, str]:
    """The edit that attends with these weights, in place of torch's attention."""
    return {
        f"F.scaled_dot_product_attention(queries, keys, values, {MASKED})": f"({weights}) @ values"
    }


def forward(body: str) -> dict[str, str]:
    """The edit that gives a class another ``forward``, and keeps its constructor."""
    return {"# BEGIN SOLUTION": textwrap.indent(textwrap.dedent(body), " " * 8).strip()}


MISTAKES = [
    Mistake(
        MASK,
        "ignores the past",
        "Your first new token sees only the first key, as if it stood at position 0. How many tokens come before it?",
        edits={"key_positions[past:, None]": "key_positions[:new, None]"},
    ),
    Mistake(
        MASK,
        "inverted",
        "Your mask is True where attention is forbidden. Here True means 'may attend'.",
        edits={"<=": ">"},
    ),
    Mistake(
        MASK,
        "cannot see itself",
        "Each of your tokens sees all that came before it, but not itself.",
        edits={"<=": "<"},
    ),
    Mistake(
        MASK,
        "one step ahead",
        "Each token sees the next one too, which is the very token that it must predict.",
        edits={ALLOWED: f"{ALLOWED} + 1"},
    ),
    Mistake(
        MASK,
        "nothing masked",
        "Every token sees every other. That is right for one new token; with several, the earlier ones see their future.",
        edits={ALLOWED: f"{ALLOWED} + new"},
    ),
    Mistake(
        MASK,
        "cache in the last columns",
        "Your columns have the new tokens first and the cached ones last. Keys are in the order of the text.",
        edits={ALLOWED: f"({ALLOWED}).roll(new, 1)"},
    ),
    Mistake(
        MASK,
        "rows for the cached tokens",
        "Your mask has rows for the cached tokens too. They have keys, but they ask nothing any more.",
        edits={"[past:, None]": "[:, None]"},
    ),
    Mistake(
        MASK,
        "not boolean",
        "The pattern is right, but it is made of numbers. Torch's attention would add them to the scores, and mask nothing.",
        edits={ALLOWED: f"({ALLOWED}).float()"},
    ),
    Mistake(
        ATTENTION,
        "no mask",
        "Your tokens attend to later ones too, so each can read the token that it must predict.",
        edits={f", {MASKED}": ""},
    ),
    Mistake(
        ATTENTION,
        "mask inverted",
        "Your tokens attend to exactly those that the mask forbids. True means 'may attend'.",
        edits={MASKED: "attn_mask=~mask"},
    ),
    Mistake(
        ATTENTION,
        "mask added as a number",
        "The mask is added to the scores as 0s and 1s, which only nudges them. Does it still hold True and False when it is used?",
        edits={MASKED: "attn_mask=mask.to(x.dtype)"},
    ),
    Mistake(
        ATTENTION,
        "mask after the softmax",
        "You mask after the softmax. The later tokens have taken their share by then, so the weights no longer sum to 1.",
        edits=weighted(f"{SCORES}.softmax(-1) * mask"),
    ),
    Mistake(
        ATTENTION,
        "masked scores set to 0",
        "You set the forbidden scores to 0. What weight does the softmax give to a score of 0?",
        edits=weighted(f"({SCORES} * mask).softmax(-1)"),
    ),
    Mistake(
        ATTENTION,
        "softmax over the queries",
        "Your softmax runs over the queries. It is each query's weights that should sum to 1.",
        edits=weighted(f"{SCORES}.masked_fill(~mask, -torch.inf).softmax(-2)"),
    ),
    Mistake(
        ATTENTION,
        "no scale",
        "The scores inside your heads are not scaled.",
        edits={MASKED: f"{MASKED}, scale=1.0"},
    ),
    Mistake(
        ATTENTION,
        "scaled by the model's width",
        "Your scores are scaled by the model's width. Each dot product runs over one head's features only.",
        edits={MASKED: f"{MASKED}, scale=d_model**-0.5"},
    ),
    Mistake(
        ATTENTION,
        "scaled twice",
        "Your scores are divided by d_head, which is the scale applied twice. Torch's attention applies it once by itself.",
        edits={MASKED: f"{MASKED}, scale=self.num_heads / d_model"},
    ),
    Mistake(
        ATTENTION,
        "heads cut before query, key and value",
        "You cut the projection into heads first, and each head into a query, a key and a value. The docstring's layout is the other way round.",
        edits={SIZES: "self.num_heads, 3, -1", ORDER: "permute(3, 0, 2, 1, 4)"},
    ),
    Mistake(
        ATTENTION,
        "split by a reshape",
        "Your heads hold neighbouring tokens, not slices of one token's features. A reshape never moves a number, and here some must move.",
        edits=SPLIT_BY_RESHAPE,
    ),
    Mistake(
        ATTENTION,
        "merged by a reshape",
        "Your heads are merged by a reshape alone, which mixes different tokens.",
        edits=MERGED_BY_RESHAPE,
    ),
    Mistake(
        ATTENTION,
        "split and merged by a reshape",
        "Your heads are both split and merged by a reshape alone, which mixes different tokens. A reshape never moves a number, and here some must move.",
        edits=SPLIT_BY_RESHAPE | MERGED_BY_RESHAPE,
    ),
    Mistake(
        ATTENTION,
        "queries and keys swapped",
        "Your queries and keys have changed places. Which third of the projection comes first?",
        edits={"queries, keys, values = ": "keys, queries, values = "},
    ),
    Mistake(
        ATTENTION,
        "keys and values swapped",
        "Keys and values have changed places: your queries are matched against the values.",
        edits={"queries, keys, values = ": "queries, values, keys = "},
    ),
    Mistake(
        ATTENTION,
        "no output projection",
        "The merged heads are returned as they are. Nothing has yet mixed what the different heads found.",
        edits={"self.out_proj(side_by_side)": "side_by_side"},
    ),
    Mistake(
        ATTENTION,
        "residual added",
        "You add the input to the output. The residual connection belongs to the block around this layer.",
        edits={"return self.out_proj": "return x + self.out_proj"},
    ),
    Mistake(
        ATTENTION,
        "a cached query sees only the first key",
        "On top of a cache, your first new token sees only the oldest key. A plain causal mask, such as is_causal=True makes, starts its queries at position 0.",
        edits={MASKED: "is_causal=True"},
        telltale="attention_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "no mask on top of a cache",
        "When there is a cache, you mask nothing. That is right for one new token; with several, the earlier ones see their future.",
        edits={MASKED: "is_causal=cache is None"},
        telltale="attention_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "cache not read",
        "Your new tokens attend only to each other. The cached keys and values take no part in the attention.",
        edits={f"keys, values, {MASKED}": "keys[:, :, -new:], values[:, :, -new:], is_causal=True"},
        telltale="attention_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "cache read the wrong way round",
        "You take the cached keys for values, and the cached values for keys.",
        edits={"past_keys, past_values = ": "past_values, past_keys = "},
        telltale="attention_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "new tokens first",
        "You put the new keys and values in front of the cached ones. The mask takes them to be in the order of the text.",
        edits={
            "past_keys, keys]": "keys, past_keys]",
            "past_values, values]": "values, past_values]",
        },
        telltale="one_token_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "returns only the new keys",
        "Your output is right, but the cache that you return holds only the new tokens. The next call would forget all the earlier ones.",
        edits={"), (keys, values)": "), (keys[:, :, -new:], values[:, :, -new:])"},
        telltale="one_token_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "cache does not grow",
        "Your output is right, but you return the cache as it came in. The next call would know nothing of these tokens.",
        edits={"), (keys, values)": "), cache or (keys, values)"},
        telltale="one_token_on_a_cache",
    ),
    Mistake(
        ATTENTION,
        "no first cache",
        "Your output is right, but a call without a cache returns none. Where would the first cache come from?",
        edits={"), (keys, values)": "), cache and (keys, values)"},
        telltale="first_cache",
    ),
    Mistake(
        ATTENTION,
        "cache not split into heads",
        "Your output is right, but the keys and values that you return are not split into heads. The docstring gives their shape.",
        edits={"), (keys, values)": "), [t.transpose(1, 2).flatten(2) for t in (keys, values)]"},
        telltale="first_cache",
    ),
    Mistake(
        "Block",
        "post-norm",
        "You normalise the stream after each addition, as the original Transformer did. GPT-2 normalises only what a sublayer reads.",
        edits={
            "self.attention_norm(x)": "x",
            FIRST_ADD: "x = self.attention_norm(x + self.dropout(attended))",
            SECOND_ADD: "x = self.mlp_norm(x + self.dropout(self.mlp(x)))",
        },
    ),
    Mistake(
        "Block",
        "the stream is normalised",
        "You add each result to the normalised input. The norm is for the sublayer alone: the stream should pass by untouched.",
        edits=FIRST_ADD_TO_NORM | SECOND_ADD_TO_NORM,
    ),
    Mistake(
        "Block",
        "the stream is normalised for the attention",
        "You add the attention's result to the normalised input. The norm is for the sublayer alone: the stream should pass by untouched.",
        edits=FIRST_ADD_TO_NORM,
    ),
    Mistake(
        "Block",
        "the stream is normalised for the mlp",
        "You add the mlp's result to the normalised stream. The norm is for the sublayer alone: the stream should pass by untouched.",
        edits=SECOND_ADD_TO_NORM,
    ),
    Mistake(
        "Block",
        "no residual around the attention",
        "The attention's result replaces the stream. It should only add to it.",
        edits={FIRST_ADD: "x = self.dropout(attended)"},
    ),
    Mistake(
        "Block",
        "no residual around the mlp",
        "The mlp's result replaces the stream. It should only add to it.",
        edits={"x + self.dropout(self.mlp": "self.dropout(self.mlp"},
    ),
    Mistake(
        "Block",
        "no residuals",
        "Each sublayer's result replaces the stream. Both should only add to it.",
        edits={
            FIRST_ADD: "x = self.dropout(attended)",
            "x + self.dropout(self.mlp": "self.dropout(self.mlp",
        },
    ),
    Mistake(
        "Block",
        "second residual from the input",
        "You add the mlp's result to the block's input, so what the attention added is lost from the stream.",
        edits={FIRST_ADD: "y = x + self.dropout(attended)", "mlp_norm(x)": "mlp_norm(y)"},
    ),
    Mistake(
        "Block",
        "sublayers side by side",
        "Your mlp reads the block's input. It should read the stream after the attention has added to it.",
        edits={
            FIRST_ADD: "y = x + self.dropout(attended)",
            "x + self.dropout(self.mlp": "y + self.dropout(self.mlp",
        },
    ),
    Mistake(
        "Block",
        "one norm for both",
        "Both of your sublayers read through the attention's norm. Each has its own.",
        edits={"self.mlp_norm(x)": "self.attention_norm(x)"},
    ),
    Mistake(
        "Block",
        "cache not passed on",
        "Your block is right without a cache, but a cache has no effect. Does it reach the attention?",
        edits={"(x), cache)": "(x))"},
        telltale="block_on_a_cache",
    ),
    Mistake(
        "Block",
        "returns the old cache",
        "Your output is right, but you return the cache as it came in, not the longer one that the attention made.",
        edits={"return x, longer_cache": "return x, cache"},
        telltale="block_on_a_cache",
    ),
    Mistake(
        "Block",
        "dropout in evaluation",
        "Your dropout acts in evaluation too. The module knows which mode it is in; a plain function has to be told.",
        edits={
            "self.dropout(attended)": "F.dropout(attended, self.dropout.p)",
            "self.dropout(self.mlp(self.mlp_norm(x)))": "F.dropout(self.mlp(self.mlp_norm(x)), self.dropout.p)",
        },
        telltale="all_dropped",
    ),
    Mistake(
        "Block",
        "no dropout",
        "Your block is right in evaluation, but in training nothing is dropped.",
        edits={"self.dropout(attended)": "attended", "self.dropout(self.mlp(": "(self.mlp("},
        telltale="all_dropped",
    ),
    Mistake(
        "Block",
        "no dropout after the attention",
        "In training your mlp's result passes through dropout, but the attention's does not.",
        edits={"self.dropout(attended)": "attended"},
        telltale="all_dropped",
    ),
    Mistake(
        "Block",
        "no dropout after the mlp",
        "In training your attention's result passes through dropout, but the mlp's does not.",
        edits={"self.dropout(self.mlp(": "(self.mlp("},
        telltale="all_dropped",
    ),
    Mistake(
        "Block",
        "the stream is dropped",
        "Your dropout acts on the stream itself. Only what a sublayer adds should pass through it.",
        edits={
            "x + self.dropout(attended)": "self.dropout(x + attended)",
            "x + self.dropout(self.mlp": "self.dropout(x + self.mlp",
        },
        telltale="all_dropped",
    ),
    Mistake(
        "Block",
        "modifies the input",
        "Your output is right, but the caller's input changes too. Which of your operations works in place?",
        edits={FIRST_ADD: "x += self.dropout(attended)"},
        telltale="the_input_afterwards",
        edge_case=True,
    ),
    Mistake(
        "Embeddings",
        "no positions",
        "You return the tokens' vectors alone, so the model is not told where a token stands.",
        edits={f" + {ROWS}": ""},
    ),
    Mistake(
        "Embeddings",
        "tokens scaled",
        "You scale the tokens' vectors by the root of the width, as the original Transformer did. GPT does not.",
        edits={"self.tokens(token_ids)": "self.tokens(token_ids) * self.tokens.embedding_dim**0.5"},
    ),
    Mistake(
        "Embeddings",
        "positions looked up by token id",
        "You look up the table of positions with the token ids. It is indexed by where a token stands, not by what it is.",
        edits={ROWS: "self.positions(token_ids % self.context)"},
    ),
    Mistake(
        "Embeddings",
        "positions from 1",
        "Your positions count from 1. The first token of a text is at position 0.",
        edits={ROWS: "self.positions.weight[past + 1 : end + 1]"},
    ),
    Mistake(
        "Embeddings",
        "one position for all",
        "All the new tokens get the same position. Several may arrive in one call, and each has its own.",
        edits={"[past:end]": "[past]"},
    ),
    Mistake(
        "Embeddings",
        "positions restart at 0",
        "Your positions restart at 0 in every call, so each generated token would seem to begin the text. What does past tell you?",
        edits={"[past:end]": "[: end - past]"},
        telltale="after_four_tokens",
    ),
    Mistake(
        "Embeddings",
        "positions end too soon",
        "Your positions start after the past, but end where they would without one. How many does that leave?",
        edits={"[past:end]": "[past : end - past]"},
        telltale="three_after_two",
    ),
    Mistake(
        "Embeddings",
        "no check of the context",
        "Too many tokens do not raise ValueError. Is there a check that raises this very error, and does it count both the past and the new tokens?",
        edits={"end > self.context": "False"},
        telltale="at_the_limit",
        edge_case=True,
    ),
    Mistake(
        "Embeddings",
        "a full context refused",
        "You refuse tokens that fill the context exactly. Which is the last position that has a row?",
        edits={"end > self": "end >= self"},
        telltale="at_the_limit",
        edge_case=True,
    ),
    Mistake(
        "GPT",
        "no final norm",
        "The stream goes straight from the last block to the head. No block normalises it, so something else must.",
        edits={"self.final_norm(x)": "x"},
    ),
    Mistake(
        "GPT",
        "final norm after every block",
        "You apply the final norm after every block. It is applied once.",
        edits={
            "longer_cache.append(": "x = self.final_norm(x)\n            longer_cache.append(",
            "self.final_norm(x) @": "x @",
        },
    ),
    Mistake(
        "GPT",
        "no head",
        "You return the normalised stream, with a number for each feature. Logits have one for each token of the vocabulary.",
        edits={f" @ {HEAD}": ""},
    ),
    Mistake(
        "GPT",
        "probabilities",
        "You return probabilities. Logits are the scores from before the softmax, and the loss applies its own.",
        edits={"return logits,": "return logits.softmax(-1),"},
    ),
    Mistake(
        "GPT",
        "log-probabilities",
        "You return log-probabilities. Logits are the scores as the head gives them.",
        edits={"return logits,": "return logits.log_softmax(-1),"},
    ),
    Mistake(
        "GPT",
        "last position only",
        "You return only the last position's logits. Training needs those of every position.",
        edits={"return logits,": "return logits[:, -1],"},
    ),
    Mistake(
        "GPT",
        "every block reads the embeddings",
        "Each of your blocks reads the embeddings, so only the last has any effect. A block reads the output of the one before it.",
        edits={"block(x, ": "block(self.embeddings(token_ids, past), "},
    ),
    Mistake(
        "GPT",
        "positions restart at 0",
        "On top of a cache your positions restart at 0. The embeddings need to be told how many tokens came before.",
        edits={"(token_ids, past)": "(token_ids)"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "past from the length of the list",
        "Your positions continue from the wrong number, such as the length of the list. That counts blocks; where can you read the number of tokens?",
        edits={PAST: "len(cache)"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "past from the heads",
        "Your positions continue from the number of heads. Which axis of the cached keys runs over the tokens?",
        edits={"shape[2]": "shape[1]"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "past from the width",
        "Your positions continue from the width of a head. Which axis of the cached keys runs over the tokens?",
        edits={"shape[2]": "shape[3]"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "one cache for all blocks",
        "Every block gets the first block's cache. Each has keys and values of its own.",
        edits={"cache[index]": "cache[0]"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "cache not passed on",
        "Your positions continue, but the cached keys and values never reach the blocks.",
        edits={OWN_CACHE: "None"},
        telltale="gpt_on_a_cache",
    ),
    Mistake(
        "GPT",
        "modifies the list",
        "You write the longer caches into the list that you were given, so the caller's cache changes too.",
        edits={
            "return logits, longer_cache": "if cache:\n            cache[:] = longer_cache\n        return logits, longer_cache"
        },
        telltale="gpt_health",
        edge_case=True,
    ),
    Mistake(
        "GPT",
        "head is a copy",
        "Your logits are right, but no gradient reaches the table of tokens through the head. A tied head is the table itself, not a copy of its numbers.",
        edits={"weight.T": "weight.detach().T"},
        telltale="gpt_health",
        edge_case=True,
    ),
    Mistake(
        "GPT",
        "a new head in every call",
        "Your blocks are right, but the logits come from random weights that are new in every call. The head has no weights of its own: it is the table of tokens.",
        edits={HEAD: "x.new_empty(x.shape[-1], self.config.vocab_size).normal_()"},
        telltale="the_same_call_twice",
    ),
    Mistake(
        LOSS,
        "no shift",
        "Each position is scored on its own token, which it can simply copy. Which token should it predict?",
        edits={SHIFTED: "logits, token_ids"},
    ),
    Mistake(
        LOSS,
        "shifted the wrong way",
        "Each position is scored on the token before it, which it has already seen.",
        edits={SHIFTED: "logits[:, 1:], token_ids[:, :-1]"},
    ),
    Mistake(
        LOSS,
        "both cut at the front",
        "You cut the same end off the logits and the tokens, so each position is still scored on its own token.",
        edits={"logits[:, :-1]": "logits[:, 1:]"},
    ),
    Mistake(
        LOSS,
        "wraps around",
        "Your last position is scored on the first token. It has nothing to predict.",
        edits={SHIFTED: "logits, token_ids.roll(-1, 1)"},
    ),
    Mistake(
        LOSS,
        "summed",
        "You add up the positions' losses, so a longer text always seems worse. The mean is wanted.",
        edits={TARGETS: f"{TARGETS}, reduction='sum'"},
    ),
    Mistake(
        LOSS,
        "divided by all the positions",
        "You divide by the number of tokens. How many predictions does a row make?",
        edits={f"{TARGETS})": f"{TARGETS}, reduction='sum') / token_ids.numel()"},
    ),
    Mistake(
        LOSS,
        "softmax twice",
        "The softmax is applied twice. Torch's cross-entropy takes logits, and applies it by itself.",
        edits={FLAT: f"{FLAT}.softmax(-1)"},
    ),
    Mistake(
        LOSS,
        "no softmax",
        "You treat the logits as log-probabilities. They are not normalised yet.",
        edits={"F.cross_entropy": "F.nll_loss"},
    ),
    Mistake(
        LOSS,
        "sign",
        "You return the mean log-probability, which is larger for a better model. A loss is smaller.",
        edits={"F.cross_entropy": "-F.cross_entropy"},
    ),
    Mistake(
        LOSS,
        "id 0 ignored",
        "You leave out the positions whose target is id 0. There is no padding here: for GPT-2, id 0 is '!'.",
        edits={TARGETS: f"{TARGETS}, ignore_index=0"},
    ),
    Mistake(
        LOSS,
        "shifted across rows",
        "One row is right, but in a batch the end of each row is scored on the start of the next. The rows are separate texts.",
        edits={SHIFTED: "logits.flatten(0, 1)[None, :-1], token_ids.flatten()[1:]"},
        telltale="one_row_and_three",
    ),
    Mistake(
        LOSS,
        "rows summed",
        "One row is right, but the rows' losses are added up. The mean is over the whole batch.",
        edits={f"{TARGETS})": f"{TARGETS}) * len(logits)"},
        telltale="one_row_and_three",
    ),
    Mistake(
        LOSS,
        "one row only",
        "One row works, and several raise an error. If it speaks of a view: once a position is cut from every row, the numbers no longer lie in order in memory.",
        edits={FLAT: "predictions.view(-1, logits.shape[-1])"},
        telltale="one_row_and_three",
    ),
    Mistake(
        LOSS,
        "positions taken for classes",
        "Your softmax runs over the positions, not over the vocabulary. If you use torch's cross-entropy, on which axis does it expect the classes?",
        edits={FLAT: "predictions", TARGETS: "targets"},
        telltale="as_many_ids_as_predictions",
    ),
    Mistake(
        LOSS,
        "logarithm of a softmax",
        "Large logits give no finite loss: an exponential overflows, or a probability rounds to 0 before its logarithm is taken. Can you stay with logarithms throughout?",
        edits={"F.cross_entropy": "F.nll_loss", FLAT: f"{FLAT}.softmax(-1).log()"},
        telltale="huge_logits",
        edge_case=True,
    ),
    Mistake(
        "generate",
        "cache not used",
        "Your tokens are right, but the model reads the whole text again at every step, and never gets a cache.",
        edits={CALL: f"model({JOINED})"},
    ),
    Mistake(
        "generate",
        "whole text on top of the cache",
        "You pass the cache and the whole text too, so the model takes the text to repeat itself. Which tokens has it not seen yet?",
        edits={"pieces[-1], cache": f"{JOINED}, cache"},
    ),
    Mistake(
        "generate",
        "last token without a cache",
        "You feed only the latest token, and no cache, so the model knows nothing of the text before it.",
        edits={CALL: "model(pieces[-1])"},
    ),
    Mistake(
        "generate",
        "cache never updated",
        "Every step gets the prompt's cache, so the model forgets what it has generated since. Each call returns a longer one.",
        edits={f"cache = {CALL}": f"longer = {CALL}\n            cache = cache or longer"},
    ),
    Mistake(
        "generate",
        "only the prompt's last token",
        "The model never sees any of the prompt but its last token. At first the cache is empty: what must be fed then?",
        edits={"pieces[-1], cache": "pieces[-1][:, -1:], cache"},
    ),
    Mistake(
        "generate",
        "prompt's last token fed twice",
        "You fill the cache with the whole prompt, and then feed its last token again. What did that first call's logits already tell you?",
        edits={
            "pieces[-1], cache": "pieces[-1][:, -1:], cache or model(prompt)[1]",
        },
    ),
    Mistake(
        "generate",
        "first position's logits",
        "Your first new token is what the model expects after the prompt's first token. Which position has seen the whole prompt?",
        edits={"[:, -1:]": "[:, :1]"},
    ),
    Mistake(
        "generate",
        "least likely token",
        "You choose the token with the lowest logit.",
        edits={"argmax": "argmin"},
    ),
    Mistake(
        "generate",
        "prompt left out",
        "The new tokens are right, but the result should begin with the prompt.",
        edits={JOINED: f"{JOINED}[:, prompt.shape[1] :]"},
    ),
    Mistake(
        "generate",
        "prompt counted in the limit",
        "You stop when the whole text has max_new_tokens tokens. The limit counts only the new ones.",
        edits={"range(max_new_tokens)": "range(max_new_tokens - prompt.shape[1])"},
    ),
    Mistake(
        "generate",
        "one token too many",
        "You make one token too many. Does the call that reads the prompt also give a token?",
        edits={"range(max_new_tokens)": "range(max_new_tokens + 1)"},
    ),
    Mistake(
        "generate",
        "one token too few",
        "Your tokens are right, but the last one is missing.",
        edits={"range(max_new_tokens)": "range(max_new_tokens - 1)"},
    ),
    Mistake(
        "generate",
        "gradients tracked",
        "Your tokens are right, but gradients are tracked, so through the cache every step's activations stay in memory.",
        edits={"torch.no_grad()": "torch.enable_grad()"},
        telltale="tracking",
        edge_case=True,
    ),
    Mistake(
        "generate",
        "samples",
        "Your tokens are drawn at random. Greedy generation always takes the likeliest one.",
        edits={CHOICE: "logits[:, -1].softmax(-1).multinomial(1)"},
        telltale="three_seeds",
    ),
    Mistake(
        "generate",
        "needs a module",
        "Your tokens are right, but you use a method or an attribute of the model. It may be a plain function, so only call it.",
        edits={"pieces, cache = ": "model.eval()\n    pieces, cache = "},
        telltale="a_module_and_a_function",
        edge_case=True,
    ),
    Mistake(
        COUNT,
        "head counted",
        "You count the table of tokens twice. The head is that same table.",
        edits={TOTAL: f"{TOTAL} + config.vocab_size * width"},
    ),
    Mistake(
        COUNT,
        "head counted with a bias",
        "You count a linear layer for the head. The head is the table of tokens, and has nothing of its own.",
        edits={TOTAL: f"{TOTAL} + linear(width, config.vocab_size)"},
    ),
    Mistake(
        COUNT,
        "no biases",
        "You count the linear layers' matrices, but not their biases.",
        edits={" + outputs": ""},
    ),
    Mistake(
        COUNT,
        "no positions",
        "The table of positions is missing. In GPT it is learned.",
        edits={" + config.context": ""},
    ),
    Mistake(
        COUNT,
        "no final norm",
        "You are short by exactly one norm. Is there one outside the blocks?",
        edits={"* block + norm": "* block"},
    ),
    Mistake(
        COUNT,
        "norms without a bias",
        "You count one number per feature for each norm. What does a layer norm learn?",
        edits={"2 * width": "width"},
    ),
    Mistake(
        COUNT,
        "no norms",
        "The norms are missing from your count. They learn too.",
        edits={"2 * width": "0"},
    ),
    Mistake(
        COUNT,
        "no output projection",
        "Each block is short by one square linear layer. How many projections does the attention have?",
        edits={" + linear(width, width)": ""},
    ),
    Mistake(
        COUNT,
        "one block",
        "You count a single block, however many there are. Each has weights of its own.",
        edits={"config.num_blocks * ": ""},
    ),
]

BREACHES = [
    Breach(ATTENTION, "the mask on the CPU", edits={".to(x.device)": ""}),
    Breach(
        "Embeddings",
        "positions on the CPU",
        edits={ROWS: "self.positions(torch.arange(past, end))"},
    ),
    Breach(
        "GPT", "a bias on the CPU", edits={HEAD: f"{HEAD} + torch.zeros(self.config.vocab_size)"}
    ),
    Breach("generate", "tokens on the CPU", edits={CHOICE: f"torch.tensor({CHOICE}.tolist())"}),
    Breach(
        MASK,
        "a window of 4,096",
        edits={ALLOWED: f"({ALLOWED}) & (query_positions - key_positions < 4096)"},
    ),
    Breach(MASK, "drops a single row's axis", edits={ALLOWED: f"({ALLOWED}).squeeze(0)"}),
    Breach(MASK, "at most 256 new tokens", edits={"[past:, None]": "[past : past + 256, None]"}),
    Breach(
        ATTENTION,
        "a cache of at most 1,024",
        edits={"), (keys, values)": "), (keys[:, :, -1024:], values[:, :, -1024:])"},
    ),
    Breach(
        ATTENTION,
        "a window of 128",
        edits={MASKED: "attn_mask=mask.triu(keys.shape[2] - new - 127)"},
    ),
    Breach(ATTENTION, "causal whenever there are several", edits={MASKED: "is_causal=new > 1"}),
    Breach(
        ATTENTION,
        "an empty cache is not masked",
        edits={MASKED: "attn_mask=None if cache and not cache[0].numel() else mask"},
    ),
    Breach(
        ATTENTION,
        "zero keys are padding",
        edits={MASKED: "attn_mask=mask & keys.any(-1)[:, :, None]"},
    ),
    Breach(
        ATTENTION, "a mask of -1,000,000", edits={MASKED: "attn_mask=~mask * x.new_tensor(-1e6)"}
    ),
    Breach(ATTENTION, "a mask in float32", edits=weighted(f"({SCORES} - 1e9 * ~mask).softmax(-1)")),
    Breach(
        ATTENTION,
        "no gradient in evaluation",
        edits={"(side_by_side),": "(side_by_side if self.training else side_by_side.detach()),"},
    ),
    Breach(
        ATTENTION,
        "scale capped at a width of 64",
        edits={MASKED: f"{MASKED}, scale=min(keys.shape[-1], 64) ** -0.5"},
    ),
    Breach(
        ATTENTION, "dropout in training", edits={MASKED: f"{MASKED}, dropout_p=0.1 * self.training"}
    ),
    Breach(
        ATTENTION,
        "masks in training only",
        edits={MASKED: "attn_mask=mask if self.training else None"},
    ),
    Breach(
        ATTENTION,
        "first row's cache for all",
        edits={"[past_keys,": "[past_keys[:1].expand_as(past_keys),"},
    ),
    Breach(
        ATTENTION,
        "first head's cache for all",
        edits={"[past_values,": "[past_values[:, :1].expand_as(past_values),"},
    ),
    Breach(
        ATTENTION,
        "a cache in half precision",
        edits={"), (keys, values)": "), (keys.half().to(x.dtype), values.half().to(x.dtype))"},
    ),
    Breach(
        ATTENTION,
        "a cache in float32",
        edits={"), (keys, values)": "), (keys.float(), values.float())"},
    ),
    Breach(
        ATTENTION,
        "new keys lose their gradient",
        edits={"[past_keys, keys]": "[past_keys, keys.detach()]"},
    ),
    Breach(ATTENTION, "no gradient for the input", edits={"qkv_proj(x)": "qkv_proj(x.detach())"}),
    Breach(
        ATTENTION,
        "drops a single token's axis",
        edits={"(side_by_side),": "(side_by_side).squeeze(1),"},
    ),
    Breach(
        ATTENTION,
        "overwrites the old cache",
        edits={ATTENDED: f"if cache:\n            cache[0].data = keys.data\n        {ATTENDED}"},
    ),
    Breach(
        ATTENTION,
        "remembers the cache",
        edits={
            "if cache is not None:": "cache = cache or getattr(self, 'kept', None)\n        if cache is not None:",
            ATTENDED: f"self.kept = keys, values\n        {ATTENDED}",
        },
    ),
    Breach(
        "Block",
        "adds in place",
        edits={
            FIRST_ADD: "x = (x.clone() if torch.is_grad_enabled() else x).add_(self.dropout(attended))"
        },
    ),
    Breach(
        "Block",
        "no gradient along the stream",
        edits={FIRST_ADD: "x = x.detach() + self.dropout(attended)"},
    ),
    Breach(
        "Block",
        "also drops the mlp's input",
        edits={"self.mlp_norm(x)": "self.dropout(self.mlp_norm(x))"},
    ),
    Breach(
        "Block",
        "drops twice",
        edits={"self.dropout(attended)": "self.dropout(self.dropout(attended))"},
    ),
    Breach(
        "Block",
        "dropout without rescaling",
        edits={"self.dropout(attended)": "attended * (self.dropout(torch.ones_like(x)) > 0)"},
    ),
    Breach(
        "Block",
        "one draw for all rows",
        edits={"self.dropout(attended)": "attended * self.dropout(torch.ones_like(x[0]))"},
    ),
    Breach(
        "Block",
        "one draw for all positions",
        edits={"self.dropout(attended)": "attended * self.dropout(torch.ones_like(x[:, :1]))"},
    ),
    Breach(
        "Block",
        "the same draws in every call",
        edits={SECOND_ADD: f"torch.manual_seed(1)\n        {SECOND_ADD}"},
    ),
    Breach(
        "Block",
        "one draw for both sublayers",
        edits={
            "self.dropout(attended)": "(kept := self.dropout(torch.ones_like(x))) * attended",
            "self.dropout(self.mlp(": "kept * (self.mlp(",
        },
    ),
    Breach(
        "Block",
        "the mlp reads what was dropped",
        edits={
            FIRST_ADD: "x, whole = x + self.dropout(attended), x + attended",
            "mlp_norm(x)": "mlp_norm(whole)",
        },
    ),
    Breach(
        "Block",
        "no dropout on a cache",
        edits={"self.dropout(attended)": "(attended if cache else self.dropout(attended))"},
    ),
    Breach(
        "Block",
        "another epsilon",
        edits={
            "self.mlp_norm(x)": "F.layer_norm(x, x.shape[-1:], self.mlp_norm.weight, self.mlp_norm.bias, 1e-6)"
        },
    ),
    Breach("Block", "always float32", edits={"return x,": "return x.float(),"}),
    Breach("Embeddings", "the past is not checked", edits={"if end >": "if end - past >"}),
    Breach("Embeddings", "another error", edits={"ValueError": "IndexError"}),
    Breach(
        "Embeddings",
        "id 0 is padding",
        edits={
            "self.tokens(token_ids)": "F.embedding(token_ids, self.tokens.weight, padding_idx=0)"
        },
    ),
    Breach(
        "Embeddings",
        "positions copied once",
        edits={
            "self.positions.weight[": "vars(self).setdefault('table', self.positions.weight.clone())["
        },
    ),
    Breach(
        "Embeddings",
        "drops a single feature's axis",
        edits={
            f"self.tokens(token_ids) + {ROWS}": f"(self.tokens(token_ids) + {ROWS}).squeeze(-1)"
        },
    ),
    Breach(
        "Embeddings",
        "no gradient in evaluation",
        edits={ROWS: f"({ROWS} if self.training else {ROWS}.detach())"},
    ),
    Breach("Embeddings", "positions do not learn", edits={ROWS: f"{ROWS}.detach()"}),
    Breach(
        "Embeddings",
        "a context of at most 1,024",
        edits={"end > self.context": "end > min(self.context, 1024)"},
    ),
    Breach(
        "Embeddings",
        "always float32",
        edits={f"self.tokens(token_ids) + {ROWS}": f"(self.tokens(token_ids) + {ROWS}).float()"},
    ),
    Breach(
        "Embeddings",
        "remembers the position",
        edits={
            "end = past +": "past = past or getattr(self, 'end', 0)\n        self.end = end = past +"
        },
    ),
    Breach(
        "GPT", "at most six blocks", edits={"enumerate(self.blocks)": "enumerate(self.blocks[:6])"}
    ),
    Breach(
        "GPT",
        "caches in reverse",
        edits={"return logits, longer_cache": "return logits, longer_cache[::-1]"},
    ),
    Breach(
        "GPT",
        "one token on a cache",
        edits={
            "x = self.embeddings(token_ids,": "x = self.embeddings(token_ids[:, -1:] if cache else token_ids,"
        },
    ),
    Breach(
        "GPT",
        "crops to the context",
        edits={
            "x = self.embeddings(token_ids,": "x = self.embeddings(token_ids[:, -self.config.context :],"
        },
    ),
    Breach(
        "GPT",
        "drops the embeddings",
        edits={
            "self.embeddings(token_ids, past)": "F.dropout(self.embeddings(token_ids, past), self.config.dropout, self.training)"
        },
    ),
    Breach(
        "GPT",
        "no gradient for the embeddings",
        edits={"(token_ids, past)": "(token_ids, past).detach()"},
    ),
    Breach(
        "GPT", "a head copied once", edits={HEAD: f"vars(self).setdefault('head', {HEAD}.clone())"}
    ),
    Breach(
        "GPT", "no gradient on a cache", edits={"block(x, ": "block(x.detach() if cache else x, "}
    ),
    Breach(
        "GPT",
        "a cache means evaluation",
        edits={"past = 0": "self.train(self.training and not cache)\n        past = 0"},
    ),
    Breach("GPT", "always float32", edits={"return logits,": "return logits.float(),"}),
    Breach(
        "GPT", "a tuple of caches", edits={"logits, longer_cache": "logits, tuple(longer_cache)"}
    ),
    Breach(LOSS, "no gradient", edits={FLAT: f"{FLAT}.detach()"}),
    Breach(LOSS, "always float32", edits={FLAT: f"{FLAT}.float()"}),
    Breach(LOSS, "smoothed", edits={TARGETS: f"{TARGETS}, label_smoothing=0.01"}),
    Breach(
        LOSS, "the end of a text is ignored", edits={TARGETS: f"{TARGETS}, ignore_index=50_256"}
    ),
    Breach(
        LOSS,
        "probabilities clamped",
        edits={"F.cross_entropy": "F.nll_loss", FLAT: f"{FLAT}.softmax(-1).clamp(min=1e-30).log()"},
    ),
    Breach(LOSS, "first row only", edits={SHIFTED: "logits[:1, :-1], token_ids[:1, 1:]"}),
    Breach(
        LOSS,
        "modifies the token ids",
        edits={
            "    return F.": "    targets = targets.clone()\n    token_ids[:, 0] = -100\n    return F."
        },
    ),
    Breach("generate", "chooses by exponentials", edits={"].argmax": "].exp().argmax"}),
    Breach("generate", "chooses in half precision", edits={"].argmax": "].half().argmax"}),
    Breach(
        "generate",
        "an empty list is no cache",
        edits={"pieces[-1], cache": f"pieces[-1] if cache else {JOINED}, cache"},
    ),
    Breach(
        "generate",
        "feeds no tokens",
        edits={"for _ in": "cache = model(prompt[:, :0])[1]\n        for _ in"},
    ),
    Breach(
        "generate",
        "first row's token for all",
        edits={CHOICE: f"{CHOICE}[:1].expand(len(prompt), 1)"},
    ),
    Breach(
        "generate",
        "stops at id 0",
        edits={
            f"{CHOICE})": f"{CHOICE})\n            if not pieces[-1].any():\n                break"
        },
    ),
    Breach(
        "generate",
        "stops at GPT-2's end token",
        edits={
            f"{CHOICE})": f"{CHOICE})\n            if (pieces[-1] == 50_256).all():\n                break"
        },
    ),
    Breach(
        "generate",
        "always makes a token",
        edits={"range(max_new_tokens)": "range(max(max_new_tokens, 1))"},
    ),
    Breach(
        "generate", "reads the prompt twice", edits={"for _ in": "model(prompt)\n        for _ in"}
    ),
    Breach(
        "generate",
        "rebuilds the cache at each step",
        edits={CALL: "model(pieces[-1], cache and model(torch.cat(pieces[:-1], 1))[1])"},
    ),
    Breach(
        "generate", "crops the prompt", edits={"pieces[-1], cache": "pieces[-1][:, -512:], cache"}
    ),
    Breach(
        "generate",
        "leaves tracking off",
        edits={"with torch.no_grad():": "torch.set_grad_enabled(False)\n    if True:"},
    ),
    Breach(
        "generate",
        "turns tracking on",
        edits={"return torch.cat": "torch.set_grad_enabled(True)\n    return torch.cat"},
    ),
    Breach(
        "generate",
        "leaves a module in evaluation",
        edits={
            "pieces, cache = ": "if isinstance(model, nn.Module):\n        model.eval()\n    pieces, cache = "
        },
    ),
    Breach(
        "generate",
        "leaves a module in training",
        edits={
            "return torch.cat": "if isinstance(model, nn.Module):\n        model.train()\n    return torch.cat"
        },
    ),
    Breach(
        "generate",
        "a row at a time",
        edits={
            "pieces, cache = ": "if len(prompt) > 1:\n        return torch.cat([generate(model, row[None], max_new_tokens) for row in prompt])\n    pieces, cache = "
        },
    ),
    Breach(COUNT, "a float", edits={TOTAL: f"float({TOTAL})"}),
    Breach(COUNT, "wraps at 32 bits", edits={TOTAL: f"({TOTAL}) % 2**32"}),
    Breach(
        COUNT,
        "asks a module",
        edits={"2 * width": "sum(p.numel() for p in nn.LayerNorm(width).parameters())"},
    ),
]

# Known mistakes, written in other styles.
BREACHES += [
    Breach(
        MASK,
        "a triangle from the corner",
        like="ignores the past",
        rewrite="""
        def cache_mask(new, past):
            return torch.tensor([[j <= i for j in range(past + new)] for i in range(new)])
        """,
    ),
    Breach(
        ATTENTION,
        "einsum with a triangle from the corner",
        like="a cached query sees only the first key",
        edits=forward("""
            q, k, v = self.qkv_proj(x).unflatten(2, (3, self.num_heads, -1)).transpose(1, 3).unbind(2)
            if cache:
                k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
            scores = torch.einsum("bhid,bhjd->bhij", q, k) * q.size(3) ** -0.5
            scores = scores.masked_fill(torch.ones_like(scores).tril() == 0, -1e9)
            mixed = torch.einsum("bhij,bhjd->bihd", scores.softmax(3), v)
            return self.out_proj(mixed.flatten(2)), (k, v)
            """),
    ),
    Breach(
        ATTENTION,
        "head by head, with the weights cut to a triangle",
        like="mask after the softmax",
        edits=forward("""
            q, k, v = (torch.stack(t.chunk(self.num_heads, 2), 1) for t in self.qkv_proj(x).chunk(3, 2))
            if cache:
                k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
            heads = []
            for h in range(self.num_heads):
                weights = torch.softmax(q[:, h] @ k[:, h].mT / q.size(3) ** 0.5, 2)
                heads.append(weights.tril(k.size(2) - q.size(2)) @ v[:, h])
            return self.out_proj(torch.cat(heads, 2)), (k, v)
            """),
    ),
    Breach(
        "Block",
        "one name for the stream and its norm",
        like="the stream is normalised",
        edits=forward("""
            x = self.attention_norm(x)
            update, cache = self.attention(x, cache=cache)
            x = self.mlp_norm(self.dropout(update) + x)
            return self.dropout(self.mlp(x)) + x, cache
            """),
    ),
    Breach(
        "Block",
        "dropout by hand, in either mode",
        like="dropout in evaluation",
        edits=forward("""
            kept = F.dropout(x.new_ones(2, *x.shape), self.dropout.p)
            update, cache = self.attention(self.attention_norm(x), cache)
            middle = x + kept[0] * update
            return middle + kept[1] * self.mlp(self.mlp_norm(middle)), cache
            """),
    ),
    Breach(
        "Embeddings",
        "a range from the past to the length",
        like="positions end too soon",
        edits=forward("""
            if past + token_ids.size(1) > self.context:
                raise ValueError
            places = torch.arange(past, token_ids.size(1))
            return self.positions(places)[None] + self.tokens.weight[token_ids]
            """),
    ),
    Breach(
        "GPT",
        "a linear layer made on the way",
        like="a new head in every call",
        edits=forward("""
            kept = list(cache or [None] * len(self.blocks))
            x = self.embeddings(token_ids, cache[0][0].size(-2) if cache else 0)
            for n, block in enumerate(self.blocks):
                x, kept[n] = block(x, kept[n])
            return nn.Linear(x.size(2), self.config.vocab_size)(self.final_norm(x)), kept
            """),
    ),
    Breach(
        "GPT",
        "the list updated entry by entry",
        like="modifies the list",
        edits=forward("""
            x = self.embeddings(token_ids, cache[0][0].size(-2) if cache else 0)
            cache = cache or [None] * len(self.blocks)
            for n, block in enumerate(self.blocks):
                x, cache[n] = block(x, cache[n])
            return F.linear(self.final_norm(x), self.embeddings.tokens.weight), cache
            """),
    ),
    Breach(
        LOSS,
        "a loop over every position's own token",
        like="no shift",
        rewrite="""
        def next_token_loss(logits, token_ids):
            pairs = zip(logits.flatten(0, 1), token_ids.flatten())
            return torch.stack([scores.logsumexp(0) - scores[token] for scores, token in pairs]).mean()
        """,
    ),
    Breach(
        LOSS,
        "exponentials by hand",
        like="logarithm of a softmax",
        rewrite="""
        def next_token_loss(logits, token_ids):
            chances = logits.exp() / logits.exp().sum(2, keepdim=True)
            return -chances[:, :-1].gather(2, token_ids[:, 1:, None]).log().mean()
        """,
    ),
    Breach(
        "generate",
        "one growing tensor",
        like="whole text on top of the cache",
        rewrite="""
        @torch.no_grad()
        def generate(model, prompt, max_new_tokens):
            text, cache = prompt, None
            while text.size(1) < prompt.size(1) + max_new_tokens:
                logits, cache = model(text, cache=cache)
                text = torch.hstack([text, logits[:, -1].topk(1).indices])
            return text
        """,
    ),
    Breach(
        "generate",
        "a first call for the cache alone",
        like="prompt's last token fed twice",
        rewrite="""
        @torch.inference_mode()
        def generate(model, prompt, max_new_tokens):
            columns, (_, cache) = list(prompt.T), model(prompt)
            for _ in range(max_new_tokens):
                logits, cache = model(columns[-1][:, None], cache)
                columns.append(logits[:, 0].argmax(1))
            return torch.stack(columns, 1)
        """,
    ),
    Breach(
        COUNT,
        "twelve squares and the norms",
        like="no biases",
        rewrite="""
        def count_parameters(config):
            d = config.d_model
            return d * (config.vocab_size + config.context + 2 + config.num_blocks * (12 * d + 4))
        """,
    ),
]

EQUIVALENT = {
    "GPT: cache[0] -> cache[-1]": "Every block has cached the same number of tokens.",
    "GPT: cache[0][0] -> cache[0][-1]": "There are as many values as keys.",
    "GPT: cache[0][0] -> cache[0][1]": "There are as many values as keys.",
}
