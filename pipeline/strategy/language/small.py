"""A small transformer, to be trained from scratch on one core."""

import torch
from torch import Tensor, nn
from torch.nn.functional import rms_norm, scaled_dot_product_attention

from pipeline.strategy.language.causal import CausalModel, Memory
from pipeline.strategy.language.tokenisers import SMALL_CONTEXT

HEADS = 4
WINDOW = 4  # tokens that the convolution reads
PROMPT_PLACES = 128  # earlier tokens of a prompt share one place
SPREAD = 0.3  # of the embeddings and the convolution, at the start


class SmallTransformer(CausalModel):
    """Places are counted from the start of the solution.

    Steering shifts each layer's attention queries, and so where the model looks. Added to the hidden state,
    it tends to favour some numbers over others, and the latents then settle on those and not on strategies.
    """

    def __init__(self, words: int, width: int, layers: int) -> None:
        super().__init__()
        self.width, self.steering_width = width, layers * width
        self.word, self.place = nn.Embedding(words, width), nn.Embedding(PROMPT_PLACES + SMALL_CONTEXT, width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(layers))
        self.head = nn.Linear(width, words, bias=False)
        for table in (self.word, self.place):
            nn.init.normal_(table.weight, std=SPREAD)

    def forward(
        self, tokens: Tensor, starts: Tensor, steering: Tensor | None, last: int, memory: Memory | None = None
    ) -> tuple[Tensor, Tensor]:
        memory = {} if memory is None else memory
        first = memory.get("length", 0)
        memory["length"] = first + tokens.shape[1]
        places = torch.arange(first, memory["length"], device=tokens.device) - starts[:, None]
        hidden = self.word(tokens) + self.place((places + PROMPT_PLACES).clamp(min=0))
        for layer, block in enumerate(self.blocks):
            shift = None if steering is None else steering.chunk(len(self.blocks), dim=1)[layer]
            hidden = block(
                hidden, None if shift is None else (places >= -1)[..., None] * shift[:, None], memory
            )
        return self.head(_normalised(hidden[:, -last:])), hidden


class Block(nn.Module):
    """A short causal convolution, which speeds up learning to copy, then attention and an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(SPREAD * torch.randn(WINDOW, width))
        self.attend, self.merge = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.widen, self.narrow = (
            nn.Linear(width, 3 * width, bias=False),
            nn.Linear(3 * width, width, bias=False),
        )

    def forward(self, hidden: Tensor, shift: Tensor | None, memory: Memory) -> Tensor:
        rows, length, width = hidden.shape
        recent, earlier = memory.get(self) or (hidden.new_zeros(rows, WINDOW - 1, width), None)
        recent = torch.cat([recent, hidden], dim=1)
        for lag, weights in enumerate(self.kernel):
            hidden = torch.addcmul(hidden, weights, recent[:, lag : lag + length])
        queries, keys, values = self.attend(_normalised(hidden)).chunk(3, dim=2)
        queries = queries if shift is None else queries + shift
        if earlier:
            keys, values = torch.cat([earlier[0], keys], dim=1), torch.cat([earlier[1], values], dim=1)
        memory[self] = recent[:, 1 - WINDOW :], (keys, values)
        queries, keys, values = (
            part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in (queries, keys, values)
        )
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=not earlier)
        hidden = hidden + self.merge(attended.transpose(1, 2).flatten(2))
        return hidden + self.narrow(self.widen(_normalised(hidden)).relu())


def _normalised(hidden: Tensor) -> Tensor:
    return rms_norm(hidden, hidden.shape[-1:])
