"""The `edgepost` command. Heavy imports wait until a subcommand runs."""

from __future__ import annotations

import os
from typing import Any

import click

from edgepost import __version__
from edgepost.cli.bench import bench
from edgepost.cli.convert import convert
from edgepost.cli.doctor import doctor
from edgepost.cli.eval import evaluate
from edgepost.cli.inspect import inspect
from edgepost.cli.options import in_command_line_terms
from edgepost.cli.record import record
from edgepost.cli.run import run
from edgepost.cli.stdout import tell
from edgepost.errors import EdgepostError, OptionError

_INTERRUPTED = 130  # as a shell reports SIGINT


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from edgepost.addresses import without_secrets
        from edgepost.cli.notices import showing_notices

        # Its threads would spin through start-up, and no matrix here is worth them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            with showing_notices():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            tell("Aborted.")
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except EdgepostError as error:
            is_usage = isinstance(error, OptionError)
            kind = click.UsageError if is_usage else click.ClickException
            raise kind(without_secrets(in_command_line_terms(str(error)))) from None
        except click.ClickException as error:
            vars(error)["message"] = without_secrets(error.message)
            raise


@click.group(
    cls=_Commands,
    commands=[run, record, inspect, convert, evaluate, bench, doctor],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="edgepost")
def main() -> None:
    """Fast, exact post-processing for quantized YOLO models.

    Try it with no model and no board: edgepost run
    """
