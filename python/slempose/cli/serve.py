import webbrowser
from contextlib import closing, suppress
from pathlib import Path

import click

from slempose.cli.shared import PATH, echo, printable, threads_option
from slempose.jobs.collection import OpenCollection
from slempose.web.server import address_of, listen, make_server


@click.command("serve")
@click.argument("source", metavar="INDEX|FOLDER", type=PATH)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, metavar="N", help="0 takes any free one."
)
@click.option("--open", "opens", is_flag=True, help="Open the page in your browser.")
@click.option("--descriptor", metavar="D", help="For a FOLDER: as in `slempose index`, such as pose.")
@click.option(
    "--move-to",
    type=PATH,
    metavar="FOLDER",
    help="Where duplicates are moved aside.  [default: beside the pictures' folder]",
)
@threads_option
def command(source: Path, port: int, opens: bool, descriptor: str | None, move_to: Path | None) -> None:
    """Look through a collection in your browser, on this machine only.

    A folder of pictures is indexed while you look, and its index is kept for the next time.
    """
    with (
        listen(port) as listener,
        closing(OpenCollection(source, descriptor=descriptor, move_to=move_to)) as collection,
        suppress(KeyboardInterrupt),
    ):
        echo(printable(f"{source} is at {address_of(listener)} (Ctrl-C stops)"))
        if collection.building:
            echo(printable(f"its index is {collection.index_path}"))
        if opens:
            webbrowser.open(address_of(listener))
        make_server(collection).run([listener])
