"""The command line: a thin front end on the library."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

import click

from esquadro.cli.analyses import anova, check, influence
from esquadro.cli.app import app
from esquadro.cli.collinearity import collinearity
from esquadro.cli.compare import compare
from esquadro.cli.effects import curve, means, slopes
from esquadro.cli.example import example
from esquadro.cli.fit import fit
from esquadro.cli.inspect import inspect
from esquadro.cli.localised import in_language, language_asked, localised
from esquadro.cli.merge import merge
from esquadro.cli.options import refuse_repeats
from esquadro.cli.predict import predict
from esquadro.cli.regularised import lasso, path, pls
from esquadro.cli.report import report
from esquadro.cli.ridge import ridge
from esquadro.cli.select import select
from esquadro.cli.shell import unescaped
from esquadro.cli.spelling import CommandLine
from esquadro.cli.streams import prepare_streams
from esquadro.cli.terminal import ask, complain
from esquadro.cli.trial import trial
from esquadro.errors import EsquadroError
from esquadro.front_end import through
from esquadro.message import Message
from esquadro.output import reason_of
from esquadro.questions import UnclearError
from esquadro.speech import language
from esquadro.translation import translated
from esquadro.version import __version__

BAD_INPUT = 2
INTERRUPTED = 130


class _Commands(click.Group):
    asked: str | None = None

    def list_commands(self, _context: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, _context: click.Context, name: str) -> click.Command | None:
        return localised(self.commands[name]) if name in self.commands else None

    def resolve_command(
        self, context: click.Context, arguments: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(context, arguments)
        if command:
            refuse_repeats(command, click.Context(command, context, name), rest)
        return name, command, rest

    def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
        args = list(map(unescaped, sys.argv[1:] if args is None else args))
        asked = language_asked(args)
        with in_language(asked), through(CommandLine()):
            own = localised(self)
            assert isinstance(own, _Commands)
            own.subcommand_metavar = translated("COMMAND [ARGS]...")
            own.asked = asked
            try:
                return super(_Commands, own).main(args, *more, **options)
            except OSError as error:
                complain(Message("Cannot write the output: {reason}.", reason=reason_of(error)))
                sys.stdout = None  # Or leaving would try to flush it again.
                sys.exit(BAD_INPUT)

    def invoke(self, context: click.Context) -> None:
        try:
            language(self.asked)  # Refuses one that we lack.
            super().invoke(context)
        except UnclearError as error:
            ask(error.question)
            context.exit(BAD_INPUT)
        except EsquadroError as error:
            complain(error.message)
            context.exit(BAD_INPUT)
        except MemoryError:
            complain(Message("There is not enough memory for this. Use fewer terms or levels."))
            context.exit(BAD_INPUT)
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)


@click.group(
    cls=_Commands,
    commands=[
        app,
        fit,
        report,
        trial,
        check,
        anova,
        means,
        slopes,
        curve,
        influence,
        collinearity,
        ridge,
        lasso,
        pls,
        path,
        select,
        predict,
        compare,
        merge,
        inspect,
        example,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="esquadro %(version)s")
def commands() -> None:
    """Linear regression, from the file as it is to numbers that you can publish."""


def main() -> None:
    # Importing makes many objects and no garbage: collecting as often as usual costs a tenth.
    gc.set_threshold(200_000)
    # Idle OpenBLAS threads would spin on the cores that the parser needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    prepare_streams()
    # Left to itself it would end the process with its temporary files still there.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        # We expand globs ourselves; Click would also rewrite the ~, * and % of a formula.
        commands.main(prog_name="esquadro", windows_expand_args=False)
    finally:
        gc.freeze()  # Spares the exit a last walk over every module.
