_target_: pipeline.strategy.encoders.language_model.LanguageModel
model: null  # a Hugging Face name or a folder, adapted with LoRA; null is a small transformer, from scratch
objective: directed  # elbo, beta or directed
latents: 4
beta: null  # the weight of the KL term; null is 0.1 for beta, and 0.01 for directed
alpha: 0.05  # directed: the share of the weight that all tokens get equally
gamma: 0.25  # directed: the power of the base model's surprisal in a token's weight
sampling: free  # or legal: among the legal moves
width: 64  # of the small transformer
layers: 2
rank: 16  # of the LoRA adapters
base_steps: 3500  # to fit the base model, which all objectives share
base_learning_rate: null  # null is 0.005, or 0.001 for LoRA
steps: 600  # to split it
checkpoint: null  # the step of the split to score; null is the last
learning_rate: null  # null is 0.002, or 0.001 for LoRA
batch_size: 16
decay_share: 0.5
optimiser: null  # null is Muon and Adam for the small transformer, and Adam for LoRA
device: cpu
threads: 1
