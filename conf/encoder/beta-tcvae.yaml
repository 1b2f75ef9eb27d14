defaults:
  - vae

_target_: pipeline.encoders.vae.BetaTcvae
beta: 12  # the weight of the total correlation
stratified: true  # false gives all the batch's posteriors one weight, as disentanglement_lib does
