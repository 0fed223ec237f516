import copy
import subprocess
import sys

import pytest
import torch

from rlcourse.networks import Linear
from rlcourse.optimizer import Optimizer

TORCHS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
    "sgd": torch.optim.SGD,
}


@pytest.mark.parametrize("method", TORCHS)
def test_each_method_steps_as_torchs_does_and_can_go_on_from_torchs_state(method):
    torch.manual_seed(0)
    network, unit = Linear(2, 3, 4), torch.tensor([1.0, 50.0])
    reference = copy.deepcopy(network)
    ours, theirs = Optimizer(network, method), TORCHS[method](reference.parameters())
    for step, rate in enumerate([0.1, 0.3, 0.2, 0.05, 0.1, 0.2]):
        if step == 3:
            ours = Optimizer(network, method)
            ours.restore(theirs.state_dict()["state"])
        x = torch.randn(2, 5, 3)
        ours.descend(network(x).square().flatten(), rate, unit)
        theirs.zero_grad()
        (reference(x).square().mean(dim=(1, 2)) / unit).sum().backward()
        theirs.param_groups[0]["lr"] = rate
        theirs.step()
        torch.testing.assert_close(network.state_dict(), reference.state_dict())


def test_a_weight_that_the_loss_ignores_stays_where_it_is():
    network = torch.nn.ModuleList([Linear(2, 3, 1), Linear(2, 3, 1)])
    before = copy.deepcopy(network)
    Optimizer(network, "adam").descend(network[0](torch.ones(2, 5, 3)).flatten(), 0.1)
    assert not torch.equal(network[0].weight, before[0].weight)
    assert torch.equal(network[1].weight, before[1].weight)


def test_training_loads_no_compiler():
    """`torch.optim` or an explicit `grad_outputs` would import these, and delay the first update."""
    program = """
import sys
import rlcourse as rl
agent = rl.DQN("CartPole-v1", n_seeds=1, warmup_steps=0)
agent.train(64, progress=False)
print(agent.updates > 0, [name for name in ("sympy", "torch._dynamo") if name in sys.modules])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout == "True []\n"
