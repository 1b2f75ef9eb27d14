"""A Hugging Face model as a `CausalModel`. It reads only safetensors, and runs no code of the model's own."""

import torch
from torch import Tensor

from pipeline.strategy.language.causal import CausalModel, Memory
from pipeline.strategy.language.tokenisers import loading


class PretrainedModel(CausalModel):
    """Its own weights are frozen. With a `rank`, every linear layer gets a LoRA adapter that can be trained.

    Steering is added to the embeddings of the tokens, in units of their spread.
    """

    def __init__(self, model: str, rank: int | None = None) -> None:
        super().__init__()
        with loading(model) as source:
            import transformers

            self.inner = transformers.AutoModelForCausalLM.from_pretrained(
                source, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
            ).requires_grad_(False)
        embeddings = self.inner.get_input_embeddings().get_parameter("weight")
        self.steering_width, self._spread = embeddings.shape[1], float(embeddings.std())
        self.width = self.inner.get_output_embeddings().weight.shape[1]
        if rank:
            import peft

            transposed = any(isinstance(layer, transformers.Conv1D) for layer in self.inner.modules())
            config = peft.LoraConfig(
                r=rank, lora_alpha=rank, target_modules="all-linear", fan_in_fan_out=transposed
            )
            peft.inject_adapter_in_model(config, self.inner)
        self.eval()  # no dropout, so that the posterior compares latents and not noise

    def forward(
        self, tokens: Tensor, starts: Tensor, steering: Tensor | None, last: int, memory: Memory | None = None
    ) -> tuple[Tensor, Tensor]:
        from transformers import Cache

        embedded = self.inner.get_input_embeddings()(tokens)
        if steering is not None:
            places = torch.arange(tokens.shape[1], device=tokens.device)
            steered = (places >= starts[:, None] - 1) | bool(memory)
            embedded = embedded + steered[..., None] * (self._spread * steering[:, None])
        output = self.inner(
            inputs_embeds=embedded,
            use_cache=memory is not None,
            output_hidden_states=True,
            logits_to_keep=last,
            **memory or {},
        )
        if memory is not None:  # the cache goes back in under the name that it came out with
            memory |= {name: value for name, value in output.items() if isinstance(value, Cache)}
        return output.logits[:, -last:], output.hidden_states[-1]
