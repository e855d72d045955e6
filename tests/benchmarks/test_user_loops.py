"""The loops of the benchmark keep valid solutions, whose costs a naive evaluation confirms."""

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.user_loops import bin_packing, flow_shop, routing

pytestmark = pytest.mark.slow


def apply_all_operators(loop):
    search = loop.create_search(100, 1)
    initial_cost = search.cost
    total_gain = 0
    for step in range(300):
        gain, accepted, _ = loop.apply_operator(search, step % len(loop.operators), 0, step / 300)
        total_gain += gain * accepted
    assert search.cost == pytest.approx(initial_cost - total_gain)
    assert search.best_cost < initial_cost
    return search


def test_flow_shop_cost_is_the_makespan():
    search = apply_all_operators(flow_shop.LOOP)
    completions = np.zeros(1 + search.times.shape[1])
    for job in search.current:
        for machine, time in enumerate(search.times[job], 1):
            completions[machine] = max(completions[machine - 1 : machine + 1]) + time
    assert sorted(search.current) == list(range(len(search.times)))
    assert search.cost == completions[-1]


def test_routes_visit_every_customer_within_the_capacity():
    search = apply_all_operators(routing.LOOP)
    tour = search.current[: search.current_length]
    assert sorted(tour[tour > 0]) == list(range(1, len(search.demands)))
    assert np.bincount(np.cumsum(tour == 0), search.demands[tour]).max() <= search.capacity
    assert search.cost == search.distances[tour[:-1], tour[1:]].sum()


def test_bins_hold_every_item_within_the_capacity():
    search = apply_all_operators(bin_packing.LOOP)
    fills = np.bincount(search.current_bins, search.sizes) / search.capacity
    assert fills.max() <= 1
    assert search.cost == pytest.approx((1 - fills[fills > 0] ** 2).sum())


def test_the_command_compares_auto_and_three_alns_schemes():
    pytest.importorskip("alns")
    from benchmarks.user_loops.__main__ import main

    arguments = ["differential-evolution", "--quick", "--development"]
    lines = CliRunner().invoke(main, arguments, catch_exceptions=False).stdout.splitlines()
    ratios = {line.split("|")[1].strip(): float(line.split("|")[2]) for line in lines[3:]}
    assert len(ratios) == 5
    assert max(ratios["`auto`, rejections as losses"], ratios["`auto`, rejections as 0"]) <= 1
