"""Lets `python -m edgepost` stand for `edgepost`."""

from edgepost.cli import main

main(prog_name="edgepost")
