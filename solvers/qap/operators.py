"""The four crossovers of Teng et al. (2016), section 3.2, and the mutation of a restart.

A crossover writes a `child` of the parents `a` and `b`. Each operator may overwrite `scratch`.
"""

from controllers import rng
from controllers.compilation import kernel
from solvers.arrays import copy_elements, shuffle_prefix
from solvers.qap.instance import Permutation

NAMES = ("cx", "dpx", "pmx", "ox")
_CX, _DPX, _PMX, _OX = range(4)
_UNSET = 0xFFFF


@kernel(forceinline=True)
def apply_crossover(
    crossover: int,
    child: Permutation,
    a: Permutation,
    b: Permutation,
    scratch: Permutation,
    random: rng.RandomState,
) -> None:
    """Apply the crossover ``NAMES[crossover]``."""
    if crossover == _CX:
        _apply_cx(child, a, b, scratch, random)
    elif crossover == _DPX:
        _apply_dpx(child, a, b, scratch, random)
    else:
        first_cut, second_cut = rng.below(random, len(a)), rng.below(random, len(a))
        if crossover == _PMX:
            apply_pmx(child, a, b, scratch, min(first_cut, second_cut), max(first_cut, second_cut))
        else:
            apply_ox(child, a, b, scratch, min(first_cut, second_cut), max(first_cut, second_cut))


@kernel(forceinline=True)
def _apply_cx(
    child: Permutation,
    a: Permutation,
    b: Permutation,
    positions: Permutation,
    random: rng.RandomState,
) -> None:
    """Copy whole cycles from alternating parents, from a random position and parent on."""
    size = len(a)
    for i in range(size):
        positions[a[i]] = i
        child[i] = a[i] if a[i] == b[i] else _UNSET
    first, from_a = rng.below(random, size), rng.below(random, 2) == 0
    for step in range(first, first + size):
        i = step if step < size else step - size
        from_a ^= child[i] == _UNSET
        while child[i] == _UNSET:
            child[i] = a[i] if from_a else b[i]
            i = positions[b[i]]


@kernel(forceinline=True)
def _apply_dpx(
    child: Permutation,
    a: Permutation,
    b: Permutation,
    differing: Permutation,
    random: rng.RandomState,
) -> None:
    """Keep shared positions and make every other differ from both parents.

    That is impossible when exactly two differ; the child is then a copy of `a`.
    """
    copy_elements(child, a)
    count = 0
    for i in range(len(a)):
        differing[count] = i
        count += a[i] != b[i]
    done = 0
    while count > 2 and done < count:  # Restarting at each conflict keeps the shuffle uniform.
        i, j = differing[done], differing[done + rng.below(random, count - done)]
        child[i], child[j] = child[j], child[i]
        done = 0 if (child[i] == a[i]) | (child[i] == b[i]) else done + 1


@kernel(forceinline=True)
def apply_pmx(
    child: Permutation, a: Permutation, b: Permutation, positions: Permutation, low: int, high: int
) -> None:
    """Take positions `low` to `high` from `b` and the rest from `a`, mapping duplicate values."""
    for i in range(len(a)):
        child[i] = a[i]
        positions[a[i]] = i
    for i in range(low, high + 1):  # Swapping each value into place follows the mapping.
        displaced, j = child[i], positions[b[i]]
        child[j], positions[displaced] = displaced, j
        child[i] = b[i]


@kernel(forceinline=True)
def apply_ox(
    child: Permutation, a: Permutation, b: Permutation, unused: Permutation, low: int, high: int
) -> None:
    """Take positions `low` to `high` from `a`, and fill the rest in the order of `b`."""
    for i in range(len(a)):
        unused[a[i]] = (i < low) | (i > high)
    count = 0
    for i in range(len(b)):
        child[count] = b[i]
        count += unused[b[i]]
    for i in range(len(a) - 1, high, -1):
        child[i] = child[i - (high - low + 1)]
    for i in range(low, high + 1):
        child[i] = a[i]


@kernel(forceinline=True)
def mutate_permutation(
    p: Permutation, count: int, scratch: Permutation, random: rng.RandomState
) -> None:
    """Rotate the values of `count` random positions, so that exactly that many change."""
    for i in range(len(p)):
        scratch[i] = i
    shuffle_prefix(scratch, count, random)
    for k in range(1, count):
        first, other = scratch[0], scratch[k]
        p[first], p[other] = p[other], p[first]
