"""The nodes of a trained FALCON network, and their versioned JSON file format."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.checks import check_operators
from controllers.compilation import FloatArray

_FORMAT, _VERSION = "racing-falcon", 1
_MAX_BYTES = 100_000_000
_TEMPLATES = ("states", "operators", "rewards")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Templates of a FALCON network, with a row for each node.

    Attributes
    ----------
    states
        The box of states that the node covers: its lower corner, then 1 minus its upper corner.
    operators
        The node's operator.
    rewards
        The lowest reward that the node has learned, and 1 minus the highest.
    n_operators
        The number of operators.
    """

    states: FloatArray
    operators: NDArray[np.int64]
    rewards: FloatArray
    n_operators: int

    def __post_init__(self) -> None:
        n_nodes = self.operators.size
        is_complement_coded = self.states.ndim == 2 and self.states.shape[1] % 2 == 0
        rows = (self.states.shape[:1], self.operators.shape, self.rewards.shape)
        if not is_complement_coded or rows != ((n_nodes,), (n_nodes,), (n_nodes, 2)):
            raise ValueError("each node needs two weights per feature, an operator and two rewards")
        check_operators(self.operators, self.n_operators)
        if not all(((item >= 0) & (item <= 1)).all() for item in (self.states, self.rewards)):
            raise ValueError("the weights of states and rewards must be in [0, 1]")

    @property
    def n_features(self) -> int:
        return int(self.states.shape[1]) // 2

    def __len__(self) -> int:
        return len(self.operators)

    def __repr__(self) -> str:
        return (
            f"Network({len(self)} nodes, {self.n_features} features, {self.n_operators} operators)"
        )


def write_network(path: Path, settings: dict[str, Any], network: Network) -> None:
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "settings": settings,
        "n_operators": network.n_operators,
        **{name: getattr(network, name) for name in _TEMPLATES},
    }
    text = json.dumps(document, default=lambda value: value.tolist())
    if len(text) >= _MAX_BYTES:
        raise ValueError(f"the network exceeds the file limit of {_MAX_BYTES:,} bytes")
    path.write_text(text + "\n", encoding="utf-8")


def read_network(path: Path) -> tuple[dict[str, Any], Network]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"larger than the limit of {_MAX_BYTES:,} bytes")
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'"format" must be "{_FORMAT}"')
    if document.get("version") != _VERSION:
        raise ValueError(f"it has version {document.get('version')!r}, expected {_VERSION}")
    if missing := {"settings", "n_operators", *_TEMPLATES} - set(document):
        raise ValueError(f"missing {', '.join(sorted(missing))}")
    states, rewards = (np.array(document[name], np.float64) for name in ("states", "rewards"))
    network = Network(states, np.array(document["operators"]), rewards, document["n_operators"])
    return document["settings"], network
