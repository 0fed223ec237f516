"""Time several seeds of Rejax's DQN, under one vmap, on the job in equal_work.py.

Rejax's own evaluation is off. Tracing and compiling are timed apart from the run.
"""

import argparse

import equal_work as job
from measure import Stopwatch, report, use_one_core

use_one_core()

import jax  # noqa: E402
from rejax import DQN  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-seeds", type=int, default=8)
    parser.add_argument("--replay-size", type=int, default=job.REPLAY_SIZE)
    arguments = parser.parse_args()

    jax.config.update("jax_platforms", "cpu")
    algorithm = DQN.create(
        env=job.ENV_ID,
        agent_kwargs={"activation": "relu"},  # Rejax fixes the layers at 64 and 64
        learning_rate=job.LEARNING_RATE,
        gamma=job.GAMMA,
        batch_size=job.BATCH_SIZE,
        buffer_size=arguments.replay_size,
        fill_buffer=-1,  # update from the first round
        num_envs=job.N_ENVS,
        num_epochs=1,
        ddqn=False,
        target_update_freq=1,
        polyak=1 - job.POLYAK,  # Rejax counts the share that stays
        total_timesteps=job.STEPS,
        eval_freq=job.STEPS,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: ())
    keys = jax.random.split(jax.random.PRNGKey(arguments.seed), arguments.n_seeds)

    compiling, training = Stopwatch(), Stopwatch()
    with compiling.running():
        train = jax.jit(jax.vmap(algorithm.train)).lower(keys).compile()
    with training.running():
        state, _ = jax.block_until_ready(train(keys))

    report(
        training,
        ["rejax", "jax", "jaxlib", "flax", "gymnax", "numpy"],
        measure="equal_work",
        peer="rejax",
        algorithm="dqn",
        env=job.ENV_ID,
        seed=arguments.seed,
        n_seeds=arguments.n_seeds,
        steps=int(state.global_step[0]),
        updates=int(state.q_ts.step[0]),
        replay_size=arguments.replay_size,
        solved=None,
        compile_seconds=round(compiling.seconds, 3),
        compile_cpu_seconds=round(compiling.cpu_seconds, 3),
    )


if __name__ == "__main__":
    main()
