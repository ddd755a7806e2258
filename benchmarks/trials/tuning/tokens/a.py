import torch


SPECIAL_TOKENS = {"bert": ("[CLS]", "[SEP]", "[PAD]"), "roberta": ("<s>", "</s>", "<pad>"), "t5": ("</s>", "<pad>"), "gpt2": ("<|endoftext|>",)}


def wordpiece(word, vocab, max_chars=100):
    if len(word) > max_chars:
        return ["[UNK]"]
    out = []
    i = 0
    while i < len(word):
        mark = "##" if i > 0 else ""
        for j in range(len(word), i, -1):
            if mark + word[i:j] in vocab:
                out.append(mark + word[i:j])
                i = j
                break
        else:
            return ["[UNK]"]
    return out


def join_pieces(pieces):
    words = []
    for p in pieces:
        if words and p.startswith("##"):
            words[-1] += p[2:]
        else:
            words.append(p)
    return words


def add_special_tokens(model, first, second=None):
    head, middle, tail = {
        "bert": (["[CLS]"], ["[SEP]"], ["[SEP]"]),
        "roberta": (["<s>"], ["</s>", "</s>"], ["</s>"]),
        "t5": ([], ["</s>"], ["</s>"]),
        "gpt2": ([], [], []),
    }[model]
    if second is None:
        return head + first + tail
    return head + first + middle + second + tail


def decoder_prompt(model, opening):
    if model == "t5":
        return ["<pad>"] + opening
    if model == "gpt2":
        return list(opening) or ["<|endoftext|>"]
    raise ValueError(f"{model} has no decoder")


def pad_batch(sequences, pad_id, special_ids, side="right"):
    width = max(len(s) for s in sequences)
    ids = torch.full((len(sequences), width), pad_id, dtype=torch.long)
    attn = torch.zeros(ids.shape, dtype=torch.bool)
    for r, s in enumerate(sequences):
        lo = 0 if side == "right" else width - len(s)
        ids[r, lo : lo + len(s)] = torch.tensor(s, dtype=torch.long)
        attn[r, lo : lo + len(s)] = True
    listed = torch.isin(ids, torch.tensor(list(special_ids), dtype=torch.long))
    return ids, attn, listed | ~attn


def make_batch(model, vocab, firsts, seconds=None, side="right"):
    pad = SPECIAL_TOKENS[model][-1]
    seconds = seconds or [None] * len(firsts)
    framed = [add_special_tokens(model, a, b) for a, b in zip(firsts, seconds)]
    rows = [[vocab[t] for t in text] for text in framed]
    specials = {vocab[t] for t in SPECIAL_TOKENS[model]}
    return pad_batch(rows, vocab[pad], specials, side)


def last_real_positions(attention_mask):
    idx = torch.arange(attention_mask.size(1), device=attention_mask.device)
    return (idx * attention_mask).max(dim=1).values


def sentence_ends(token_ids, eos_id, start=0):
    n = token_ids.size(1)
    cols = torch.arange(n, device=token_ids.device)
    hit = (token_ids == eos_id) & (cols >= start)
    return torch.where(hit, cols, n).min(dim=1).values
