collect_ignore = ["parse_only.py"]  # a script, which --doctest-modules would execute
