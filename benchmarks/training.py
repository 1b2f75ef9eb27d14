"""A training step of the convolutional β-VAE, against disent's, on one thread.

    pip install disent
    python -m benchmarks.training

Both take batches of 64 colour images of 64 x 64 pixels. disent is spared its data loader and Lightning's
loop, while our time includes drawing and scaling each batch and building the network.
"""

import warnings
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
import torch

from benchmarks.measuring import HEADER, Scores, speed_up, timed
from pipeline.core.arrays import Array
from pipeline.encoders.vae import BetaVae

STEPS, BATCH, LATENTS, BETA, RATE = 12, 64, 10, 4, 1e-4


def ours(images: Array) -> Callable[[], Scores]:
    encoder = BetaVae(
        network="conv", latents=LATENTS, beta=BETA, steps=STEPS, batch_size=BATCH, learning_rate=RATE
    )

    def train() -> Scores:
        list(encoder.train(images, np.random.default_rng(0), [STEPS]))
        return {}

    return train


def disent(images: Array) -> Callable[[], Scores]:
    from disent.frameworks.vae import BetaVae as PeerVae
    from disent.model import AutoEncoder
    from disent.model.ae import DecoderConv64, EncoderConv64

    batch = torch.tensor(images[:BATCH]).permute(0, 3, 1, 2).contiguous() / 255
    shape = tuple(batch.shape[1:])
    model = AutoEncoder(EncoderConv64(shape, LATENTS, z_multiplier=2), DecoderConv64(shape, LATENTS))
    options = PeerVae.cfg(
        optimizer_kwargs={"lr": RATE}, beta=BETA, recon_loss="bce", loss_reduction="mean_sum"
    )
    framework = PeerVae(model, options)
    optimiser = framework.configure_optimizers()

    def train() -> Scores:
        for step in range(STEPS):
            optimiser.zero_grad()
            framework.training_step({"x": (batch,), "x_targ": (batch,)}, step).backward()
            optimiser.step()
        return {}

    return train


def main() -> None:
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)  # Lightning's, that no trainer is there to log to
    images = np.random.default_rng(0).integers(256, size=(4 * BATCH, 64, 64, 3), dtype=np.uint8)
    works = ours(images), disent(images)
    timed(*works)  # the first steps load and choose kernels
    print(HEADER)
    print(
        speed_up(
            f"{STEPS} steps of the convolutional VAE, against disent {version('disent')}",
            *timed(*works, repeats=3),
        )
    )


if __name__ == "__main__":
    main()
