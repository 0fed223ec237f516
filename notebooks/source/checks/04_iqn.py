import math

import torch

from rlcourse import formulas
from rlcourse.classroom import Check

t = torch.tensor

pinball = Check("pinball-loss", gradients=["predicted", "target"])


@pinball.cases
def _():
    yield dict(predicted=t([1.0]), target=t([5.0]), fraction=0.25)
    yield dict(predicted=t([5.0]), target=t([1.0]), fraction=0.25)
    yield dict(predicted=t([0.0, 0.0]), target=t([2.0, -3.0]), fraction=t([0.1, 0.8]))
    yield dict(predicted=torch.randn(2, 3, 1), target=torch.randn(2, 1, 5), fraction=torch.rand(2, 3, 1))


@pinball.hidden_cases
def _():
    yield dict(predicted=30 * torch.randn(4, 7), target=30 * torch.randn(4, 7), fraction=0.93)


pinball.reference(formulas.pinball_loss)
pinball.mistake(
    "The weights are swapped, so this learns the quantile at 1 − τ. The error is `target - predicted`, "
    "and predicting too low costs τ a unit.",
    lambda p, y, f: formulas.pinball_loss(p, y, 1 - f),
)
pinball.mistake(
    "Both sides have the weight τ, so this learns the median. Predicting too high costs 1 − τ a unit.",
    lambda p, y, f: f * (y.detach() - p).abs(),
)
pinball.mistake(
    "The loss is negative when the prediction is too high: take the absolute value of both the weight and the error.",
    lambda p, y, f: (f - (y < p).float()) * (y.detach() - p).abs(),
)
pinball.mistake(
    "You squared the error, so distant samples pull harder and the minimum is no longer a quantile.",
    lambda p, y, f: (f - (y < p).float()).abs() * (y.detach() - p) ** 2,
)
pinball.mistake(
    "You took a mean. Return one loss for each element.",
    lambda p, y, f: formulas.pinball_loss(p, y, f).mean(),
)
pinball.mistake(
    "The gradient flows into the target: detach it.",
    lambda p, y, f: (f - (y < p).float()) * (y - p),
)

pairwise = Check("quantile-loss", gradients=["predicted"])


@pairwise.cases
def _():
    yield dict(predicted=t([[1.0, 4.0]]), target=t([[0.0, 8.0]]), fractions=t([[0.25, 0.5]]))
    yield dict(predicted=t([[1.0, 4.0]]), target=t([[0.0, 2.0, 8.0]]), fractions=t([[0.25, 0.5]]))
    yield dict(predicted=torch.randn(3, 5), target=torch.randn(3, 7), fractions=torch.rand(3, 5))


@pairwise.hidden_cases
def _():
    yield dict(predicted=9 * torch.randn(6, 4), target=9 * torch.randn(6, 1), fractions=torch.rand(6, 4))


def pairs(predicted, target, fractions):
    return formulas.pinball_loss(predicted[:, :, None], target[:, None], fractions[:, :, None])


# Not through the library's quantile_huber_loss: a later answer that calls this one would seem to borrow that.
@pairwise.reference
def _(predicted, target, fractions):
    return pairs(predicted, target, fractions).mean(dim=2).sum(dim=1)


pairwise.mistake(
    "You averaged over the predictions. Take the mean over the targets, and the sum over the predictions.",
    lambda p, y, f: pairs(p, y, f).mean(dim=(1, 2)),
)
pairwise.mistake(
    "You summed over the targets, so the loss grows with their number. Take their mean.",
    lambda p, y, f: pairs(p, y, f).sum(dim=(1, 2)),
)
pairwise.mistake(
    "The axes are swapped: take the mean over the targets, and the sum over the predictions.",
    lambda p, y, f: pairs(p, y, f).mean(dim=1).sum(dim=1),
)
pairwise.mistake(
    "You averaged over the batch too. Return one loss for each row.",
    lambda p, y, f: pairs(p, y, f).mean(dim=2).sum(dim=1).mean(),
)
pairwise.mistake(
    "The weights are swapped, so the quantiles come out in reverse. The error is `target - predicted`.",
    lambda p, y, f: pairs(p, y, 1 - f).mean(dim=2).sum(dim=1),
)
pairwise.mistake(
    "Each prediction meets only one target. Build the table of all pairs, of shape [B, N, N'].",
    lambda p, y, f: formulas.pinball_loss(p, y, f).sum(dim=1),
)
pairwise.mistake(
    "The fractions lie along the targets' axis. They belong to the predictions, so give them the same new axis.",
    lambda p, y, f: formulas.pinball_loss(p[:, :, None], y[:, None], f[:, None]).mean(dim=2).sum(dim=1),
)

embedding = Check("cosine-embedding")


@embedding.cases
def _():
    yield dict(fractions=t([[0.5]]), n_cosines=3)
    yield dict(fractions=t([[0.0, 1.0]]), n_cosines=4)
    yield dict(fractions=torch.rand(2, 3), n_cosines=5)


@embedding.hidden_cases
def _():
    yield dict(fractions=torch.rand(4, 2), n_cosines=16)


embedding.reference(formulas.cosine_embedding)
embedding.mistake(
    "You counted i from 1. Start at 0, so that the first feature is the constant 1.",
    lambda f, n: torch.cos(math.pi * torch.arange(1, n + 1) * f[..., None]),
)
embedding.mistake(
    "Your i runs from 0 to `n_cosines` in steps that are not whole. `torch.arange` gives 0, 1, 2 and so on.",
    lambda f, n: torch.cos(math.pi * torch.linspace(0, n, n) * f[..., None]),
)
embedding.mistake(
    "There is one cosine too many: i stops at `n_cosines - 1`.",
    lambda f, n: formulas.cosine_embedding(f, n + 1),
)
embedding.mistake("The factor π is missing.", lambda f, n: torch.cos(torch.arange(n) * f[..., None]))
embedding.mistake(
    "You used 2π, which gives τ and 1 − τ the same features. Use π.",
    lambda f, n: formulas.cosine_embedding(2 * f, n),
)
embedding.mistake(
    "The cosines belong on the last axis: [B, N, n_cosines].",
    lambda f, n: formulas.cosine_embedding(f, n).transpose(1, 2),
)

target = Check("quantile-target")


@target.cases
def _():
    yield dict(reward=t([1.0]), next_quantiles=t([[4.0, 10.0]]), terminated=t([0.0]), gamma=0.5)
    yield dict(reward=t([1.0]), next_quantiles=t([[4.0, 10.0]]), terminated=t([1.0]), gamma=0.5)
    square = t([[4.0, 10.0], [2.0, 6.0]])
    yield dict(reward=t([1.0, 3.0]), next_quantiles=square, terminated=t([0.0, 1.0]), gamma=0.5)
    yield dict(reward=t([1.0, 3.0]), next_quantiles=square, terminated=t([0.0, 0.0]), gamma=t([0.5, 0.25]))
    for gamma in (0.9, torch.rand(3)):
        yield dict(
            reward=torch.randn(3), next_quantiles=torch.randn(3, 5), terminated=t([0.0, 1, 0]), gamma=gamma
        )


@target.hidden_cases
def _():
    terminated = t([1.0, 0, 0, 1, 0, 0])
    yield dict(reward=torch.randn(6), next_quantiles=torch.randn(6, 4), terminated=terminated, gamma=1.0)


target.reference(formulas.quantile_target)
target.mistake(
    "You bootstrapped through a terminal state. After one, every target is the reward alone.",
    lambda r, z, d, g: formulas.quantile_target(r, z, 0 * d, g),
)
target.mistake(
    "The mask is reversed: the future counts when `terminated` is 0.",
    lambda r, z, d, g: formulas.quantile_target(r, z, 1 - d, g),
)
target.mistake("The discount is missing.", lambda r, z, d, g: formulas.quantile_target(r, z, d, 1.0))
target.mistake(
    "You masked the reward too. The last step of an episode still pays.",
    lambda r, z, d, g: formulas.quantile_target(r * (1 - d), z, d, g),
)
target.mistake(
    "You averaged the next quantiles, which is DQN's target. Keep one target for each of them.",
    lambda r, z, d, g: r + g * (1 - d) * z.mean(dim=1),
)
target.mistake(
    "A tensor of shape [B] lines up with the last axis, the quantiles. Give it a second axis with `unsqueeze(1)`.",
    lambda r, z, d, g: r + g * (1 - d) * z,
)
target.mistake(
    "When `gamma` is a tensor [B], it needs a second axis too. Multiply it by `1 - terminated` before you unsqueeze.",
    lambda r, z, d, g: r[:, None] + g * (1 - d[:, None]) * z,
)

wang = Check("wang-distortion")


@wang.cases
def _():
    yield dict(fractions=t([0.5]), eta=-1.0)
    yield dict(fractions=t([0.1, 0.9]), eta=0.0)
    yield dict(fractions=0.02 + 0.96 * torch.rand(2, 5), eta=0.75)


@wang.hidden_cases
def _():
    yield dict(fractions=0.02 + 0.96 * torch.rand(7), eta=-0.3)


@wang.reference
def _(fractions, eta):
    return torch.special.ndtr(torch.special.ndtri(fractions) + eta)


wang.mistake(
    "The sign of η is flipped. A negative η should lower the fractions.",
    lambda f, eta: torch.special.ndtr(torch.special.ndtri(f) - eta),
)
wang.mistake(
    "This is still a normal score. Turn it back into a fraction with Φ.",
    lambda f, eta: torch.special.ndtri(f) + eta,
)
wang.mistake(
    "You shifted the fraction itself. Turn it into a normal score with Φ⁻¹ first.",
    lambda f, eta: torch.special.ndtr(f + eta),
)
wang.mistake("η is added outside Φ. Add it to the score, inside.", lambda f, eta: f + eta)

huber = Check("quantile-huber-loss", gradients=["predicted", "target"])


@huber.cases
def _():
    yield dict(predicted=t([[0.0]]), target=t([[1.0]]), fractions=t([[0.25]]), kappa=2.0)
    yield dict(predicted=t([[0.0]]), target=t([[-5.0]]), fractions=t([[0.25]]), kappa=2.0)
    for kappa in (0.5, 2.0, 0.0):
        yield dict(
            predicted=torch.randn(2, 3), target=2 * torch.randn(2, 5), fractions=torch.rand(2, 3), kappa=kappa
        )


@huber.hidden_cases
def _():
    yield dict(
        predicted=torch.randn(4, 6), target=9 * torch.randn(4, 3), fractions=torch.rand(4, 6), kappa=10.0
    )


huber.reference(formulas.quantile_huber_loss)


def rounded(p, y, f, kappa, size):
    """The loss with `size(|u|)` in place of the Huber part."""
    error = y[:, None] - p[:, :, None]
    weight = (f[:, :, None] - (error < 0).float()).abs()
    return (weight * (size(error.abs()) if kappa else error.abs())).mean(dim=2).sum(dim=1)


huber.mistake(
    "You did not divide the Huber loss by κ, so the outer slopes are κ times too steep.",
    lambda p, y, f, k: formulas.quantile_huber_loss(p, y, f, k) * (k or 1),
)
huber.mistake(
    "The weights are swapped, so the quantiles come out in reverse. The error is `target - predicted`.",
    lambda p, y, f, k: formulas.quantile_huber_loss(p, y, 1 - f, k),
)
huber.mistake(
    "You averaged over the predictions. Take the mean over the targets, and the sum over the predictions.",
    lambda p, y, f, k: formulas.quantile_huber_loss(p, y, f, k) / p.shape[1],
)
huber.mistake(
    "The line does not meet the parabola: subtract κ / 2 from it.",
    lambda p, y, f, k: rounded(p, y.detach(), f, k, lambda u: torch.where(u <= k, u**2 / (2 * k), u)),
)
huber.mistake(
    "The gradient flows into the target: detach it.",
    lambda p, y, f, k: rounded(p, y, f, k, lambda u: torch.where(u <= k, u**2 / (2 * k), u - k / 2)),
)


@huber.mistake("With κ = 0 you divide by zero, which spoils the gradient. Give that case an `if` of its own.")
def _(predicted, target, fractions, kappa):
    error = target.detach()[:, None] - predicted[:, :, None]
    size = torch.where(error.abs() <= kappa, error**2 / (2 * kappa), error.abs() - kappa / 2)
    return ((fractions[:, :, None] - (error < 0).float()).abs() * size).mean(dim=2).sum(dim=1)


@huber.mistake("Large negative errors are still squared: compare the absolute error with κ.")
def _(predicted, target, fractions, kappa):
    error = target.detach()[:, None] - predicted[:, :, None]
    size = torch.where(error <= kappa, error**2 / (2 * kappa), error - kappa / 2) if kappa else error.abs()
    return ((fractions[:, :, None] - (error < 0).float()).abs() * size).mean(dim=2).sum(dim=1)
