_target_: pipeline.encoders.python.Python
function: ???  # the import path of a function from a batch of observations to its latents
params: null  # its keyword arguments, as in +encoder.params.layer=3,6,12
decoder: null  # an import path too, from latents back to observations
files: null  # weights and other files that they depend on; a change in one makes stored scores stale
batch_size: 256  # the most rows in one call
