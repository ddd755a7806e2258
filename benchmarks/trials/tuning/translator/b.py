import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, d_model, num_heads):
        super().__init__()
        self.heads = nn.MultiheadAttention(d_model, num_heads, batch_first=True)

    def forward(self, x, context, mask=None, causal=False):
        future = None
        if causal:
            future = nn.Transformer.generate_square_subsequent_mask(x.shape[1], x.device).isinf()
        ignored = None if mask is None else ~mask
        output, _ = self.heads(x, context, context, ignored, need_weights=False, attn_mask=future, is_causal=causal)
        return output


class LayerNorm(nn.Module):
    def __init__(self, d_model, eps=1e-05):
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(d_model))
        self.bias = nn.Parameter(torch.zeros(d_model))

    def forward(self, x):
        centred = x - torch.mean(x, dim=-1, keepdim=True)
        variance = torch.mean(centred**2, dim=-1, keepdim=True)
        spread = (variance + self.eps).sqrt()
        standard = centred / spread
        return standard * self.weight + self.bias


class FeedForward(nn.Module):
    def __init__(self, d_model, d_ff):
        super().__init__()
        self.up = nn.Linear(d_model, d_ff)
        self.down = nn.Linear(d_ff, d_model)

    def forward(self, x):
        wide = self.up(x)
        wide = nn.functional.relu(wide)
        return self.down(wide)


class InputEmbedding(nn.Module):
    def __init__(self, vocab_size, d_model, max_length, dropout):
        super().__init__()
        self.d_model = d_model
        self.tokens = nn.Embedding(vocab_size, d_model)
        self.positions = nn.Embedding(max_length, d_model)
        self.dropout = nn.Dropout(dropout)
        nn.init.normal_(self.tokens.weight, std=d_model ** (-0.5))
        nn.init.normal_(self.positions.weight, std=0.5)

    def forward(self, ids):
        batch, length = ids.shape
        words = self.tokens(ids)
        words = words * self.d_model**0.5
        places = self.positions.weight[:length]
        summed = words + places
        return self.dropout(summed)


def add_change(running, change, dropout):
    return running + dropout(change)


class EncoderLayer(nn.Module):
    def __init__(self, d_model, num_heads, d_ff, dropout):
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, source_mask):
        normed = self.self_norm(x)
        attended = self.self_attention(normed, normed, mask=source_mask)
        x = add_change(x, attended, self.dropout)
        normed = self.feed_norm(x)
        worked = self.feed_forward(normed)
        x = add_change(x, worked, self.dropout)
        return x


class DecoderLayer(nn.Module):
    def __init__(self, d_model, num_heads, d_ff, dropout):
        super().__init__()
        self.self_norm = LayerNorm(d_model)
        self.self_attention = Attention(d_model, num_heads)
        self.cross_norm = LayerNorm(d_model)
        self.cross_attention = Attention(d_model, num_heads)
        self.feed_norm = LayerNorm(d_model)
        self.feed_forward = FeedForward(d_model, d_ff)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x, memory, source_mask):
        own = self.self_norm(x)
        from_past = self.self_attention(own, own, mask=None, causal=True)
        x = x + self.dropout(from_past)
        asking = self.cross_norm(x)
        from_source = self.cross_attention(asking, memory, mask=source_mask)
        x = x + self.dropout(from_source)
        gathered = self.feed_norm(x)
        processed = self.feed_forward(gathered)
        x = x + self.dropout(processed)
        return x


class Generator(nn.Module):
    def __init__(self, d_model, vocab_size):
        super().__init__()
        self.proj = nn.Linear(d_model, vocab_size)

    def forward(self, x):
        scores = self.proj(x)
        log_total = torch.logsumexp(scores, dim=-1, keepdim=True)
        return scores - log_total


class Transformer(nn.Module):
    def __init__(self, source_vocab, target_vocab, pad_id, num_layers=6, d_model=256, num_heads=8, d_ff=1024, dropout=0.1, max_length=128):
        super().__init__()
        sizes = (d_model, num_heads, d_ff, dropout)
        self.pad_id = pad_id
        self.source_embedding = InputEmbedding(source_vocab, d_model, max_length, dropout)
        self.target_embedding = InputEmbedding(target_vocab, d_model, max_length, dropout)
        self.encoder_layers = nn.ModuleList((EncoderLayer(*sizes) for _ in range(num_layers)))
        self.decoder_layers = nn.ModuleList((DecoderLayer(*sizes) for _ in range(num_layers)))
        self.encoder_norm = LayerNorm(d_model)
        self.decoder_norm = LayerNorm(d_model)
        self.generator = Generator(d_model, target_vocab)
        self.generator.proj.weight = self.target_embedding.tokens.weight

    def encode(self, source):
        source_mask = source.ne(self.pad_id)
        memory = self.source_embedding(source)
        for encoder_layer in self.encoder_layers:
            memory = encoder_layer(memory, source_mask)
        memory = self.encoder_norm(memory)
        return memory, source_mask

    def decode(self, target, memory, source_mask):
        states = self.target_embedding(target)
        for decoder_layer in self.decoder_layers:
            states = decoder_layer(states, memory, source_mask)
        states = self.decoder_norm(states)
        return states

    def forward(self, source, target):
        return self.generator(self.decode(target, *self.encode(source)))


def shift_right(labels, bos_id):
    shifted = labels.clone()
    shifted[:, 1:] = labels[:, :-1]
    shifted[:, 0] = bos_id
    return shifted


def smooth_targets(labels, vocab_size, smoothing, dtype):
    one_hot = nn.functional.one_hot(labels, vocab_size).to(dtype)
    floor = smoothing / vocab_size
    return one_hot * (1 - smoothing) + floor


def smoothed_loss(log_probs, labels, pad_id, smoothing):
    targets = smooth_targets(labels, log_probs.shape[-1], smoothing, log_probs.dtype)
    losses = -(targets * log_probs).sum(dim=-1)
    is_real = labels != pad_id
    losses = losses * is_real
    return losses.sum() / is_real.sum()


def train_step(model, optimizer, source, labels, bos_id, smoothing):
    model.train()
    decoder_input = shift_right(labels, bos_id)
    predictions = model(source, decoder_input)
    loss = smoothed_loss(predictions, labels, model.pad_id, smoothing)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def translate_one(model, sentence, bos_id, eos_id, limit):
    encoded, visible = model.encode(sentence.unsqueeze(0))
    chosen = []
    while len(chosen) < limit:
        so_far = torch.tensor([[bos_id] + chosen], device=sentence.device)
        hidden = model.decode(so_far, encoded, visible)
        next_scores = model.generator(hidden[0, -1])
        best = next_scores.argmax().item()
        if best == eos_id:
            break
        chosen.append(best)
    return chosen


def translate(model, source, bos_id, eos_id, max_new_tokens):
    model.eval()
    translations = []
    with torch.no_grad():
        for sentence in source:
            translations.append(translate_one(model, sentence, bos_id, eos_id, max_new_tokens))
    return translations
