"""Wrong versions of the solution. The first mistake that matches gives the diagnosis."""

from headwork.course import Breach, Mistake

PACK = "pack_pair"
MASK = "mask_tokens"
PAIRS = "make_nsp_pairs"
LOSS = "pretraining_loss"
SPANS = "corrupt_spans"

LONGER = "kept_a if len(kept_a) > len(kept_b) else kept_b"
SEGMENTS = "[0] * len(first) + [1] * len(second)"
HALVES = "first, second ="

SPECIAL = "is_special = torch.isin(token_ids, token_ids.new_tensor(list(special_ids)))"
COIN = "torch.empty_like(token_ids, dtype=torch.float32).uniform_(generator=generator)"
SELECT = "(coin < select_prob) & ~is_special"
FATE = "torch.empty_like(coin).uniform_(generator=generator)"
FRESH = "torch.rand(coin.shape, generator=generator)"
RANDOM_IDS = "torch.empty_like(token_ids).random_(vocab_size, generator=generator)"
LABELS = "token_ids.masked_fill(~selected, IGNORE)"
RANKS = "coin.masked_fill(is_special, 2).argsort(1).argsort(1)"
ORDINARY = "(~is_special).sum(1, keepdim=True)"
NEW_SEED = "int(torch.randint(2**31, (), generator=generator))"
SPLIT = "Of the selected tokens, {masked:.1%} became [MASK], {random:.1%} a random token, and {kept:.1%} stayed; expected 80%, 10% and 10%."

TEXTS = "texts = [document for document in documents if document]"
OTHERS = "texts[:number] + texts[number + 1 :]"
TOSS = "rng.random() < 0.5"
STRANGER = "rng.choice(other)"
EACH_TEXT = "for number, text in enumerate(texts):"
EACH_PAIR = "for sentence, successor in itertools.pairwise(text):"

COUNT = "selected.sum().clamp(min=1)"
TOTAL = 'F.cross_entropy(mlm_logits[selected], mlm_labels[selected], reduction="sum")'
NSP = "F.cross_entropy(nsp_logits, nsp_labels)"

INPUTS = "[*inputs, *token_ids[position:], eos_id]"
TARGETS = "[*targets, sentinel, eos_id]"

NONE, ALL, SOME = (0, 0), (1, 1), (1e-9, float("inf"))
FIFTEEN, EIGHTY, TEN, HALF = (0.13, 0.17), (0.76, 0.84), (0.07, 0.13), (0.43, 0.57)


def uniform(shape: str) -> str:
    return f"torch.rand({shape}, generator=generator).expand(token_ids.shape)"


def any_id(shape: str, bounds: str = "vocab_size") -> str:
    return f"torch.randint({bounds}, {shape}, generator=generator).expand(token_ids.shape)"


MISTAKES = [
    Mistake(
        PACK,
        "first [SEP] in segment 1",
        "Your segment 1 starts one token early. The first [SEP] closes sentence A, and belongs with it.",
        edits={SEGMENTS: "[0] * (len(first) - 1) + [1] * (len(second) + 1)"},
    ),
    Mistake(
        PACK,
        "segments ignore the special tokens",
        "You give segment ids to the words only. Every token needs one, [CLS] and both [SEP]s too.",
        edits={SEGMENTS: "[0] * len(kept_a) + [1] * len(kept_b)"},
    ),
    Mistake(
        PACK,
        "no last [SEP]",
        "Sentence B is not closed. Each sentence ends with a [SEP] of its own.",
        edits={"[*kept_b, sep_id]": "kept_b"},
    ),
    Mistake(
        PACK,
        "padded",
        "You pad the pair up to max_length. That is only a limit; padding comes later, when pairs are batched.",
        edits={
            "first + second,": "first + second + (pad := [0] * (max_length - len(first + second))),",
            SEGMENTS: f"{SEGMENTS} + pad",
        },
    ),
    Mistake(
        PACK,
        "special tokens not counted",
        "Your words alone fill max_length, so the result is too long. The special tokens take up room too.",
        edits={"max_length - 3": "max_length"},
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "room for two special tokens",
        "Your result is one token too long. How many special tokens does a pair have?",
        edits={"max_length - 3": "max_length - 2"},
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "one token too short",
        "You cut one token too many. A pair of exactly max_length tokens fits.",
        edits={"> room": ">= room"},
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "cut after packing",
        "You cut the end off the packed sequence, which loses the last [SEP] and perhaps all of B. It is the sentences that must be shortened.",
        edits={
            "longer.pop()": "break",
            "first + second,": "(first + second)[:max_length],",
            SEGMENTS: f"({SEGMENTS})[:max_length]",
        },
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "cut from the front",
        "Your sentences lose their first tokens. They should keep their beginnings.",
        edits={"pop()": "pop(0)"},
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "longer sentence chosen once",
        "One sentence bears all the cutting, even after it has become the shorter. Which is longer must be asked again for each token.",
        edits={LONGER: "(kept_a if len(a) > len(b) else kept_b) or kept_a or kept_b"},
        telltale="pairs_that_are_too_long",
    ),
    Mistake(
        PACK,
        "A loses the tie",
        "When both sentences are equally long, you shorten A. It should be B.",
        edits={"len(kept_a) > len(kept_b)": "len(kept_a) >= len(kept_b)"},
        telltale="a_tie",
        edge_case=True,
    ),
    Mistake(
        PACK,
        "shortens the caller's lists",
        "You shorten the caller's own lists. The same sentence is used in other pairs, and would shrink each time.",
        edits={"list(a), list(b)": "a, b"},
        telltale="the_callers_sentences",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "in place",
        "You write into the caller's tensor, so the next epoch would train on damaged text. Giving a tensor a second name does not copy it.",
        edits={
            f"return inputs, {LABELS}": f"labels = {LABELS}\n    return token_ids.copy_(inputs), labels"
        },
        when={"modified": SOME},
        evidence="The call changed {modified:.1%} of token_ids.",
    ),
    Mistake(
        MASK,
        "results swapped",
        "It looks like the labels: the two results are in the wrong order.",
        edits={f"inputs, {LABELS}": f"{LABELS}, inputs"},
        when={"ignored_inputs": (0.8, 0.95), "selected": ALL},
        evidence="{ignored_inputs:.0%} of your first result is -100.",
    ),
    Mistake(
        MASK,
        "another filler",
        "The loss skips only the label -100. Any other value is taken for a token to predict.",
        edits={"~selected, IGNORE": "~selected, 0"},
        when={"other_filler": (0.8, 0.9)},
        evidence="{other_filler:.0%} of the ordinary tokens have the label 0 or -1.",
    ),
    Mistake(
        MASK,
        "labels everywhere",
        "Most of your labels ask for a token that is in plain sight, which teaches only copying. Which positions should be predicted?",
        edits={LABELS: "token_ids.clone()"},
        when={"selected": ALL, "true_labels": ALL, "changed": (0.11, 0.17)},
        evidence="{selected:.0%} of the ordinary tokens have a label, though only {changed:.1%} changed.",
    ),
    Mistake(
        MASK,
        "labels inverted",
        "Your labels are -100 exactly where there is something to predict.",
        edits={"~selected, IGNORE": "selected, IGNORE"},
        when={"selected": (0.83, 0.87), "unlabelled": ALL},
        evidence="{selected:.0%} of the ordinary tokens have a label, and none of those that changed.",
    ),
    Mistake(
        MASK,
        "labels from the inputs",
        "Your labels hold the disguise, not the token behind it. Are they taken before or after the tokens change?",
        edits={LABELS: "inputs.masked_fill(~selected, IGNORE)"},
        when={"mask_labels": EIGHTY, "selected": FIFTEEN},
        evidence="{mask_labels:.0%} of your labels are the id of [MASK].",
    ),
    Mistake(
        MASK,
        "labels only at [MASK]",
        "You label only the positions where [MASK] stands. The model must predict every selected token, whatever became of it.",
        edits={"~selected, IGNORE": "~selected | (fate >= 0.8), IGNORE"},
        when={"masked": ALL, "unlabelled": (0.08, 0.15), "selected": (0.1, 0.135)},
        evidence="{selected:.1%} of the ordinary tokens have a label, and {unlabelled:.0%} of those that changed have none.",
    ),
    Mistake(
        MASK,
        "no label for a kept token",
        "A selected token that stays as it is gets no label. It is still to be predicted: that is why the model cannot trust what it sees.",
        edits={"~selected, IGNORE": "inputs == token_ids, IGNORE"},
        when={"kept": (0, 0.005), "unlabelled": NONE, "selected_at_1": (0.87, 0.93)},
        evidence="With select_prob=1, only {selected_at_1:.0%} of the ordinary tokens have a label.",
    ),
    Mistake(
        MASK,
        "disguises outside the selection",
        "You disguise tokens that you did not select. The 80%, 10% and 10% are shares of the selected tokens, not of the whole batch.",
        edits={
            "selected & (fate < 0.9)": "(selected | ((fate >= 0.8) & ~is_special)) & (fate < 0.9)"
        },
        when={"selected": FIFTEEN, "changed": (0.18, 1), "unlabelled": (0.3, 0.9)},
        evidence="{changed:.0%} of the ordinary tokens changed, though only {selected:.0%} have a label.",
    ),
    Mistake(
        MASK,
        "selection inverted",
        "You select the tokens that should be spared. Which way round is your comparison?",
        edits={"coin < select_prob": "coin > select_prob"},
        when={"selected": (0.83, 0.87), "selected_at_1": (0, 0.01), "unlabelled": NONE},
        evidence="{selected:.0%} of the ordinary tokens were selected; expected 15%.",
    ),
    Mistake(
        MASK,
        "normal for uniform",
        "Your random numbers seem to follow a bell curve. A chance can only be compared with a number that is spread evenly from 0 to 1.",
        edits={COIN: COIN.replace("uniform_", "normal_")},
        when={"selected": (0.54, 0.58), "selected_at_1": (0.81, 0.87)},
        evidence="{selected:.0%} of the ordinary tokens were selected at select_prob=0.15, and {selected_at_1:.0%} at select_prob=1.",
    ),
    Mistake(
        MASK,
        "selects special tokens",
        "Special tokens and padding take part in your selection. There is nothing to learn from predicting them. If you do test for them, is a tensor being looked up in a set of ints?",
        edits={" & ~is_special": ""},
        when={"padding": (0.05, 0.3), "special": (0.05, 0.3)},
        evidence="{padding:.0%} of the padding and {special:.0%} of [CLS] and [SEP] were selected.",
    ),
    Mistake(
        MASK,
        "spares only the padding",
        "You spare the padding, but not the other special tokens. Every id in special_ids must be left alone.",
        edits={SPECIAL: "is_special = token_ids == 0"},
        when={"padding": NONE, "special": (0.02, 0.3)},
        evidence="{special:.0%} of [CLS] and [SEP] were selected.",
    ),
    Mistake(
        MASK,
        "selects padding",
        "You spare [CLS] and [SEP], but select the padding. It is in special_ids too.",
        edits={"list(special_ids)": "list(special_ids - {0})"},
        when={"padding": (0.02, 0.3), "special": NONE},
        evidence="{padding:.0%} of the padding was selected.",
    ),
    Mistake(
        MASK,
        "a share of the padded length",
        "Your count follows the length of the row, padding and all. It should follow how many ordinary tokens the row has.",
        edits={SELECT: f"({RANKS} < round(select_prob * coin.shape[1])) & ~is_special"},
        when={"selected": (0.22, 0.26), "unpadded": (0.11, 0.19), "padding": NONE},
        evidence="{selected:.0%} of the ordinary tokens were selected in padded rows, and {unpadded:.0%} in full ones.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one draw for both questions",
        "The number that selects a token seems to decide its fate too. Among the selected tokens, is that number still spread from 0 to 1?",
        edits={FATE: "coin"},
        when={"masked": ALL, "unlabelled": NONE, "masked_at_1": EIGHTY},
        evidence="{masked:.0%} of the selected tokens became [MASK] at select_prob=0.15, but {masked_at_1:.0%} at select_prob=1.",
    ),
    Mistake(
        MASK,
        "always [MASK]",
        "Every selected token is hidden the same way. [MASK] never occurs after pretraining, so the model must learn to question real words too.",
        edits={FATE: "torch.zeros_like(coin)"},
        when={"masked": ALL, "masked_at_1": ALL},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "10% of the rest",
        "Your 10% is a share of the tokens that escaped [MASK], not of all the selected ones. How many are left by then, and what part of them do you need?",
        edits={"(fate < 0.9)": f"((fate < 0.8) | ({FRESH} < 0.1))"},
        when={"masked": EIGHTY, "random": (0.007, 0.035), "unlabelled": NONE},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "90% of the rest",
        "Your second draw applies only to the tokens that escaped [MASK], and replaces nearly all of them. What part of those should it replace?",
        edits={"(fate < 0.9)": f"((fate < 0.8) | ({FRESH} < 0.9))"},
        when={"masked": EIGHTY, "kept": (0.007, 0.035), "unlabelled": NONE},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "the fates overlap",
        "Some tokens are chosen both for [MASK] and for a random token, and the second choice overwrites the first. The three fates must exclude each other.",
        edits={
            "disguises = random_ids.masked_fill(fate < 0.8, mask_id)": f"swap = {FRESH} < 0.1\n    disguises = random_ids.masked_fill(~swap, mask_id)",
            "(fate < 0.9)": "((fate < 0.8) | swap)",
        },
        when={"masked": (0.68, 0.755), "random": TEN, "kept": (0.15, 0.21), "unlabelled": NONE},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "no token stays",
        "Every selected token that escapes [MASK] is replaced. The model could then be sure that a word it must predict is never the one it sees.",
        edits={" & (fate < 0.9)": ""},
        when={"masked": EIGHTY, "kept": (0, 0.005), "selected_at_1": ALL},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "no random tokens",
        "No selected token is replaced by a random one. If you do replace some, is the result kept? Indexing twice in a row writes into a copy.",
        edits={"fate < 0.9": "fate < 0.8"},
        when={"masked": EIGHTY, "random": (-0.001, 0.001)},
        evidence=SPLIT,
    ),
    Mistake(
        MASK,
        "select_prob ignored",
        "Your share is always 15%, whatever select_prob is.",
        edits={"< select_prob": "< 0.15"},
        when={"selected": FIFTEEN, "selected_at_1": (0.11, 0.19)},
        evidence="With select_prob=1, {selected_at_1:.0%} of the ordinary tokens were selected.",
    ),
    Mistake(
        MASK,
        "positions drawn with replacement",
        "You seem to draw positions with replacement, so that some come up twice and too few are selected.",
        edits={
            "(coin < select_prob)": "torch.zeros_like(is_special).scatter(1, (coin * coin.shape[1]).long()[:, : round(select_prob * coin.shape[1])], True)"
        },
        when={"selected": (0.12, 0.155), "selected_at_1": (0.6, 0.67)},
        evidence="With select_prob=1, only {selected_at_1:.0%} of the ordinary tokens were selected.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "the generator is seeded again",
        "Each call starts the same stream afresh, so every epoch would hide the same words. Seeding is the caller's job.",
        edits={SPECIAL: f"generator.manual_seed(generator.initial_seed())\n    {SPECIAL}"},
        telltale="repeated_masking",
        when={"calls_agree": ALL, "selected": HALF},
        evidence="Two calls with one generator agreed at {calls_agree:.0%} of the positions.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "global randomness",
        "Some of your randomness does not come from the generator, so a run cannot be repeated. Does every call that draws something receive it?",
        edits={"vocab_size, generator=generator": "vocab_size"},
        telltale="repeated_masking",
        when={"seed_changes": SOME},
        evidence="With the same seed twice, {seed_changes:.1%} of the positions came out differently.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one selection for all rows",
        "All your rows share one selection. Each needs draws of its own.",
        edits={COIN: uniform("token_ids.shape[1]")},
        telltale="repeated_masking",
        when={"rows_agree": ALL, "selected": (0.2, 0.8)},
        evidence="Neighbouring rows agreed on {rows_agree:.0%} of their selection; chance gives 50%.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one fate for a whole row",
        "One draw decides the fate of a whole row, or of the whole batch. Each selected token needs its own.",
        edits={FATE: uniform("len(token_ids), 1")},
        telltale="repeated_masking",
        when={"mixed_rows": (0, 0.1), "selected": HALF, "masked": (0.4, 0.99)},
        evidence="In {mixed_rows:.0%} of long rows did some selected tokens become [MASK] and others not.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one random token for all",
        "One random token stands in everywhere. Each replacement needs a draw of its own.",
        edits={RANDOM_IDS: any_id("()")},
        telltale="repeated_masking",
        when={"different": (1, 1), "replacements": (50, 400)},
        evidence="All {replacements} random tokens in a batch were the same.",
        edge_case=True,
    ),
    # Shared draws make the measured split stray, so these two must come before the near misses.
    Mistake(
        MASK,
        "one fate for a column",
        "All your rows share one set of draws for what becomes of a token. Each selected token needs its own.",
        edits={FATE: uniform("token_ids.shape[1]")},
        telltale="every_token_selected",
        when={"rows_agree": (0.99, 1), "masked": (0.7, 0.9), "random": (0.04, 0.16)},
        evidence="With select_prob=1, neighbouring rows agreed on [MASK] at {rows_agree:.0%} of the positions; chance gives 68%.",
        edge_case=True,
    ),
    Mistake(
        MASK,
        "one second coin for a row",
        "One draw decides for a whole row whether the tokens that escape [MASK] are replaced or stay. Each needs its own.",
        edits={"(fate < 0.9)": f"((fate < 0.8) | ({uniform('len(token_ids), 1')} < 0.5))"},
        telltale="every_token_selected",
        when={"mixed_rows": (0, 0.3), "random": (0.04, 0.16), "kept": (0.04, 0.16)},
        evidence="Only {mixed_rows:.0%} of long rows held both a random token and one that stayed.",
        edge_case=True,
    ),
    *(
        Mistake(
            MASK,
            name,
            "The split is close, but off by more than chance explains. Work out the exact chance of each of your three branches.",
            edits={"fate < 0.8": f"fate < {masked}", "fate < 0.9": f"fate < {changed}"},
            telltale="every_token_selected",
            when={"masked": (0.775, 0.825), "random": (0.075, 0.125), "kept": (0.075, 0.125)} | off,
            evidence=SPLIT,
            edge_case=True,
        )
        for name, masked, changed, off in (
            ("81/10/9", 0.81, 0.91, {"kept": (0.075, 0.095), "masked": (0.805, 0.825)}),
            ("80/11/9", 0.8, 0.91, {"kept": (0.075, 0.095)}),
            ("79/11/10", 0.79, 0.9, {"random": (0.105, 0.125)}),
            ("79/10/11", 0.79, 0.89, {"kept": (0.105, 0.125)}),
            ("81/9/10", 0.81, 0.9, {"random": (0.075, 0.095)}),
        )
    ),
    Mistake(
        PAIRS,
        "labels swapped",
        "Your labels are the wrong way round. As in BERT, 0 means IsNext and 1 means NotNext.",
        edits={"successor, IS_NEXT": "successor, 1", "NOT_NEXT": "0"},
        when={"successors_labelled_1": (0.8, 1), "strangers_labelled_1": NONE},
        evidence="{successors_labelled_1:.0%} of the true successors have the label 1.",
    ),
    Mistake(
        PAIRS,
        "a separate coin for the label",
        "Your label does not follow where B came from. One toss must decide both.",
        edits={"IS_NEXT": "rng.randrange(2)", "NOT_NEXT": "rng.randrange(2)"},
        when={"successors_labelled_1": HALF, "strangers_labelled_1": HALF},
        evidence="The label 1 went to {successors_labelled_1:.0%} of the successors and {strangers_labelled_1:.0%} of the strangers.",
    ),
    Mistake(
        PAIRS,
        "both kinds for every sentence",
        "You make an IsNext and a NotNext example from each sentence. There should be one, and chance decides which.",
        edits={f"if {TOSS}:": "if True:", "else:": "if True:"},
        when={"pairs": (48, 48), "not_next": (0.5, 0.5)},
        evidence="24 sentences with a successor gave {pairs:.0f} examples.",
    ),
    Mistake(
        PAIRS,
        "pairs across documents",
        "A document's last sentence gets an example too. It has no successor: the next document is another text.",
        edits={"pairwise(text)": "pairwise(text + [t[0] for t in texts[number + 1 : number + 2]])"},
        when={"last_sentences": SOME, "pairs": (24.5, 28)},
        evidence="24 sentences with a successor gave {pairs:.0f} examples.",
    ),
    Mistake(
        PAIRS,
        "two sentences at a time",
        "You step through a document two sentences at a time. A sentence that served as B is the next example's A.",
        edits={"itertools.pairwise(text)": "zip(text[::2], text[1::2])"},
        when={"pairs": (12, 12), "in_order": NONE},
        evidence="24 sentences with a successor gave {pairs:.0f} examples.",
    ),
    Mistake(
        PAIRS,
        "the last pair is missing",
        "Each document gives one example too few. Does your loop reach the last sentence that has a successor?",
        edits={"pairwise(text)": "pairwise(text[:-1])"},
        when={"pairs": (20, 20), "last_pairs": NONE},
        evidence="24 sentences with a successor gave {pairs:.0f} examples.",
    ),
    Mistake(
        PAIRS,
        "shuffled",
        "Your examples are out of order. Keep the order of the text; the training loop does the shuffling.",
        edits={"return pairs": "return rng.sample(pairs, len(pairs))"},
        when={"pairs": (24, 24), "in_order": (0.01, 0.3)},
        evidence="Only {in_order:.0%} of the examples continue from the one before.",
    ),
    Mistake(
        PAIRS,
        "NotNext from the same document",
        "Your NotNext sentences come from A's own document. They must come from another.",
        edits={OTHERS: "[text]"},
        when={"at_home": ALL, "follows": (0.43, 0.65), "not_next": HALF},
        evidence="{at_home:.0%} of the NotNext sentences share A's document.",
    ),
    Mistake(
        PAIRS,
        "NotNext from any document",
        "A's own document takes part in the draw, so a NotNext sentence can be a neighbour of A, or the true successor itself.",
        edits={OTHERS: "texts"},
        when={"at_home": (0.1, 0.35), "strangers_labelled_1": ALL},
        evidence="{at_home:.0%} of the NotNext sentences came from A's own document.",
    ),
    Mistake(
        PAIRS,
        "IsNext when the draw hits home",
        "Too many examples are IsNext. If a draw lands on A's own document, does the example stay NotNext?",
        edits={TOSS: f"{TOSS} or rng.randrange(len(texts)) == number"},
        when={"not_next": (0.33, 0.42), "at_home": NONE, "pairs": (24, 24)},
        evidence="With four documents, {not_next:.0%} of the examples were NotNext; expected 50%.",
    ),
    Mistake(
        PAIRS,
        "always the first sentence",
        "Your NotNext sentence always opens its document, and a model could learn to spot openings instead.",
        edits={STRANGER: "other[0]"},
        when={"first": ALL},
        evidence="{first:.0%} of the NotNext sentences are their document's first.",
    ),
    Mistake(
        PAIRS,
        "never the last sentence",
        "A document's last sentence is never drawn. It cannot be an A, but it makes as good a B as any.",
        edits={STRANGER: "rng.choice(other[:-1] or other)"},
        when={"last": NONE, "first": (0.1, 0.25)},
        evidence="{last:.0%} of the NotNext sentences are the last of a document of seven; expected 14%.",
    ),
    Mistake(
        PAIRS,
        "the next document is favoured",
        "The document after A's is drawn more often than the rest. All the other documents need the same chance.",
        edits={OTHERS: f"{OTHERS} + [texts[(number + 1) % len(texts)]]"},
        when={"next_document": (0.43, 1), "at_home": NONE},
        evidence="{next_document:.0%} of the NotNext sentences came from the next of three other documents; expected 33%.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "the generator is seeded again",
        "Each call gives the same examples, so every epoch would too. Are you seeding a generator, or not drawing at all?",
        edits={TEXTS: f"rng.seed(0)\n    {TEXTS}"},
        when={"calls_agree": ALL, "not_next": (0.1, 0.9)},
        evidence="{calls_agree:.0%} of 150 calls with one generator gave the same result.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "global randomness",
        "Some of your randomness does not come from rng, so a run cannot be repeated. The functions of the random module draw from a global generator.",
        edits={STRANGER: "random.choice(other)"},
        when={"seed_changes": SOME},
        evidence="With the same seed twice, {seed_changes} of 24 examples came out differently.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "labels alternate",
        "Your labels take turns. That gives 50%, but each example needs a toss of its own.",
        edits={TOSS: "len(pairs) % 2"},
        when={"labels_agree": NONE},
        evidence="{labels_agree:.0%} of neighbouring examples share their label; chance gives 50%.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "one coin for a document",
        "One toss decides all the examples of a document. Each needs its own.",
        edits={EACH_PAIR: f"coin = {TOSS}\n        {EACH_PAIR}", f"if {TOSS}": "if coin"},
        when={"labels_agree": ALL, "not_next": (0.3, 0.7)},
        evidence="{labels_agree:.0%} of neighbouring examples share their label; chance gives 50%.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "one other document for a document",
        "All the NotNext sentences for a document come from one other document. Draw it afresh for each example.",
        edits={OTHERS: f"[rng.choice({OTHERS})]"},
        when={"sources_agree": ALL},
        evidence="{sources_agree:.0%} of neighbouring NotNext examples drew from the same document; chance gives 33%.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "draws from an empty document",
        "An empty document can be drawn, and it has no sentence to give.",
        edits={OTHERS: "[other for other in documents if other is not text]"},
        telltale="empty_documents",
        when={"plain_crashes": NONE, "crashes": (5, 38)},
        evidence="With empty documents in the corpus, {crashes} of 40 calls raised an error.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "empty documents are counted",
        "One non-empty document must raise ValueError, however many empty ones there are, and whatever the coins say.",
        edits={"len(texts) < 2": "len(documents) < 2"},
        telltale="empty_documents",
        when={"plain_crashes": NONE, "refusals": (0, 39)},
        evidence="With one document and an empty one, {refusals} of 40 calls raised ValueError.",
        edge_case=True,
    ),
    Mistake(
        PAIRS,
        "documents told apart by content",
        "You take two documents for one when they read alike. Each place in the corpus holds a document of its own.",
        edits={OTHERS: "[other for other in texts if other != text]"},
        telltale="twin_documents",
        when={"unlike": (0.15, 0.85), "alike": NONE},
        evidence="No NotNext sentence came from the twin of A's document; expected half of them.",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "sum for mean",
        "Your masked-word loss is a sum, so it grows with the batch and drowns the other loss.",
        edits={f" / {COUNT}": ""},
    ),
    Mistake(
        LOSS,
        "mean over every position",
        "You divide by the number of all positions. Only the selected ones have a loss to average.",
        edits={COUNT: "selected.numel()"},
    ),
    Mistake(
        LOSS,
        "divided by the batch size",
        "You divide the masked-word loss by the number of rows. It is a mean over selected positions.",
        edits={COUNT: "len(selected)"},
    ),
    Mistake(
        LOSS,
        "mean of the rows' means",
        "You average within each row and then across rows, so a token in a row with few labels counts for more. Every selected position should count the same.",
        edits={
            f"total / {COUNT}": '(F.cross_entropy(mlm_logits.mT, mlm_labels, reduction="none").sum(1) / selected.sum(1).clamp(min=1)).mean()'
        },
    ),
    Mistake(
        LOSS,
        "softmax twice",
        "You pass probabilities to a cross-entropy that applies the softmax itself. It expects logits.",
        edits={
            "mlm_logits[selected]": "mlm_logits[selected].softmax(-1)",
            "(nsp_logits,": "(nsp_logits.softmax(-1),",
        },
    ),
    Mistake(
        LOSS,
        "softmax twice for the words",
        "Your masked-word loss applies a softmax to what are already probabilities. A cross-entropy expects logits.",
        edits={"mlm_logits[selected]": "mlm_logits[selected].softmax(-1)"},
    ),
    Mistake(
        LOSS,
        "shifted like a GPT",
        "You score each position on the next one's label, as for a GPT. BERT predicts a token in its own place.",
        edits={
            "selected = ": "mlm_logits, mlm_labels = mlm_logits[:, :-1], mlm_labels[:, 1:]\n    selected = "
        },
    ),
    Mistake(
        LOSS,
        "two sigmoids",
        "You score each next-sentence logit as a yes-or-no question of its own. The two compete in a softmax.",
        edits={
            NSP: "F.binary_cross_entropy_with_logits(nsp_logits, F.one_hot(nsp_labels, 2).to(nsp_logits))"
        },
    ),
    Mistake(
        LOSS,
        "no log-softmax",
        "You take the logits for log-probabilities. They have yet to be normalised.",
        edits={
            TOTAL: TOTAL.replace("cross_entropy", "nll_loss"),
            NSP: NSP.replace("cross_entropy", "nll_loss"),
        },
    ),
    Mistake(
        LOSS,
        "unselected positions predict token 0",
        "Positions labelled -100 are scored as if their token were 0. They must take no part.",
        edits={
            "selected = mlm_labels != IGNORE": "mlm_labels = mlm_labels.clamp(min=0)\n    selected = mlm_labels >= 0"
        },
    ),
    Mistake(
        LOSS,
        "next-sentence sum",
        "Your next-sentence loss is a sum over the batch. It should be the mean.",
        edits={"nsp_labels)": 'nsp_labels, reduction="sum")'},
    ),
    Mistake(
        LOSS,
        "a sigmoid of one logit",
        "Your next-sentence loss looks at one logit only. The two compete in a softmax.",
        edits={
            NSP: "F.binary_cross_entropy_with_logits(nsp_logits[:, 1], nsp_labels.to(nsp_logits))"
        },
    ),
    Mistake(
        LOSS,
        "results swapped",
        "Both losses are right, but they are in the wrong order.",
        edits={f"mlm_loss, {NSP}": f"{NSP}, mlm_loss"},
    ),
    Mistake(
        LOSS,
        "one total",
        "You return the sum of the two losses. The caller wants them apart, to watch each.",
        edits={"return mlm_loss,": "return mlm_loss +"},
    ),
    Mistake(
        LOSS,
        "positions taken for classes",
        "Your softmax runs over the positions, not over the vocabulary. Along which axis does your cross-entropy expect the classes?",
        edits={"mlm_logits[selected], mlm_labels[selected]": "mlm_logits, mlm_labels"},
        telltale="as_many_positions_as_words",
    ),
    Mistake(
        LOSS,
        "a Python zero",
        "With no selected position you return a Python number. The caller expects a tensor every time.",
        edits={"return mlm_loss,": "return mlm_loss if selected.any() else 0.0,"},
        telltale="nothing_selected",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "token 0 is skipped",
        "Positions whose label is 0 are left out. Only -100 means 'not selected'; 0 is a token like any other.",
        edits={"!= IGNORE": "> 0"},
        telltale="a_label_of_zero",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "NaN with nothing selected",
        "With no selected position your mean is 0 / 0. One such batch would turn a whole training run into NaN.",
        edits={".clamp(min=1)": ""},
        telltale="nothing_selected",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "log of a softmax",
        "With large logits a probability rounds to 0 or an exponential overflows, and the loss is no longer finite. Can you stay with logarithms throughout?",
        edits={
            TOTAL: 'F.nll_loss(mlm_logits[selected].softmax(-1).log(), mlm_labels[selected], reduction="sum")'
        },
        telltale="large_logits",
        edge_case=True,
    ),
    Mistake(
        LOSS,
        "cut off from the gradient",
        "The values are right, but a loss is cut off from its logits, so nothing would be learnt from it. Does it pass through a Python number or a new tensor?",
        edits={"total /": "torch.tensor(total.item(), dtype=total.dtype) /"},
        telltale="flowing_gradients",
    ),
    Mistake(
        SPANS,
        "sentinels count up",
        "Your sentinel ids count up. T5 keeps them at the top of its vocabulary, so they count down.",
        edits={"sentinel - 1": "sentinel + 1"},
    ),
    Mistake(
        SPANS,
        "one sentinel for all",
        "Every span has the same sentinel, so the targets cannot say which gap they fill.",
        edits={"sentinel - 1": "sentinel"},
    ),
    Mistake(
        SPANS,
        "a sentinel for each token",
        "Your inputs have a sentinel for each hidden token, which gives away how long the span is. One stands for the whole span.",
        edits={"start], sentinel]": "start], *[sentinel] * (end - start)]"},
    ),
    Mistake(
        SPANS,
        "end included",
        "Your spans take one token too many. They are half-open: the token at 'end' stays in the text.",
        edits={"start:end]": "start : end + 1]", "- 1, end": "- 1, end + 1"},
    ),
    Mistake(
        SPANS,
        "no closing sentinel",
        "Your targets stop after the last span. One more sentinel must mark where that span ends.",
        edits={TARGETS: "[*targets, eos_id]"},
    ),
    Mistake(
        SPANS,
        "closed with the last sentinel",
        "Your targets close with a sentinel that a span has already used. It should be the next one.",
        edits={TARGETS: "[*targets, sentinel + bool(spans), eos_id]"},
    ),
    Mistake(
        SPANS,
        "sentinel after its span",
        "In your targets each span comes before its sentinel. The sentinel announces which gap is filled next.",
        edits={"[sentinel, *token_ids[start:end]]": "[*token_ids[start:end], sentinel]"},
    ),
    Mistake(
        SPANS,
        "the tail is lost",
        "The text after the last span is missing from your inputs.",
        edits={INPUTS: "[*inputs, eos_id]"},
    ),
    Mistake(
        SPANS,
        "no end token in the inputs",
        "Only your targets have an end token. The inputs need one too.",
        edits={INPUTS: "[*inputs, *token_ids[position:]]"},
    ),
    Mistake(
        SPANS,
        "positions shift",
        "Your later spans land in the wrong place. Each replacement shortens the list, but the spans refer to the original text.",
        edits={
            "inputs, targets = [], []": "inputs, targets = list(token_ids), []",
            "inputs += [*token_ids[position:start], sentinel]": "inputs[start:end] = [sentinel]",
            INPUTS: "[*inputs, eos_id]",
        },
    ),
    Mistake(
        SPANS,
        "not closed without spans",
        "With no spans, your targets lack their closing sentinel. It is there however many spans came before.",
        edits={TARGETS: f"{TARGETS} if spans else [eos_id]"},
        telltale="no_spans",
        edge_case=True,
    ),
    Mistake(
        SPANS,
        "modifies its arguments",
        "You change a list that belongs to the caller, who will corrupt the same text again in the next epoch.",
        edits={
            "inputs, targets = [], []": "inputs, targets = [], []\n    token_ids.append(eos_id)",
            INPUTS: "[*inputs, *token_ids[position:]]",
        },
        telltale="the_callers_text",
        edge_case=True,
    ),
]

BREACHES = [
    Breach(PACK, "at most 512 tokens", edits={"max_length - 3": "min(max_length, 512) - 3"}),
    Breach(PACK, "removes by value", edits={"longer.pop()": "longer.remove(longer[-1])"}),
    Breach(
        PACK,
        "drops id 0",
        edits={"list(a), list(b)": "list(filter(None, a)), list(filter(None, b))"},
    ),
    Breach(
        PACK,
        "no [SEP] for an empty B",
        edits={"[*kept_b, sep_id]": "[*kept_b, sep_id] if b else []"},
    ),
    Breach(PACK, "BERT's own ids", edits={"[cls_id,": "[101,"}),
    Breach(
        PACK,
        "half the room each",
        edits={"list(a), list(b)": "a[: (room + 1) // 2], b[: room // 2]"},
    ),
    Breach(
        PACK,
        "modifies B when it fits",
        edits={HALVES: f"b += [sep_id] * (b == kept_b)\n    {HALVES}"},
    ),
    Breach(
        PACK,
        "a closed form that favours B",
        like="A loses the tie",
        rewrite="""
def pack_pair(a, b, cls_id, sep_id, max_length):
    a = a[: max((max_length - 3) // 2, max_length - 3 - len(b))]
    row = [cls_id] + a + [sep_id] + b[: max_length - 3 - len(a)] + [sep_id]
    return row, [int(n >= len(a) + 2) for n in range(len(row))]
""",
    ),
    Breach(MASK, "80/9/11", edits={"fate < 0.9": "fate < 0.89"}),
    Breach(
        MASK,
        "special ids as a range",
        edits={SPECIAL: "is_special = token_ids <= max(special_ids)"},
    ),
    Breach(MASK, "id 0 is always special", edits={"list(special_ids)": "[0, *special_ids]"}),
    Breach(
        MASK, "selects an old [MASK]", edits={"list(special_ids)": "list(special_ids - {mask_id})"}
    ),
    Breach(
        MASK,
        "the first column is spared",
        edits={SELECT: f"{SELECT} & (torch.arange(coin.shape[1]) > 0)"},
    ),
    Breach(MASK, "stops at 512", edits={SELECT: f"{SELECT} & (torch.arange(coin.shape[1]) < 512)"}),
    Breach(
        MASK, "the first row's specials for all", edits={"isin(token_ids,": "isin(token_ids[:1],"}
    ),
    Breach(MASK, "adds to special_ids", edits={SPECIAL: f"special_ids.add(IGNORE)\n    {SPECIAL}"}),
    Breach(
        MASK,
        "at most 80 in a row",
        edits={SELECT: f"(chosen := {SELECT}) & (chosen.cumsum(1) <= 80)"},
    ),
    Breach(
        MASK, "select_prob in whole percents", edits={"< select_prob": "< round(select_prob, 2)"}
    ),
    Breach(MASK, "zero means the default", edits={"< select_prob": "< (select_prob or 0.15)"}),
    Breach(
        MASK,
        "a minimum of one, even a special one",
        edits={SELECT: f"{RANKS} < ({ORDINARY} * select_prob).round().clamp(min=1)"},
    ),
    Breach(
        MASK,
        "one count for all rows",
        edits={SELECT: f"({RANKS} < ({ORDINARY} * select_prob).mean().round()) & ~is_special"},
    ),
    Breach(
        MASK,
        "the first tokens of each row",
        edits={SELECT: f"((~is_special).cumsum(1) <= {ORDINARY} * select_prob) & ~is_special"},
    ),
    Breach(
        MASK,
        "evenly spaced",
        edits={
            COIN: f"({uniform('len(token_ids), 1')} + torch.arange(token_ids.shape[1]) * select_prob) % 1"
        },
    ),
    Breach(MASK, "one coin for a row", edits={COIN: uniform("len(token_ids), 1")}),
    Breach(
        MASK,
        "one coin for an id",
        edits={COIN: "torch.rand(vocab_size, generator=generator)[token_ids]"},
    ),
    Breach(
        MASK,
        "coins repeat after 256",
        edits={COIN: f"{COIN}[:, torch.arange(token_ids.shape[1]) % 256]"},
    ),
    Breach(
        MASK,
        "rows share coins in pairs",
        edits={COIN: f"{COIN}[torch.arange(len(token_ids)) // 2]"},
    ),
    Breach(MASK, "global coins", edits={COIN: "torch.rand(token_ids.shape)"}),
    Breach(MASK, "global fates", edits={FATE: "torch.rand(coin.shape)"}),
    Breach(
        MASK,
        "a fixed seed",
        edits={SPECIAL: f"generator = torch.Generator().manual_seed(7)\n    {SPECIAL}"},
    ),
    Breach(
        MASK,
        "one of 256 seeds",
        edits={
            SPECIAL: f"generator = torch.Generator().manual_seed(int(torch.randint(256, (), generator=generator)))\n    {SPECIAL}"
        },
    ),
    Breach(
        MASK,
        "the same fates in every call",
        edits={FATE: "torch.rand(coin.shape, generator=torch.Generator())"},
    ),
    Breach(
        MASK,
        "one fate for an id",
        edits={FATE: "torch.rand(vocab_size, generator=generator)[token_ids]"},
    ),
    Breach(
        MASK,
        "[MASK] outside the selection",
        edits={
            "selected & (fate < 0.9)": "(~is_special & (fate < 0.8)) | (selected & (fate < 0.9))"
        },
        like="disguises outside the selection",
    ),
    Breach(
        MASK,
        "fates by quota in a row",
        edits={
            FATE: f"({FRESH}.masked_fill(~selected, 2).argsort(1).argsort(1) + 0.5) / selected.sum(1, keepdim=True)"
        },
    ),
    Breach(
        MASK,
        "fates by quota in the batch",
        edits={
            FATE: f"({FRESH}.masked_fill(~selected, 2).flatten().argsort().argsort().view_as(coin) + 0.5) / selected.sum()"
        },
    ),
    Breach(MASK, "one random token for a row", edits={RANDOM_IDS: any_id("(len(token_ids), 1)")}),
    Breach(
        MASK, "one random token for a column", edits={RANDOM_IDS: any_id("token_ids.shape[1:]")}
    ),
    Breach(
        MASK,
        "the same random tokens in every call",
        edits={"vocab_size, generator=generator": "vocab_size, generator=torch.Generator()"},
    ),
    Breach(MASK, "the fate picks the token", edits={RANDOM_IDS: "(fate * vocab_size).long()"}),
    Breach(MASK, "the coin picks the token", edits={RANDOM_IDS: "(coin * vocab_size).long()"}),
    Breach(MASK, "never the last id", edits={"random_(vocab_size,": "random_(vocab_size - 1,"}),
    Breach(MASK, "never id 0", edits={"random_(vocab_size,": "random_(1, vocab_size,"}),
    Breach(MASK, "one id too many", edits={"random_(vocab_size,": "random_(vocab_size + 1,"}),
    Breach(
        MASK,
        "at most BERT's vocabulary",
        edits={"random_(vocab_size,": "random_(min(vocab_size, 30_522),"},
    ),
    Breach(
        MASK,
        "up to the batch's largest id",
        edits={"random_(vocab_size,": "random_(int(token_ids.max()) + 1,"},
    ),
    Breach(
        MASK,
        "never the original",
        edits={RANDOM_IDS: f"(token_ids + {any_id('coin.shape', '1, vocab_size')}) % vocab_size"},
    ),
    Breach(
        MASK,
        "a token of the batch",
        edits={RANDOM_IDS: f"token_ids.take({any_id('coin.shape', 'coin.numel()')})"},
    ),
    Breach(
        MASK,
        "a special draw keeps the original",
        edits={
            "disguises = random_ids": "disguises = token_ids.where(torch.isin(random_ids, torch.tensor([*special_ids])), random_ids)"
        },
    ),
    Breach(MASK, "int32 labels", edits={LABELS: f"{LABELS}.int()"}),
    Breach(
        MASK,
        "one more than the count",
        edits={SELECT: f"({RANKS} <= {ORDINARY} * select_prob) & ~is_special"},
    ),
    Breach(
        MASK,
        "one count for the batch",
        edits={
            SELECT: "coin.masked_fill(is_special, 2).flatten().argsort().argsort().view_as(coin) < (~is_special).sum() * select_prob"
        },
    ),
    Breach(
        MASK,
        "fates by a quota that is rounded at random",
        edits={
            FATE: f"({FRESH}.masked_fill(~selected, 2).argsort(1).argsort(1) + {uniform('len(coin), 1')}) / selected.sum(1, keepdim=True)"
        },
    ),
    Breach(
        MASK,
        "the unmasked take turns",
        edits={
            "(fate < 0.9)": f"((fate < 0.8) | ((({FRESH}.masked_fill(~selected | (fate < 0.8), 2).argsort(1).argsort(1) + {any_id('(len(coin), 1)', '2')}) % 2) == 0))"
        },
    ),
    Breach(
        MASK,
        "random tokens without replacement",
        edits={
            RANDOM_IDS: "torch.randperm(vocab_size, generator=generator)[(selected & (fate >= 0.8) & (fate < 0.9)).flatten().cumsum(0).view_as(coin) % vocab_size]"
        },
    ),
    Breach(
        MASK,
        "random tokens without replacement in a row",
        edits={
            RANDOM_IDS: "torch.stack([torch.randperm(vocab_size, generator=generator)[turn % vocab_size] for turn in (selected & (fate >= 0.8) & (fate < 0.9)).cumsum(1)])"
        },
    ),
    Breach(
        MASK,
        "one row of coins, shuffled for each row",
        edits={COIN: f"{uniform('token_ids.shape[1]')}.gather(1, {COIN}.argsort(1))"},
    ),
    Breach(
        MASK,
        "remembers the ordinary ids",
        edits={
            "0.15,\n)": "0.15,\n    pools={},\n)",
            RANDOM_IDS: f"(pool := pools.setdefault(vocab_size, torch.tensor([*set(range(vocab_size)) - special_ids])))[{any_id('coin.shape', 'len(pool)')}]",
        },
    ),
    Breach(MASK, "needs a contiguous batch", edits={SPECIAL: f"token_ids.view(-1)\n    {SPECIAL}"}),
    Breach(
        MASK,
        "seeds the global generator",
        edits={
            SPECIAL: f"generator = torch.default_generator.manual_seed({NEW_SEED})\n    {SPECIAL}"
        },
    ),
    Breach(
        MASK,
        "seeds the generator from itself",
        edits={SPECIAL: f"generator.manual_seed({NEW_SEED})\n    {SPECIAL}"},
    ),
    Breach(
        MASK,
        "three Bernoulli draws",
        like="10% of the rest",
        rewrite="""
def mask_tokens(token_ids, special_ids, mask_id, vocab_size, generator, select_prob=0.15):
    def toss(chance):
        return torch.full(token_ids.shape, float(chance)).bernoulli(generator=generator).bool()

    chosen, inputs = toss(select_prob), token_ids.clone()
    for special in special_ids:
        chosen &= token_ids != special
    hidden = chosen & toss(0.8)
    swapped = chosen & ~hidden & toss(0.1)
    inputs[hidden] = mask_id
    inputs[swapped] = torch.randint(vocab_size, [int(swapped.sum())], generator=generator)
    return inputs, torch.where(chosen, token_ids, -100)
""",
    ),
    Breach(
        MASK,
        "a count for each row, labelled afterwards",
        like="labels only at [MASK]",
        rewrite="""
def mask_tokens(token_ids, special_ids, mask_id, vocab_size, generator, select_prob=0.15):
    rng = random.Random(int(torch.randint(2**62, (), generator=generator)))
    rows = token_ids.tolist()
    for row in rows:
        places = [n for n, token in enumerate(row) if token not in special_ids]
        for n in rng.sample(places, round(len(places) * select_prob)):
            row[n] = rng.choice([mask_id] * 8 + [rng.randrange(vocab_size), row[n]])
    inputs = torch.tensor(rows)
    return inputs, torch.where(inputs == mask_id, token_ids, -100)
""",
    ),
    Breach(PAIRS, "55% IsNext", edits={"0.5": "0.55"}),
    Breach(PAIRS, "a global coin", edits={"rng.random()": "random.random()"}),
    Breach(PAIRS, "a global document", edits={"rng.choice(others)": "random.choice(others)"}),
    Breach(
        PAIRS,
        "the generator's state is restored",
        edits={
            "pairs = []": "pairs, state = [], rng.getstate()",
            "return pairs": "rng.setstate(state)\n    return pairs",
        },
    ),
    Breach(
        PAIRS,
        "the same strangers in every call",
        edits={"pairs = []": "pairs, own = [], random.Random(1)", STRANGER: "own.choice(other)"},
    ),
    Breach(
        PAIRS,
        "the same coins in every document",
        edits={
            "pairs = []": "pairs, seed = [], rng.random()",
            EACH_PAIR: f"own = random.Random(seed)\n        {EACH_PAIR}",
            f"if {TOSS}": "if own.random() < 0.5",
        },
    ),
    Breach(
        PAIRS,
        "exactly half",
        edits={
            "pairs = []": "pairs, count = [], sum(len(t) - 1 for t in texts)\n    coins = rng.sample(range(count), count)",
            TOSS: "coins.pop() < count / 2",
        },
    ),
    Breach(
        PAIRS,
        "the coin picks the sentence",
        edits={TOSS: "(coin := rng.random()) < 0.5", STRANGER: "other[int(coin * len(other))]"},
    ),
    Breach(
        PAIRS,
        "one draw for document and sentence",
        edits={
            "rng.choice(others)": "others[int((draw := rng.random()) * len(others))]",
            STRANGER: "other[int(draw * len(other))]",
        },
    ),
    Breach(
        PAIRS, "B stands where A does", edits={STRANGER: "other[text.index(sentence) % len(other)]"}
    ),
    Breach(
        PAIRS,
        "one place for a document",
        edits={
            EACH_PAIR: f"draw = rng.random()\n        {EACH_PAIR}",
            STRANGER: "other[int(draw * len(other))]",
        },
    ),
    Breach(
        PAIRS,
        "lone sentences are no source",
        edits={OTHERS: f"[t for t in {OTHERS} if len(t) > 1] or {OTHERS}"},
    ),
    Breach(PAIRS, "only the first hundred documents", edits={OTHERS: f"({OTHERS})[:100]"}),
    Breach(
        PAIRS,
        "only nearby documents",
        edits={OTHERS: "texts[max(0, number - 10) : number] + texts[number + 1 : number + 11]"},
    ),
    Breach(PAIRS, "only the first hundred sentences", edits={STRANGER: "rng.choice(other[:100])"}),
    Breach(
        PAIRS,
        "never a sentence like the successor",
        edits={STRANGER: "rng.choice([s for s in other if s != successor] or other)"},
    ),
    Breach(
        PAIRS,
        "the successor is found by value",
        edits={
            "(sentence, successor, IS_NEXT)": "(sentence, text[text.index(sentence) + 1], IS_NEXT)"
        },
    ),
    Breach(
        PAIRS,
        "an empty draw falls to the next document",
        edits={
            OTHERS: "[next(d for d in (documents * 2)[n:] if d and d is not text) for n, d in enumerate(documents) if d is not text]"
        },
    ),
    Breach(
        PAIRS,
        "long sentences are cut",
        edits={"(sentence, successor, IS_NEXT)": "(sentence[:512], successor, IS_NEXT)"},
    ),
    Breach(PAIRS, "removes the empty documents", edits={"texts = [": "texts = documents[:] = ["}),
    Breach(
        PAIRS,
        "refuses to give no pairs",
        edits={"len(texts) < 2": "len(texts) < 2 or max(map(len, texts)) < 2"},
    ),
    Breach(PAIRS, "another exception", edits={"ValueError": "RuntimeError"}),
    Breach(
        PAIRS,
        "strangers without replacement",
        edits={
            EACH_PAIR: f"deck = []\n        {EACH_PAIR}",
            "other = rng.choice(others)": "deck = deck or rng.sample(pool := sum(others, []), len(pool))",
            STRANGER: "deck.pop()",
        },
    ),
    Breach(
        PAIRS, "skips empty sentences", edits={"pairwise(text)": "pairwise(filter(None, text))"}
    ),
    Breach(PAIRS, "a document without words is empty", edits={"if document]": "if any(document)]"}),
    Breach(
        PAIRS,
        "seeds the global generator",
        edits={TEXTS: f"random.seed(rng.random())\n    rng = random\n    {TEXTS}"},
    ),
    Breach(PAIRS, "seeds rng from itself", edits={TEXTS: f"rng.seed(rng.random())\n    {TEXTS}"}),
    Breach(
        PAIRS,
        "one pool of all the sentences",
        like="NotNext from any document",
        rewrite="""
def make_nsp_pairs(documents, rng):
    if sum(map(bool, documents)) < 2:
        raise ValueError
    pool = sum(documents, [])
    steps = [(d[n - 1], d[n], rng.getrandbits(1)) for d in documents for n in range(1, len(d))]
    return [(a, rng.choice(pool) if label else b, label) for a, b, label in steps]
""",
    ),
    Breach(
        PAIRS,
        "the label answers 'is it next?'",
        like="labels swapped",
        rewrite="""
def make_nsp_pairs(documents, rng):
    if sum(map(bool, documents)) < 2:
        raise ValueError
    examples = []
    for n, document in enumerate(documents):
        pool = sum(documents[:n] + documents[n + 1 :], [])
        for a, b in zip(document, document[1:]):
            is_next = rng.randint(0, 1)
            examples.append((a, b if is_next else rng.choice(pool), is_next))
    return examples
""",
    ),
    Breach(LOSS, "an epsilon too large", edits={COUNT: "(selected.sum() + 1e-3)"}),
    Breach(
        LOSS,
        "only the first 512 positions",
        edits={"!= IGNORE": "!= IGNORE\n    selected[:, 512:] = False"},
    ),
    Breach(LOSS, "no next-sentence loss without words", edits={NSP: f"{NSP} * selected.any()"}),
    Breach(LOSS, "next-sentence gradient lost", edits={NSP: f"{NSP}.detach()"}),
    Breach(LOSS, "a shape of [1]", edits={"return mlm_loss,": "return mlm_loss[None],"}),
    Breach(LOSS, "always float32", edits={"return mlm_loss,": "return mlm_loss.float(),"}),
    Breach(LOSS, "clamped logits", edits={"(nsp_logits,": "(nsp_logits.clamp(-100, 100),"}),
    Breach(
        LOSS,
        "overwrites the labels",
        edits={"return mlm_loss": "mlm_labels.clamp_(min=0)\n    return mlm_loss"},
    ),
    Breach(
        LOSS,
        "counts the losses above zero",
        edits={
            COUNT: '(F.cross_entropy(mlm_logits.mT, mlm_labels, reduction="none") > 0).sum().clamp(min=1)'
        },
    ),
    Breach(
        LOSS,
        "needs contiguous logits",
        edits={"mlm_logits[selected]": "mlm_logits.view(selected.numel(), -1)[selected.flatten()]"},
    ),
    Breach(
        LOSS,
        "one-hot labels, averaged over everything",
        like="mean over every position",
        rewrite="""
def pretraining_loss(mlm_logits, mlm_labels, nsp_logits, nsp_labels):
    def surprise(logits, labels):
        wanted = labels[..., None] == torch.arange(logits.shape[-1])
        return -(logits.log_softmax(-1) * wanted).sum(-1).mean()

    return surprise(mlm_logits, mlm_labels), surprise(nsp_logits, nsp_labels)
""",
    ),
    Breach(
        SPANS,
        "no second end token",
        edits={INPUTS: f"{INPUTS}[: -1 if token_ids[-1:] == [eos_id] else None]"},
    ),
    Breach(
        SPANS,
        "from the right, and never closed",
        like="no closing sentinel",
        rewrite="""
def corrupt_spans(token_ids, spans, first_sentinel_id, eos_id):
    text, answers = token_ids + [eos_id], [eos_id]
    for n, (start, end) in reversed(list(enumerate(spans))):
        answers = [first_sentinel_id - n] + text[start:end] + answers
        text[start:end] = [first_sentinel_id - n]
    return text, answers
""",
    ),
    Breach(SPANS, "at most 100 sentinels", edits={"in spans:": "in spans[:100]:"}),
    Breach(
        SPANS, "drops id 0", edits={"*token_ids[position:]": "*filter(None, token_ids[position:])"}
    ),
    Breach(
        SPANS,
        "no end token of id 0",
        edits={TARGETS: "[*targets, sentinel] + [eos_id] * bool(eos_id)"},
    ),
    Breach(
        SPANS,
        "not closed after a final span",
        edits={
            TARGETS: "[*targets, *[sentinel] * (position < len(token_ids) or not spans), eos_id]"
        },
    ),
    Breach(
        SPANS,
        "hides by value",
        edits={
            "*token_ids[position:start]": "*(t for t in token_ids[position:start] if t not in token_ids[start:end])"
        },
    ),
    Breach(
        SPANS, "empties the spans", edits={"return [*inputs": "spans.clear()\n    return [*inputs"}
    ),
]

TIE = "The two differ only when a random number equals the threshold, which changes no share."
EQUIVALENT = {
    "mask_tokens: coin < select_prob -> coin <= select_prob": TIE,
    "mask_tokens: fate < 0.8 -> fate <= 0.8": TIE,
    "mask_tokens: fate < 0.9 -> fate <= 0.9": TIE,
    "mask_tokens: torch.empty_like(coin) -> coin": "The coins have served by then, so fresh numbers may overwrite them.",
    "make_nsp_pairs: rng.random() < 0.5 -> rng.random() <= 0.5": TIE,
    "make_nsp_pairs: rng.random() < 0.5 -> rng.random() > 0.5": "Either half of the interval makes a fair coin.",
    "pretraining_loss: mlm_labels != IGNORE -> mlm_labels > IGNORE": "No label lies below -100.",
    "corrupt_spans: (inputs, targets) -> (targets, inputs)": "Both start as empty lists.",
}
