"""The `serve` command: start the explorer's HTTP server."""

import os
from pathlib import Path
from typing import Annotated

import typer

from textsom.cli.options import Directory
from textsom.cli.output import print_message
lazy from textsom.views.explorer import server


def serve_explorer(
    directory: Directory,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The TCP port. Default: 8765, or the next free port."),
    ] = None,
    host: Annotated[
        str,
        typer.Option(help="The address to listen on."),
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="An additional Host header to accept, as behind a proxy."
        ),
    ] = None,
    no_token: Annotated[
        bool,
        typer.Option(
            "--no-token",
            help="Require no token, so that every local user can read every row. Loopback only.",
        ),
    ] = False,
    synonyms: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A synonym file for every search.")
    ] = None,
    browser: Annotated[
        bool, typer.Option("--open", help="Open the explorer in the browser.")
    ] = False,
) -> None:
    """Serve the browser-based explorer and the JSON API of a collection or a study.

    The printed address contains the access token: TEXTSOM_TOKEN if it is set, or else a random one.
    """

    def print_url(url: str) -> None:
        print_message(f"The explorer of {directory} is at this address. Stop it with Ctrl+C.")
        print(url, flush=True)

    server.serve(
        directory,
        print_url,
        host=host,
        port=port,
        allowed_hosts=allow_host or (),
        token=os.environ.get("TEXTSOM_TOKEN") or None,
        require_token=not no_token,
        browser=browser,
        synonyms=synonyms,
    )
