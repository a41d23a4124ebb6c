#!/usr/bin/env python3
"""How often, and how fast, a few half-remembered words lead back to their session.

    search.py CORPUS --annals BIN [--agentsview BIN] [--queries 120] [--seed 1]

CORPUS is a folder with history in home/. Each query has four words from different steps of one
session, shuffled, with one inflected and one misspelt. People remember what is distinctive, so a word
is drawn from those of its step that at most a fifth of the sessions have. Half of the queries use steps
of any kind, and half only prompts and replies, which is all that agentsview's --fts reads.
Run it in a loopback-only network namespace, as compare.py.
"""

import argparse
import json
import os
import random
import re
import statistics
import string
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compare import EVERY_SESSION, Program

WORD = re.compile(r"\b[a-z]{5,14}\b")
MESSAGES = {"prompt_submitted", "assistant_spoke"}

Steps = list[tuple[str, set[str]]]
Query = tuple[str, str, list[str], list[str]]


def ask(program: Program, *arguments: str) -> Any:
    return json.loads(subprocess.run([program.binary, *arguments, "--json"], env=program.env, check=True, capture_output=True).stdout)


def strings(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def steps_of(annals: Program, session: str) -> Steps:
    own = [step for step in ask(annals, "show", session, "--full") if not step["inherited"]]
    return [(step["kind"], set(WORD.findall(" ".join(strings([step.get("text"), step.get("input")])).lower()))) for step in own]


def inflected(word: str, rng: random.Random) -> str:
    for ending, other in [("ing", "ed"), ("ed", "ing"), ("ies", "y"), ("ss", "sses"), ("s", ""), ("y", "ies")]:
        if word.endswith(ending):
            return word.removesuffix(ending) + other
    return rng.choice([word + "s", word.removesuffix("e") + "ing", word.removesuffix("e") + "ed"])


def misspelt(word: str, rng: random.Random) -> str:
    at, letter = rng.randrange(1, len(word) - 1), rng.choice(string.ascii_lowercase)
    head, tail = word[:at], word[at:]
    slips = [head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1] + tail[0] + tail[2:]]
    return rng.choice([slip for slip in slips if slip != word])


def queries(sessions: dict[str, Steps], count: int, rng: random.Random) -> Iterator[Query]:
    """Yields the kind of query, its session, the words as they were written, and as they are typed."""
    holders = Counter(word for steps in sessions.values() for word in set().union(*(words for _, words in steps)))
    rare = {word for word, number in holders.items() if number <= len(sessions) / 5}
    for kind in ("any step", "messages"):
        usable = {
            name: [sorted(words & rare) for step, words in steps if words & rare and (kind == "any step" or step in MESSAGES)]
            for name, steps in sessions.items()
        }
        names = sorted(name for name, steps in usable.items() if len(steps) >= 4)
        for name in rng.choices(names, k=count // 2):
            words = [rng.choice(step) for step in rng.sample(usable[name], 4)]
            yield kind, name, words, rng.sample([inflected(words[0], rng), misspelt(words[1], rng), *words[2:]], 4)


def found(program: Program, words: list[str]) -> list[str]:
    if program.name == "annals":
        return [hit["source_id"] for hit in ask(program, "search", *words)]
    matches = ask(program, "session", "search", " ".join(words), "--fts", *EVERY_SESSION)["matches"]
    return [match["session_id"].split(":")[-1].removeprefix("agent-") for match in matches]


def measure(program: Program, asked: list[Query]) -> None:
    for spelling in ("remembered", "as written"):
        hits, totals, times = Counter[str](), Counter[str](), []
        for kind, name, written, typed in asked:
            start = time.perf_counter()
            sessions = found(program, typed if spelling == "remembered" else written)
            times.append(1000 * (time.perf_counter() - start))
            hits[kind] += name in list(dict.fromkeys(sessions))[:3]
            totals[kind] += 1
        rates = ", ".join(f"{kind} {hits[kind]}/{total}" for kind, total in totals.items())
        speed = f"median {statistics.median(times):.0f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms"
        print(f"{program.name:10} {spelling:10}  in the first three: {rates}; {speed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--annals", type=os.path.abspath, required=True)
    parser.add_argument("--agentsview", type=os.path.abspath)
    parser.add_argument("--queries", type=int, default=120)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        env = {"HOME": str((args.corpus / "home").resolve()), "PATH": os.environ["PATH"], "TZ": "UTC"}
        env |= {"ANNALS_HOME": f"{scratch}/annals", "ANNALS_AUTO_IMPORT": "0", "AGENTSVIEW_DATA_DIR": f"{scratch}/agentsview"}
        env |= {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
        annals = Program("annals", args.annals, env, {}, Path(scratch, "annals"), ["db", "stop"])
        peer = Program("agentsview", args.agentsview, env, {}, Path(scratch, "agentsview"), ["daemon", "stop"])
        try:
            annals.time(["import"])
            sessions = {it["source_id"]: steps_of(annals, it["id"]) for it in ask(annals, "list", "--limit", "0") if it["steps"]}
            asked = list(queries(sessions, args.queries, random.Random(args.seed)))
            measure(annals, asked)
            if args.agentsview:
                peer.time(["sync"])
                measure(peer, asked)
        finally:
            annals.reset()
            peer.reset()


if __name__ == "__main__":
    main()
