"""The study whose journal is stored beside it. Any edit would change its fingerprint."""

from racing import Choice, Real, Study


def target(config, instance, seed):
    if config["x"] > 0.9:
        raise ValueError("too high")
    return instance * abs(config["x"] - 0.3) + config.get("y", 0) + seed % 7 / 100


study = Study(
    target,
    {"x": Real(0, 1), "rule": Choice(["a", "b"]), "y": Real(0, 1, when="rule == 'b'")},
    train=range(1, 7),
    test=range(7, 12),
    test_seeds=1,
    budget=60,
    default={"x": 0.8, "rule": "a"},
)
