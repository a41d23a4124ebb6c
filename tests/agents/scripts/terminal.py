"""A program under a pseudo-terminal, as a person would start it."""

from __future__ import annotations

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|.)|\s")
# What programs ask a terminal before they draw: its cursor's position, and what it is.
REPLIES = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def until(what: str, look: Callable[[], T | None], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (found := look()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return found


class Terminal:
    def __init__(self, command: list[str], variables: dict[str, str], folder: Path) -> None:
        self.near, far = pty.openpty()
        fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], env={**variables, "TERM": "xterm-256color"}, cwd=folder, stdin=far, stdout=far, stderr=far
        )
        os.close(far)
        self.output = b""
        threading.Thread(target=self.read, daemon=True).start()

    def read(self) -> None:
        with suppress(OSError):
            while chunk := os.read(self.near, 65536):
                self.output += chunk
                for question, reply in REPLIES.items():
                    if question in chunk:
                        os.write(self.near, reply)

    def drawn(self) -> str:
        """What was drawn since the last key, without spaces, for which programs often move the cursor."""
        return ESCAPES.sub("", self.output.decode(errors="replace"))

    def wait_for(self, text: str) -> None:
        try:
            until(repr(text), lambda: text.replace(" ", "") in self.drawn())
        except AssertionError as error:
            raise AssertionError(f"{error}. The terminal ends with: {self.drawn()[-1500:]}") from None

    def press(self, keys: str) -> None:
        # Keys that come too soon after a dialog, or after other keys, are ignored or taken for a paste.
        time.sleep(1)
        self.output = b""
        os.write(self.near, keys.encode())

    def say(self, prompt: str) -> None:
        self.press(prompt)
        self.wait_for(prompt)
        self.press("\r")

    def close(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.near)
