"""Import, a live agent, sync, page readers and rebuilds at once, while processes die and disks fill.

The seed fixes the work and the order of the faults, but not what each fault interrupts.
"""

from __future__ import annotations

import argparse
import difflib
import json
import random
import re
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from vendors import loopback_only

from actors import SERVER, Actors
from machine import Machine

BRIEF = ["import", "agent", "sync", "rebuild"]
REPORTS = [("list", "--limit", "1000000"), ("usage", "--by", "session"), ("audit", "commands"), ("audit", "files")]
# Of the last quarter's median over the third's. Through both, none of those programs is killed.
MAX_GROWTH_RATIO, MAX_GROWTH_MEGABYTES = 1.2, 16


def faults(chance: random.Random) -> Iterator[tuple[str, str]]:
    """Each once, before any comes again."""
    shared = [(place, what) for place in ("laptop", "server") for what in ("postmaster", "backend", "disk")]
    every = [*shared, ("server", "server"), *(("laptop", role) for role in [*BRIEF, "serve", "supervisor"])]
    while True:
        yield from chance.sample(every, len(every))


def strike(machine: Machine, what: str, chance: random.Random) -> bool:
    pause, backend = chance.uniform(0, 0.3), chance.getrandbits(16)
    if what == "disk":
        with machine.full_disk():
            time.sleep(1 + pause * 10)
        return True
    if what in ("postmaster", "backend"):
        return machine.kill_database(backend if what == "backend" else None)
    for _ in range(1000):
        if machine.alive(what):
            time.sleep(pause / 3)
            if machine.kill(what):
                return True
        time.sleep(0.01)
    return False


def torment(actors: Actors, seconds: float, seed: int) -> None:
    is_over, started = threading.Event(), time.monotonic()
    lasting = {"serve": actors.laptop, "supervisor": actors.laptop, "server": actors.server}
    memory: dict[tuple[str, int], list[float]] = {}

    def quarter() -> int:
        return min(3, int((time.monotonic() - started) / seconds * 4))

    def repeat(act: Callable[[random.Random], None], pause: float) -> None:
        chance = random.Random(f"{seed} {act.__name__}")
        while not is_over.wait(chance.uniform(0, pause * 2)):
            act(chance)

    def weigh(_: random.Random) -> None:
        for role, machine in lasting.items():
            memory.setdefault((role, quarter()), []).extend(filter(None, [machine.megabytes(role)]))

    rounds = [
        (actors.keep_serving, 0.3), (actors.keep_hosting, 0.3), (actors.vendor, 1), (actors.agent, 1), (actors.sync, 2),
        (actors.rebuild, seconds / 30), (actors.reader, 0.3), (actors.reader, 0.4), (weigh, 0.5),
    ]
    with ThreadPoolExecutor(len(rounds)) as pool:
        work, chance = [pool.submit(repeat, *it) for it in rounds], random.Random(seed)
        try:
            for place, what in faults(chance):
                time.sleep(chance.uniform(0.5, 2) * min(4, seconds / 45))
                if time.monotonic() - started > seconds or any(it.done() for it in work):
                    break
                if what not in lasting or quarter() < 2:
                    actors.done[f"faults: {what}"] += strike(getattr(actors, place), what, chance)
        finally:
            is_over.set()
        for it in work:
            it.result()
    for role in lasting:
        before, after = (statistics.median(memory[role, part]) for part in (2, 3))
        print(f"{role}: {before:.0f} MB in the third quarter, {after:.0f} MB in the last")
        assert after <= before * MAX_GROWTH_RATIO + MAX_GROWTH_MEGABYTES, f"the memory of {role} grows"


def check_nothing_is_lost(machine: Machine, actors: Actors) -> None:
    query = "select key, case facts->>'kind' when 'prompt_submitted' then convert_from(content, 'UTF8') end from events"
    stored = subprocess.run(["psql", "-XAtc", query, machine.run("db", "url").strip()], capture_output=True, text=True, check=True).stdout
    prompts = re.findall(r"soaked ([\w-]+)", stored)
    lost = (actors.keys - {line.split("|")[0] for line in stored.splitlines()}) | (actors.prompts - set(prompts))
    assert not lost, f"{len(lost)} acknowledged events are not on {machine.root.name}, such as {min(lost)}"
    assert len(prompts) == len(set(prompts)), "a prompt is stored twice"
    machine.run("verify")


def difference(before: object, after: object) -> str:
    lines = difflib.unified_diff(*(json.dumps(it, indent=1).splitlines(keepends=True) for it in (before, after)))
    return "".join(islice(lines, 100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    loopback_only()
    with ExitStack() as stack:
        root, annals = Path(stack.enter_context(tempfile.TemporaryDirectory())), given.annals.resolve()
        laptop, desktop = (stack.enter_context(closing(Machine(annals, root / name))) for name in ("laptop", "desktop"))
        server = stack.enter_context(closing(Machine(annals, root / "server", ("server", "db"))))
        actors = Actors(laptop, server)
        actors.keep_hosting(random.Random())
        invite = server.json("server", "organisation", "Soak")["link"].split("#")[1]
        laptop.run("login", f"http://{SERVER}/signin#{invite}", "--email", "ada@example.test")
        laptop.run("sync", "on")
        laptop.run("service", "start", "--port", "0")

        torment(actors, given.minutes * 60, given.seed)
        print(", ".join(f"{count} {what}" for what, count in sorted(actors.done.items())), flush=True)
        assert all(actors.done[it] for it in ("imports", "runs", "syncs", "pages", "faults: disk", "faults: postmaster")), "it did too little"

        assert laptop.alive("serve") and laptop.alive("supervisor"), "the service did not come back"
        assert "panicked" not in Path(laptop.json("service", "stop")["log"]).read_text()
        actors.keep_hosting(random.Random())
        for words in [("import",), ("agents", "list"), ("sync",)]:
            laptop.run(*words)
        check_nothing_is_lost(laptop, actors)
        reports = [laptop.json(*words) for words in REPORTS]
        laptop.run("rebuild")
        for words, before in zip(REPORTS, reports, strict=True):
            after = laptop.json(*words)
            assert after == before, f"a rebuild changes `{' '.join(words)}`:\n{difference(before, after)}"
        server.run("server", "verify")
        desktop.run("login", laptop.json("devices", "link")["link"])
        desktop.run("sync", "on")
        check_nothing_is_lost(desktop, actors)
        assert desktop.json("usage")["totals"] == laptop.json("usage")["totals"]
        for machine in (laptop, desktop, server):
            assert "panicked" not in machine.complaints.read_text(), machine.complaints.read_text()
        print(f"All {len(actors.prompts) + len(actors.keys)} acknowledged events are on both machines, and all three logs verify.")


if __name__ == "__main__":
    main()
