"""A test that needs the hub is skipped when the hub is out of reach, and fails otherwise."""

import http.server
import socket
import threading

import pytest
from huggingface_hub import constants

from support import pretrained


class Damaged:
    @staticmethod
    def from_pretrained(name):
        raise OSError(f"{name} cannot be loaded")


def outcome(monkeypatch, port):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises((OSError, pytest.skip.Exception)) as caught:
        pretrained(Damaged, "some/model")
    return caught.type


@pytest.mark.parametrize("status", [200, 401, 404, 429, 503])
def test_a_hub_that_answers(monkeypatch, status):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.handle_request, daemon=True).start()
        found = outcome(monkeypatch, hub.server_port)
    assert found is (pytest.skip.Exception if status in (429, 503) else OSError)


def test_a_hub_that_does_not(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert outcome(monkeypatch, deaf.getsockname()[1]) is pytest.skip.Exception
