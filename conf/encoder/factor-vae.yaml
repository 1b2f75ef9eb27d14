defaults:
  - vae

_target_: pipeline.encoders.vae.FactorVae
gamma: 30  # the weight of the total correlation
critic_hidden: [64, 64, 64]
critic_logits: 1  # or 2, whose difference is the log-odds
critic_optimiser: null  # the VAE's; or its own, such as {_target_: torch.optim.Adam, lr: 0.0001}
