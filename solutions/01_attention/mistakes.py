"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

ATTENTION = "scaled_dot_product_attention"
LAYER = "MultiHeadAttention"
POSITIONS = "sinusoidal_positions"

SCALE = " / math.sqrt(d_key)"
FILL = "scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)"
LOWEST = "torch.finfo(scores.dtype).min"
SOFTMAX = "scores.softmax(dim=-1)"
ZERO = "weights = weights.masked_fill(~mask, 0.0)"
RESULT = "return weights @ value, weights"
ATTEND = "attended, weights = scaled_dot_product_attention(queries, keys, values, mask)"
INTERLEAVE = "torch.where(columns % 2 == 0, angles.sin(), angles.cos())"


def own_attention(weights: str) -> dict[str, str]:
    """Edits for a layer that attends by itself, and turns masked scores into these weights."""
    return {
        ATTEND: f"""scores = queries @ keys.mT / math.sqrt(keys.shape[-1])
        mask = torch.tensor(True) if mask is None else mask
        weights = {weights}
        attended = weights @ values"""
    }


MISTAKES = [
    Mistake(
        "padding_mask",
        "inverted",
        "Your mask is True on the padding. In this course, True means 'may attend'.",
        edits={"!=": "=="},
    ),
    Mistake(
        "padding_mask",
        "no broadcast axes",
        "The right tokens are marked, but the mask has no axes for the heads and the queries, so it cannot broadcast over them.",
        edits={"is_real[:, None, None, :]": "is_real"},
    ),
    Mistake(
        "padding_mask",
        "one broadcast axis",
        "Your mask has one axis of size 1. The weights have two between the batch and the keys: heads and queries.",
        edits={"None, None": "None"},
    ),
    Mistake(
        "padding_mask",
        "masks the queries",
        "Your tokens lie along the query axis. Padding must be hidden from every query: which axis holds the keys?",
        edits={"None, None, :": "None, :, None"},
    ),
    Mistake(
        "padding_mask",
        "not boolean",
        "Your mask holds the numbers 0 and 1. It needs True and False, or inverting it later goes wrong.",
        edits={"None, :]": "None, :].float()"},
    ),
    Mistake(
        "padding_mask",
        "pad id assumed to be 0",
        "You treat id 0 as the padding whatever pad_id is. For many tokenizers 0 is a real token.",
        edits={"!= pad_id": "!= 0"},
        telltale="padded_anywhere",
    ),
    Mistake(
        "padding_mask",
        "stops at the first pad",
        "Everything after the first pad is masked. Padding may come first, or in the middle, with real tokens after it.",
        edits={"token_ids != pad_id": "(token_ids == pad_id).cumsum(-1) == 0"},
        telltale="padded_anywhere",
    ),
    Mistake(
        "padding_mask",
        "padding assumed at the end",
        "You allow the right number of tokens, but always the first ones. Padding may be anywhere in a row.",
        edits={"token_ids != pad_id": "(token_ids != pad_id).sort(descending=True).values"},
        telltale="padded_anywhere",
    ),
    Mistake(
        "padding_mask",
        "ids below the pad id are padding",
        "You also mask the ids that are smaller than pad_id. Ids are only names: their order means nothing.",
        edits={"!= pad_id": "> pad_id"},
        telltale="padded_anywhere",
    ),
    Mistake(
        "causal_mask",
        "inverted",
        "Your mask marks the future: it is True where attention is forbidden. Here True means 'may attend'.",
        edits={".tril()": ".triu(1)"},
    ),
    Mistake(
        "causal_mask",
        "transposed",
        "Your positions see themselves and the future. Rows are queries and columns are keys: which columns lie in row i's past?",
        edits={".tril()": ".triu()"},
    ),
    Mistake(
        "causal_mask",
        "no diagonal",
        "Your positions cannot see themselves, so the first has nothing at all to attend to.",
        edits={".tril()": ".tril(-1)"},
    ),
    Mistake(
        "causal_mask",
        "one step ahead",
        "Each position sees the next one too, which is the very token it must predict.",
        edits={".tril()": ".tril(1)"},
    ),
    Mistake(
        "causal_mask",
        "not boolean",
        "The pattern is right, but it is made of the numbers 0 and 1. A mask holds True and False.",
        edits={", dtype=torch.bool": ""},
    ),
    Mistake(
        ATTENTION,
        "no scale",
        "Your scores are not scaled. Dot products grow with the width of the keys, and the softmax then puts nearly all the weight on one of them.",
        edits={SCALE: ""},
    ),
    Mistake(
        ATTENTION,
        "scaled by the width",
        "You divide the scores by the keys' width itself. That is the variance of a dot product; what is its standard deviation?",
        edits={SCALE: " / d_key"},
    ),
    Mistake(
        ATTENTION,
        "multiplied by the scale",
        "Your scale makes the scores larger. It is there to shrink them.",
        edits={SCALE: " * math.sqrt(d_key)"},
    ),
    Mistake(
        ATTENTION,
        "scaled by the number of keys",
        "Your scale depends on how many keys there are. It should depend on how many terms one dot product sums.",
        edits={"key.shape[-1]": "key.shape[-2]"},
    ),
    Mistake(
        ATTENTION,
        "scaled by the number of queries",
        "Your scale depends on how many queries there are. It should depend on how many terms one dot product sums.",
        edits={"key.shape[-1]": "query.shape[-2]"},
    ),
    Mistake(
        ATTENTION,
        "scaled after the softmax",
        "You scale the weights, so they no longer sum to 1. The scale belongs to the scores.",
        edits={SCALE: "", SOFTMAX: f"{SOFTMAX} / math.sqrt(d_key)"},
    ),
    Mistake(
        ATTENTION,
        "softmax over the queries",
        "Your weights sum to 1 down each column. Which axis holds the keys?",
        edits={"dim=-1": "dim=-2"},
    ),
    Mistake(
        ATTENTION,
        "softmax over the batch",
        "Your weights sum to 1 across the batch, so one sentence affects another. Which axis holds the keys?",
        edits={"dim=-1": "dim=0"},
    ),
    Mistake(
        ATTENTION,
        "no softmax",
        "You weight the values by the raw scores. Weights must be positive and sum to 1.",
        edits={SOFTMAX: "scores"},
    ),
    Mistake(
        ATTENTION,
        "returns the scores",
        "Your output is right, but the second result holds the scores from before the softmax, not the weights.",
        edits={RESULT: "return weights @ value, scores"},
    ),
    Mistake(
        ATTENTION,
        "results swapped",
        "Both results are right, but they are in the wrong order.",
        edits={RESULT: "return weights, weights @ value"},
    ),
    Mistake(
        ATTENTION,
        "output alone",
        "Your output is right, but it comes alone. The weights are wanted too.",
        edits={RESULT: "return weights @ value"},
    ),
    Mistake(
        ATTENTION,
        "averages the keys",
        "Your output is an average of the keys. Keys only decide the weights; what is averaged?",
        edits={"weights @ value,": "weights @ key,"},
    ),
    Mistake(
        ATTENTION,
        "queries and keys swapped",
        "Your scores have a row for each key and a column for each query. It should be the other way round.",
        edits={"query @ key.transpose": "key @ query.transpose"},
        telltale="square",
    ),
    Mistake(
        ATTENTION,
        "scaled by the values' width",
        "Your scale uses the width of the values. The values take no part in the scores.",
        edits={"key.shape[-1]": "value.shape[-1]"},
        telltale="narrow_values",
    ),
    Mistake(
        ATTENTION,
        "two dimensions only",
        "It works for plain matrices, but raises an error when there is a leading dimension. What do your transpose and your products do with a third axis?",
        edits={"key.transpose(-2, -1)": "key.t()"},
        telltale="one_sequence_and_two",
    ),
    Mistake(
        ATTENTION,
        "mask inverted",
        "Your queries attend to exactly the keys that the mask forbids. True means 'may attend'.",
        edits={FILL: f"mask = ~mask\n        {FILL}"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "mask after the softmax",
        "Masked keys take their share of the softmax and only then are set to 0, so the remaining weights sum to less than 1.",
        edits={FILL: "pass"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "mask has no effect",
        "The mask has no effect. If you do apply it, is the result kept? Most tensor methods return a new tensor and leave the old one as it was.",
        edits={FILL: FILL.removeprefix("scores = "), ZERO: "pass"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "masked scores set to zero",
        "Masked scores become 0, or nearly 0, but a score of 0 still gets weight: its exponential is 1.",
        edits={LOWEST: "0.0", ZERO: "pass"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "mask added as a number",
        "The mask is added to the scores as 0s and 1s, which only nudges them. A masked key must get no weight at all.",
        edits={FILL: "scores = scores + mask", ZERO: "pass"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "masked scores and weights set to zero",
        "Masked scores become 0, or nearly 0, so they still take a share of the softmax. Removing that share afterwards leaves weights that sum to less than 1.",
        edits={LOWEST: "0.0"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "masked scores made large",
        "The forbidden keys share all the weight evenly. Which scores does a softmax favour?",
        edits={LOWEST: "1e9", ZERO: "pass"},
        telltale="masked",
    ),
    Mistake(
        ATTENTION,
        "NaN with any mask",
        "With a mask, even queries that have allowed keys get NaN. Follow your infinities: 0 times infinity is NaN, and so is a softmax over plus infinity.",
        edits={FILL: "scores = scores + ~mask * -math.inf"},
        telltale="ruined_by_a_mask",
    ),
    Mistake(
        ATTENTION,
        "no weight with any mask",
        "With a mask, even the allowed keys get a weight of 0. Look at the scores that enter the softmax: which keys have the low ones, and is any NaN?",
        edits={FILL: FILL.replace("~", "")},
        telltale="ruined_by_a_mask",
    ),
    Mistake(
        ATTENTION,
        "a tensor as a condition",
        "With a mask, you use a tensor of many values where Python needs a single True or False. Do you mean to ask whether there is a mask, or about each of its entries?",
        edits={"if mask is not None:\n        # The lowest": "if mask:\n        # The lowest"},
        telltale="ruined_by_a_mask",
    ),
    Mistake(
        ATTENTION,
        "NaN for a query with no key",
        "A query with no allowed key gets NaN: its softmax divides 0 by 0. The docstring says what it should get.",
        edits={LOWEST: "-math.inf", ZERO: "pass"},
        telltale="one_query_sees_nothing",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "even weights for a query with no key",
        "A query with no allowed key spreads its weight evenly over the forbidden ones: its scores are all equally low, and the softmax sees only differences.",
        edits={ZERO: "pass"},
        telltale="one_query_sees_nothing",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "NaN in the gradients",
        "For a query with no allowed key your output is right, but the gradients are NaN. Replacing a NaN afterwards does not remove it from the backward pass.",
        edits={
            FILL: "scores = scores + torch.zeros_like(scores).masked_fill(~mask, -math.inf)",
            ZERO: "weights = weights.nan_to_num()",
        },
        telltale="health",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "changed in place",
        "The backward pass raises an error. It needs some of your intermediate tensors, the softmax's result among them, so these must not be changed in place.",
        edits={ZERO: "weights.masked_fill_(~mask, 0.0)"},
        telltale="health",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "softmax overflows",
        "Large scores give NaN: their exponentials overflow. The softmax is unchanged when the same number is taken from a whole row.",
        edits={SOFTMAX: "scores.exp() / scores.exp().sum(-1, keepdim=True).clamp(min=1e-30)"},
        telltale="health",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "three dimensions only",
        "It works with one leading dimension, but not with two. Count axes from the end, and use a product that takes any leading dimensions.",
        edits={"query @ key.transpose(-2, -1)": "torch.bmm(query, key.transpose(1, 2))"},
        telltale="health",
    ),
    Mistake(
        ATTENTION,
        "fill not low enough",
        "When the allowed scores are very low, the masked keys compete with them. Your stand-in for minus infinity is within the range of real scores.",
        edits={LOWEST: "-9_000.0"},
        telltale="very_low_scores",
        edge_case=True,
    ),
    Mistake(
        ATTENTION,
        "masked keys drown the others",
        "A masked key with a high score drives the allowed keys' weights down to 0, and no later step can bring them back. Its score must have no part in the softmax.",
        edits={
            FILL: "pass",
            ZERO: f"{ZERO}\n        weights = weights / weights.sum(-1, keepdim=True).clamp(min=1e-30)",
        },
        telltale="very_low_scores",
        edge_case=True,
    ),
    Mistake(
        "split_heads",
        "reshape alone",
        "Your heads hold neighbouring tokens, not slices of one token's features. A reshape never moves a number, and here some must move.",
        edits={"length, num_heads,": "num_heads, length,", ".transpose(1, 2)": ""},
    ),
    Mistake(
        "split_heads",
        "heads after length",
        "The slices are right, but the head axis comes after the length. Attention works on the last two axes, so these must be length and features.",
        edits={".transpose(1, 2)": ""},
    ),
    Mistake(
        "split_heads",
        "features dealt like cards",
        "Head 0 gets features 0, num_heads, 2·num_heads and so on. It should get one unbroken slice: which of the two new axes changes fastest?",
        edits={
            "num_heads, d_model // num_heads": "d_model // num_heads, num_heads",
            "transpose(1, 2)": "permute(0, 3, 1, 2)",
        },
    ),
    Mistake(
        "split_heads",
        "heads and width swapped",
        "You make d_head heads of num_heads features each. The two sizes have changed places.",
        edits={"num_heads, d_model // num_heads": "d_model // num_heads, num_heads"},
    ),
    Mistake(
        "merge_heads",
        "reshape alone",
        "Each of your tokens is made of several tokens from one head. A reshape never moves a number: the heads must first stand next to the features.",
        edits={"x.transpose(1, 2)": "x"},
    ),
    Mistake(
        "merge_heads",
        "heads interleaved",
        "Each token has the right numbers, but the heads' features are interleaved. All of head 0 should come first.",
        edits={"x.transpose(1, 2)": "x.permute(0, 2, 3, 1)"},
    ),
    Mistake(
        "merge_heads",
        "heads not joined",
        "The axes are in the right order, but the heads and their features are still two axes.",
        edits={".reshape(batch, length, heads * d_head)": ""},
    ),
    Mistake(
        "merge_heads",
        "heads averaged",
        "You average the heads. Each holds different features of the token, and all of them must be kept.",
        edits={"by_token.reshape(batch, length, heads * d_head)": "by_token.mean(2)"},
    ),
    Mistake(
        "merge_heads",
        "view of scattered memory",
        "It works for one memory layout and fails for another. A view needs the numbers to lie in order, and after two axes change places they may not.",
        edits={".reshape(": ".view("},
        telltale="two_layouts",
    ),
    Mistake(
        LAYER,
        "scaled by the model's width",
        "Your scores are scaled by the model's width. Each dot product runs over one head's features only.",
        edits={"attention(queries,": "attention(queries / math.sqrt(self.num_heads),"},
    ),
    Mistake(
        LAYER,
        "scaled twice",
        "Your scores are scaled twice. The attention function already does it.",
        edits={"attention(queries,": "attention(queries / math.sqrt(queries.shape[-1]),"},
    ),
    Mistake(
        LAYER,
        "no scale",
        "The scores inside your heads are not scaled.",
        edits={"attention(queries,": "attention(queries * math.sqrt(queries.shape[-1]),"},
    ),
    Mistake(
        LAYER,
        "no output projection",
        "The merged heads are returned as they are. Nothing has yet mixed what the different heads found.",
        edits={"self.out_proj(merge_heads(attended))": "merge_heads(attended)"},
    ),
    Mistake(
        LAYER,
        "no input projections",
        "Your heads attend over the raw inputs. Query, key and value each have a projection to pass through first.",
        edits={
            "self.q_proj(query)": "query",
            "self.k_proj(key)": "key",
            "self.v_proj(value)": "value",
        },
    ),
    Mistake(
        LAYER,
        "one projection for all",
        "Query, key and value all pass through the same projection. Each has its own.",
        edits={"self.k_proj(key)": "self.q_proj(key)", "self.v_proj(value)": "self.q_proj(value)"},
    ),
    Mistake(
        LAYER,
        "values through the key projection",
        "Your weights are right, but the values pass through the keys' projection.",
        edits={"self.v_proj(value)": "self.k_proj(value)"},
    ),
    Mistake(
        LAYER,
        "self-attention only",
        "Your keys and values are made from the query input. That is right only for self-attention.",
        edits={"k_proj(key)": "k_proj(query)", "v_proj(value)": "v_proj(query)"},
    ),
    Mistake(
        LAYER,
        "values from the key input",
        "Your values are made from the key input. The two are often the same tensor, but not always.",
        edits={"v_proj(value)": "v_proj(key)"},
    ),
    Mistake(
        LAYER,
        "keys and values swapped",
        "Keys and values have changed places: your queries are matched against the values.",
        edits={"(queries, keys, values, mask)": "(queries, values, keys, mask)"},
    ),
    Mistake(
        LAYER,
        "weights averaged",
        "Your output is right, but the weights are averaged over the heads. Each head's own are wanted.",
        edits={"attended)), weights": "attended)), weights.mean(1)"},
    ),
    Mistake(
        LAYER,
        "merged by a reshape",
        "Your weights are right, but the heads are merged by a reshape alone, which mixes different tokens.",
        edits={"merge_heads(attended)": "attended.reshape(query.shape)"},
    ),
    Mistake(
        LAYER,
        "residual added",
        "You add the input to the output. The residual connection belongs to the layer around this one.",
        edits={"return self.out_proj": "return query + self.out_proj"},
    ),
    Mistake(
        LAYER,
        "one big head",
        "You attend once over all the features. Each head should attend separately, on its own slice.",
        edits={
            "(query), self.num_heads": "(query), 1",
            "(key), self.num_heads": "(key), 1",
            "(value), self.num_heads": "(value), 1",
        },
        telltale="output_alone",
    ),
    Mistake(
        LAYER,
        "mask not passed on",
        "The mask has no effect. Does it reach the attention?",
        edits={"values, mask)": "values)"},
        telltale="masked_heads",
    ),
    Mistake(
        LAYER,
        "mask inverted",
        "Your heads attend to exactly the keys that the mask forbids. True means 'may attend'.",
        edits={"values, mask)": "values, None if mask is None else ~mask)"},
        telltale="masked_heads",
    ),
    Mistake(
        LAYER,
        "an axis added to the mask",
        "You add an axis to the mask, so its first axis lines up with the batch when it should not. The mask already broadcasts to the weights as it is.",
        edits={"values, mask)": "values, None if mask is None else mask.unsqueeze(1))"},
        telltale="as_many_heads_as_sequences",
    ),
    Mistake(
        LAYER,
        "one length for all",
        "It works with as many keys as queries, but raises an error with more. The two sequences each have their own length.",
        edits={"self.k_proj(key)": "self.k_proj(key).view(query.shape)"},
        telltale="more_keys_than_queries",
    ),
    Mistake(
        LAYER,
        "weights for a query with no key",
        "In your heads, a query with no allowed key does not get zero weights. Each head must attend exactly as scaled_dot_product_attention does.",
        edits=own_attention("scores.masked_fill(~mask, -1e9).softmax(-1)"),
        telltale="heads_see_nothing",
        edge_case=True,
    ),
    Mistake(
        POSITIONS,
        "concatenated",
        "All your sines come first and all the cosines after them. They should alternate, column by column.",
        edits={INTERLEAVE: "torch.cat([angles[:, 0::2].sin(), angles[:, 1::2].cos()], dim=1)"},
    ),
    Mistake(
        POSITIONS,
        "sine and cosine swapped",
        "Your even columns hold cosines and the odd ones sines.",
        edits={"% 2 == 0": "% 2 == 1"},
    ),
    Mistake(
        POSITIONS,
        "an angle for every column",
        "Each of your columns has its own frequency. A sine and the cosine next to it share one angle.",
        edits={"columns - columns % 2": "columns"},
    ),
    Mistake(
        POSITIONS,
        "exponent doubled",
        "Your frequencies fall twice as fast as they should. In the formula, 2i is already the column's index.",
        edits={"(pair_starts /": "(2 * pair_starts /"},
    ),
    Mistake(
        POSITIONS,
        "i read as the column",
        "You take i to be the column's index. It counts pairs of columns, and both columns of a pair share one angle.",
        edits={"columns - columns % 2": "2 * columns"},
    ),
    Mistake(
        POSITIONS,
        "exponent rounded down",
        "All your columns turn at the same speed, as if the exponent were always 0. It is a fraction: is it being rounded?",
        edits={"pair_starts / d_model": "pair_starts // d_model"},
    ),
    Mistake(
        POSITIONS,
        "a base of 1,000",
        "Your frequencies fall too slowly. Count the zeros in the base.",
        edits={"10_000": "1_000"},
    ),
    Mistake(
        POSITIONS,
        "rows alternate",
        "Your sines and cosines alternate from one position to the next. They should alternate from column to column.",
        edits={"columns % 2 == 0": "positions % 2 == 0"},
    ),
    Mistake(
        POSITIONS,
        "exponent halved",
        "Your frequencies fall half as fast as they should. The exponent counts columns, not pairs of columns.",
        edits={"columns - columns % 2": "columns // 2"},
    ),
    Mistake(
        POSITIONS,
        "frequencies rise",
        "Your later columns turn faster. They should turn more and more slowly.",
        edits={"positions / 10_000": "positions * 10_000"},
    ),
    Mistake(
        POSITIONS,
        "positions from 1",
        "Your first row encodes position 1. Positions count from 0.",
        edits={"arange(length)": "arange(1, length + 1)"},
    ),
    Mistake(
        POSITIONS,
        "float64",
        "The values are right, but the table is float64, which NumPy also gives. Adding it to float32 embeddings would change their dtype.",
        edits={INTERLEAVE: f"{INTERLEAVE}.double()"},
    ),
    Mistake(
        POSITIONS,
        "crash on an odd width",
        "Even widths work, but an odd one raises an error. It has one more sine column than it has cosine columns.",
        edits={
            f"return {INTERLEAVE}": "table = torch.zeros(length, d_model)\n"
            "    table[:, 0::2], table[:, 1::2] = angles[:, 0::2].sin(), angles[:, 0::2].cos()\n"
            "    return table"
        },
        telltale="odd_width",
        edge_case=True,
    ),
    Mistake(
        POSITIONS,
        "odd width rounded down",
        "For an odd width your table is a column short. The last sine has no cosine beside it, but it still counts.",
        edits={"arange(d_model)": "arange(d_model // 2 * 2)"},
        telltale="odd_width",
        edge_case=True,
    ),
    Mistake(
        POSITIONS,
        "odd width rounded up",
        "For an odd width your table has a column too many. The last sine has no cosine beside it.",
        edits={"arange(d_model)": "arange(d_model + d_model % 2)"},
        telltale="odd_width",
        edge_case=True,
    ),
    Mistake(
        POSITIONS,
        "last column left empty",
        "For an odd width your last column is all zeros. It belongs to no pair, but it still holds a sine.",
        edits={INTERLEAVE: f"{INTERLEAVE} * (columns < d_model // 2 * 2)"},
        telltale="odd_table",
        edge_case=True,
    ),
]

BREACHES = [
    Breach("padding_mask", "no negative pad id", edits={"!= pad_id": "!= max(pad_id, 0)"}),
    Breach("padding_mask", "ids as floats", edits={"token_ids !=": "token_ids.float() !="}),
    Breach(
        "padding_mask",
        "a row of padding is all real",
        edits={"    return": "    is_real[~is_real.any(1)] = True\n    return"},
    ),
    Breach(
        "padding_mask",
        "id 0 is padding too",
        edits={"token_ids != pad_id": "(token_ids != pad_id) & (token_ids != 0)"},
    ),
    Breach("padding_mask", "pad id 0 means no padding", edits={"!= pad_id": "!= (pad_id or -1)"}),
    Breach(
        "padding_mask",
        "first row for all",
        edits={"token_ids != pad_id": "(token_ids[:1] != pad_id).expand_as(token_ids)"},
    ),
    Breach(
        "padding_mask",
        "first token always real",
        edits={"    return": "    is_real[:, 0] = True\n    return"},
    ),
    Breach(
        "padding_mask",
        "squeezes one sequence",
        edits={"token_ids != pad_id": "token_ids.squeeze() != pad_id"},
    ),
    Breach(
        "padding_mask",
        "modifies the ids",
        edits={"token_ids != pad_id": "token_ids.sub_(pad_id) != 0"},
    ),
    Breach("causal_mask", "a window of 512", edits={".tril()": ".tril().triu(-512)"}),
    Breach("causal_mask", "squeezes length 1", edits={".tril()": ".tril().squeeze()"}),
    Breach(
        ATTENTION,
        "first item's mask for all",
        edits={FILL: f"mask = mask[:1] if mask.dim() > 2 else mask\n        {FILL}"},
    ),
    Breach(
        ATTENTION,
        "first head's mask for all",
        edits={FILL: f"mask = mask[:, :1] if mask.dim() == 4 else mask\n        {FILL}"},
    ),
    Breach(
        ATTENTION,
        "mask aligned from the left",
        edits={
            FILL: f"mask = mask[:, None] if (mask.dim(), scores.dim()) == (3, 4) else mask\n        {FILL}"
        },
    ),
    Breach(
        ATTENTION,
        "two axes read as padding",
        edits={
            FILL: f"mask = mask[:, None, None] if key.dim() == 4 and mask.shape == key.shape[::2] else mask\n        {FILL}"
        },
    ),
    Breach(
        ATTENTION,
        "ignores a mask that allows nothing",
        edits={
            "d_key = key": "mask = mask if mask is not None and mask.any() else None\n    d_key = key"
        },
    ),
    Breach(
        ATTENTION,
        "no mask for a single query",
        edits={"d_key = key": "mask = mask if query.shape[-2] > 1 else None\n    d_key = key"},
    ),
    Breach(
        ATTENTION,
        "no mask for a single key",
        edits={"d_key = key": "mask = mask if key.shape[-2] > 1 else None\n    d_key = key"},
    ),
    Breach(
        ATTENTION, "contiguous input only", edits={"query @": "query.view(-1).view_as(query) @"}
    ),
    Breach(
        ATTENTION, "tiny weights dropped", edits={"~mask, 0.0": "~mask | (weights < 1e-9), 0.0"}
    ),
    Breach(ATTENTION, "a float32 mask", edits={ZERO: "weights = weights * mask.float()"}),
    Breach(ATTENTION, "fill of -10,000", edits={LOWEST: "-1e4"}, like="fill not low enough"),
    Breach(ATTENTION, "mask subtracts 10,000", edits={FILL: "scores = scores - 1e4 * ~mask"}),
    Breach(
        ATTENTION, "scores clamped", edits={SCALE: f"{SCALE}\n    scores = scores.clamp(-80, 80)"}
    ),
    Breach(
        ATTENTION,
        "one maximum for all rows",
        edits={
            SOFTMAX: "(e := (scores - scores.max()).exp()) / e.sum(-1, keepdim=True).clamp(min=1e-30)"
        },
    ),
    Breach(
        ATTENTION,
        "zero scores are masked",
        edits={FILL: f"scores = (scores * mask).masked_fill(scores * mask == 0, {LOWEST})"},
    ),
    Breach(ATTENTION, "masked weights nearly zero", edits={"~mask, 0.0": "~mask, 1e-12"}),
    Breach(ATTENTION, "no gradient for the key", edits={"key.transpose": "key.detach().transpose"}),
    Breach(
        ATTENTION,
        "no gradient for the value",
        edits={"weights @ value,": "weights @ value.detach(),"},
    ),
    Breach(
        ATTENTION,
        "no gradient through the weights",
        edits={"weights @ value,": "weights.detach() @ value,"},
    ),
    Breach(
        ATTENTION,
        "always float32",
        edits={RESULT: "return (weights @ value).float(), weights.float()"},
    ),
    Breach(
        ATTENTION,
        "squeezes the output",
        edits={"weights @ value,": "(weights @ value).squeeze(-2),"},
    ),
    Breach(
        ATTENTION,
        "modifies the mask",
        edits={
            RESULT: f"if mask is not None and not query.requires_grad:\n        mask.logical_not_()\n    {RESULT}"
        },
    ),
    Breach(
        ATTENTION,
        "modifies the key when there is no mask",
        edits={
            RESULT: f"if mask is None and not key.requires_grad:\n        key.neg_()\n    {RESULT}"
        },
    ),
    Breach(
        ATTENTION,
        "scales the query in place",
        edits={
            "query @": "(query / d_key**0.5 if query.requires_grad else query.div_(d_key**0.5)) @",
            SCALE: "",
        },
    ),
    Breach(
        ATTENTION, "scale capped at a width of 64", edits={SCALE: " / math.sqrt(min(d_key, 64))"}
    ),
    Breach(
        ATTENTION,
        "causal when square",
        edits={
            "d_key = key": "if mask is None and query.shape == key.shape:\n        mask = causal_mask(key.shape[-2])\n    d_key = key"
        },
    ),
    Breach(
        ATTENTION,
        "torch's own attention",
        edits={
            "weights @ value,": "nn.functional.scaled_dot_product_attention(query, key, value, mask),"
        },
    ),
    Breach(
        "split_heads", "no gradient", edits={"by_token.transpose": "by_token.detach().transpose"}
    ),
    Breach(
        "split_heads", "always float32", edits={"by_token.transpose": "by_token.float().transpose"}
    ),
    Breach("split_heads", "contiguous input only", edits={"x.reshape": "x.view(-1).view"}),
    Breach(
        "split_heads",
        "drops a batch of one",
        edits={"transpose(1, 2)": "transpose(1, 2).squeeze(0)"},
    ),
    Breach("merge_heads", "no gradient", edits={"x.transpose": "x.detach().transpose"}),
    Breach("merge_heads", "always float32", edits={"x.transpose": "x.float().transpose"}),
    Breach(
        "merge_heads",
        "transposes in place",
        edits={"x.transpose(1, 2)": "x.transpose(1, 2) if x.requires_grad else x.transpose_(1, 2)"},
    ),
    Breach(
        LAYER,
        "first head's weights for all",
        edits={"attended)), weights": "attended)), weights[:, :1].expand_as(weights)"},
    ),
    Breach(
        LAYER,
        "first head's mask for all",
        edits={
            "values, mask)": "values, mask[:, :1] if mask is not None and mask.dim() == 4 else mask)"
        },
    ),
    Breach(
        LAYER,
        "three axes read as a batch",
        edits={
            "values, mask)": "values, mask[:, None] if mask is not None and mask.dim() == 3 else mask)"
        },
        like="an axis added to the mask",
    ),
    Breach(
        LAYER,
        "two axes read as padding",
        edits={
            "values, mask)": "values, mask[:, None, None] if mask is not None and mask.shape == key.shape[:2] else mask)"
        },
    ),
    Breach(
        LAYER,
        "self-attention when query is key",
        edits={"v_proj(value)": "v_proj(query if query is key else value)"},
    ),
    Breach(
        LAYER,
        "fill of -10,000",
        edits=own_attention("scores.masked_fill(~mask, -1e4).softmax(-1) * mask"),
    ),
    Breach(
        LAYER,
        "softmax overflows",
        edits=own_attention("nn.functional.normalize(scores.exp() * mask, p=1, dim=-1)"),
    ),
    Breach(
        LAYER,
        "a float32 mask",
        edits=own_attention("scores.masked_fill(~mask, -1e9).softmax(-1) * mask.float()"),
    ),
    Breach(
        LAYER,
        "no gradient in evaluation",
        edits={
            "merge_heads(attended)": "merge_heads(attended if self.training else attended.detach())"
        },
    ),
    Breach(
        LAYER,
        "no mask in evaluation",
        edits={"values, mask)": "values, mask if self.training else None)"},
    ),
    Breach(
        LAYER,
        "ignores a mask that allows nothing",
        edits={"values, mask)": "values, mask if mask is not None and mask.any() else None)"},
    ),
    Breach(
        LAYER,
        "remembers a projection",
        edits={
            "self.q_proj(query)": "query @ vars(self).setdefault('kept', self.q_proj.weight.T.clone()) + self.q_proj.bias"
        },
    ),
    Breach(
        LAYER,
        "no bias in the output",
        edits={
            "self.out_proj(merge_heads(attended))": "merge_heads(attended) @ self.out_proj.weight.T"
        },
    ),
    Breach(
        LAYER, "no gradient for the keys", edits={"self.k_proj(key)": "self.k_proj(key).detach()"}
    ),
    Breach(
        LAYER,
        "dropout in training",
        edits={
            "merge_heads(attended)": "nn.functional.dropout(merge_heads(attended), 0.1, self.training)"
        },
    ),
    Breach(
        LAYER,
        "remembers the mask",
        edits={
            "attended, weights =": "self.kept = mask = getattr(self, 'kept', None) if mask is None else mask\n        attended, weights ="
        },
    ),
    Breach(
        LAYER,
        "zero output for a query with no key",
        edits={"attended)), weights": "attended)) * (weights.sum((1, 3)) > 0)[..., None], weights"},
    ),
    Breach(POSITIONS, "at most 5,000 positions", edits={"arange(length)": "arange(5000)[:length]"}),
    Breach(
        POSITIONS,
        "odd width rounded up in the exponent",
        edits={"/ d_model)": "/ (d_model + d_model % 2))"},
    ),
    Breach(POSITIONS, "a batch axis", edits={INTERLEAVE: f"{INTERLEAVE}[None]"}),
]

# Known mistakes in other styles, which must get the same diagnosis.
BREACHES += [
    Breach(
        "padding_mask",
        "from each row's length",
        like="padding assumed at the end",
        rewrite="""
def padding_mask(token_ids, pad_id):
    lengths = token_ids.ne(pad_id).sum(1).view(-1, 1, 1, 1)
    return torch.arange(token_ids.size(1)) < lengths
""",
    ),
    Breach(
        "causal_mask",
        "lists of earlier positions",
        like="no diagonal",
        rewrite="""
def causal_mask(length):
    return torch.tensor([[j < i for j in range(length)] for i in range(length)])
""",
    ),
    Breach(
        ATTENTION,
        "einsum, filled where True",
        like="mask inverted",
        rewrite="""
def scaled_dot_product_attention(q, k, v, mask=None):
    s = torch.einsum("...id,...jd->...ij", q, k) * q.size(-1) ** -0.5
    w = torch.softmax(s if mask is None else torch.where(mask, -math.inf, s), -1)
    return torch.einsum("...ij,...jd->...id", w, v), w
""",
    ),
    Breach(
        ATTENTION,
        "a fill of plus infinity",
        like="NaN with any mask",
        edits={LOWEST: "math.inf", ZERO: "pass"},
    ),
    Breach(
        ATTENTION,
        "0 times infinity, with the NaN replaced",
        like="no weight with any mask",
        edits={FILL: "scores = scores + ~mask * -math.inf", ZERO: "weights = weights.nan_to_num()"},
    ),
    Breach(
        ATTENTION,
        "a maximum that includes masked keys",
        like="masked keys drown the others",
        rewrite="""
def scaled_dot_product_attention(q, k, v, mask=None):
    s = q @ k.mT / q.size(-1) ** 0.5
    e = (s - s.amax(-1, keepdim=True)).exp() * (1 if mask is None else mask)
    w = e / (e.sum(-1, keepdim=True) + 1e-12)
    return w @ v, w
""",
    ),
    Breach(
        "split_heads",
        "strided slices",
        like="features dealt like cards",
        rewrite="""
def split_heads(x, num_heads):
    return torch.stack([x[..., head::num_heads] for head in range(num_heads)], 1)
""",
    ),
    Breach(
        "merge_heads",
        "stacked on a last axis",
        like="heads interleaved",
        rewrite="""
def merge_heads(x):
    return torch.stack(x.unbind(1), -1).flatten(2)
""",
    ),
    Breach(
        LAYER,
        "einsum, scaled by the input's width",
        like="scaled by the model's width",
        edits={
            ATTEND: """scores = torch.einsum("bhqd,bhkd->bhqk", queries, keys) / query.size(2) ** 0.5
        weights = (scores if mask is None else scores.where(mask, -math.inf)).softmax(3)
        attended = torch.einsum("bhqk,bhkd->bhqd", weights, values)"""
        },
    ),
    Breach(
        LAYER,
        "a fill of minus infinity",
        like="weights for a query with no key",
        edits=own_attention("torch.softmax(torch.where(mask, scores, -math.inf), 3)"),
    ),
    Breach(
        POSITIONS,
        "a loop over the columns",
        like="i read as the column",
        rewrite="""
def sinusoidal_positions(length, d_model):
    table = torch.zeros(length, d_model)
    for i in range(d_model):
        wave = torch.cos if i % 2 else torch.sin
        table[:, i] = wave(torch.arange(length) * 1e-4 ** (2 * i / d_model))
    return table
""",
    ),
]

EQUIVALENT = {
    "scaled_dot_product_attention: key.shape -> query.shape": "Queries and keys have the same width.",
}
