_target_: pipeline.encoders.learned.Sklearn
transformer: ???  # the import path of a class, such as sklearn.decomposition.NMF, or of an estimator
params: null  # its parameters, such as {n_components: 10}
files: null  # other files that it depends on; a change in one makes stored scores stale
