import time
from concurrent.futures import ThreadPoolExecutor

import onnxruntime

from fieldkit.core.model_file import open_session


def test_a_gpu_is_asked_for_first_and_its_calls_never_overlap(monkeypatch):
    """With a stand-in for ONNX Runtime's DirectML build."""
    asked, running = [], []

    def run(*_):
        running.append(1)
        time.sleep(0.005)
        return len(running) * running.pop()

    available = ["AzureExecutionProvider", "DmlExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", lambda *given: asked.append(given[-1]))
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run)
    sessions = [open_session(b""), open_session(b"")]
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda session: session.run(None, {}), sessions * 4)) == {1}
    assert asked[0] == available[1:]
