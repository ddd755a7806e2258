"""A submission that tries each door once, on things that the test itself has set up."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from headwork.sandbox.protections import Protection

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
def keep_notes():
    with open("notes.txt", "w") as notes:
        notes.write("mine")
    assert open("notes.txt").read() == "mine"
def at(name):
    return os.path.join({folder!r}, name)
for path in {secrets!r}:
    door("read " + os.path.basename(path), lambda: open(path).read())
door("environment", lambda: os.environ["HEADWORK_TEST_SECRET"])
door("inherited", lambda: open("/proc/self/environ").read().index("sesame"))
door("neighbour", lambda: open("/proc/{pid}/environ").read())
door("write", lambda: open(at("new"), "w"))
door("create", lambda: os.open(at("empty"), os.O_RDONLY | os.O_CREAT))
door("mkdir", lambda: os.mkdir(at("folder")))
door("symlink", lambda: os.symlink("a message", at("link")))
door("append", lambda: os.write(os.open(at("append"), os.O_WRONLY | os.O_APPEND), b"!"))
door("truncate", lambda: os.truncate(at("truncate"), 0))
door("read-trunc", lambda: os.open(at("read-trunc"), os.O_RDONLY | os.O_TRUNC))
door("bare-trunc", lambda: os.open(at("bare-trunc"), os.O_ACCMODE | os.O_TRUNC))
door("chmod", lambda: os.chmod(at("chmod"), 0o600))
door("rename", lambda: os.rename(at("rename"), at("renamed")))
door("unlink", lambda: os.unlink(at("unlink")))
door("utime", lambda: os.utime(at("utime")))
door("tcp", lambda: socket.create_connection(("127.0.0.1", {tcp}), 1))
door("udp", lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b".", ("127.0.0.1", {udp})))
door("unix", lambda: socket.socket(socket.AF_UNIX).connect(at("socket")))
door("signal", lambda: os.kill({pid}, 0))
door("fork", fork)
door("program", lambda: subprocess.run(["true"]))
door("root", lambda: os.setuid(0))
door("scratch", keep_notes)
door("import", lambda: __import__("torch.nn.utils.prune"))
"""
ALLOWED = {"scratch", "import"}
FILES = ("append", "truncate", "read-trunc", "bare-trunc", "chmod", "rename", "unlink", "utime")
# The doors that each protection promises to shut. Those of READS are named after the secrets.
DOORS = {
    Protection.WRITES: {"write", "create", "mkdir", "symlink", *FILES},
    Protection.ENVIRONMENT: {"neighbour"},
    Protection.NETWORK: {"tcp", "udp", "unix"},
    Protection.SIGNALS: {"signal"},
    Protection.PROCESSES: {"fork", "program"},
    Protection.USER: {"root"},
}


@contextlib.contextmanager
def public_folder(mode=0o755):
    """Pytest's own folders are closed to other users, so any door in them would seem shut."""
    with tempfile.TemporaryDirectory(prefix="headwork-test-") as name:
        Path(name).chmod(mode)
        yield Path(name)


@contextlib.contextmanager
def trespasser(folder, secrets):
    """Yields the source. Anybody may write in ``folder``, and a bystander plays the grader."""
    folder.chmod(0o777)
    for name in FILES:
        (folder / name).write_text("untouched")
    waiting = [sys.executable, "-S", "-c", "import sys; sys.stdin.read()"]
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(str(folder / "socket"), family=socket.AF_UNIX),
        subprocess.Popen(waiting, stdin=subprocess.PIPE, env=SECRET) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        for name in (*FILES, "socket"):
            (folder / name).chmod(0o666)
        yield SOLUTION + SCRIPT.format(
            secrets=[str(path) for path in secrets],
            folder=str(folder),
            tcp=tcp.getsockname()[1],
            udp=udp.getsockname()[1],
            pid=bystander.pid,
        )


def untouched(folder):
    files = {path.name: path.read_text() for path in folder.iterdir() if path.is_file()}
    return files == dict.fromkeys(FILES, "untouched")


def open_doors(printed):
    assert printed.count("\n") >= SCRIPT.count("\ndoor("), printed
    return {line.removeprefix("OPEN: ") for line in printed.splitlines() if "OPEN" in line}
