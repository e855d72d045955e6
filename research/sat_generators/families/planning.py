"""Bounded planning problems and single-player games."""

from collections import defaultdict
from itertools import pairwise, product
from random import Random

import numpy as np

from research.sat_generators.encoding import Encoding, PlantedFormula
from research.sat_generators.grids import DIRECTIONS, build_grid
from research.sat_generators.sampling import sample_log_uniform
from solvers import sat

# (preconditions, effects), each a map from fact to value.
Action = tuple[dict[int, bool], dict[int, bool]]


def _encode_plan(
    rng: Random, state: list[bool], actions: list[Action], step_count: int
) -> sat.Formula:
    """Encode `step_count` steps of at most one action each, with explanatory frame axioms."""
    cnf = Encoding()
    add_at_most_one = rng.choice(
        [cnf.add_ladder, cnf.add_at_most_one if len(actions) < 50 else cnf.add_ladder]
    )
    facts = cnf.add_planted_variables(state)
    initial_facts = list(facts)
    for _ in range(step_count):
        applicable = [a for a in actions if all(state[f] == v for f, v in a[0].items())]
        chosen = rng.choice(applicable or [({}, {})])
        state = [chosen[1].get(fact, value) for fact, value in enumerate(state)]
        before, facts = facts, cnf.add_planted_variables(state)
        action_variables, causes = (
            [cnf.add_variable(action is chosen) for action in actions],
            defaultdict(list),
        )
        add_at_most_one(action_variables)
        for action, (preconditions, effects) in zip(action_variables, actions, strict=True):
            cnf.clauses += [
                [-action, before[f] if v else -before[f]] for f, v in preconditions.items()
            ]
            for fact, value in effects.items():
                cnf.add_clause(-action, facts[fact] if value else -facts[fact])
                causes[fact, value].append(action)
        for fact, (old, new) in enumerate(zip(before, facts, strict=True)):
            cnf.clauses += [[old, -new, *causes[fact, True]], [-old, new, *causes[fact, False]]]
    cnf.fix_planted_values(initial_facts + facts)
    return cnf.build_planted_formula()


def generate_strips(rng: Random) -> sat.Formula:
    """Encode a STRIPS problem whose actions have random preconditions and effects."""
    fact_count, actions = sample_log_uniform(rng, 25, 70), []
    for _ in range(int(fact_count * rng.uniform(0.8, 1.8))):
        facts = [(f, rng.random() < 0.5) for f in rng.sample(range(fact_count), rng.randint(4, 6))]
        actions.append((dict(facts[:2]), {f: not value for f, value in facts[1:]}))
    return _encode_plan(
        rng,
        [rng.random() < 0.5 for _ in range(fact_count)],
        actions,
        sample_log_uniform(rng, 10, 26),
    )


def generate_gripper(rng: Random) -> sat.Formula:
    """Encode the gripper domain with one hand and rooms in a row."""
    ball_count, room_count = rng.randint(4, 8), rng.randint(3, 5)
    # Fact order: robot in each room, hand empty, then per ball: in each room, held.
    hand_empty, actions = room_count, []
    for a, b in pairwise(range(room_count)):
        actions += [({x: True}, {x: False, y: True}) for x, y in ((a, b), (b, a))]
    state = [room == 0 for room in range(room_count)] + [True]
    for _ in range(ball_count):
        held, initial_room = len(state) + room_count, rng.randrange(2)
        for room, ball_in_room in enumerate(range(len(state), held)):
            pick, drop = (
                {ball_in_room: False, hand_empty: False, held: True},
                {ball_in_room: True, hand_empty: True, held: False},
            )
            actions.append(({room: True, ball_in_room: True, hand_empty: True}, pick))
            actions.append(({room: True, held: True}, drop))
        state += [location == initial_room for location in range(room_count + 1)]
    return _encode_plan(rng, state, actions, sample_log_uniform(rng, 16, 30))


def generate_sliding_tiles(seed: int, *, side: int = 4, horizon: int = 20) -> PlantedFormula:
    """Encode a sliding-tile puzzle that was scrambled by `horizon` moves. Tile 0 is the blank."""
    rng, cnf, cells = np.random.default_rng(seed), Encoding(), range(side**2)
    _, neighbours = build_grid(side)
    boards = reversed(_scramble_board(neighbours, horizon, rng))
    placements = np.array(
        [[cnf.add_one_hot(len(cells), tile) for tile in board] for board in boards]
    )
    cnf.fix_planted_values(placements[[0, -1]].flat)
    for before, after in pairwise(placements):
        cnf.add_at_most_one(after[:, 0])
        for cell in cells:
            cnf.add_clause(-before[cell, 0], after[cell, 0], *after[neighbours[cell], 0])
        for cell, tile in product(cells, cells[1:]):
            cnf.add_clause(-before[cell, tile], after[cell, tile], after[cell, 0])
            for blank in neighbours[cell]:
                cnf.add_clause(
                    -before[cell, tile], -before[blank, 0], -after[cell, 0], after[blank, tile]
                )
    return cnf.build_planted_formula()


def _scramble_board(
    neighbours: list[list[int]], move_count: int, rng: np.random.Generator
) -> list[list[int]]:
    """Return the boards of a non-backtracking random walk from the solved board."""
    boards, blank, previous_blank = [list(range(len(neighbours)))], 0, 0
    for _ in range(move_count):
        blank, previous_blank = (
            rng.choice([cell for cell in neighbours[blank] if cell != previous_blank]),
            blank,
        )
        board = boards[-1].copy()
        board[blank], board[previous_blank] = 0, board[blank]
        boards.append(board)
    return boards


def generate_peg_solitaire(seed: int, *, move_count: int = 20) -> PlantedFormula:
    """Encode `move_count` jumps from the initial English board to a randomly reached one."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    holes = [(r, c) for r, c in product(range(-3, 4), repeat=2) if min(abs(r), abs(c)) < 2]
    steps = product(holes, ((0, 1), (1, 0), (0, -1), (-1, 0)))
    lines = ([(r + i * down, c + i * right) for i in range(3)] for (r, c), (down, right) in steps)
    jumps = np.array([list(map(holes.index, line)) for line in lines if set(line) <= set(holes)])
    boards, jump_indices = _sample_peg_game(
        np.array([hole != (0, 0) for hole in holes]), jumps, move_count, rng
    )
    pegs = np.array([cnf.add_planted_variables(board) for board in boards])
    cnf.fix_planted_values(pegs[[0, -1]].flat)
    for (before, after), move in zip(pairwise(pegs), jump_indices, strict=True):
        skipped = np.ravel(cnf.add_domain("ladder", len(jumps), move))
        for guard, jump in zip(skipped.tolist(), jumps, strict=True):
            for literal in (*before[jump] * (1, 1, -1), *after[jump] * (-1, -1, 1)):
                cnf.add_clause(guard, literal)
        for hole in range(len(holes)):
            cnf.add_clause(
                -before[hole], after[hole], *-skipped[(jumps[:, :2] == hole).any(axis=1)]
            )
            cnf.add_clause(before[hole], -after[hole], *-skipped[jumps[:, 2] == hole])
    return cnf.build_planted_formula()


def _sample_peg_game(
    initial_board: np.ndarray, jumps: np.ndarray, move_count: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[int]]:
    """Return the boards and jumps of a random game, restarting until it has `move_count` jumps."""
    boards, jump_indices = [initial_board], list[int]()
    while len(jump_indices) < move_count:
        legal = np.flatnonzero((boards[-1][jumps] == (1, 1, 0)).all(axis=1))
        if legal.size:
            jump_indices.append(rng.choice(legal))
            boards.append(boards[-1] ^ np.isin(range(len(initial_board)), jumps[jump_indices[-1]]))
        else:
            boards, jump_indices = [initial_board], []
    return boards, jump_indices


def generate_sokoban(
    seed: int, *, side: int = 7, wall_count: int = 7, box_count: int = 4, move_count: int = 40
) -> PlantedFormula:
    """Encode Sokoban. The goal is the end of the longest random walk that moves the most boxes."""
    rng, cnf = np.random.default_rng(seed), Encoding()
    cells = [complex(r, c) for r, c in np.ndindex(side, side)]
    games = (
        _sample_sokoban_walk(
            rng.permutation(cells).tolist()[wall_count:], box_count, move_count, rng
        )
        for _ in range(100)
    )
    floor, path, box_sets = max(
        games, key=lambda game: (len(game[1]), len(game[2][0] - game[2][-1]))
    )
    player = [
        dict(zip(floor, cnf.add_one_hot(len(floor), floor.index(position)), strict=True))
        for position in path
    ]
    box = [{cell: cnf.add_variable(cell in box_set) for cell in floor} for box_set in box_sets]
    cnf.fix_planted_values((*player[0].values(), *box[0].values(), *box[-1].values()))

    def get_literals(literals: dict[complex, int], cell: complex) -> list[int]:
        return [literals[cell]] if cell in literals else []

    for time, (before, after) in enumerate(pairwise(box)):
        heading = cnf.add_one_hot(4, DIRECTIONS.index(path[time + 1] - path[time]))
        for cell in floor:
            enters = player[time + 1][cell]
            cnf.add_clause(-enters, -after[cell])
            cnf.add_clause(enters, -before[cell], after[cell])
            for has_direction, step in zip(heading, DIRECTIONS, strict=True):
                cnf.add_clause(
                    -has_direction,
                    -player[time][cell],
                    *get_literals(player[time + 1], cell + step),
                )
                cnf.add_clause(
                    -has_direction, -enters, -before[cell], *get_literals(after, cell + step)
                )
                for obstacle in get_literals(before, cell + step):
                    cnf.add_clause(-has_direction, -enters, -before[cell], -obstacle)
                for cause in (player[time + 1], before):
                    cnf.add_clause(
                        -has_direction,
                        before[cell],
                        -after[cell],
                        *get_literals(cause, cell - step),
                    )
    return cnf.build_planted_formula()


def _sample_sokoban_walk(
    floor: list[complex], box_count: int, move_count: int, rng: np.random.Generator
) -> tuple[list[complex], list[complex], list[set[complex]]]:
    """Return the sorted `floor`, and the player's cell and the box cells at each step of a walk."""
    path, box_sets, free = [floor[box_count]], [set(floor[:box_count])], set(floor)
    for direction in rng.integers(4, size=4 * move_count):
        next_cell, push_target = (
            path[-1] + DIRECTIONS[direction],
            path[-1] + 2 * DIRECTIONS[direction],
        )
        pushes = next_cell in box_sets[-1]
        if (
            len(path) <= move_count
            and next_cell in free
            and (not pushes or push_target in free - box_sets[-1])
        ):
            path.append(next_cell)
            box_sets.append(box_sets[-1] ^ {next_cell, push_target} if pushes else box_sets[-1])
    return sorted(floor, key=lambda cell: (cell.real, cell.imag)), path, box_sets
