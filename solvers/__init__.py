"""Compiled evolutionary algorithms whose operators are chosen by a controller.

Each problem has a subpackage: `solvers.sat`, `solvers.qap` and `solvers.testbeds`. Every solver
names its `operators` and has ``run(instance, controller, seed=1, trace=False)``, which returns a
`solvers.run.Run`. This file imports none of them, because ``race --help`` loads it.
"""
