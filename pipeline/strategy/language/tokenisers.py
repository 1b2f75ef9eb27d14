"""Turns questions and solutions into tokens, and checks that they fit in a model's context."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pipeline.core import InputError
from pipeline.core.errors import missing_extra

Tokens = list[int]
Example = tuple[str, str]  # a question and its solution

SMALL_CONTEXT = 1024
WORD = re.compile(r"[0-9]{1,2}|[A-Z]|[^0-9A-Z]+")


class Tokeniser(ABC):
    context: int  # the most tokens that the model reads
    ends: Tokens  # those that end a solution; training uses the first

    @abstractmethod
    def prompt(self, question: str, example: Example | None = None) -> Tokens:
        """Return the tokens that ask a question, after any worked example. The last is always the same."""

    @abstractmethod
    def tokens(self, text: str) -> Tokens:
        """Return the tokens of a solution, or of its start."""

    @abstractmethod
    def text(self, tokens: Tokens) -> str:
        """Return the text of these tokens."""

    def solution(self, trace: str) -> Tokens:
        return [*self.tokens(trace), self.ends[0]]

    def check_fits(self, question: str, traces: Iterable[str], example: Example | None = None) -> None:
        """Raise InputError unless the prompt and each of its solutions fit in the context."""
        length = len(self.prompt(question, example)) + max(len(self.solution(trace)) for trace in traces)
        if length > self.context:
            raise InputError(
                f"The prompt {question[:120]!r} and its solution take {length} tokens, and the model's "
                f"context holds {self.context}. Choose smaller world.sizes, or other world.families."
            )


class SmallTokeniser(Tokeniser):
    """A token is up to two digits, a capital letter, or the text between those. It knows those of `texts`."""

    END, START, UNKNOWN = range(3)

    def __init__(self, texts: Iterable[str]) -> None:
        self.context, self.ends = SMALL_CONTEXT, [self.END]
        self.words = ["", "", "?", *sorted({word for text in texts for word in WORD.findall(text)})]
        self._numbers = {word: number for number, word in enumerate(self.words)}

    def prompt(self, question: str, example: Example | None = None) -> Tokens:
        return [*self.tokens("".join([*(example or ()), question])), self.START]

    def tokens(self, text: str) -> Tokens:
        return [self._numbers.get(word, self.UNKNOWN) for word in WORD.findall(text)]

    def text(self, tokens: Tokens) -> str:
        return "".join(self.words[token] for token in tokens)


class PretrainedTokeniser(Tokeniser):
    """A Hugging Face model's tokeniser. A chat model is asked in its template, and any other by lines."""

    def __init__(self, model: str) -> None:
        with loading(model) as source:
            import transformers

            config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
            if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or _sees_ahead(config):
                raise ValueError(f"it is a {config.model_type} model, not a causal language model")
            self._inner = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        self.context = getattr(
            config.get_text_config(), "max_position_embeddings", self._inner.model_max_length
        )
        self._is_chat = bool(self._inner.chat_template)
        self.ends = [self._inner.eos_token_id] if self._is_chat else [self.tokens("\n")[-1]]
        self.ends += [token for token in [self._inner.eos_token_id] if token is not None]

    def prompt(self, question: str, example: Example | None = None) -> Tokens:
        texts = [*(example or ()), question]
        if not self._is_chat:
            return self._inner.encode("".join(f"{text}\n" for text in texts))
        roles = ("user", "assistant", "user")
        turns = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]
        chat = self._inner.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        return self.tokens(str(chat))

    def tokens(self, text: str) -> Tokens:
        return self._inner.encode(text, add_special_tokens=False)

    def text(self, tokens: Tokens) -> str:
        return str(self._inner.decode(tokens))


def _sees_ahead(config: Any) -> bool:
    """Return whether it is an encoder such as BERT, which transformers would load as if it were causal."""
    import transformers

    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )


@contextmanager
def loading(model: str) -> Iterator[str]:
    """Give the folder or hub name to load from, and raise InputError if loading it fails."""
    if not all(map(find_spec, ("torch", "transformers", "peft"))):
        raise missing_extra(f"encoder.model={model}", "language")
    try:
        yield str(Path(model).expanduser())
    except (OSError, ValueError) as error:
        raise InputError(
            f"encoder.model={model} cannot be loaded: {str(error).strip().splitlines()[0]}\n"
            "Name a causal language model on Hugging Face, or its folder. It must have safetensors weights, "
            "and need no code of its own."
        ) from error


def model_files(model: str | None) -> list[Path]:
    """Return the files of a model that lies in a folder, so that a change in them is noticed."""
    folder = Path(model or "").expanduser()
    return sorted(filter(Path.is_file, folder.iterdir())) if model and folder.is_dir() else []
