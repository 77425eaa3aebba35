import threading
from contextlib import ExitStack

import pytest
from review.conftest import first_run, gis, out  # noqa: F401
from server.surveyor import Surveyor

from fieldkit.server import ReviewServer


@pytest.fixture
def serve():
    """Serve a folder from a thread until the test ends, and return the address."""
    with ExitStack() as stack:

        def start(folder):
            server = ReviewServer(folder)
            (thread := threading.Thread(target=server.run)).start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            return server.address

        yield start


@pytest.fixture
def sit_down(serve, browser):
    """Open a tab on a folder or an address. No script may fail, and no request may leave the computer."""
    faults, requests = [], []
    browser.on("weberror", lambda error: faults.append(error.error))
    browser.on("request", lambda request: requests.append(request.url))
    browser.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield lambda where: Surveyor(browser.new_page(), where if isinstance(where, str) else serve(where))
    assert not faults
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)
