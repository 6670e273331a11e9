"""`esquadro app`, and its launcher for a desktop."""

import sys
from pathlib import Path

import click

from esquadro.cli.spelling import CommandLine
from esquadro.errors import EsquadroError


@click.command()
@click.argument("file", type=Path, required=False)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="By default, any that is free.",
)
def app(file: Path | None, no_browser: bool, port: int) -> None:
    """Open a page in the browser, on which to do it all by pointing."""
    from esquadro.app.server import Server
    from esquadro.cli.terminal import remark
    from esquadro.message import Message

    with Server(CommandLine(), file, port) as server:
        click.echo(server.address)
        if not (no_browser or server.open_browser()):
            remark(Message("No browser could be opened. Copy that address into one."))
        remark(Message("The page works while this runs. Press Ctrl+C to stop it."))
        server.wait()


def launch() -> None:
    """With no console, it stops when the page says so, or when none has been open for long."""
    from esquadro.app.server import Server

    try:
        with Server(CommandLine(), next(map(Path, sys.argv[1:]), None)) as server:
            if not server.open_browser():
                raise EsquadroError(
                    "No browser could be opened. Install one, or set it as the default."
                )
            server.wait(until_deserted=True)
    except EsquadroError as error:
        from tkinter import messagebox

        messagebox.showerror("esquadro", str(error))
