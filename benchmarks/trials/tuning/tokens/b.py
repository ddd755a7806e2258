import torch


SPECIAL_TOKENS = {"bert": ("[CLS]", "[SEP]", "[PAD]"), "roberta": ("<s>", "</s>", "<pad>"), "t5": ("</s>", "<pad>"), "gpt2": ("<|endoftext|>",)}


def longest_match(word, begin, vocab):
    end = len(word)
    while end > begin:
        candidate = word[begin:end]
        if begin > 0:
            candidate = "##" + candidate
        if candidate in vocab:
            return candidate, end
        end -= 1
    return None, begin


def wordpiece(word, vocab, max_chars=100):
    if len(word) > max_chars:
        return ["[UNK]"]
    result = []
    position = 0
    while position < len(word):
        piece, position = longest_match(word, position, vocab)
        if piece is None:
            return ["[UNK]"]
        result.append(piece)
    return result


def join_pieces(pieces):
    words = []
    current = ""
    for index, piece in enumerate(pieces):
        if index > 0 and piece[:2] == "##":
            current = current + piece[2:]
        else:
            if current:
                words.append(current)
            current = piece
    if current != "":
        words += [current]
    return words


def add_special_tokens(model, first, second=None):
    tokens = list(first)
    is_pair = second is not None
    if model == "bert":
        tokens = ["[CLS]"] + tokens + ["[SEP]"]
        if is_pair:
            tokens += second + ["[SEP]"]
    elif model == "roberta":
        tokens = ["<s>"] + tokens + ["</s>"]
        if is_pair:
            tokens += ["</s>"] + second + ["</s>"]
    elif model == "t5":
        tokens.append("</s>")
        if is_pair:
            tokens += second + ["</s>"]
    elif is_pair:
        tokens.extend(second)
    return tokens


def decoder_prompt(model, opening):
    if model in ("bert", "roberta"):
        raise ValueError("this model has no decoder")
    prompt = opening.copy()
    if model == "t5":
        prompt.insert(0, "<pad>")
    elif len(prompt) == 0:
        prompt.append("<|endoftext|>")
    return prompt


def fill(items, filler, length, side):
    padding = [filler] * (length - len(items))
    if side == "left":
        return padding + items
    return items + padding


def pad_batch(sequences, pad_id, special_ids, side="right"):
    longest = max(map(len, sequences))
    id_rows = []
    attention_rows = []
    special_rows = []
    for sequence in sequences:
        flags = [token in special_ids for token in sequence]
        id_rows.append(fill(sequence, pad_id, longest, side))
        attention_rows.append(fill([True] * len(sequence), False, longest, side))
        special_rows.append(fill(flags, True, longest, side))
    token_ids = torch.tensor(id_rows, dtype=torch.long)
    attention_mask = torch.tensor(attention_rows, dtype=torch.bool)
    special_mask = torch.tensor(special_rows, dtype=torch.bool)
    return token_ids, attention_mask, special_mask


def pad_token_of(model):
    if model == "bert":
        return "[PAD]"
    if model == "gpt2":
        return "<|endoftext|>"
    return "<pad>"


def make_batch(model, vocab, firsts, seconds=None, side="right"):
    sequences = []
    for i in range(len(firsts)):
        partner = None
        if seconds is not None:
            partner = seconds[i]
        framed = add_special_tokens(model, firsts[i], partner)
        sequences.append([vocab[token] for token in framed])
    special_ids = set()
    for name in SPECIAL_TOKENS[model]:
        special_ids.add(vocab[name])
    pad_id = vocab[pad_token_of(model)]
    return pad_batch(sequences, pad_id, special_ids, side=side)


def last_real_positions(attention_mask):
    positions = []
    for flags in attention_mask.tolist():
        from_right = flags[::-1].index(True)
        positions.append(len(flags) - 1 - from_right)
    return torch.tensor(positions, dtype=torch.long, device=attention_mask.device)


def sentence_ends(token_ids, eos_id, start=0):
    ends = []
    for row in token_ids.tolist():
        stop = len(row)
        for column in range(start, len(row)):
            if row[column] == eos_id:
                stop = column
                break
        ends.append(stop)
    return torch.tensor(ends, dtype=torch.long, device=token_ids.device)
