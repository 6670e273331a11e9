"""Writing a document in the format that a file's name asks for.

To add one, write a module with a `render` function, and list it in `output.DOCUMENT_FORMATS`.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from esquadro.document.blocks import Document
from esquadro.document.paper import Rendered
from esquadro.output import DOCUMENT_FORMATS, atomic_write, check_document, figure_stem


def write_document(
    document: Document, path: Path, inputs: Sequence[Path], is_fragment: bool = False
) -> None:
    """Nothing is replaced until every file has been written."""
    module = import_module(
        f"esquadro.document.{DOCUMENT_FORMATS[check_document(path).suffix.lower()]}"
    )
    render = module.render_fragment if is_fragment else module.render
    rendered: Rendered = render(document, figure_stem(path))
    files = {path: rendered.content} | {
        path.with_name(n): own for n, own in rendered.beside.items()
    }
    with ExitStack() as stack:
        for target, content in files.items():
            stream = stack.enter_context(atomic_write(target, inputs))
            stream.write(content)
            stream.flush()
