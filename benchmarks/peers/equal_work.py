"""The job that every library is given in the equal-work comparison.

One-step DQN with no double estimate and no layer norm, trained by Adam. Each round steps every
environment once, makes one update and moves the target network.
"""

ENV_ID = "CartPole-v1"
HIDDEN = (64, 64)  # ReLU units
N_ENVS = 16
BATCH_SIZE = 64
UPDATES = 4_000
STEPS = UPDATES * N_ENVS
REPLAY_SIZE = 4_096  # small, in fairness to Rejax, whose time for a round grows with the size of its replay
LEARNING_RATE = 1e-3
GAMMA = 0.99
POLYAK = 0.1  # the share of the way that the target network moves in a round

OUR_SETTINGS = dict(
    total_steps=STEPS,
    n_envs=N_ENVS,
    hidden=HIDDEN,
    batch_size=BATCH_SIZE,
    replay_size=REPLAY_SIZE,
    learning_rate=LEARNING_RATE,
    gamma=GAMMA,
    polyak=POLYAK,
    n_step=1,
    warmup_steps=0,
    layer_norm=False,
    observation_scale=1,
    reward_scale=1,
    final_rate_factor=1,
)
