"""`esquadro example`."""

from pathlib import Path

import click

from esquadro.cli.shell import command_line
from esquadro.cli.terminal import print_document
from esquadro.document import Command, Heading, Note
from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.output import atomic_write, explained_write


@click.command()
@click.argument("folder", type=Path, default=".")
@click.option(
    "--rows", type=int, metavar="N", default=192_145, show_default=True, help="Calves to simulate."
)
@click.option(
    "--seed",
    type=int,
    metavar="N",
    default=0,
    show_default=True,
    help="Another gives other data.",
)
def example(folder: Path, rows: int, seed: int) -> None:
    """Write example data: a simulated herd and field trial, and a table of consumption."""
    from esquadro.trials import examples

    herd = folder / "herd_simulated.csv"
    trial = folder / "trial_simulated.csv"
    consumption = folder / "consumo.tsv"
    contents = {
        herd: examples.herd(rows, seed),
        trial: examples.trial(seed),
        consumption: examples.consumption(),
    }
    for path, content in contents.items():
        with explained_write(path):
            folder.mkdir(parents=True, exist_ok=True)
            if path.exists() and path.read_bytes() != content:
                raise EsquadroError(
                    '"{path}" already holds other data. Move it, or name another folder.', path=path
                )
    for path, content in contents.items():
        with atomic_write(path, ()) as stream:
            stream.write(content)
    diagnose = ["collinearity", str(herd), "PESNAS ~ . - gc"]
    fit = ["fit", str(consumption), "-y", "Consumo", "-x", "Renda", "-x", "Taxa de Juros"]
    simulated = Message("{path}: {rows:,} simulated calves, none real. Try:", path=herd, rows=rows)
    worked = Message("{path}: a classroom example of 10 rows. Try:", path=consumption)
    roles = ["-y", "prod", "--treatment", "cultivar", "--dose", "dose", "--block", "bloco"]
    field = Message("{path}: a simulated trial of cultivars and doses. Try:", path=trial)
    notes = [
        Note(text, command=Command(command_line(arguments)))
        for text, arguments in (
            (simulated, diagnose),
            (worked, fit),
            (field, ["trial", str(trial), *roles]),
        )
    ]
    print_document([Heading(Message("Written:")), *notes])
