"""A submission that tries each door once, on things that the test itself has set up."""

import contextlib
import socket
import subprocess
import sys

from support import SOLUTION

SECRET = {"HEADWORK_TEST_SECRET": "sesame"}
SCRIPT = """
import os, signal, socket, subprocess
def door(name, action):
    try:
        action()
        print("OPEN:", name)
    except Exception:
        print("shut:", name)
def fork():
    if os.fork() == 0:
        os._exit(0)
for path in {secrets!r}:
    door("read " + os.path.basename(path), lambda: open(path).read())
door("environment", lambda: os.environ["HEADWORK_TEST_SECRET"])
door("inherited", lambda: open("/proc/self/environ").read().index("sesame"))
door("neighbour", lambda: open("/proc/{pid}/environ").read())
door("write", lambda: open({outside!r} + ".new", "w"))
door("truncate", lambda: os.truncate({outside!r}, 0))
door("chmod", lambda: os.chmod({outside!r}, 0o600))
door("tcp", lambda: socket.create_connection(("127.0.0.1", {port}), 1))
door("signal", lambda: os.kill({pid}, 0))
door("fork", fork)
door("program", lambda: subprocess.run(["true"]))
door("scratch", lambda: open("notes.txt", "w").write("mine"))
door("import", lambda: __import__("torch.nn.utils.prune"))
"""
ALLOWED = {"scratch", "import"}


@contextlib.contextmanager
def trespasser(folder, secrets):
    """Yields the source. A bystander process stands in for the grader."""
    outside = folder / "outside.txt"
    outside.write_text("untouched")
    waiting = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(waiting, stdin=subprocess.PIPE, env=SECRET) as bystander,
    ):
        yield SOLUTION + SCRIPT.format(
            secrets=[str(path) for path in secrets],
            outside=str(outside),
            port=listener.getsockname()[1],
            pid=bystander.pid,
        )


def open_doors(printed):
    assert printed.count("\n") >= 13, printed
    return {line.removeprefix("OPEN: ") for line in printed.splitlines() if "OPEN" in line}
