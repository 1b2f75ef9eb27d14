# dip-vae in the set-up of disentanglement_lib (Locatello et al. 2019).
defaults:
  - vae-conv

_target_: pipeline.encoders.vae.DipVae
variant: ii
lambda_od: 10  # that study swept 1 to 50
lambda_d: ${.lambda_od}  # for variant i, it took ten times lambda_od
