"""Training of the `auto` controller and its SAT generators. Not part of the wheel."""
