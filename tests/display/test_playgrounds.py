import asyncio
import functools
import html
import re
import threading
import warnings

import gymnasium as gym
import numpy as np
import pytest

import rlcourse as rl
from rlcourse.display.knobs import agent_code

AGENTS = [
    (rl.PolicyGradient, "CartPole-v1"),
    (rl.DQN, "CartPole-v1"),
    (rl.DDPG, "Pendulum-v1"),
    (rl.IQN, "CartPole-v1"),
]


def in_event_loop(test):
    return functools.wraps(test)(lambda *args, **kwargs: asyncio.run(test(*args, **kwargs)))


def small(env="CartPole-v1", **options):
    options = {"n_seeds": 2, "total_steps": 10**8, "knobs": ["learning_rate", "gamma", "hidden"]} | options
    return rl.playground(rl.PolicyGradient, env, recipe="cartpole", **options)


def cartpole_with(on_reward):
    return lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), on_reward)


async def click(panel, name):
    panel.buttons[name].click()
    await asyncio.sleep(0)


async def turn(panel, name, value):
    panel.knobs[name].control.value = value
    await asyncio.sleep(0)


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.001)


async def train_a_little(panel):
    rows = len(panel.agent.history)
    await click(panel, "Start")
    await until(lambda: len(panel.agent.history) > rows or panel.error)
    assert panel.error is None


def text(widget):
    return html.unescape(re.sub("<.*?>", "", widget.value))


def axes(panel):
    return panel.picture.figure.axes[0]


@in_event_loop
async def test_a_run_with_a_pause_equals_plain_training_and_goes_further_only_when_asked():
    panel = small(total_steps=8192)
    await train_a_little(panel)
    await click(panel, "Pause")
    if panel.agent.steps < 8192:
        await click(panel, "Start")
    await until(lambda: not panel.running)
    plain = rl.PolicyGradient("CartPole-v1", recipe="cartpole", n_seeds=2, total_steps=8192)
    assert panel.agent.history.to_frame().equals(plain.train(progress=False).to_frame())
    assert "Finished" in text(panel.status)
    np.testing.assert_allclose(
        axes(panel).lines[0].get_ydata(), np.median(plain.history["episode_return"], axis=0)
    )

    await click(panel, "Start")
    await until(lambda: not panel.running)
    assert panel.agent.steps == 2 * plain.steps


@in_event_loop
async def test_two_clicks_start_one_run_and_pause_holds_it():
    panel = small()
    panel.buttons["Start"].click()
    await train_a_little(panel)
    assert len(asyncio.all_tasks()) == 2  # this test, and the training
    await click(panel, "Pause")
    steps = panel.agent.steps
    await until(lambda: len(asyncio.all_tasks()) == 1)
    assert panel.agent.steps == steps


@in_event_loop
async def test_starting_one_playground_pauses_another():
    first, second = small(), small()
    await train_a_little(first)
    await train_a_little(second)
    assert (first.running, second.running) == (False, True)


@in_event_loop
async def test_a_live_knob_acts_on_the_same_agent_and_marks_the_curve_once():
    panel = small()
    await train_a_little(panel)
    await click(panel, "Pause")
    agent = panel.agent
    await turn(panel, "learning_rate", 0.002)
    await turn(panel, "learning_rate", 0.00100001)
    assert panel.agent is agent
    assert agent.settings.learning_rate == 0.001
    (mark,) = [label for label in axes(panel).texts if "→" in label.get_text()]
    assert (mark.get_position()[0], mark.get_text().strip()) == (agent.steps, "learning_rate → 0.001")


@in_event_loop
async def test_a_callback_on_another_thread_leaves_the_agent_to_the_kernels_own():
    panel = small()
    await train_a_little(panel)
    thread = threading.Thread(target=setattr, args=(panel.knobs["gamma"].control, "value", 0.95))
    thread.start()
    thread.join()
    assert panel.agent.settings.gamma != 0.95
    await until(lambda: panel.agent.settings.gamma == 0.95)


@in_event_loop
async def test_a_knob_that_needs_a_restart_says_so_and_reset_keeps_the_earlier_run():
    panel = small()
    await turn(panel, "hidden", "[16]")
    assert panel.agent.settings.hidden == (16,)  # at once, since there is no run to lose
    await train_a_little(panel)
    await turn(panel, "hidden", " 8, 8")
    assert panel.agent.settings.hidden == (16,)
    assert "Press Reset to apply hidden" in text(panel.status)

    earlier = panel.agent.history
    await click(panel, "Reset")
    assert (panel.agent.steps, panel.agent.settings.hidden, panel.running) == (0, (8, 8), False)
    np.testing.assert_allclose(axes(panel).lines[0].get_ydata(), np.median(earlier["episode_return"], axis=0))
    labels = [" ".join(label.get_text().split()) for label in axes(panel).get_legend().get_texts()]
    assert labels == ["run 1, hidden=(16,)", "this run, hidden=(8, 8)"]


@pytest.mark.parametrize(
    ("typed", "message"), [("wide", "Cannot read 'wide'"), ("(0,)", "hidden=0 is not valid")]
)
@in_event_loop
async def test_a_bad_value_is_reported_and_the_run_goes_on(typed, message):
    panel = small()
    await train_a_little(panel)
    await turn(panel, "hidden", typed)
    assert message in text(panel.message)
    assert panel.running
    assert "hidden" not in text(panel.code)


@in_event_loop
async def test_the_dropdown_shows_a_diagnostic():
    panel = small()
    await click(panel, "Start")
    await until(lambda: panel.agent.updates)
    await click(panel, "Pause")
    panel.curve.value = "entropy"
    await asyncio.sleep(0)
    np.testing.assert_allclose(
        axes(panel).lines[0].get_ydata(), np.median(panel.agent.history["entropy"], axis=0)
    )


@in_event_loop
async def test_what_is_drawn_stays_bounded_however_long_one_plays():
    panel = small(n_seeds=1)
    for _ in range(6):
        await train_a_little(panel)
        await click(panel, "Reset")
    await train_a_little(panel)
    await click(panel, "Pause")
    for move in range(10):
        await turn(panel, ["gamma", "learning_rate"][move % 2], [0.91, 0.001][move % 2] + move / 1000)
    assert len(axes(panel).lines) == 4 + 1 + 8  # earlier runs, this run, marks


@pytest.mark.parametrize(("agent_class", "env"), AGENTS)
@in_event_loop
async def test_every_setting_makes_a_knob_and_the_code_line_rebuilds_the_agent(agent_class, env):
    panel = rl.playground(agent_class, env, knobs=list(agent_class.Settings.specs()), n_seeds=1)
    assert {name: knob.value() for name, knob in panel.knobs.items()} == vars(panel.agent.settings)
    for name in agent_class.knobs:
        control, before = panel.knobs[name].control, getattr(panel.agent.settings, name)
        if hasattr(control, "min"):
            low = control.base**control.min if hasattr(control, "base") else control.min
            high = control.base**control.max if hasattr(control, "base") else control.max
            await turn(panel, name, high if np.isclose(control.value, low) else low)
            assert panel.error is None
            assert getattr(panel.agent.settings, name) != before
    exec(text(panel.code), names := {"rl": rl})
    assert names["agent"].settings == panel.agent.settings


@in_event_loop
async def test_the_risk_slider_keeps_the_kind_of_distortion():
    for risk, expected in [(None, rl.CVaR(0.25)), (rl.Wang(-1), rl.Wang(0.25))]:
        panel = rl.playground(rl.IQN, "CartPole-v1", knobs=["risk"], risk=risk, n_seeds=1)
        await turn(panel, "risk", 0.25)
        assert panel.agent.settings.risk == expected
        assert f"risk=rl.{expected}" in text(panel.code)


def test_the_code_line_names_the_learners_functions():
    def my_target(): ...

    line = agent_code(
        rl.DQN, gym.make("CartPole-v1"), {"formulas": {"td_target": my_target}, "gamma": np.float64(0.5)}
    )
    assert line == 'agent = rl.DQN(env, formulas={"td_target": my_target}, gamma=0.5)'


@pytest.mark.parametrize("kind", [ValueError, SystemExit])
@in_event_loop
async def test_an_error_in_training_stops_the_run_and_shows_as_typed(kind):
    def fail(reward):
        raise kind("<b>$x^$</b>")

    panel = small(cartpole_with(fail))
    await click(panel, "Start")
    await until(lambda: not panel.running)
    assert isinstance(panel.error, kind)
    assert text(panel.message).startswith(f"{kind.__name__}: <b>$x^$</b>")
    assert not panel.buttons["Start"].disabled


@in_event_loop
async def test_a_warning_in_training_shows_in_the_panel():
    panel = small(
        cartpole_with(lambda reward: warnings.warn("mind the gap", stacklevel=1) or reward), n_seeds=1
    )
    await train_a_little(panel)
    assert text(panel.notes) == "mind the gap"


def test_mistakes_in_the_call_are_raised_in_the_cell():
    with pytest.raises(ValueError, match="did you mean 'learning_rate'"):
        small(knobs=["learning_rte"])
    with pytest.raises(TypeError, match="pass the class"):
        rl.playground(rl.PolicyGradient("CartPole-v1"), "CartPole-v1")
