from pipeline.core.stages import encode, fit


def represented(world, encoder, samples=0, seed=0):
    """The first three stages, as a cell runs them."""
    data = world.load(samples, seed)
    return encode(encoder, fit(encoder, data, seed), data, seed)
