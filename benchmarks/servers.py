"""Servers of our own on this machine, for benchmarks and tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def postgresql_server(programs: Path, durable: bool = True) -> Iterator[str]:
    """Gives the folder of its socket. It listens on no network address."""
    with TemporaryDirectory() as folder:
        user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if user:
            shutil.chown(folder, user)

        def run(program: str, *arguments: str) -> None:
            subprocess.run(
                [programs / program, "-D", f"{folder}/data", *arguments],
                user=user,
                cwd=folder,
                check=True,
                capture_output=True,
            )

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        options = f"-k {folder} -c listen_addresses= -c fsync={'on' if durable else 'off'}"
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield folder
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def http_server(*arguments: str) -> Iterator[int]:
    """Run `python *arguments --port N` on a free loopback port, and give that port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, *arguments, "--port", str(port)], stderr=subprocess.DEVNULL
    ) as process:
        try:
            for _ in range(2_400):
                assert process.poll() is None, "the server stopped"
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()
