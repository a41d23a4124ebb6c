"""Runs the built-in agent against Ollama and a real model, with a server whose own context is too small.

Run it in a network namespace of its own, as .ci/stages/providers does.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

from llama import AGENT, CALL, texts, turn
from scratch import Home, expect, scratch_home
from vendors import loopback_only

URL = "http://127.0.0.1:11434"
# SmolLM2's own template has no tools.
TEMPLATE = """{{ range $index, $message := .Messages }}<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}
{{ .Content }}{{ if and (eq $index 0) $.Tools }}
Tools:{{ range $.Tools }} {{ .Function.Name }}{{ end }}{{ end }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""


def loaded() -> list[int] | None:
    """The context of each model that is loaded, once the server answers."""
    with suppress(OSError), urlopen(f"{URL}/api/ps") as response:
        return [it["context_length"] for it in json.load(response)["models"]]
    return None


def check(home: Home) -> None:
    launch = ["--agent", "small", "--model", "ollama/small", "--effort", "high"]
    status, events = turn(home, URL, *launch, "walrus " * 300 + "\nWhat is the capital of France?")
    expect("the reply", (status, "Paris" in texts(events, "assistant_spoke")), (0, True))
    expect("the whole prompt was read", events[-1]["session"]["tokens"]["input"] > 300, True)
    expect("the context is all that the model was trained for", loaded(), [8192])

    _, events = turn(home, URL, *launch, CALL)
    expect("the call's result", "walrus" in texts(events, "tool_finished"), True)
    responses = sum(it["kind"] == "model_responded" for it in events)
    expect("the server takes the result", (responses, texts(events, "api_error")), (2, ""))

    home.run("settings", "set", "agents.contextWindow", "512")
    status, events = turn(home, URL, *launch, "walrus " * 600)
    expect("a prompt that does not fit is an error", (status, "context" in texts(events, "turn_ended")), (1, True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["annals", "ollama", "model"]:
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    loopback_only()
    with scratch_home(given.annals) as home:
        home.write("shop/cart.txt", "walrus\n")
        home.write("Modelfile", f'FROM {given.model.resolve()}\nPARAMETER temperature 0\nPARAMETER repeat_penalty 1\nPARAMETER stop <|im_end|>\nTEMPLATE """{TEMPLATE}"""\n')
        home.run("agents", "new", "small", *AGENT)
        variables, log = home.variables | {"OLLAMA_CONTEXT_LENGTH": "256"}, home.root / "server.log"
        with log.open("w") as file, subprocess.Popen([given.ollama, "serve"], env=variables, stdout=file, stderr=file) as server:
            try:
                deadline = time.monotonic() + 120
                while loaded() is None:
                    expect("the server is starting", (server.poll(), time.monotonic() < deadline), (None, True))
                    time.sleep(0.2)
                create = [given.ollama, "create", "small", "--file", home.root / "Modelfile"]
                subprocess.run(create, env=variables, check=True, capture_output=True)
                check(home)
            except AssertionError:
                print(log.read_text()[-2000:])
                raise
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
