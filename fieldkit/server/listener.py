"""This module listens on a free port of the loopback interface."""

import logging
import secrets
import threading
from pathlib import Path

from waitress.server import create_server

from fieldkit.server.app import MAX_REQUEST_BYTES, create_app
from fieldkit.server.session import Session

_HOST = "127.0.0.1"
_THREADS = 8  # A browser makes six requests at once.


class ReviewServer:
    """The server takes requests from the moment that it is made, and answers them once it runs."""

    def __init__(self, out: str | Path) -> None:
        self._session, key = Session(Path(out)), secrets.token_urlsafe(24)
        self._server = create_server(
            create_app(self._session, key),
            host=_HOST, port=0, threads=_THREADS, max_request_body_size=MAX_REQUEST_BYTES, ident="fieldkit",
        )  # fmt: skip
        self.address = f"http://{_HOST}:{self._server.effective_port}/?key={key}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A queue of pictures is no fault.

    def run(self) -> None:
        """Answer requests until Ctrl+C or ``stop``. A job that is still running is cancelled."""
        threading.Thread(target=self._session.warm_up, daemon=True).start()  # while the browser starts
        try:
            self._server.run()
        finally:
            self._session.close()

    def stop(self) -> None:
        """Make ``run`` return, from another thread."""
        self._server.task_dispatcher.shutdown()
        self._server.trigger.pull_trigger(lambda: self._server.asyncore.close_all(self._server._map))
