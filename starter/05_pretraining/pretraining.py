"""Pretraining: turning plain text into problems whose answers the text itself holds.

Throughout this file:

- A function never modifies its arguments, apart from drawing from the generator that it is given.
- Results follow their inputs' dtype and device.
- A random function takes all its randomness from its generator, never from a global one, and does
  not seed it. Its draws are independent across rows, positions, pairs and calls, and the same seed
  repeats them. It is graded by statistics, so you may draw in any order.
- No id is special unless an argument says so. In particular, 0 may be an ordinary token.
- The ``transformers`` library is off limits. All of torch is allowed, its losses included.
"""

import itertools
import random

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int64
from torch import Tensor

IGNORE = -100  # the label of a position that is not to be predicted
IS_NEXT, NOT_NEXT = 0, 1


def pack_pair(
    a: list[int], b: list[int], cls_id: int, sep_id: int, max_length: int
) -> tuple[list[int], list[int]]:
    """Lay two sentences out as ``[CLS] A [SEP] B [SEP]``. Returns ``(token_ids, segment_ids)``.

    - Segment 0 runs through the first ``[SEP]``, and segment 1 is the rest.
    - While the whole is longer than ``max_length``, drop the last token of the sentence that is
      then the longer, and of B on a tie. ``max_length`` is at least 5.
    - There is no padding. An empty sentence still gets its ``[SEP]``.

    >>> pack_pair([7, 8, 9], [4, 5], cls_id=1, sep_id=2, max_length=6)  # drops 9, and then 5
    ([1, 7, 8, 2, 4, 2], [0, 0, 0, 0, 1, 1])
    """
    raise NotImplementedError


def mask_tokens(
    token_ids: Int64[Tensor, "batch length"],
    special_ids: set[int],
    mask_id: int,
    vocab_size: int,
    generator: torch.Generator,
    select_prob: float = 0.15,
) -> tuple[Int64[Tensor, "batch length"], Int64[Tensor, "batch length"]]:
    """Choose the tokens that BERT must predict, and disguise them. Returns ``(inputs, labels)``.

    Ids run from 0 to ``vocab_size - 1``. ``special_ids`` includes the padding and ``mask_id``, and
    every other id is *ordinary*. A row may hold special tokens anywhere, or nothing else.

    1. Select the share ``select_prob`` (from 0 to 1) of the ordinary tokens, each as likely as any
       other, and never a special one. You may toss a coin for each token, or take a fixed count
       from each row: that share of its ordinary tokens, rounded up or down, and at least one if you
       like.
    2. In ``inputs``, each selected token, independently, becomes ``mask_id`` with chance 80%,
       becomes a uniformly random token with 10%, and stays as it is with 10%. Draw that token
       either from the whole vocabulary or from all its ordinary tokens; it may happen to be the
       original. Tokens that were not selected stay as they are.
    3. ``labels`` holds the original token at every selected position, and -100 elsewhere.

    >>> token_ids, generator = torch.tensor([[1, 7, 8, 2, 0]]), torch.Generator().manual_seed(0)
    >>> inputs, labels = mask_tokens(token_ids, {0, 1, 2, 3}, 3, 10, generator, select_prob=1.0)
    >>> labels.tolist()  # whatever became of 7 and 8, both are to be predicted
    [[-100, 7, 8, -100, -100]]
    >>> inputs[labels == -100].tolist()
    [1, 2, 0]
    """
    raise NotImplementedError


def make_nsp_pairs(
    documents: list[list[list[int]]], rng: random.Random
) -> list[tuple[list[int], list[int], int]]:
    """Make the examples ``(a, b, label)`` for next-sentence prediction.

    A document is a list of sentences, and a sentence a list of ids. There is one example for each
    sentence ``a`` that has a successor in its document, in the order of the text.

    - With chance 50%, ``b`` is that successor and the label is 0 (IsNext).
    - Otherwise ``b`` is any sentence of *another* document and the label is 1 (NotNext). Draw it
      afresh for each example, uniformly: either a document first and then one of its sentences, or
      from all the other documents' sentences at once.
    - A document may be empty, or have one sentence, and a sentence may be empty. Two documents that
      read alike are still two.
    - Raises ``ValueError`` if fewer than two documents are non-empty.

    >>> pairs = make_nsp_pairs([[[5, 6], [7]], [], [[9]]], random.Random(0))
    >>> pairs in ([([5, 6], [7], 0)], [([5, 6], [9], 1)])
    True
    """
    raise NotImplementedError


def pretraining_loss(
    mlm_logits: Float[Tensor, "batch length vocab"],
    mlm_labels: Int64[Tensor, "batch length"],
    nsp_logits: Float[Tensor, "batch 2"],
    nsp_labels: Int64[Tensor, " batch"],
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    """BERT's losses for masked words and for the next sentence. Returns ``(mlm_loss, nsp_loss)``.

    Both use natural logarithms, and each is a 0-d tensor: one number, with no axes.

    - ``mlm_loss`` is the mean cross-entropy over all the selected positions of the batch: those
      whose label is not -100. When there are none it is zero, not NaN.
    - ``nsp_loss`` is the mean two-class cross-entropy over the batch.
    - Their sum always supports ``backward()``, and gives the logits their gradients.
    - Logits may be anywhere from -1,000 to 1,000, where a plain ``exp`` gives 0 or infinity.

    >>> mlm_logits, mlm_labels = torch.zeros(1, 3, 4), torch.tensor([[-100, 2, -100]])
    >>> losses = pretraining_loss(mlm_logits, mlm_labels, torch.zeros(1, 2), torch.tensor([1]))
    >>> losses  # blind guesses among 4 words and between 2 classes: log 4 and log 2
    (tensor(1.3863), tensor(0.6931))
    """
    raise NotImplementedError


def corrupt_spans(
    token_ids: list[int], spans: list[tuple[int, int]], first_sentinel_id: int, eos_id: int
) -> tuple[list[int], list[int]]:
    """T5's objective: cut spans out of a text, and ask for them. Returns ``(inputs, targets)``.

    A span ``(start, end)`` is ``token_ids[start:end]``. Spans are sorted, not empty, and apart: at
    least one token lies between two. A *sentinel* is a token that marks a gap. The first has the id
    ``first_sentinel_id``, and each later one an id that is 1 lower.

    - ``inputs`` is the text with one sentinel in place of each span.
    - ``targets`` has each span's sentinel followed by its tokens, and then the next sentinel to
      close the list, also when there are no spans.
    - Both end with an added ``eos_id``.

    >>> corrupt_spans([10, 11, 12, 13, 14], [(1, 3), (4, 5)], first_sentinel_id=99, eos_id=1)
    ([10, 99, 13, 98, 1], [99, 11, 12, 98, 14, 97, 1])
    """
    raise NotImplementedError
