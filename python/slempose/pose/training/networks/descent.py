"""Gradient descent on a `TrainableGraph`, with checkpoints."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from slempose.backbones.running import multiplies_bfloat16
from slempose.io.archive import State, Stored
from slempose.pose.training.networks.trainable import TrainableGraph
from slempose.pose.training.run import TrainingRun
from slempose.runtime import progress

Loss = Callable[[np.random.Generator], dict[str, Tensor]]
"""Draws a batch, and gives the named terms of its loss."""

_SHORT_RUN = 500
_STEPS_PER_CHECKPOINT = 100
_MOMENTUM = 0.9
_BLOCK = 256  # filters that are orthogonalised together; the cost grows with their square
_DAMPING = 1e-4


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    rate: float = 0.02
    """How far a convolution moves in one step of a short run, as a share of its size."""
    adam_rate: float = 2e-3

    def rates(self, step: int) -> tuple[float, float]:
        """Muon's and Adam's: a short warm-up, a plateau, and a straight fall to zero."""
        factor = min(1.0, (step + 1) / min(30, 0.1 * self.steps), (self.steps - step) / (0.7 * self.steps))
        # Steps add up like a random walk, so a long run takes shorter ones, or its weights would swell.
        return factor * self.rate * min(1.0, _SHORT_RUN / self.steps) ** 0.5, factor * self.adam_rate


def descend(name: str, network: TrainableGraph, loss: Loss, schedule: Schedule, run: TrainingRun) -> None:
    """A resumed run ends where an unbroken one would."""
    filters = network.hidden_filters()
    others = [each for each in network.parameters() if not any(each is one for one in filters)]
    optimisers = Muon(filters), torch.optim.Adam(others, betas=(_MOMENTUM, 0.99), fused=True)
    stored = run.latest(name)
    done = _restore(network, optimisers, stored) if stored else 0
    history: list[list[float]] = []
    for step in progress(range(done, schedule.steps), f"training the {name}"):
        with torch.autocast("cpu", torch.bfloat16, enabled=multiplies_bfloat16()):
            terms = loss(run.random(f"{name} step {step}"))
        torch.stack([*terms.values()]).sum().backward()
        for optimiser, rate in zip(optimisers, schedule.rates(step), strict=True):
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
        history.append([term.item() for term in terms.values()])
        if (step + 1) % _STEPS_PER_CHECKPOINT == 0:
            run.keep(name, _snapshot(network, optimisers, step + 1))
            means = ", ".join(
                f"{term} {mean:.3f}" for term, mean in zip(terms, np.mean(history, 0), strict=True)
            )
            run.report(f"{name}, step {step + 1} of {schedule.steps}: loss of {means}")
            history.clear()


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum (Jordan et al., 2024), in steps that are a share of the weights' size.

    PyTorch's own takes only matrices, and works in bfloat16, which most CPUs emulate slowly.
    """

    def __init__(self, filters: Iterable[Tensor]) -> None:
        super().__init__(filters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weights in group["params"]:
                mean = self.state[weights].setdefault("mean", torch.zeros_like(weights))
                mean.lerp_(weights.grad, 1 - _MOMENTUM)
                columns = weights.grad.lerp_(mean, _MOMENTUM).reshape(-1, weights.shape[-1])
                direction = torch.cat([_orthogonalised(block) for block in columns.split(_BLOCK, 1)], 1)
                length = group["lr"] * weights.norm() / (direction.norm() + 1e-12)
                weights.sub_(direction.view_as(weights), alpha=float(length))


def _orthogonalised(columns: Tensor) -> Tensor:
    """With all singular values near 1, but for the faintest."""
    columns = columns / (columns.norm() + 1e-20)
    energies, axes = torch.linalg.eigh(columns.T @ columns)
    return columns @ (axes * (energies.clamp(min=0) + _DAMPING * energies[-1] + 1e-12).rsqrt() @ axes.T)


def _snapshot(network: TrainableGraph, optimisers: Iterable[torch.optim.Optimizer], steps: int) -> State:
    def arrays(tensors: dict[str, Tensor]) -> State:
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    memories = [optimiser.state_dict()["state"] for optimiser in optimisers]
    return {
        "steps": steps,
        "weights": arrays(network.state_dict()),
        "optimisers": [{"memory": [arrays(each[i]) for i in range(len(each))]} for each in memories],
    }


def _restore(network: TrainableGraph, optimisers: Iterable[torch.optim.Optimizer], stored: Stored) -> int:
    def tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: torch.tensor(array) for name, array in arrays.items()}

    network.load_state_dict(tensors(stored.value("weights", dict)))
    for optimiser, section in zip(optimisers, stored.sections("optimisers"), strict=True):
        memory = dict(enumerate(map(tensors, section.values("memory", dict))))
        optimiser.load_state_dict(optimiser.state_dict() | {"state": memory})
    return stored.value("steps", int)
