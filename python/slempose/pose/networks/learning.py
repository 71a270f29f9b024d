"""Fitting a PyTorch network whose output is one map of scores per joint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slempose.io.archive import State, Stored
from slempose.pose.training.run import TrainingRun
from slempose.runtime import get_num_threads, progress

Batch = tuple[Tensor, Tensor]
"""Inputs, and target maps from `target_maps`."""

_JUST_OUTSIDE = 0.2
_MOMENTUM = 0.9
_SHORT_RUN = 500
_STEPS_PER_REPORT = 100
_MAX_ORTHOGONAL_ROWS = 256  # Orthogonalising costs rows squared; wider layers are left to Adam.


def has_bfloat16() -> bool:
    """Whether the CPU multiplies bfloat16 itself, which is then twice as fast as float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


@contextmanager
def seeded(run: TrainingRun) -> Iterator[None]:
    """For making a network. The caller's own stream of random numbers is left as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(int(run.random("weights").integers(1 << 31)))
        yield


def waves(channels: int, side: int) -> Tensor:
    """Random smooth patterns over a square, from which a network can tell where it is."""
    steps = torch.linspace(-1, 1, side)
    x, y, phase = torch.randn(3, channels, 1, 1)
    return torch.sin(2 * (x * steps + y * steps[:, None] + phase))


def target_maps(points: NDArray[np.float64], cells: int, spread: float = 1.0) -> Tensor:
    """A Gaussian that sums to 1 for each of (views, joints, 2) shares; zeros for one missing or far outside.

    A joint just outside the view is put on its edge, by which a model knows to take a wider look.
    """
    usable = np.asarray((np.abs(points - 0.5) < 0.5 + _JUST_OUTSIDE).all(axis=-1))
    centres = torch.from_numpy(np.where(usable[..., None], points, 0.5).clip(0, 1) * cells - 0.5).float()
    logits = -0.5 * ((torch.arange(cells) - centres[..., None]) / spread) ** 2
    across, down = logits.clamp(min=-30).softmax(-1).unbind(-2)  # Denormal numbers would be slow.
    return down[..., None] * across[..., None, :] * torch.from_numpy(usable)[..., None, None]


def with_midpoints(points: NDArray[np.float64], parents: Sequence[int]) -> NDArray[np.float64]:
    """The joints, then the middle of each limb. Having to find those too teaches what a limb looks like."""
    children = [joint for joint, parent in enumerate(parents) if parent >= 0]
    middles = (points[:, children] + points[:, [parents[joint] for joint in children]]) / 2
    return np.concatenate([points, middles], axis=1)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    steps: int
    rate: float
    """How far a convolution moves in one step of a short run, as a share of its size."""
    adam_rate: float = 2e-3

    @property
    def stride(self) -> float:
        """Steps add up like a random walk, so a long run takes shorter ones, or its weights would swell."""
        return self.rate * min(1.0, _SHORT_RUN / self.steps) ** 0.5

    def factor(self, step: int) -> float:
        """A short warm-up, a plateau, and a straight fall to zero."""
        return min(1.0, (step + 1) / min(30, 0.1 * self.steps), (self.steps - step) / (0.7 * self.steps))


def fit(
    network: nn.Module, batch: Callable[[np.random.Generator], Batch], schedule: Schedule, run: TrainingRun
) -> None:
    """Minimise the cross-entropy over positions. A resumed run ends where an unbroken one would."""
    torch.set_num_threads(get_num_threads())
    optimiser = _Optimiser(network.parameters())
    tensors = [*network.state_dict().values(), *optimiser.memory()]
    done = 0
    if (stored := run.latest("network")) is not None:
        done = _restore(tensors, stored)
    network.train()
    losses = []
    for step in progress(range(done, schedule.steps), "training"):
        inputs, targets = batch(run.random(f"step {step}"))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16()):
            scores = network(inputs)
        log_chances = scores.float().flatten(2).log_softmax(-1)
        loss = -(log_chances * targets.flatten(2)).sum() / targets.sum().clamp(min=1)
        loss.backward()
        optimiser.step(schedule, step)
        losses.append(loss.item())
        if (step + 1) % _STEPS_PER_REPORT == 0:
            run.keep("network", _snapshot(tensors, step + 1))
            run.report(f"step {step + 1} of {schedule.steps}: loss {np.mean(losses):.3f}")
            losses.clear()
    network.eval()


def _snapshot(tensors: Sequence[Tensor], steps: int) -> State:
    return {"steps": steps, "tensors": {str(i): tensor.numpy() for i, tensor in enumerate(tensors)}}


def _restore(tensors: Sequence[Tensor], stored: Stored) -> int:
    arrays = stored.section("tensors")
    for i, tensor in enumerate(tensors):
        tensor.copy_(torch.from_numpy(arrays.array(str(i), tuple(tensor.shape), tensor.numpy().dtype)))
    return stored.value("steps", int)


class _Optimiser:
    """Orthogonalised momentum for convolutions (Muon; Jordan et al., 2024), and Adam for the rest."""

    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        self._parameters = [each for each in parameters if each.requires_grad]
        self._means = [torch.zeros_like(each) for each in self._parameters]
        self._squares = [torch.zeros_like(each) for each in self._parameters]

    def memory(self) -> list[Tensor]:
        return self._means + self._squares

    @torch.no_grad()
    def step(self, schedule: Schedule, step: int) -> None:
        factor = schedule.factor(step)
        for weights, mean, square in zip(self._parameters, self._means, self._squares, strict=True):
            gradient, weights.grad = weights.grad, None
            if gradient is None:
                continue
            mean.lerp_(gradient, 1 - _MOMENTUM)
            if weights.ndim == 4 and len(weights) <= _MAX_ORTHOGONAL_ROWS:
                direction = _orthogonalised(gradient.lerp_(mean, _MOMENTUM))
                weights.sub_(direction, alpha=float(factor * schedule.stride * weights.norm()))
            else:
                square.mul_(0.99).addcmul_(gradient, gradient, value=0.01)
                unbiased = np.sqrt(1 - 0.99 ** (step + 1)) / (1 - _MOMENTUM ** (step + 1))
                weights.addcdiv_(
                    mean, square.sqrt().add_(1e-8), value=-factor * schedule.adam_rate * unbiased
                )


def _orthogonalised(filters: Tensor) -> Tensor:
    """Norm 1 and nearly equal singular values, by Newton-Schulz iterations."""
    laid_out = filters.permute(0, 2, 3, 1)
    rows = laid_out.flatten(1) / (filters.norm() + 1e-12)
    rows = rows.bfloat16() if has_bfloat16() else rows
    for _ in range(4):
        gram = rows @ rows.T
        rows = torch.addmm(rows, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), rows, beta=3.4445)
    rows = rows.float()
    return (rows / (rows.norm() + 1e-12)).view(laid_out.shape).permute(0, 3, 1, 2)
