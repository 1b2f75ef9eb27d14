# factor-vae in the set-up of disentanglement_lib (Locatello et al. 2019).
defaults:
  - vae-conv

_target_: pipeline.encoders.vae.FactorVae
gamma: 30  # the weight of the total correlation; that study swept 10 to 100
critic_hidden: [1000, 1000, 1000, 1000, 1000, 1000]
critic_logits: 2
critic_optimiser: {_target_: torch.optim.Adam, lr: 0.0001, betas: [0.5, 0.9]}
