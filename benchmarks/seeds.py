"""What more seeds cost: the seconds for a whole recipe, on one core and, if there is one, on a GPU.

python benchmarks/seeds.py
python benchmarks/seeds.py --cpu 8 --gpu 1024
"""

import argparse
import time

import torch

import rlcourse as rl

JOBS = [
    (rl.PolicyGradient, "CartPole-v1", "cartpole"),
    (rl.DQN, "CartPole-v1", "cartpole"),
    (rl.DDPG, "Pendulum-v1", "pendulum"),
    (rl.IQN, "CartPole-v1", "cartpole"),
]


def seconds(kind: type, env: str, recipe: str, n_seeds: int, device: str, steps: int | None = None) -> float:
    agent = kind(env, recipe=recipe, n_seeds=n_seeds, device=device)
    start = time.perf_counter()
    agent.train(steps, progress=False)  # reading the history waits for the device
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cpu", type=int, nargs="*", default=[1, 8, 64, 256], metavar="SEEDS")
    parser.add_argument("--gpu", type=int, nargs="*", default=[1, 8, 64, 256, 1024], metavar="SEEDS")
    options = parser.parse_args()
    devices = [("cpu", "one core", options.cpu)]
    if torch.cuda.is_available():
        devices.append(("cuda", torch.cuda.get_device_name(), options.gpu))

    print("| device | seeds |", *(f"{job[0].__name__} |" for job in JOBS), "\n" + "|---" * 6 + "|")
    for device, name, counts in devices:
        for job in JOBS:
            seconds(*job, 2, device, steps=5_000)  # a process loads its kernels once
        for count in counts:
            times = (f"{seconds(*job, count, device):.1f} |" for job in JOBS)
            print(f"| {name} | {count} |", *times, flush=True)


if __name__ == "__main__":
    main()
