"""This module defines the ``review`` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fieldkit.cli.console import stderr, stdout


def review(
    out: Annotated[Path, Argument(metavar="OUT", help="A folder that 'fieldkit inspect' wrote.")],
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
) -> None:
    """Check and complete a survey in your browser, on a page that only this computer can reach."""
    import gc
    import threading
    import webbrowser

    # What is loaded now stays to the end. Searching it for garbage would slow the start, and pause the page.
    gc.disable()
    try:
        from fieldkit.server import ReviewServer

        server = ReviewServer(out)
        gc.freeze()
    finally:
        gc.enable()
    stdout.print(server.address)
    if not no_browser:
        stderr.print("Keep this running while you review. Each decision is saved at once. Ctrl+C stops it.")
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(server.address,), daemon=True).start()
    server.run()
