"""The one training loop: act, remember, update. It runs in slices, so that a caller can draw or stop."""

import signal
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlcourse.agents.episodes import Episodes
from rlcourse.device import derive_seed, keep_freed_memory, one_thread
from rlcourse.envs.batched import Envs
from rlcourse.envs.twins import make_envs
from rlcourse.optimizer import norm_of_each_seed

if TYPE_CHECKING:
    from rlcourse.agents.agent import Agent

SLICE_SECONDS = 0.05
ROUNDS_PER_ROW = 16  # of the history
DIVERGED_NORM = 1e5  # healthy weights have a norm of tens or hundreds


class Progress(NamedTuple):
    """Steps that each seed has taken, and the count at which this call stops."""

    steps: int
    target: int


class Training:
    """The state of an agent's run: its environments, their episodes and the updates that are due."""

    envs: Envs
    memory: Tensor

    def __init__(self, agent: "Agent") -> None:
        self.agent, self.shape = agent, (agent.n_seeds, agent.settings.n_envs)
        self.episodes = Episodes(self.shape, agent.task.observations.size, agent.device)
        self.running = False  # whether `envs` exists and can be trusted
        self.updates_owed = 0
        self.diagnostics: dict[str, Tensor | float] = {}
        self.diverged = np.zeros(agent.n_seeds, dtype=bool)

    def slices(self, target: int) -> Iterator[Progress]:
        keep_freed_memory()
        while self._unfinished(target):
            with one_thread(), _interrupt_deferred():
                rows: list[tuple[int, dict[str, Tensor], bool]] = []
                try:
                    self._run_slice(target, rows)
                except BaseException:  # perhaps half of the environments have stepped
                    self.running, self.updates_owed = False, 0
                    raise
                finally:
                    for steps, row, provisional in rows:  # only here does the host wait for the device
                        self._record(steps, row, provisional)
            if self.diverged.all():
                raise FloatingPointError(self._divergence(self.diverged, self.agent.steps))
            yield Progress(self.agent.steps, target)

    def _unfinished(self, target: int) -> bool:
        return self.agent.steps < target or self.updates_owed > 0

    def _run_slice(self, target: int, rows: list[tuple[int, dict[str, Tensor], bool]]) -> None:
        agent, deadline = self.agent, time.perf_counter() + SLICE_SECONDS
        while True:
            if self.updates_owed:
                self.learn()
            else:
                self.collect()
            row_due = not self.updates_owed and agent.steps % (ROUNDS_PER_ROW * self.shape[1]) == 0
            over = not self._unfinished(target) or time.perf_counter() > deadline
            if row_due or over:
                rows.append((agent.steps, self.measure(), not row_due))
            if over:
                return

    @torch.no_grad()
    def collect(self) -> None:
        """Take one step in every environment."""
        agent = self.agent
        if not self.running:
            self.envs = make_envs(
                agent.task, self.shape, derive_seed(agent.seed, 3, agent.steps), agent.device
            )
            self.restart()
            self.running = True

        observation = self.envs.observation
        agent.observation_scale.observe(observation)
        action, memory = agent._choose(observation, self.memory, agent.random)
        try:
            step = self.envs.step(agent._for_env(action))
        except FloatingPointError as error:
            raise FloatingPointError(f"At step {agent.steps:,}, {error}.") from None
        agent.steps += self.shape[1]
        if agent.memory_size:
            self.memory = memory * (1 - step.done).unsqueeze(-1)
        self.episodes.add(step, self.envs.observation, agent.settings.gamma)
        agent.value_scale.observe(step, agent.settings.gamma)
        self.updates_owed = agent._remember(observation, action, step)

    @torch.enable_grad()
    def learn(self) -> None:
        self.diagnostics |= self.agent._update()
        self.agent.updates += 1
        self.updates_owed -= 1

    def restart(self) -> None:
        """Abandon the episodes under way, and start new ones."""
        self.envs.restart()
        self.episodes.restart(self.envs.observation)
        self.memory = self.agent._blank_memory(self.shape[1])
        self.agent._episodes_restarted()

    @torch.no_grad()
    def measure(self) -> dict[str, Tensor]:
        """Return a row of the history, each entry [S]. Measuring changes nothing."""
        agent = self.agent
        row = self.episodes.summary(agent._value)
        weights = [weight for optimizer in agent.optimizers.values() for weight in optimizer.weights]
        if gradients := [each for optimizer in agent.optimizers.values() for each in optimizer.gradients]:
            row["gradient_norm"] = norm_of_each_seed(gradients)
        row["weight_norm"] = norm_of_each_seed(weights)
        zeros = torch.zeros(agent.n_seeds, device=agent.device)
        return {name: zeros + value for name, value in (row | self.diagnostics).items()}

    def _record(self, steps: int, row: dict[str, Tensor], provisional: bool) -> None:
        values = dict(zip(row, torch.stack(list(row.values())).cpu().numpy(), strict=True))
        diverged = ~(values.pop("weight_norm") < DIVERGED_NORM)  # true of NaN too
        kept = {name: np.where(diverged, np.nan, value) for name, value in values.items()}
        self.agent.history._record(steps, kept, provisional)
        new, self.diverged = diverged & ~self.diverged, diverged
        if new.any() and not diverged.all():
            warnings.warn(
                f"{self._divergence(new, steps)} The others train on.", RuntimeWarning, stacklevel=3
            )

    def _divergence(self, which: np.ndarray, steps: int) -> str:
        who = "Training" if which.all() else f"Member {', '.join(map(str, np.flatnonzero(which)))}"
        cause = f"learning_rate={self.agent.settings.learning_rate:g} may be too high"
        if self.agent.replaced:
            cause += f", or your {' or '.join(self.agent.replaced)} may return NaN"
        return f"{who} diverged by step {steps:,}: the weights blew up; {cause}."


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends, so that no update is left half done. A second one acts at once."""
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return
    # The first interrupt only puts the previous handler back, which is also how we notice it.
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, previous))
    try:
        yield
    finally:
        interrupted = signal.signal(signal.SIGINT, previous) is previous
    if interrupted:
        previous(signal.SIGINT, None)
