"""Gradient descent for many seeds at once, and the target networks that trail behind it.

On networks this small, the classes in `torch.optim` spend longer on bookkeeping than on the step, and
their first use imports a compiler for over a second. These take the same steps.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

# What each method remembers of a weight, under the names that torch.optim gives it.
OPTIMIZERS = {
    "adam": ("step", "exp_avg", "exp_avg_sq"),
    "adamw": ("step", "exp_avg", "exp_avg_sq"),
    "rmsprop": ("square_avg",),
    "sgd": (),
}
ADAM: dict = dict(beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False, fused=True)


class Optimizer:
    """All of these methods treat each weight on its own, so one optimiser can serve every seed."""

    def __init__(self, network: nn.Module, method: str) -> None:
        self.method = method
        self.weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
        self.gradients: list[Tensor] = []  # of the latest step
        self.memory = {
            name: [weight.new_zeros(() if name == "step" else weight.shape) for weight in self.weights]
            for name in OPTIMIZERS[method]
        }

    def descend(self, loss: Tensor, rate: float, unit: Tensor | float = 1.0) -> Tensor:
        """Step down each seed's mean loss, measured in `unit`s, and return that mean. [S × B] -> [S]"""
        loss = loss.view(len(self.weights[0]), -1).mean(dim=1)
        total = (loss / unit).sum()  # not a mean over the seeds: each gets its gradient in full
        gradients = torch.autograd.grad(total, self.weights, materialize_grads=True)
        self.gradients = [gradient.contiguous() for gradient in gradients]  # as the fused Adam assumes
        self.step(rate)
        return loss.detach()

    @torch.no_grad()
    def step(self, rate: float) -> None:
        weights, gradients = self.weights, self.gradients
        if self.method == "sgd":
            for weight, gradient in zip(weights, gradients, strict=True):
                weight -= rate * gradient
        elif self.method == "rmsprop":
            for weight, gradient, square in zip(weights, gradients, self.memory["square_avg"], strict=True):
                square.lerp_(gradient.square(), 0.01)
                weight -= rate * gradient / (square.sqrt() + 1e-8)
        else:
            steps, means, squares = self.memory.values()
            decay: dict = dict(
                weight_decay=0.01 if self.method == "adamw" else 0, decoupled_weight_decay=True
            )
            adam(weights, gradients, means, squares, [], steps, lr=rate, **decay, **ADAM)

    def state(self) -> dict[int, dict[str, Tensor]]:
        """Return what is remembered of each weight, in the tensors that hold it."""
        return {i: {name: kept[i] for name, kept in self.memory.items()} for i in range(len(self.weights))}

    def restore(self, state: dict[int, dict[str, Tensor]]) -> None:
        for i, saved in state.items():
            for name, kept in self.memory.items():
                kept[i].copy_(saved[name])


def norm_of_each_seed(tensors: Iterable[Tensor]) -> Tensor:
    return torch.linalg.vector_norm(torch.cat([x.reshape(len(x), -1) for x in tensors], dim=1), dim=1)


@torch.no_grad()
def follow(
    target: list[Tensor], online: list[Tensor], polyak: float, soft_update: Callable[..., Tensor]
) -> None:
    """Move each of a target network's weights towards the online network's."""
    moved = [soft_update(old, new, polyak) for old, new in zip(target, online, strict=True)]
    torch._foreach_copy_(target, moved)
