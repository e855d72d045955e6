"""Runs a script only until argparse has accepted its options: parse_only.py SCRIPT [OPTION]..."""

import argparse
import os
import runpy
import sys


def parse_and_exit(parser, parse=argparse.ArgumentParser.parse_args):
    parse(parser)
    sys.exit()


argparse.ArgumentParser.parse_args = parse_and_exit
del sys.argv[0]
sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
