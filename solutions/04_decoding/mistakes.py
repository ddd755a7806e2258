"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

GREEDY, BEAM, FILTER, SAMPLE = "greedy_decode", "beam_search", "filter_logits", "sample_decode"

LOOP = "for _ in range(max_new_tokens):"
START = "list(prompt)"
PREFIX = "torch.tensor([tokens])"
LOG_SOFTMAX = "logits.log_softmax(dim=-1)"
IS_END = "if token == eos_id:"
APPEND = "tokens.append(token)"
ADD = "total += float(log_probs[token])"

PREFIXES = "[tokens for tokens, _ in growing]"
CARRY = "candidates = finished"
PER_BEAM = "min(beam_width, len(log_probs))"
POSSIBLE = "if log_prob > -math.inf:"
PRUNE = "beams = sorted(candidates, key=lambda beam: beam[1], reverse=True)[:beam_width]"
FINISHED = "if tokens[-1] == eos_id]"
GROWING = "if tokens[-1] != eos_id]"
STOP = "if not growing:"
LENGTH = "(len(tokens) - len(prompt))"
SCORE = f"total / {LENGTH} ** length_penalty"
SORT = "sorted(scored, key=lambda beam: beam[1], reverse=True)"
PRUNES_THE_BEST = {PRUNE: PRUNE.replace(", reverse=True", "")}
ASCENDING = PRUNES_THE_BEST | {SORT: f"{SORT}[::-1]"}
# Finished beams are collected apart, and the candidates are extensions alone.
SET_ASIDE = {CARRY: "candidates = []", "finished = [(": "finished += [("}

SCALE = "(logits / temperature)"
TOP_K = "ranked[..., top_k:] = -math.inf"
HAS_TOP_P = "if top_p is not None and top_p < 1:"
PROBS = "probs = ranked.softmax(dim=-1)"
BEFORE = "probs.cumsum(dim=-1) - probs"
CUT = "mass_before >= top_p"
UNSORT = "torch.empty_like(logits).scatter(-1, order, ranked)"
RANK = "ranked, order ="

SETTINGS = "filter_logits(logits, temperature, top_k, top_p)"
DRAW = "torch.multinomial(probs, 1, generator=generator)"
INVERSE_CDF = "(probs.cumsum(0) <= uniform * probs.cumsum(0)[-1]).sum()"
UNIFORM = "torch.rand(1, generator=generator)"

LIMIT_COUNTS_PROMPT = (
    "The prompt uses up part of your limit. The limit counts the new tokens alone."
)
ONE_TOO_MANY = "You generate one token more than the limit allows."
ONE_TOO_FEW = "You generate one token fewer than the limit allows."
NO_PROMPT = "The new tokens are right, but the result should begin with the prompt."
LAST_TOKEN_ONLY = "The model is shown only the latest token. It remembers nothing between calls, so it needs the whole prefix each time."
ADDS_LOGITS = "You add up raw logits. Each row of logits has an arbitrary offset, so they are not log-probabilities until they are normalised."
ADDS_PROBABILITIES = "You add up probabilities. The probability of a sequence is the product of its steps': what is it that adds up?"
SAME_PROMPT = (
    "The model is shown the same prompt at every step. It must see the tokens that you have added."
)
ALL_CERTAIN = "Every step adds 0 to your score, as if its token were certain. Along which axis do you normalise?"
KEEPS_THE_WORST = "Your least likely candidates are the ones that survive. Scores are negative, and the best is the one nearest to 0."
NEVER_ENDS = "Generation goes on after the end token."
END_DROPPED = "You stop at the right step, but leave the end token out. It is part of the sequence."
ZERO_IS_FALSE = (
    "An end token with id 0 is not recognised. Python counts 0 as false, just as it does None."
)
PROMPT_ENDS = (
    "An end token in the prompt stops you before you start. Only a generated one ends a sequence."
)
PROMPT_GROWS = (
    "The caller's prompt grows as you generate. Giving a list a second name does not copy it."
)
TENSOR_TOKENS = "Your new tokens are tensors. The result should hold plain Python ints."

MISTAKES = [
    Mistake(GREEDY, "adds logits", ADDS_LOGITS, edits={LOG_SOFTMAX: "logits"}),
    Mistake(GREEDY, "adds probabilities", ADDS_PROBABILITIES, edits={"log_softmax": "softmax"}),
    Mistake(
        GREEDY,
        "returns the probability",
        "Your score is the sequence's probability. Its logarithm is wanted, which does not round to 0 however long the sequence is.",
        edits={"return tokens, total": "return tokens, math.exp(total)"},
    ),
    Mistake(
        GREEDY,
        "scores the last step",
        "Your score covers the last token only. It should cover every new token.",
        edits={"total +=": "total ="},
    ),
    Mistake(
        GREEDY,
        "averages the score",
        "Your score is the average over the new tokens. Their sum is wanted.",
        edits={"return tokens, total": f"return tokens, total / {LENGTH}"},
    ),
    Mistake(
        GREEDY,
        "score negated",
        "Your score has the wrong sign, like a loss. A log-probability is never positive.",
        edits={"total +=": "total -="},
    ),
    Mistake(
        GREEDY,
        "normalised over the batch",
        ALL_CERTAIN,
        edits={LOG_SOFTMAX: "logits", ADD: "total += float(logits[None].log_softmax(0)[0, token])"},
    ),
    Mistake(
        GREEDY,
        "chosen after normalising over the batch",
        ALL_CERTAIN,
        edits={LOG_SOFTMAX: "logits[None].log_softmax(0)[0]"},
    ),
    Mistake(
        GREEDY,
        "expects logits for every position",
        "You pick the last position out of the model's output. Many models return logits for every position, but this one returns those of the next token alone.",
        edits={f"model({PREFIX})": f"model({PREFIX})[:, -1, :]"},
        telltale="greedy_with_a_position_axis",
    ),
    Mistake(
        GREEDY,
        "limit counts the prompt",
        LIMIT_COUNTS_PROMPT,
        edits={LOOP: "while len(tokens) < max_new_tokens:"},
        telltale="greedy_tokens",
    ),
    Mistake(
        GREEDY,
        "one token too many",
        ONE_TOO_MANY,
        edits={"(max_new_tokens)": "(max_new_tokens + 1)"},
    ),
    Mistake(
        GREEDY, "one token too few", ONE_TOO_FEW, edits={"(max_new_tokens)": "(1, max_new_tokens)"}
    ),
    Mistake(
        GREEDY,
        "prompt left out",
        NO_PROMPT,
        edits={"return tokens,": "return tokens[len(prompt) :],"},
    ),
    Mistake(
        GREEDY, "last token only", LAST_TOKEN_ONLY, edits={PREFIX: "torch.tensor([tokens[-1:]])"}
    ),
    Mistake(
        GREEDY, "the prefix never grows", SAME_PROMPT, edits={PREFIX: "torch.tensor([prompt])"}
    ),
    Mistake(
        GREEDY,
        "tokens are tensors",
        TENSOR_TOKENS,
        edits={"int(log_probs.argmax())": "log_probs.argmax()"},
    ),
    Mistake(
        GREEDY, "never ends", NEVER_ENDS, edits={IS_END: "if False:"}, telltale="greedy_ending"
    ),
    Mistake(
        GREEDY,
        "end token dropped",
        END_DROPPED,
        edits={APPEND: f"{IS_END}\n            break\n        {APPEND}"},
        telltale="greedy_ending",
    ),
    Mistake(
        GREEDY,
        "end token scored but dropped",
        END_DROPPED,
        edits={"break": "return tokens[:-1], total"},
        telltale="greedy_ending",
    ),
    Mistake(
        GREEDY,
        "end token not scored",
        "Your score leaves out the end token. Stopping is a choice with a probability like any other.",
        edits={ADD: f"{ADD} * (token != eos_id)"},
        telltale="greedy_ending",
    ),
    Mistake(
        GREEDY,
        "end id 0 ignored",
        ZERO_IS_FALSE,
        edits={IS_END: "if eos_id and token == eos_id:"},
        telltale="greedy_ending_with_zero",
        edge_case=True,
    ),
    Mistake(
        GREEDY,
        "ended by the prompt",
        PROMPT_ENDS,
        edits={LOOP: f"{LOOP}\n        if tokens[-1] == eos_id:\n            break"},
        telltale="greedy_after_an_end",
        edge_case=True,
    ),
    Mistake(
        GREEDY,
        "prompt modified",
        PROMPT_GROWS,
        edits={START: "prompt"},
        telltale="greedy_arguments",
        edge_case=True,
    ),
    Mistake(BEAM, "adds logits", ADDS_LOGITS, edits={LOG_SOFTMAX: "logits"}),
    Mistake(BEAM, "adds probabilities", ADDS_PROBABILITIES, edits={"log_softmax": "softmax"}),
    Mistake(
        BEAM,
        "returns probabilities",
        "The beams are right, but their scores are probabilities. Logarithms are wanted, which do not round to 0 however long a sequence is.",
        edits={"(tokens, total /": "(tokens, math.exp(total) /"},
    ),
    Mistake(
        BEAM,
        "scores the last step",
        "A candidate's score is that of its last token alone. A beam's past counts too.",
        edits={"total + log_prob": "log_prob"},
    ),
    Mistake(
        BEAM,
        "ranks by the last step",
        "Your scores are sums, but the survivors are chosen by their last token alone. A likely token does not make up for an unlikely past.",
        edits={
            CARRY: f"{CARRY}\n        last = {{}}",
            "candidates.append(": "last[(*tokens, token)] = log_prob\n                    candidates.append(",
            "candidates, key=lambda beam: beam[1]": "candidates, key=lambda beam: last.get(tuple(beam[0]), beam[1])",
        },
    ),
    Mistake(
        BEAM,
        "no pruning across beams",
        "Every beam keeps its own best extensions, so the beams multiply at each step. The width limits all of them together.",
        edits={"[:beam_width]": ""},
    ),
    Mistake(
        BEAM,
        "pruned only at the end",
        "Your beams multiply at each step, and are cut down to the width only at the end. That takes exponential time: the cut belongs to every step.",
        edits={"[:beam_width]": "", SORT: f"{SORT}[:beam_width]"},
    ),
    Mistake(
        BEAM,
        "each beam is greedy",
        "After the first step each beam just takes its own best token. The extensions of all the beams compete, so one beam may have several that survive and another none.",
        edits={PER_BEAM: f"{PER_BEAM} if tokens is prompt else 1"},
    ),
    Mistake(
        BEAM,
        "starts with copies",
        "Your beams are all the same sequence. If the search starts with several copies of the prompt, their best extensions are copies too.",
        edits={"[(prompt, 0.0)]": "[(prompt, 0.0)] * beam_width"},
    ),
    Mistake(
        BEAM,
        "normalised over the beams",
        "Your probabilities sum to 1 across the beams. Which axis holds the vocabulary?",
        edits={"dim=-1": "dim=0"},
    ),
    Mistake(
        BEAM,
        "worst first",
        "The beams are right, but the worst comes first. Scores are negative, and the best is the one nearest to 0.",
        edits={SORT: f"{SORT}[::-1]"},
    ),
    Mistake(BEAM, "keeps the worst of the best", KEEPS_THE_WORST, edits=ASCENDING),
    Mistake(
        BEAM, "keeps the worst", KEEPS_THE_WORST, edits=ASCENDING | {PER_BEAM: "len(log_probs)"}
    ),
    Mistake(
        BEAM,
        "keeps the worst of the best, and ranks them",
        KEEPS_THE_WORST,
        edits=PRUNES_THE_BEST,
    ),
    Mistake(
        BEAM,
        "keeps the worst, and ranks them",
        KEEPS_THE_WORST,
        edits=PRUNES_THE_BEST | {PER_BEAM: "len(log_probs)"},
    ),
    Mistake(
        BEAM,
        "best beam only",
        "You return the best beam alone. All of them are wanted.",
        edits={SORT: f"{SORT}[:1]"},
    ),
    Mistake(
        BEAM,
        "score before tokens",
        "The beams are right, but each pair has its score first and its tokens second.",
        edits={SORT: f"[beam[::-1] for beam in {SORT}]"},
    ),
    Mistake(
        BEAM,
        "limit counts the prompt",
        LIMIT_COUNTS_PROMPT,
        edits={"(max_new_tokens)": "(len(prompt), max_new_tokens)"},
    ),
    Mistake(
        BEAM, "one token too many", ONE_TOO_MANY, edits={"(max_new_tokens)": "(max_new_tokens + 1)"}
    ),
    Mistake(
        BEAM,
        "prompt left out",
        NO_PROMPT,
        edits={"(tokens, total /": "(tokens[len(prompt) :], total /"},
    ),
    Mistake(
        BEAM,
        "last token only",
        LAST_TOKEN_ONLY,
        edits={PREFIXES: "[tokens[-1:] for tokens, _ in growing]"},
    ),
    Mistake(
        BEAM,
        "parents mixed up",
        "Your scores are right, but they are not those of the tokens beside them. For each survivor, which beam does it extend, and with which token?",
        edits={
            "finished + growing": "zip([beam[0] for beam in beams[::-1]], [beam[1] for beam in beams])",
        },
        telltale="beams_and_their_scores",
    ),
    Mistake(
        BEAM,
        "extends finished beams",
        "Your beams go on growing after their end token. A finished beam stays a candidate, just as it is.",
        edits={FINISHED: "if False]", GROWING: "]"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "forgets finished beams",
        "A beam vanishes at the step after it finishes. It gets no extensions, but it is still a candidate.",
        edits={CARRY: "candidates = []"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "finished beams set aside",
        "Your finished beams are set aside and all returned, so there are too many. They should compete for the same places as the others.",
        edits=SET_ASIDE,
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "finished beams compete only at the end",
        "Your finished beams sit out the search and return for the final ranking. Some libraries do that, but here they compete at every step, and one that loses its place is gone.",
        edits=SET_ASIDE | {SORT: f"{SORT}[:beam_width]"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "finished beams keep their place",
        "Once one of your beams has finished, its place is safe. Likelier candidates should be able to push it out.",
        edits=SET_ASIDE | {"[:beam_width]": "[: beam_width - len(finished)]"},
        telltale="beams_ending",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "stops at the first end",
        "Your search stops as soon as one beam finishes. The others have not had their chance yet.",
        edits={STOP: "if finished:"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "stops when the best has finished",
        "Your search stops as soon as the leading beam has finished, which leaves the others half done.",
        edits={STOP: "if beams[0][0][-1] == eos_id:"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "returns finished beams only",
        "Beams that reach the limit without an end token are missing from your result. They count too.",
        edits={"finished + growing": "finished or growing"},
        telltale="beams_ending",
    ),
    Mistake(
        BEAM,
        "finished beams padded",
        "Your scores are right, but beams that finished early come back as long as the others. Nothing should follow the end token.",
        edits={
            "(tokens, total /": f"(tokens + [eos_id] * (max_new_tokens - {LENGTH}), total /",
        },
        telltale="beams_of_three_lengths",
    ),
    Mistake(
        BEAM,
        "penalty ignored",
        "The length penalty has no effect on your scores.",
        edits={SCORE: "total"},
        telltale="beams_penalised",
    ),
    Mistake(
        BEAM,
        "penalty counts the prompt",
        "The length in your penalty includes the prompt. It should count the new tokens alone.",
        edits={LENGTH: "len(tokens)"},
        telltale="beams_penalised",
    ),
    Mistake(
        BEAM,
        "penalty multiplies",
        "Your penalty makes long sequences score even worse. It is there to make up for their having more terms in the sum.",
        edits={"total / (": "total * ("},
        telltale="beams_penalised",
    ),
    Mistake(
        BEAM,
        "one length for all",
        "Your penalty uses the same length for every beam. One that finished early is shorter.",
        edits={LENGTH: "max_new_tokens"},
        telltale="beams_penalised",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "end token not counted",
        "The length in your penalty leaves out the end token, though it is one of the new tokens.",
        edits={LENGTH: "max(1, len(tokens) - len(prompt) - (tokens[-1] == eos_id))"},
        telltale="beams_penalised",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "penalty while pruning",
        "The length penalty decides which of your candidates survive. Survival goes by the plain sums, and the penalty comes after the search.",
        edits={
            "candidates, key=lambda beam: beam[1]": "candidates, key=lambda beam: beam[1] / (len(beam[0]) - len(prompt)) ** length_penalty"
        },
        telltale="beams_penalised",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "not sorted after the penalty",
        "Your scores are right, but the beams are still in the order of their plain sums. The penalty can change who is best.",
        edits={"finished + growing": "beams", SORT: "scored"},
        telltale="beams_penalised",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "end id 0 ignored",
        ZERO_IS_FALSE,
        edits={LOOP: f"eos_id = eos_id or None\n    {LOOP}"},
        telltale="beams_ending_with_zero",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "ended by the prompt",
        PROMPT_ENDS,
        edits={LOOP: f"if prompt[-1] == eos_id:\n        return growing\n    {LOOP}"},
        telltale="beams_after_an_end",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "crashes on a wide beam",
        "It works until the width exceeds the vocabulary. Do you ask for more candidates than there are?",
        edits={PER_BEAM: "beam_width"},
        telltale="beams_wide",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "width cut to the vocabulary",
        "You never keep more beams than there are tokens. From the second step on there are more candidates than that.",
        edits={"[:beam_width]": "[: min(beam_width, logits.shape[-1])]"},
        telltale="beams_wide",
        edge_case=True,
    ),
    Mistake(
        BEAM,
        "keeps impossible beams",
        "When there are too few possible sequences, you fill up with ones of probability 0. It is fine to return fewer beams than the width.",
        edits={POSSIBLE: "if True:"},
        telltale="beams_impossible",
        edge_case=True,
    ),
    Mistake(
        FILTER,
        "temperature multiplies",
        "Your temperature works backwards: a low one should sharpen the differences between logits, and a high one flatten them.",
        edits={SCALE: "(logits * temperature)"},
    ),
    Mistake(
        FILTER,
        "temperature ignored",
        "The temperature has no effect on the logits that you return.",
        edits={SCALE: "logits"},
    ),
    Mistake(
        FILTER,
        "returns probabilities",
        "You return probabilities. The result should still be logits.",
        edits={UNSORT: f"{UNSORT}.softmax(-1)"},
    ),
    Mistake(
        FILTER,
        "returns log-probabilities",
        "Your logits are normalised. They would give the same draws, but the ones that stay should only be divided by the temperature.",
        edits={UNSORT: f"{UNSORT}.log_softmax(-1)"},
    ),
    Mistake(
        FILTER,
        "left sorted",
        "Your logits come back in sorted order. A logit's place is its token's id, so each must return to where it was.",
        edits={UNSORT: "ranked"},
        telltale="three_best",
    ),
    Mistake(
        FILTER,
        "removed tokens set to zero",
        "Your removed tokens get a logit of 0, which still has probability: its exponential is 1.",
        edits={UNSORT: f"{UNSORT}.nan_to_num(neginf=0.0)"},
        telltale="three_best",
    ),
    Mistake(
        FILTER,
        "a finite fill",
        "You remove the right tokens, but give them a very low number. Only -inf counts as removed.",
        edits={UNSORT: f"{UNSORT}.nan_to_num()"},
        telltale="three_best_with_any_fill",
    ),
    Mistake(
        FILTER,
        "top-k one short",
        "Top-k keeps one token too few. Does the k-th likeliest itself pass your test?",
        edits={"top_k:]": "top_k - 1 :]"},
        telltale="three_best",
    ),
    Mistake(
        FILTER,
        "top-k one over",
        "Top-k keeps one token too many. Ranks count from 0.",
        edits={"top_k:]": "top_k + 1 :]"},
        telltale="three_best",
    ),
    Mistake(
        FILTER,
        "keeps the unlikeliest",
        "You keep the unlikeliest tokens. Which way does your sort run?",
        edits={", descending=True": ""},
        telltale="three_best",
    ),
    Mistake(
        FILTER,
        "sorted twice",
        "The right values survive, but they land in the wrong places. Applying a sort's order a second time does not undo it.",
        edits={UNSORT: "ranked.gather(-1, order)"},
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "drops the crossing token",
        "What you keep falls short of top_p. The token that takes the sum across it must stay.",
        edits={
            BEFORE: "probs.cumsum(dim=-1)\n        mass_before[..., 0] = 0",
        },
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "mask left sorted",
        "Top-p keeps the right number of tokens, but always the lowest ids. Your mask is in sorted order, and the logits are not.",
        edits={f"masked_fill({CUT},": f"masked_fill(({CUT}).gather(-1, order),"},
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "mask sorted twice",
        "Top-p keeps the right number of tokens, but the wrong ones. Applying a sort's order to your mask a second time does not undo the sort.",
        edits={f"masked_fill({CUT},": f"masked_fill(({CUT}).gather(-1, order).gather(-1, order),"},
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "sums in the order of the ids",
        "Your running sum goes through the tokens in the order of their ids. It should take the likeliest first.",
        edits={
            BEFORE: "probs.gather(-1, order.argsort()).cumsum(-1).gather(-1, order) - probs",
        },
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "sums the logits",
        "Your running sum is over the logits. It is probabilities that add up to top_p.",
        edits={PROBS: "probs = ranked"},
        telltale="nucleus",
    ),
    Mistake(
        FILTER,
        "top-p not renormalised",
        "Top-p measures the probabilities from before top-k. It should come second, and see only what top-k leaves, renormalised.",
        edits={PROBS: f"probs = {SCALE}.softmax(dim=-1).gather(-1, order)"},
        telltale="both_filters",
    ),
    Mistake(
        FILTER,
        "one filter or the other",
        "When both are given, top-p has no effect. It should go on from what top-k leaves.",
        edits={"if top_p is": "elif top_p is"},
        telltale="both_filters",
    ),
    Mistake(
        FILTER,
        "temperature last",
        "Top-p measures the probabilities from before the temperature. The temperature changes them, so it must come first.",
        edits={PROBS: "probs = (ranked * temperature).softmax(dim=-1)"},
        telltale="tempered_nucleus",
    ),
    Mistake(
        FILTER,
        "crashes on a large top-k",
        "It works until top_k exceeds the vocabulary. Do you ask for more tokens than there are?",
        edits={TOP_K: "ranked[ranked < ranked.topk(top_k).values[..., -1:]] = -math.inf"},
        telltale="filter_health",
        edge_case=True,
    ),
    Mistake(
        FILTER,
        "two dimensions only",
        "It works with one leading dimension, but not with any number of them. Count axes from the end.",
        edits={"scatter(-1,": "scatter(1,"},
        telltale="filter_health",
        edge_case=True,
    ),
    Mistake(
        FILTER,
        "logits modified",
        "The caller's logits are changed. An operation in place, or an assignment to an index, writes into the tensor that you were given.",
        edits={SCALE: "logits.div_(temperature)"},
        telltale="filter_health",
        edge_case=True,
    ),
    Mistake(
        SAMPLE,
        "limit counts the prompt",
        LIMIT_COUNTS_PROMPT,
        edits={LOOP: "while len(tokens) < max_new_tokens:"},
    ),
    Mistake(
        SAMPLE,
        "one token too many",
        ONE_TOO_MANY,
        edits={"(max_new_tokens)": "(max_new_tokens + 1)"},
    ),
    Mistake(
        SAMPLE,
        "prompt left out",
        NO_PROMPT,
        edits={"return tokens": "return tokens[len(prompt) :]"},
    ),
    Mistake(
        SAMPLE, "last token only", LAST_TOKEN_ONLY, edits={PREFIX: "torch.tensor([tokens[-1:]])"}
    ),
    Mistake(
        SAMPLE, "the prefix never grows", SAME_PROMPT, edits={PREFIX: "torch.tensor([prompt])"}
    ),
    Mistake(
        SAMPLE,
        "logits as weights",
        "It runs while all the logits are positive, and crashes when they are negative. Does your draw get logits where it expects probabilities?",
        edits={".softmax(dim=-1)": ""},
        telltale="signs_of_logits",
    ),
    Mistake(
        SAMPLE,
        "a rank for an id",
        "When one token is left, you always append id 0. A place in a sorted or shortened row is not a token's id.",
        edits={"(probs, 1": "(probs.sort(descending=True).values, 1"},
        telltale="one_survivor",
    ),
    Mistake(SAMPLE, "tokens are tensors", TENSOR_TOKENS, edits={f"int({DRAW})": f"{DRAW}[0]"}),
    Mistake(
        SAMPLE,
        "never ends",
        NEVER_ENDS,
        edits={IS_END: "if False:"},
        telltale="no_choice_but_to_end",
    ),
    Mistake(
        SAMPLE,
        "end token dropped",
        END_DROPPED,
        edits={"break": "return tokens[:-1]"},
        telltale="no_choice_but_to_end",
    ),
    Mistake(
        SAMPLE,
        "end id 0 ignored",
        ZERO_IS_FALSE,
        edits={IS_END: "if eos_id and token == eos_id:"},
        telltale="no_choice_but_zero",
        edge_case=True,
    ),
    Mistake(
        SAMPLE,
        "prompt modified",
        PROMPT_GROWS,
        edits={START: "prompt"},
        telltale="sampler_arguments",
        edge_case=True,
    ),
    Mistake(
        SAMPLE,
        "takes the likeliest",
        "You take the likeliest token every time. Every token that the filters keep should have its chance.",
        edits={DRAW: "probs.argmax()"},
        telltale="sources_of_chance",
        when={"likeliest": (1, 1), "other_seed": (1, 1)},
    ),
    Mistake(
        SAMPLE,
        "global randomness",
        "The same seed does not repeat your tokens, so some of the randomness comes from outside the generator that you were given.",
        edits={", generator=generator": ""},
        telltale="sources_of_chance",
        when={"same_seed": (0, 0)},
    ),
    Mistake(
        SAMPLE,
        "one number for all steps",
        "The steps of a call share their randomness: given the same probabilities, they all draw the same token. Each step needs a fresh draw.",
        edits={LOOP: f"uniform = {UNIFORM}\n    {LOOP}", DRAW: INVERSE_CDF},
        telltale="sources_of_chance",
        when={"repeats": (1, 1)},
    ),
    Mistake(
        SAMPLE,
        "a seed of its own",
        "Your tokens are the same whatever the generator's seed. It is the caller who seeds it.",
        edits={LOOP: f"generator.manual_seed(42)\n    {LOOP}"},
        telltale="sources_of_chance",
        when={"other_seed": (1, 1)},
    ),
    Mistake(
        SAMPLE,
        "restarts at every call",
        "A second call with the same generator repeats the first. If you copy or reseed the generator, it never moves on.",
        edits={LOOP: f"generator.manual_seed(generator.initial_seed())\n    {LOOP}"},
        telltale="sources_of_chance",
        when={"next_call": (1, 1)},
    ),
    Mistake(
        SAMPLE,
        "softmax twice",
        "Your draws are far too even, and include tokens that were removed. Are probabilities being treated as logits?",
        edits={".softmax(dim=-1)": ".softmax(dim=-1).softmax(dim=-1)"},
        telltale="effects_of_settings",
        when={"plain": (0, 0.35), "beyond_k": (0.4, 1), "beyond_p": (0.4, 1)},
        evidence="A token of probability 0.7 got {plain:.0%} of the draws.",
    ),
    Mistake(
        SAMPLE,
        "filters probabilities",
        "Your draws are far too even, and top-p keeps too many tokens. Does the filter get probabilities where it expects logits?",
        edits={"(logits,": "(logits.softmax(-1),"},
        telltale="effects_of_settings",
        when={"plain": (0, 0.35), "beyond_k": (0, 0), "beyond_p": (0.4, 1)},
        evidence="A token of probability 0.7 got {plain:.0%} of the draws.",
    ),
    Mistake(
        SAMPLE,
        "even among the survivors",
        "You draw from the right tokens, but far too evenly. Among those that the filters keep, a likelier one should come up more often.",
        edits={"(probs, 1": "((probs > 0).float(), 1"},
        telltale="effects_of_settings",
        when={"plain": (0, 0.35), "beyond_k": (0, 0), "beyond_p": (0, 0)},
        evidence="A token of probability 0.7 got {plain:.0%} of the draws.",
    ),
    Mistake(
        SAMPLE,
        "temperature twice",
        "Your draws are right at a temperature of 1, but a higher one flattens them too much. Is it applied twice?",
        edits={"(logits,": "(logits / temperature,"},
        telltale="effects_of_settings",
        when={"plain": (0.55, 0.85), "restored": (0, 0.35)},
    ),
    Mistake(
        SAMPLE,
        "filters unused",
        "The temperature, top-k and top-p have no effect on your draws. If you do filter the logits, is the result kept?",
        edits={SETTINGS: "logits"},
        telltale="effects_of_settings",
        when={"hot": (0.5, 0.9), "beyond_k": (0.01, 1), "beyond_p": (0.01, 1)},
    ),
    Mistake(
        SAMPLE,
        "temperature unused",
        "The temperature has no effect on your draws.",
        edits={SETTINGS: "filter_logits(logits, 1.0, top_k, top_p)"},
        telltale="effects_of_settings",
        when={"plain": (0.55, 0.85), "hot": (0.55, 0.85)},
    ),
    Mistake(
        SAMPLE,
        "top-k unused",
        "With top_k set, you still draw tokens that it removes. Does it reach the filter?",
        edits={SETTINGS: "filter_logits(logits, temperature, None, top_p)"},
        telltale="effects_of_settings",
        when={"beyond_k": (0.01, 1), "beyond_p": (0, 0)},
        edge_case=True,
    ),
    Mistake(
        SAMPLE,
        "top-p unused",
        "With top_p set, you still draw tokens that it removes. Does it reach the filter?",
        edits={SETTINGS: "filter_logits(logits, temperature, top_k)"},
        telltale="effects_of_settings",
        when={"beyond_k": (0, 0), "beyond_p": (0.01, 1)},
        edge_case=True,
    ),
]


def first(code: str, before: str = LOOP) -> dict[str, str]:
    """An edit that runs ``code`` before a top-level statement of the function."""
    return {before: f"{code}\n    {before}"}


CACHED = "model = lambda x, model=model: vars(NAME).setdefault(str(x.tolist()), model(x))"
SQUEEZED = {f"[logits] = model({PREFIX})": f"logits = model({PREFIX}).squeeze()"}
NOISY_MAX = "(probs.log() + NOISE).argmax()"

BREACHES = [
    Breach(GREEDY, "None means id 0", edits=first("eos_id = eos_id or 0")),
    Breach(
        GREEDY,
        "None means the last id",
        edits={IS_END: "if token == (len(logits) - 1 if eos_id is None else eos_id):"},
    ),
    Breach(GREEDY, "end id compared by identity", edits={IS_END: "if token is eos_id:"}),
    Breach(GREEDY, "an end anywhere in the prompt", edits={IS_END: "if eos_id in tokens:"}),
    Breach(
        GREEDY,
        "no end at the first step",
        edits={IS_END: f"if token == eos_id and {LENGTH} > 1:"},
    ),
    Breach(
        GREEDY,
        "an end token added at the limit",
        edits={"break": "break\n    else:\n        tokens += [] if eos_id is None else [eos_id]"},
    ),
    Breach(
        GREEDY,
        "multiplies probabilities",
        edits={"return tokens, total": "return tokens, math.log(max(math.exp(total), 5e-324))"},
    ),
    Breach(GREEDY, "softmax overflows", edits={LOG_SOFTMAX: "logits - logits.exp().sum().log()"}),
    Breach(GREEDY, "a window of 1,024", edits={PREFIX: "torch.tensor([tokens[-1024:]])"}),
    Breach(GREEDY, "logarithms to base 2", edits={ADD: f"{ADD} / math.log(2)"}),
    Breach(GREEDY, "a prefix of one dimension", edits={PREFIX: "torch.tensor(tokens)"}),
    Breach(GREEDY, "squeezes the vocabulary", edits=SQUEEZED),
    Breach(GREEDY, "remembers another model", edits=first(CACHED.replace("NAME", GREEDY))),
    Breach(BEAM, "None means id 0", edits=first("eos_id = eos_id or 0")),
    Breach(
        BEAM,
        "end id compared by identity",
        edits={FINISHED: "if tokens[-1] is eos_id]", GROWING: "if tokens[-1] is not eos_id]"},
    ),
    Breach(
        BEAM,
        "an end anywhere in the prompt",
        edits={FINISHED: "if eos_id in tokens]", GROWING: "if eos_id not in tokens]"},
    ),
    Breach(BEAM, "calls the model with no rows", edits={STOP: "if False:"}),
    Breach(
        BEAM,
        "finished beams first",
        edits={
            "scored, key=lambda beam: beam[1]": "scored, key=lambda b: (b[0][-1] == eos_id, b[1])"
        },
    ),
    Breach(
        BEAM,
        "multiplies probabilities",
        edits={POSSIBLE: "if math.exp(total + log_prob) > 0:"},
    ),
    Breach(BEAM, "tiny probabilities dropped", edits={POSSIBLE: "if log_prob > -100:"}),
    Breach(BEAM, "squeezes the vocabulary", edits={LOG_SOFTMAX: f"{LOG_SOFTMAX}.squeeze(-1)"}),
    Breach(BEAM, "smoothed logarithm", edits={LOG_SOFTMAX: "(logits.softmax(-1) + 1e-12).log()"}),
    Breach(
        BEAM,
        "softmax overflows",
        edits={LOG_SOFTMAX: "logits - logits.exp().sum(-1, keepdim=True).log()"},
    ),
    Breach(
        BEAM,
        "normalised over the best tokens",
        edits={"best.values.tolist()": "best.values.log_softmax(-1).tolist()"},
    ),
    Breach(BEAM, "at most 50 extensions", edits={"min(beam_width,": "min(50, beam_width,"}),
    Breach(
        BEAM, "negative penalty ignored", edits={"** length_penalty": "** max(0, length_penalty)"}
    ),
    Breach(BEAM, "penalty rounded", edits={"** length_penalty": "** round(length_penalty)"}),
    Breach(BEAM, "another penalty", edits={LENGTH: f"((5 + {LENGTH}) / 6)"}),
    Breach(
        BEAM,
        "penalty for finished beams only",
        edits={"** length_penalty": "** (length_penalty * (tokens[-1] == eos_id))"},
    ),
    Breach(BEAM, "no penalty for one beam", edits=first("length_penalty *= beam_width > 1")),
    Breach(BEAM, "no penalty without an end", edits=first("length_penalty *= eos_id is not None")),
    Breach(BEAM, "a penalty by default", edits={"float = 0.0": "float = 1.0"}),
    Breach(
        BEAM,
        "tied candidates merged",
        edits={"sorted(candidates,": "sorted({round(c[1], 4): c for c in candidates}.values(),"},
    ),
    Breach(
        BEAM, "a window of 1,024", edits={PREFIXES: "[tokens[-1024:] for tokens, _ in growing]"}
    ),
    Breach(BEAM, "prompt modified", edits=first("prompt.append(0)", "return sorted(")),
    Breach(BEAM, "remembers another model", edits=first(CACHED.replace("NAME", BEAM))),
    Breach(FILTER, "may keep nothing", edits={BEFORE: "probs.cumsum(dim=-1)"}),
    Breach(FILTER, "always float32", edits=first("logits = logits.float()", RANK)),
    Breach(FILTER, "float32 inside", edits={SCALE: f"{SCALE}.float().to(logits.dtype)"}),
    Breach(FILTER, "contiguous logits only", edits=first("logits.view(-1)", RANK)),
    Breach(FILTER, "drops a batch of one", edits={UNSORT: f"{UNSORT}.squeeze(0)"}),
    Breach(FILTER, "the maximum taken off", edits={SCALE: f"({SCALE} - {SCALE}.amax(-1, True))"}),
    Breach(FILTER, "a least temperature", edits={SCALE: "(logits / max(temperature, 0.01))"}),
    Breach(
        FILTER,
        "top-k by probabilities",
        edits={
            TOP_K: "p = ranked.softmax(-1)\n        ranked[p < p[..., :top_k][..., -1:]] = -math.inf"
        },
    ),
    Breach(
        FILTER, "-1e9 counts as -inf", edits={UNSORT: f"{UNSORT}.where({SCALE} > -1e9, -math.inf)"}
    ),
    Breach(FILTER, "a top-k of 50 by default", edits=first("top_k = top_k or 50", RANK)),
    Breach(FILTER, "a top-k of 1 ignored", edits={"top_k is not None": "top_k and top_k > 1"}),
    Breach(
        FILTER,
        "the first row's cut for all",
        edits={CUT: "mass_before.reshape(-1, logits.shape[-1])[0] >= top_p"},
    ),
    Breach(
        FILTER,
        "one threshold for all rows",
        edits={TOP_K: "ranked[ranked < ranked[..., :top_k].min()] = -math.inf"},
    ),
    Breach(
        FILTER,
        "top-p keeps at least two",
        edits={BEFORE: f"{BEFORE}\n        mass_before[..., :2] = 0"},
    ),
    Breach(
        FILTER,
        "top-p keeps at most 1,000",
        edits={BEFORE: f"{BEFORE}\n        mass_before[..., 1000:] = 1"},
    ),
    Breach(FILTER, "top-p with slack", edits={CUT: f"{CUT} - 1e-3"}),
    Breach(FILTER, "top-p near 1 ignored", edits={"top_p < 1": "top_p < 0.99"}),
    Breach(
        FILTER,
        "a top-p of 1 must be reached",
        edits={
            HAS_TOP_P: "if top_p is not None:",
            CUT: "torch.arange(logits.shape[-1]) > (probs.cumsum(-1) >= top_p).int().argmax(-1, True)",
        },
    ),
    Breach(
        FILTER,
        "softmax overflows",
        edits={PROBS: "probs = ranked.exp() / ranked.exp().sum(-1, keepdim=True)"},
    ),
    Breach(
        FILTER, "a logit of 0 removed", edits={UNSORT: f"{UNSORT}.where(logits != 0, -math.inf)"}
    ),
    Breach(
        FILTER,
        "in place at a temperature of 1",
        edits={
            UNSORT: "(logits if temperature == 1 else logits.clone()).scatter_(-1, order, ranked)"
        },
    ),
    Breach(SAMPLE, "None means id 0", edits=first("eos_id = eos_id or 0")),
    Breach(SAMPLE, "end id compared by identity", edits={IS_END: "if token is eos_id:"}),
    Breach(SAMPLE, "an end anywhere in the prompt", edits={IS_END: "if eos_id in tokens:"}),
    Breach(SAMPLE, "greedy when cold", edits=first("top_k = 1 if temperature < 1e-3 else top_k")),
    Breach(SAMPLE, "a least temperature", edits=first("temperature = max(temperature, 1e-3)")),
    Breach(SAMPLE, "at most 256 tokens", edits={"(max_new_tokens)": "(min(max_new_tokens, 256))"}),
    Breach(SAMPLE, "half precision", edits={"(logits,": "(logits.half().float(),"}),
    Breach(SAMPLE, "squeezes the vocabulary", edits=SQUEEZED),
    Breach(
        SAMPLE,
        "counts seeds upwards",
        edits={"=generator)": "=generator.manual_seed(generator.initial_seed() + 1))"},
    ),
    Breach(
        SAMPLE, "cuts the tail", edits={"multinomial(probs,": "multinomial(probs * (probs > 1e-3),"}
    ),
    Breach(
        SAMPLE, "smooths the chances", edits={"multinomial(probs,": "multinomial(probs + 1e-4,"}
    ),
    Breach(SAMPLE, "a top-k of 50 by default", edits=first("top_k = top_k or 50")),
    Breach(SAMPLE, "a top-p of 0.95 by default", edits=first("top_p = top_p or 0.95")),
    Breach(SAMPLE, "one filter or the other", edits=first("top_k = None if top_p else top_k")),
    Breach(SAMPLE, "a window of 1,024", edits={PREFIX: "torch.tensor([tokens[-1024:]])"}),
    Breach(
        SAMPLE,
        "the end token is never removed",
        edits={
            "token = int(": "if eos_id is not None and (top_k or top_p):\n            probs[eos_id] = logits.softmax(-1)[eos_id]\n        token = int("
        },
    ),
    Breach(
        SAMPLE,
        "avoids repeating a token",
        edits={"token = int(": "probs[tokens[-1]] *= 0.01\n        token = int("},
    ),
    Breach(
        SAMPLE,
        "normal noise",
        edits={DRAW: NOISY_MAX.replace("NOISE", "torch.randn(len(probs), generator=generator)")},
    ),
    Breach(
        SAMPLE,
        "Gumbel noise of the wrong sign",
        edits={
            DRAW: NOISY_MAX.replace(
                "NOISE", "torch.empty_like(probs).exponential_(generator=generator).log()"
            )
        },
    ),
    Breach(
        SAMPLE,
        "global randomness under top-p",
        edits={"generator=generator": "generator=None if top_p else generator"},
    ),
    Breach(
        SAMPLE,
        "a copy of the generator",
        edits=first("generator = torch.Generator().set_state(generator.get_state())"),
    ),
    Breach(
        SAMPLE,
        "calls overlap",
        edits=first(
            f"{UNIFORM}\n    generator = torch.Generator().set_state(generator.get_state())"
        )
        | {DRAW: INVERSE_CDF.replace("uniform", UNIFORM)},
    ),
    Breach(
        SAMPLE,
        "64 numbers in a cycle",
        edits=first("uniforms = torch.rand(64, generator=generator)")
        | {DRAW: INVERSE_CDF.replace("uniform", "uniforms[_ % 64]")},
    ),
    Breach(SAMPLE, "remembers another model", edits=first(CACHED.replace("NAME", SAMPLE))),
]

# Known mistakes in other styles, which must get the same diagnoses.
BREACHES += [
    Breach(
        GREEDY,
        "one tensor, normalised down its columns",
        like="chosen after normalising over the batch",
        rewrite="""def greedy_decode(model, prompt, max_new_tokens, eos_id=None):
    ids, score = torch.tensor([prompt]), 0
    while ids.size(1) < len(prompt) + max_new_tokens and eos_id not in ids[0, len(prompt):].tolist():
        value, index = model(ids).softmax(0).max(1, keepdim=True)
        ids, score = torch.cat([ids, index], 1), score + value.log().sum()
    return ids[0].tolist(), score
""",
    ),
    Breach(
        BEAM,
        "a batch whose rows stay put",
        like="parents mixed up",
        rewrite="""def beam_search(model, prompt, beam_width, max_new_tokens, eos_id=None, length_penalty=0.0):
    ids, sums, history = torch.tensor([prompt]), torch.zeros(1), []
    for _ in range(max_new_tokens):
        table = sums[:, None] + model(ids).log_softmax(1)
        sums, flat = table.flatten().topk(beam_width)
        history.append(flat % table.size(1))
        ids = torch.cat([ids[flat // table.size(1)], history[-1][:, None]], 1)
    return [(prompt + new, s) for new, s in zip(torch.stack(history, 1).tolist(), sums)]
""",
    ),
    Breach(
        BEAM,
        "the smallest of every extension",
        like="keeps the worst",
        rewrite="""def beam_search(model, prompt, beam_width, max_new_tokens, eos_id=None, length_penalty=0.0):
    beams = [(0.0, [])]
    for _ in range(max_new_tokens):
        pool = [beam for beam in beams if eos_id in beam[1]]
        for score, new in (beam for beam in beams if eos_id not in beam[1]):
            row = model(torch.tensor([prompt + new])).softmax(1)[0].tolist()
            pool += [(score + math.log(p), new + [t]) for t, p in enumerate(row) if p]
        beams = sorted(pool)[:beam_width]
    return [(prompt + new, score / len(new) ** length_penalty) for score, new in beams]
""",
    ),
    Breach(
        FILTER,
        "ranks by counting, and a fill of -1e9",
        like="a finite fill",
        rewrite="""def filter_logits(logits, temperature=1.0, top_k=None, top_p=None):
    x = logits / temperature
    above = x[..., None, :] > x[..., None]
    x = x.where(above.sum(-1) < (top_k or math.inf), -1e9)
    return x.where((above * x.softmax(-1)[..., None, :]).sum(-1) < (top_p or 2), -1e9)
""",
    ),
    Breach(
        FILTER,
        "a loop that stops before top-p",
        like="drops the crossing token",
        rewrite="""def filter_logits(logits, temperature=1.0, top_k=None, top_p=None):
    x = (logits / temperature).reshape(-1, logits.shape[-1])
    for row in x:
        order = row.argsort(descending=True)
        probs, kept = row[order[:top_k]].softmax(0).tolist(), 0
        while kept < len(probs) and sum(probs[: kept + 1]) <= (top_p or 2):
            kept += 1
        row[order[kept:]] = -math.inf
    return x.reshape(logits.shape)
""",
    ),
    Breach(
        SAMPLE,
        "a race among the finite logits",
        like="a rank for an id",
        rewrite="""def sample_decode(model, prompt, max_new_tokens, generator, eos_id=None, temperature=1.0, top_k=None, top_p=None):
    new = []
    while len(new) < max_new_tokens and eos_id not in new:
        kept = filter_logits(model(torch.tensor([prompt + new])), temperature, top_k, top_p)
        kept = kept[kept.isfinite()]
        new.append(int((kept - torch.empty_like(kept).exponential_(generator=generator).log()).argmax()))
    return prompt + new
""",
    ),
]

ONE_AXIS = "The logits of one prefix have a single axis."
SAME_LENGTH = "The two sequences always have the same length."
TENSOR_SCORE = "A score may be a 0-d tensor."
ROUNDING = (
    "It differs only where a sum is within rounding of top_p, and there the contract allows both."
)

EQUIVALENT = {
    "greedy_decode: dim=-1 -> dim=0": ONE_AXIS,
    "greedy_decode: log_probs.argmax -> logits.argmax": "Normalising keeps the order.",
    "greedy_decode: float(log_probs[token]) -> log_probs[token]": TENSOR_SCORE,
    "beam_search: zip(growing, logits.log_softmax(dim=-1), strict=True) -> zip(growing, logits.log_softmax(dim=-1))": SAME_LENGTH,
    "beam_search: strict=True -> strict=False": SAME_LENGTH,
    "beam_search: zip(best.indices.tolist(), best.values.tolist(), strict=True) -> zip(best.indices.tolist(), best.values.tolist())": SAME_LENGTH,
    "beam_search: strict=True -> strict=False (2)": SAME_LENGTH,
    "beam_search: best.values.tolist() -> best.values": TENSOR_SCORE,
    "filter_logits: (logits / temperature).sort(dim=-1, descending=True) -> (logits / temperature).sort(descending=True)": "The last axis is the default.",
    "filter_logits: top_p is not None and top_p < 1 -> top_p is not None": ROUNDING,
    "filter_logits: top_p < 1 -> top_p <= 1": ROUNDING,
    "filter_logits: top_p < 1 -> top_p < 2": ROUNDING,
    "filter_logits: mass_before >= top_p -> mass_before > top_p": ROUNDING,
    "filter_logits: torch.empty_like(logits) -> logits": "Scatter returns a copy, and overwrites every entry of it.",
    "sample_decode: dim=-1 -> dim=0": ONE_AXIS,
}
