"""The parts of `encoder=language-model` and `encoder=few-shot`. All but `tokenisers` load PyTorch."""
