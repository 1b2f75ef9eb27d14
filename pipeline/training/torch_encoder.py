"""The base of every encoder that PyTorch trains."""

import os
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from pipeline.core import InputError
from pipeline.core.arrays import Array, as_array
from pipeline.core.encoder import Fit, Fitted, Inputs, Store, StoredEncoder
from pipeline.core.errors import missing_extra
from pipeline.core.options import Count, Positive, Share
from pipeline.core.seeds import integer_seed
from pipeline.training.targets import Target, build_target, check_target, source_files

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

Step = Annotated[int, Field(ge=0)]
AtLeastTwo = Annotated[int, Field(ge=2)]
Network = TypeVar("Network", bound="nn.Module")
# Given the step, counted from 1, it draws a batch and returns scalars by name. "loss" is minimised.
Objective = Callable[[int], Mapping[str, "Tensor"]]

VALUES_AT_ONCE = 2**19  # a convolution's maps take many times the memory of its input

_TORCH_SETTINGS = threading.RLock()  # PyTorch's generator and thread count belong to the whole process


@dataclass(frozen=True, kw_only=True)
class TorchEncoder(StoredEncoder[Inputs, Fitted]):
    """An encoder that is trained by gradient steps. Write `prepare` and `restore`.

    It gets checkpoints, loss curves, progress reports, the check for NaN and the cache of fits, and a
    training that was killed goes on where it was.
    """

    steps: Step = 4000
    checkpoint: Step | None = None  # the step to score; None is the last
    batch_size: AtLeastTwo = 64
    learning_rate: Positive = 3e-3
    decay_share: Share = 0.3  # the learning rate falls linearly to 0 over this share of the steps
    optimiser: Target | None = None  # None is Adam. It is called with the parameters and `lr`.
    device: str = "cpu"
    threads: Count = 1  # sums round differently when split, so this is an option and not a count of cores

    roles: ClassVar[Mapping[str, str]] = {"step": "checkpoint"}
    scoring_options: ClassVar[frozenset[str]] = frozenset({"checkpoint"})
    warm_up_steps: ClassVar[int] = 0  # the learning rate rises linearly over these first steps
    largest_gradient: ClassVar[float | None] = None  # the norm to which gradients are clipped

    def __post_init__(self) -> None:
        if find_spec("torch") is None:
            raise missing_extra("Training an encoder with PyTorch", "train")
        if self.scored_step() > self.steps:
            raise InputError(
                f"encoder.checkpoint={self.checkpoint} is beyond the last step of training, "
                f"encoder.steps={self.steps}."
            )
        if self.optimiser is not None:
            check_target("optimiser", self.optimiser, [], lr=self.learning_rate)
        if self.device != "cpu":
            _check_device(self.device)

    def input_files(self) -> Sequence[Path]:
        return [file for option, value in vars(self).items() for file in source_files(option, value)]

    @abstractmethod
    def prepare(self, inputs: Inputs, rng: np.random.Generator) -> tuple["nn.Module", Objective]:
        """Return the untrained network and its objective. The network is then moved to `device`.

        The objective may draw from `rng` and from PyTorch's own generator, which is already seeded. Keep
        anything else that changes along training in the network's buffers, so that resuming restores it.
        """

    def prepare_from(
        self, inputs: Inputs, rng: np.random.Generator, base: Fit | None
    ) -> tuple["nn.Module", Objective]:
        """Like `prepare`, for an encoder that goes on from `base`, the fit of its `starts_from()`."""
        return self.prepare(inputs, rng)

    def make_optimiser(self, parameters: Iterable["nn.Parameter"]) -> "Optimizer":
        """Return the optimiser of these parameters: Adam, or what the option `optimiser` names."""
        import torch

        if self.optimiser is None:
            return torch.optim.Adam(parameters, self.learning_rate, fused=True)
        return build_target("optimiser", self.optimiser, parameters, lr=self.learning_rate)

    def optimisers(self, network: "nn.Module") -> list["Optimizer"]:
        """Return the optimisers that each step runs. By default, one has all the trainable parameters."""
        return [self.make_optimiser([weight for weight in network.parameters() if weight.requires_grad])]

    def rate_share(self, step: int) -> float:
        """Return the share of each optimiser's learning rate that this step uses."""
        rising = step / self.warm_up_steps if self.warm_up_steps else 1
        falling = (self.steps - step + 1) / self.steps / self.decay_share if self.decay_share else 1
        return min(1, rising, falling)

    def stored_state(self, network: "nn.Module") -> Mapping[str, "Tensor"]:
        """Return the tensors to store, by default all. Leave out only what building the network restores."""
        return network.state_dict()

    def load_state(self, network: "nn.Module", state: Mapping[str, "Tensor"]) -> None:
        """Copy tensors that `stored_state` gave into a network, which keeps the others as it was built."""
        if differing := state.keys() ^ self.stored_state(network).keys():
            raise ValueError(f"The stored weights are of another network: only one has '{min(differing)}'.")
        network.load_state_dict(state, strict=False)

    def scored_step(self) -> int:
        return self.steps if self.checkpoint is None else self.checkpoint

    def train(self, inputs: Inputs, rng: np.random.Generator, steps: Sequence[int]) -> Iterator[Fit]:
        return self.resume(inputs, rng, steps, Store(), None)

    def resume(
        self, inputs: Inputs, rng: np.random.Generator, steps: Sequence[int], store: Store, base: Fit | None
    ) -> Iterator[Fit]:
        from pipeline.training.loop import Training

        with self.torch_settings(integer_seed(rng)):
            yield from Training(self, *self.prepare_from(inputs, rng, base), rng).fits(steps, store)

    def load(self, build: Callable[[], Network], fit: Fit) -> Network:
        """Return the network that `build` makes, with the fit's weights, on `device` and ready to encode."""
        import torch

        with self.torch_settings(seed=0):
            network = build()
            self.load_state(network, {name: torch.tensor(array) for name, array in fit.weights.items()})
            return network.to(self.device).eval().requires_grad_(False)

    def apply(self, function: Callable[[Array], "Tensor"], rows: Array, values_each: int) -> Array:
        """Return `function` of all the rows, in batches that suit observations with so many values."""
        rows, step = as_array(rows, "rows"), max(1, VALUES_AT_ONCE // values_each)
        with self.torch_settings():
            batches = (function(rows[start : start + step]) for start in range(0, len(rows), step))
            return np.concatenate([as_array(batch, "outputs") for batch in batches])

    @contextmanager
    def torch_settings(self, seed: int | None = None) -> Iterator[None]:
        """Run PyTorch on `threads` threads and, if given, from this seed; then put its settings back.

        Wrap every use of a restored network in it, so that no score depends on the number of cores.
        """
        import torch

        device = torch.device(self.device)
        gpus = [] if device.type == "cpu" else [device]
        with _TORCH_SETTINGS, ExitStack() as undo:
            undo.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(self.threads)
            # Unused latents drive Adam's moments into denormal numbers, which are many times slower.
            # The mode is the processor's, so if it were left on it would reach NumPy too.
            undo.callback(torch.set_flush_denormal, False)
            torch.set_flush_denormal(True)
            if gpus:
                undo.enter_context(_deterministic_gpu())
            if seed is not None:
                # torch.manual_seed would also reseed the GPUs that this encoder does not use.
                undo.enter_context(torch.random.fork_rng(gpus, device_type=device.type))
                torch.default_generator.manual_seed(seed)
                for gpu in gpus:
                    seeded = torch.Generator(gpu).manual_seed(seed)
                    torch.get_device_module(gpu).set_rng_state(seeded.get_state(), gpu)
            yield


@contextmanager
def _deterministic_gpu() -> Iterator[None]:
    """Ask for the kernels that repeat exactly. PyTorch warns of any operation that has none."""
    import torch

    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    enabled = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    torch.use_deterministic_algorithms(True, warn_only=warn_only or not enabled)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(enabled, warn_only=warn_only)
        torch.backends.cudnn.benchmark = benchmark


def _check_device(name: str) -> None:
    """Raise InputError unless PyTorch was built for the device. A login node need not have one attached."""
    import torch

    try:
        kind = torch.device(name).type
    except RuntimeError:
        raise InputError(f"encoder.device={name} is not a device. Write cpu, cuda, cuda:1 or mps.") from None
    if kind not in ("cpu", getattr(torch.accelerator.current_accelerator(), "type", None)):
        raise InputError(f"encoder.device={name}, but PyTorch {torch.__version__} was built without {kind}.")
