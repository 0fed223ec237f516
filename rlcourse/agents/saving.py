"""What goes into a checkpoint, and how an agent is rebuilt from it."""

import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from rlcourse import checkpoint
from rlcourse.agents.replaceable import Formulas
from rlcourse.device import Random, derive_seed
from rlcourse.envs.task import EnvLike
from rlcourse.settings import require_known

if TYPE_CHECKING:
    from rlcourse.agents.agent import Agent


def save(agent: "Agent", path: str | os.PathLike[str]) -> None:
    checkpoint.write(
        path,
        {
            "agent": agent.settings.algorithm(),
            "env": agent.task.id,
            "recipe": agent.recipe,
            "n_seeds": agent.n_seeds,
            "seed": agent.seed,
            "settings": agent.settings.as_dict(),
            "user_network": agent.has_user_network,
            "user_formulas": agent.replaced,
            "steps": agent.steps,
            "updates": agent.updates,
            "networks": agent.networks.state_dict(),
            "optimizers": {name: optimizer.state() for name, optimizer in agent.optimizers.items()},
            "episodes": agent.training.episodes.latest,
            "history": agent.history._state(),
        },
    )


def load(
    path: str | os.PathLike[str],
    env: EnvLike | None = None,
    *,
    device: str | torch.device = "auto",
    formulas: Formulas | None = None,
    network: Callable[[], nn.Module] | None = None,
) -> Any:
    """Return the agent that `agent.save(path)` wrote, ready to act or to train on.

    A checkpoint holds no code, so pass again any environment, formulas or network of your own.
    """
    from rlcourse.agents import AGENTS  # here, because the agents import this module

    saved = checkpoint.read(path)
    require_known(saved["agent"], AGENTS, "an agent in this version of rlcourse")
    # Gymnasium imports the module in "module:Name-v0", and a file must not choose code to run.
    if env is None and (saved["env"] is None or ":" in saved["env"]):
        raise ValueError(
            f"{path} was trained on an environment of your own; pass it: rl.load(path, env=...)."
        )
    if network is None and saved["user_network"]:
        raise ValueError(
            f"{path} was trained with a network of your own; pass it: rl.load(path, network=...)."
        )
    if missing := [name for name in saved["user_formulas"] if name not in (formulas or {})]:
        warnings.warn(
            f"{path} was trained with your own {', '.join(missing)}; the library's will be used "
            "unless you pass formulas= to rl.load.",
            stacklevel=2,
        )

    agent = AGENTS[saved["agent"]](
        saved["env"] if env is None else env,
        n_seeds=saved["n_seeds"],
        seed=saved["seed"],
        device=device,
        formulas=formulas,
        network=network,
        **saved["settings"],
    )
    try:
        agent.networks.load_state_dict(saved["networks"])
    except RuntimeError as error:
        raise ValueError(
            f"The networks in {path} do not fit; pass the environment and network that it was trained with."
        ) from error
    for name, optimizer in agent.optimizers.items():
        optimizer.restore(saved["optimizers"][name])
    agent.recipe, agent.steps, agent.updates = saved["recipe"], saved["steps"], saved["updates"]
    agent.random = Random(derive_seed(agent.seed, 1, agent.steps), agent.device)  # not the same draws again
    agent.training.episodes.latest = saved["episodes"].to(agent.device)
    agent.history._restore(saved["history"])
    return agent
