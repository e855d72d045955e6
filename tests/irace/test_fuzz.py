"""Any file gives a result or an error that names it."""

import os
import random
import re

import numpy as np
import pytest

from racing.errors import StudyError
from racing.irace import read_scenario
from racing.irace.options import OPTION_NAMES
from racing.irace.r_values import CONSTANTS, FUNCTIONS, OPERATORS

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("RACE_FUZZ_ROUNDS", "200"))
FILES = {
    "parameters.txt": """\
mode "--" c (a, "b c", 1)
x "--x " i,log (1, 9) | !(mode %in% c("b c", 1:3)) | is.na(level)
rate "-r=" r (0, "max(x / 2, 1)")
level "" o (1, 2)
[forbidden]
x^2 > 50 & as.numeric(level) == 2
[global]
digits = 3
""",
    "scenario.txt": """\
maxTime <- 2 * 30
boundMax = 5; firstTest = 2
trainInstancesFile = paste0("train", '.txt')
configurationsFile = "first.txt"
targetCmdline = "{instance} {targetRunnerArgs}"
testInstances = c(1:2, "t")
""",
    "first.txt": 'mode x rate level\na 2 0.5 1\n"b c" NA NA 2\n',
    "train.txt": "one --k 'a b'\ntwo\n",
}
PIECES = [
    *"()[]{},\"'`#!=;\\\n\r\t .~$\0\udce9é٣\u2028",
    *OPERATORS,
    *(f"{name}(" for name in FUNCTIONS),
    *CONSTANTS,
    *["x", "mode", "1e999", "0", "-1", "1e-320", "9" * 400, '""', "a" * 300, "(" * 200],
]
VALUES = [
    "0",
    "-1",
    "2.5",
    "1e999",
    "1e14",
    "NA",
    "TRUE",
    '"a"',
    '" "',
    "c(1, 2)",
    "1:1e12",
    "'\"'",
]


def mutate_text(text, rng):
    tokens = re.findall(r"\w+|.|\n", text)
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(tokens))
        tokens[index : index + rng.randint(0, 2)] = rng.choices(
            PIECES + tokens, k=rng.randint(0, 2)
        )
    return "".join(tokens)


def read_error_message(file):
    try:
        study = read_scenario(file, method="iterated")
    except StudyError as error:
        return str(error).encode().decode()  # and it can be printed
    study.experiment.space.from_unit(
        np.random.default_rng(0).random(len(study.experiment.space)).tolist()
    )
    return None


def check_messages(messages):
    assert None in messages
    assert all(re.search(r"my project/\w+\.txt", text) for text in messages if text)


@pytest.mark.parametrize("name", FILES)
def test_mutated_files(write_scenario, name):
    rng, file = random.Random(name), write_scenario(files=FILES)
    messages = set()
    for _ in range(ROUNDS):
        (file.parent / name).write_text(mutate_text(FILES[name], rng), errors="surrogateescape")
        messages.add(read_error_message(file))
    check_messages(messages)


def test_unusual_values_of_every_option(write_scenario):
    file, messages = write_scenario(files=FILES), set()
    for option in sorted(OPTION_NAMES):
        for value in random.Random(option).sample(VALUES, min(ROUNDS // 40, len(VALUES))):
            file.write_text(f"{FILES['scenario.txt']}{option} = {value}")
            messages.add(read_error_message(file))
    check_messages(messages)
