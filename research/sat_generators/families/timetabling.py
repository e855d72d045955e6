"""Timetables, rosters and tournaments."""

from collections import defaultdict
from itertools import combinations, pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.sampling import choose_at_most_encoder, sample_log_uniform
from solvers import sat


def generate_periodic_timetable(rng: Random) -> sat.Formula:
    """Encode periodic event scheduling (PESP): windows on time differences modulo the period."""
    cnf, event_count, period = Encoding(), sample_log_uniform(rng, 70, 250), rng.randint(10, 24)
    planted_values = [rng.randrange(period) for _ in range(event_count)]
    not_equal = [cnf.add_domain("order", period, time) for time in planted_values]
    activities = [
        (event, event + 1, rng.randint(2, 4)) for event in range(event_count - 1) if event % 8 < 7
    ]
    for _ in range(int(event_count * rng.uniform(2, 4))):
        first, second = rng.sample(range(event_count), 2)
        activities.append((first, second, rng.randint(period // 2, period - 3)))
    for first, second, width in activities:
        end = planted_values[second] - planted_values[first] + rng.randint(1, width)
        for time in range(period):
            low = (time + end) % period
            high = low + period - width - 1
            # A forbidden interval that wraps around the period is split in two.
            for a, b in [(low, min(high, period - 1)), (0, high - period)][: 1 + high // period]:
                outside = [x for x in not_equal[second][a] if x < 0]
                cnf.add_clause(
                    *not_equal[first][time], *outside, *(x for x in not_equal[second][b] if x > 0)
                )
    return cnf.build_planted_formula()


def generate_courses(rng: Random) -> sat.Formula:
    """Encode a lecture timetable without room or curriculum conflicts."""
    cnf, period_count, room_count = Encoding(), rng.randint(8, 9), rng.randint(17, 23)
    slots = list(product(range(period_count), range(room_count)))
    times, room_choices = [], []
    for period, room in slots:
        times.append(cnf.add_one_hot(period_count, period))
        suitable = [
            room,
            *rng.sample([r for r in range(room_count) if r != room], rng.randint(0, 2)),
        ]
        room_choices.append(dict(zip(suitable, cnf.add_one_hot(len(suitable), 0), strict=True)))
    for period, room in slots:
        occupants = [
            (t[period], p[room]) for t, p in zip(times, room_choices, strict=True) if room in p
        ]
        cnf.add_at_most_one([cnf.add_and_gate(*occupant) for occupant in occupants])
    conflicts: set[tuple[int, ...]] = set()
    for _ in range(int(room_count * rng.uniform(4.5, 6))):
        curriculum_periods = rng.sample(range(period_count), period_count * 2 // 3)
        curriculum = [
            period * room_count + rng.randrange(room_count) for period in curriculum_periods
        ]
        conflicts.update(combinations(sorted(curriculum), 2))
    for a, b in sorted(conflicts):
        cnf.clauses += [[-x, -y] for x, y in zip(times[a], times[b], strict=True)]
    return cnf.build_planted_formula()


def generate_nurses(rng: Random) -> sat.Formula:
    """Encode a three-shift roster with rest periods, days off and a limit on night shifts."""
    cnf, nurse_count, day_count = Encoding(), sample_log_uniform(rng, 11, 20), rng.randint(7, 18)
    add_at_most, leave_probability = choose_at_most_encoder(cnf, rng), rng.uniform(0.05, 0.2)
    demand = round(nurse_count * rng.uniform(0.23, 0.26))
    roster = [[cnf.add_one_hot(4, 0) for _ in range(day_count)] for _ in range(nurse_count)]
    for nurse in roster:
        for today, tomorrow in pairwise(nurse):
            cnf.clauses += [[-today[b], -tomorrow[a]] for a, b in combinations((1, 2, 3), 2)]
        days_off = [day[0] for day in nurse]
        cnf.clauses += [[day] for day in days_off if rng.random() < leave_probability]
        cnf.clauses += [days_off[start : start + 5] for start in range(day_count - 4)]
        add_at_most([day[3] for day in nurse], day_count * 2 // 7)
    for day in zip(*roster, strict=True):
        add_at_most([nurse[0] for nurse in day], nurse_count - 3 * demand)
        for shift in (1, 2, 3):
            add_at_most([nurse[shift] for nurse in day], demand)
    return cnf.build_formula()


def generate_golfers(rng: Random) -> sat.Formula:
    """Encode the social golfer problem: weekly groups in which no pair meets twice."""
    cnf, group_size, group_count = Encoding(), rng.randint(3, 4), rng.randint(5, 7)
    player_count = group_size * group_count
    week_count = int((player_count - 1) / (group_size - 1) * rng.uniform(0.72, 0.88))
    add_at_most = choose_at_most_encoder(cnf, rng)
    schedule = [
        [cnf.add_one_hot(group_count, 0) for _ in range(player_count)] for _ in range(week_count)
    ]
    for week in schedule:
        for group in zip(*week, strict=True):
            add_at_most(group, group_size)
    for x, y in combinations(range(player_count), 2):
        meetings = cnf.add_variables(week_count)
        cnf.add_at_most_one(meetings)
        for week, meeting in zip(schedule, meetings, strict=True):
            cnf.clauses += [[-a, -b, meeting] for a, b in zip(week[x], week[y], strict=True)]
    return cnf.build_formula()


def generate_round_robin(
    seed: int, *, team_count: int = 16, forbidden_fraction: float = 0.3, fixed_fraction: float = 0.5
) -> PlantedFormula:
    """Encode a single round-robin tournament with home and away venues.

    `forbidden_fraction` of a game's unplanted dates is excluded, and `fixed_fraction` of the venues
    is fixed.
    """
    rng, cnf, rounds = np.random.default_rng(seed), Encoding(), range(team_count - 1)
    dates = _build_circle_schedule(team_count, rng)
    hosts = {(host, date) for (host, _), date in dates.items()}
    at_home = {key: cnf.add_variable(key in hosts) for key in product(range(team_count), rounds)}
    games = defaultdict(list)
    for a, b in combinations(range(team_count), 2):
        planted = dates[a, b] if (a, b) in dates else dates[b, a]
        for date, game in enumerate(cnf.add_one_hot(len(rounds), planted)):
            games[a, date].append(game)
            games[b, date].append(game)
            cnf.add_clause(-game, at_home[a, date], at_home[b, date])
            cnf.add_clause(-game, -at_home[a, date], -at_home[b, date])
            if date != planted and rng.random() < forbidden_fraction:
                cnf.add_clause(-game)
    for key, venue in at_home.items():
        cnf.add_exactly_one(games[key])
        if rng.random() < fixed_fraction:
            cnf.fix_planted_values([venue])
    return cnf.build_planted_formula()


def _build_circle_schedule(team_count: int, rng: np.random.Generator) -> dict[tuple[int, ...], int]:
    """Return the round of each (host, guest) pair, by the circle method."""
    pivot, *ring = rng.permutation(team_count)
    dates = {}
    for rotation, date in enumerate(rng.permutation(team_count - 1)):
        order = [pivot, *np.roll(ring, rotation)]
        for i in range(team_count // 2):
            dates[tuple(rng.permutation([order[i], order[-1 - i]]))] = date
    return dates
