"""The one training loop, which can stop at any step and go on. Importing this module loads PyTorch."""

import json
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.core.arrays import Array
from pipeline.core.encoder import Fit, Store

if TYPE_CHECKING:
    from pipeline.training.torch_encoder import Objective, TorchEncoder

STATE = "state"  # the name in the store of an unfinished training
CURVE_POINTS = 100
STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the processor wait for a GPU
SECONDS_BETWEEN_REPORTS = 20
SECONDS_BETWEEN_SAVES = (1.0, 30.0)  # the least, and the most unless saving is slow


class Training:
    """A network in training, with everything that its next step depends on."""

    def __init__(
        self,
        encoder: "TorchEncoder[Any, Any]",
        network: nn.Module,
        objective: "Objective",
        rng: np.random.Generator,
    ) -> None:
        self.encoder, self.objective, self.rng = encoder, objective, rng
        self.network = network.to(encoder.device)
        self.optimisers = encoder.optimisers(self.network)
        self.peak_rates = [group["lr"] for group in self._parameter_groups()]
        self.losses = LossCurves(window=max(1, encoder.steps // CURVE_POINTS))
        self.step = 0

    def fits(self, steps: Sequence[int], store: Store) -> Iterator[Fit]:
        """Yield the fit at each of the rising steps. Go on from the state in `store`, and keep it fresh."""
        saved = _unpacked(store.read(STATE))
        saved_step = saved["step"] if saved else 0
        progress = Progress(type(self.encoder).__name__, steps[-1])
        next_save = time.monotonic() + SECONDS_BETWEEN_SAVES[0]
        for wanted in steps:
            if saved and self.step < saved["step"] <= wanted:
                self._load(saved)
                saved = None
                progress.say(f"going on from step {self.step:,}")
            while self.step < wanted:
                self._take_step()
                progress.tick(self.step, self.losses)
                # A state that is further on belongs to a command that asked for a later checkpoint.
                if saved_step < self.step < steps[-1] and (started := time.monotonic()) >= next_save:
                    store.write(STATE, _packed(self._state()))
                    saved_step, now = self.step, time.monotonic()
                    next_save = now + _seconds_until_next_save(now - started)
            yield self._fit()
        if 0 < saved_step <= self.step:
            store.write(STATE, Fit({}))  # frees its space

    def _take_step(self) -> None:
        self.step += 1
        share = self.encoder.rate_share(self.step)
        for group, rate in zip(self._parameter_groups(), self.peak_rates, strict=True):
            group["lr"] = rate * share
        terms = self.objective(self.step)
        self.losses.add(self.step, terms)
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        terms["loss"].backward()
        if self.encoder.largest_gradient:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.encoder.largest_gradient)
        for optimiser in self.optimisers:
            optimiser.step()

    def _parameter_groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers for group in optimiser.param_groups]

    def _fit(self) -> Fit:
        self.losses.read()
        weights = {
            name: _as_array(tensor) for name, tensor in self.encoder.stored_state(self.network).items()
        }
        if any(np.isnan(array).any() for array in weights.values()):
            raise _diverged("The weights became NaN", self.step)
        return Fit(weights, {name: dict(values) for name, values in self.losses.curves.items()})

    def _state(self) -> dict[str, Any]:
        self.losses.read()
        device = torch.device(self.encoder.device)
        on_gpu = device.type != "cpu"
        return {
            "step": self.step,
            "weights": self.encoder.stored_state(self.network),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "losses": [self.losses.curves, self.losses.since_last_point],
            "numpy_generator": self.rng.bit_generator.state,
            "cpu_generator": torch.get_rng_state(),
            "gpu_generator": torch.get_device_module(device).get_rng_state(device) if on_gpu else None,
        }

    def _load(self, state: Mapping[str, Any]) -> None:
        self.step = state["step"]
        self.encoder.load_state(self.network, state["weights"])
        for optimiser, optimiser_state in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(optimiser_state)
        self.losses.curves, self.losses.since_last_point = state["losses"]
        self.rng.bit_generator.state = state["numpy_generator"]
        torch.set_rng_state(state["cpu_generator"])
        if state["gpu_generator"] is not None:
            device = torch.device(self.encoder.device)
            torch.get_device_module(device).set_rng_state(state["gpu_generator"], device)


class LossCurves:
    """Averages each term of the loss over windows of steps, and stops a training that diverges."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.curves: dict[str, dict[int, float]] = {}
        self.since_last_point: dict[str, list[float]] = {}
        self.last_loss = math.nan
        self._unread: list[tuple[int, dict[str, Tensor]]] = []

    def add(self, step: int, terms: Mapping[str, Tensor]) -> None:
        self._unread.append((step, {name: term.detach().clone() for name, term in terms.items()}))
        if step % STEPS_BETWEEN_CHECKS == 0:
            self.read()

    def read(self) -> None:
        """Bring the curves up to date. Raises FloatingPointError, with the step, if a loss is not finite."""
        for step, terms in self._unread:
            for name, term in terms.items():
                self.since_last_point.setdefault(name, []).append(term.item())
            self.last_loss = self.since_last_point["loss"][-1]
            if not math.isfinite(self.last_loss):
                raise _diverged(
                    f"The loss became {'NaN' if math.isnan(self.last_loss) else 'infinite'}", step
                )
            if step % self.window == 0:
                for name, values in self.since_last_point.items():
                    self.curves.setdefault(name, {})[step] = sum(values) / len(values)
                self.since_last_point = {}
        self._unread = []


class Progress:
    """Prints the step, the loss and the time that is left, now and then."""

    def __init__(self, name: str, last_step: int) -> None:
        self._name, self._last_step = name, last_step
        self._since: tuple[int, float] | None = None  # the step and the time of the last report

    def say(self, text: str) -> None:
        print(f"Training {self._name}: {text}", file=sys.stderr, flush=True)

    def tick(self, step: int, losses: LossCurves) -> None:
        now = time.monotonic()
        if self._since is None:
            self._since = step, now
        elif (seconds := now - self._since[1]) >= SECONDS_BETWEEN_REPORTS:
            losses.read()
            left = seconds * (self._last_step - step) / (step - self._since[0])
            self.say(f"step {step:,} of {self._last_step:,}, loss {losses.last_loss:.4g}, {left:,.0f} s left")
            self._since = step, now


def _seconds_until_next_save(cost: float) -> float:
    """Return a wait that makes saving 1% of the time, or up to 10% where that keeps it within the most."""
    least, most = SECONDS_BETWEEN_SAVES
    return max(least, min(100 * cost, most), 10 * cost)


def _as_array(tensor: Tensor) -> Array:
    """Return a copy in NumPy. That has no bfloat16, whose values float32 holds exactly."""
    dtype = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype
    return tensor.detach().to("cpu", dtype, copy=True).numpy()


def _packed(state: Mapping[str, Any]) -> Fit:
    """Return nested lists and mappings of tensors and numbers as arrays, with their layout in JSON."""
    arrays: dict[str, Array] = {}

    def layout(value: Any) -> Any:
        if isinstance(value, Tensor):
            arrays[name := str(len(arrays))] = _as_array(value)
            return {"tensor": name, "bfloat16": value.dtype == torch.bfloat16}
        if isinstance(value, Mapping):  # as pairs, since JSON would turn keys that are numbers into text
            return {"items": [[key, layout(item)] for key, item in value.items()]}
        return [layout(item) for item in value] if isinstance(value, list | tuple) else value

    text = json.dumps(layout(state), default=float)
    return Fit(arrays | {"layout": np.array(text.encode())})


def _unpacked(stored: Fit | None) -> dict[str, Any] | None:
    """Return the state that `_packed` was given, or None if nothing is stored."""
    if stored is None or not (arrays := stored.weights):
        return None

    def value(layout: dict[str, Any]) -> Any:
        if "items" in layout:
            return dict(layout["items"])
        return torch.tensor(arrays[layout["tensor"]], dtype=torch.bfloat16 if layout["bfloat16"] else None)

    return json.loads(arrays["layout"].item(), object_hook=value)


def _diverged(what: str, step: int) -> FloatingPointError:
    return FloatingPointError(f"{what} at step {step}. Try a lower encoder.learning_rate.")
