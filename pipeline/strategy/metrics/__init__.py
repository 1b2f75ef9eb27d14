"""Does a discrete latent mean the same solution strategy everywhere?"""
