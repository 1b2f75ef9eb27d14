_target_: pipeline.strategy.encoders.language_model.FewShot
model: HuggingFaceTB/SmolLM2-135M-Instruct  # a Hugging Face name or a folder
sampling: free  # or legal: among the legal moves
device: cpu
threads: 1
