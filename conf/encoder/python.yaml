_target_: pipeline.encoders.python.Python
function: ???  # the import path of a function from a batch of observations to its latents
decoder: null  # likewise, from latents back to observations
files: null  # weights and other files that they depend on; a change in one makes stored scores stale
batch_size: 256  # the most rows in one call
