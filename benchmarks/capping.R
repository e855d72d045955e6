# irace with its capping, driven by capping.py: run requests go to stdout, runtimes come from stdin.
suppressPackageStartupMessages(library(irace))
arguments <- as.numeric(commandArgs(trailingOnly = TRUE))
parameter_names <- paste0("p", seq_len(arguments[1]))
input <- file("stdin", "r")
send_line <- function(...) { cat(..., "\n"); flush(stdout()) }
run_target <- function(experiment, scenario) {
  send_line("run", experiment$instance, experiment$seed, experiment$bound, unlist(experiment$configuration[parameter_names]))
  seconds <- as.numeric(readLines(input, 1L))
  list(cost = seconds, time = seconds)
}
elites <- suppressWarnings(irace(list(
  parameters = readParameters(text = paste0(parameter_names, ' "" r (0, 1)', collapse = "\n")),
  targetRunner = run_target, instances = seq_len(arguments[2]) - 1L, maxTime = arguments[3], capping = TRUE,
  boundMax = arguments[4], boundPar = arguments[5], seed = arguments[6], logFile = "", quiet = TRUE
)))
send_line("best", unlist(elites[1L, parameter_names]))
