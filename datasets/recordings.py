"""Simulated MEG epochs, for the decoding example and its benchmark."""

from typing import Any

import numpy as np


def simulated_epochs(trials: int = 200, channels: int = 64, times: int = 100) -> tuple[Any, Any]:
    """Trials x channels x times, and two classes.

    The classes differ in a brief pattern a third of the way through, and in another that lasts
    from the middle on. The noise is correlated across channels.
    """
    random = np.random.default_rng(0)
    y = random.permutation(trials) % 2
    mixing = random.normal(size=(channels, channels)) / np.sqrt(channels)
    x = mixing @ random.normal(size=(trials, channels, times))
    x += 0.5 * random.normal(size=x.shape)
    share = np.linspace(0, 1, times)
    courses = [
        np.exp(-(((share - 0.3) / 0.05) ** 2)),
        0.7 * np.exp(-(((share - 0.68) / 0.17) ** 4)),
    ]
    x[y == 1] += 0.25 * random.normal(size=(channels, 2)) @ courses
    return x, y
