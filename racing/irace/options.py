"""The options in a scenario.txt, each validated when it is read."""

import re
from pathlib import Path
from typing import Any

from racing.errors import StudyError, format_suggestion
from racing.formats.lines import SourceLine, check_text, read_text
from racing.formats.options import MAX_SCENARIO_BYTES, ScenarioOptions
from racing.irace.r_expression import CompiledExpression, Node, RSyntaxError, parse_r_code
from racing.irace.r_values import FUNCTIONS, convert_to_number

_OPTION_NAMES = """
    aclib batchmode blockSize boundAsTimeout boundDigits boundMax boundPar boundType
    budgetEstimation capping cappingAfterFirstTest cappingType confidence configurationsFile
    debugLevel deterministic digits eachTest elitist elitistLimit elitistNewInstances execDir
    firstTest forbiddenExps forbiddenFile initConfigurations instances loadBalancing logFile
    maxExperiments maxTime minExperiments minMeasurableTime minNbSurvival mpi mu nbConfigurations
    nbExperimentsPerIteration nbIterations parallel parameterFile parameters postselection quiet
    recoveryFile repairConfiguration sampleInstances scenarioFile seed softRestart
    softRestartThreshold targetCmdline targetEvaluator targetRunner targetRunnerData
    targetRunnerLauncher targetRunnerLauncherArgs targetRunnerParallel targetRunnerRetries
    targetRunnerTimeout testInstances testInstancesDir testInstancesFile testIterationElites
    testNbElites testType trainInstancesDir trainInstancesFile
"""
OPTION_NAMES = frozenset(_OPTION_NAMES.split())
UNSUPPORTED_OPTIONS = {
    "aclib": "AClib's wrapper protocol is not supported. Call the wrapper from a target-runner.",
    "batchmode": "Let the runner run the program itself, and reach a cluster with --ray.",
    "forbiddenExps": "Use [forbidden] in the parameter file.",
    "initConfigurations": "Use configurationsFile.",
    "parameters": "Use parameterFile.",
    "repairConfiguration": "R functions cannot be run. Use [forbidden] in the parameter file.",
    "targetRunnerParallel": "R functions cannot be run. Use parallel, or --ray.",
}
_FUNCTION_DEFINITION = re.compile(r"\s*+([\w.]++)\s*+(?:=|<-)\s*+function\b")
_FUNCTION_ADVICE = "R functions cannot be run. Move the code to a script, and give its path."


class IraceOptions(ScenarioOptions):
    """Assignments in R. An option that is ``""``, NA or NULL counts as not set."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        text = read_text(file, MAX_SCENARIO_BYTES)
        lines = [SourceLine(file, i, line) for i, line in enumerate(text.split("\n"), 1)]
        try:
            statements: list[Any] = parse_r_code(text, "assignments").children
        except RSyntaxError as error:
            for line in lines[: error.line]:
                if definition := _FUNCTION_DEFINITION.match(line.text):
                    advice = UNSUPPORTED_OPTIONS.get(definition[1], _FUNCTION_ADVICE)
                    raise line.create_error(advice) from None
            line = lines[error.line - 1]
            with line.attribute_errors():
                check_text(line.text.partition("#")[0])
            raise line.create_error(
                f"{error} A scenario may only hold lines of name = value."
            ) from None
        for statement in statements:
            name, value = statement.children
            self._assign_value(str(name).strip("`"), value, lines[name.line - 1])

    def _convert_number(self, value: Any) -> float | None:
        return None if isinstance(value, tuple) else convert_to_number(value)

    def _assign_value(self, name: str, value: Node, line: SourceLine) -> None:
        with line.attribute_errors():
            if name not in OPTION_NAMES and not name.startswith("."):
                hint = format_suggestion(name[:100], OPTION_NAMES)
                raise StudyError(
                    f"{name[:100]} is not an option of irace 3 or 4.{hint} "
                    "A variable of your own must begin with a dot."
                )
            # irace evaluates a scenario in its directory.
            functions = FUNCTIONS | {"getwd": (lambda: str(self.directory), 0, 0)}
            expression = CompiledExpression(value, self._values, functions)
            # Otherwise a few short lines could grow a vector exponentially.
            if any(isinstance(self._values[used], tuple) for used in expression.names):
                raise StudyError("Only a variable with a single value can be used again.")
            self._values[name] = expression.evaluate(self._values)
        self._lines[name] = line
