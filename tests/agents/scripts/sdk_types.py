"""Holds the built-in agent's requests against the request types of the `anthropic` and `openai` packages.

Run it in a network namespace of its own, as .ci/stages/providers does.
"""

from __future__ import annotations

import argparse
import base64
import copy
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

from anthropic.types.beta.message_create_params import MessageCreateParamsStreaming as BetaMessageCreateParamsStreaming
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import get_type_hints, is_typeddict

from model import Json, Model, Reply
from scratch import Home, expect, scratch_home
from vendors import KEY, loopback_only

ANTHROPIC = ["thinking", "signature", "tool_use", "tool_result", "is_error", "cache_control", "image"]
# Each model's request type, and what its requests must hold for the check to mean anything.
MODELS: dict[str, tuple[Any, list[str]]] = {
    "claude-sonnet-4-5": (MessageCreateParamsStreaming, [*ANTHROPIC, "budget_tokens"]),
    "claude-sonnet-5-6": (BetaMessageCreateParamsStreaming, [*ANTHROPIC, "adaptive", "updates", "effort"]),
    "gpt-5": (ResponseCreateParamsStreaming, ["effort", "encrypted_content", "function_call", "function_call_output", "input_image"]),
    "ollama/local": (CompletionCreateParamsStreaming, ["reasoning_effort", "tool_calls", "tool_call_id", "image_url", "reasoning_content"]),
}
# Anthropic's SDK no longer has a temperature. Annals sends one only for an agent whose definition sets it.
KNOWN = {MessageCreateParamsStreaming: ["request: has the unknown field temperature"]}
EFFORTS = ["low", "medium", "high", "xhigh", "max"]
DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
# What these hold is the tool's own affair.
FREE = {"input_schema", "parameters"}


@cache
def fields(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def faults(value: Any, kind: Any, path: str = "request") -> list[str]:
    """Unlike the SDKs themselves, which send whatever they are given, it refuses unknown fields."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind in (object, Any):
        return []
    if origin in (Required, Annotated):
        return faults(value, inner[0], path)
    if origin in (Union, UnionType):
        tried = [faults(value, it, path) for it in inner]
        return min(tried, key=lambda found: (len(found), -len("".join(it.split(":")[0] for it in found))))
    if is_typeddict(kind) and isinstance(value, dict):
        known = fields(kind)
        found = [f"{path}: lacks {name}" for name, it in known.items() if get_origin(it) is Required and name not in value]
        found += [f"{path}: has the unknown field {name}" for name in value if name not in known]
        return found + [fault for name in value if name in known for fault in faults(value[name], known[name], f"{path}.{name}")]
    if origin is dict and isinstance(value, dict):
        return [fault for name, it in value.items() for fault in faults(it, inner[1], f"{path}.{name}")]
    if (origin in (list, Iterable, Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr") and isinstance(value, list):
        return [fault for index, it in enumerate(value) for fault in faults(it, inner[0], f"{path}[{index}]")]
    if origin is Literal and any(type(it) is type(value) and it == value for it in inner):
        return []
    return [] if type(value) is kind or (kind is float and type(value) is int) else [f"{path}: {value!r:.60} is no {kind!r:.100}"]


def objects(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = [it for name, it in value.items() if name not in FREE and (name, value.get("type")) != ("input", "tool_use")]
    for item in value if isinstance(value, list) else []:
        yield from objects(item)


def spoiled(request: Json) -> Iterator[tuple[str, Json]]:
    """The request with one thing wrong, for each of its objects and their fields in turn."""
    yield "a required field missing", {name: it for name, it in request.items() if name != "stream"}
    yield "an unknown word", json.loads(re.sub('"(max|high|enabled)"', '"utmost"', json.dumps(request)))
    request = copy.deepcopy(request)
    for part in list(objects(request)):
        part["surplus"] = 1
        yield f"an unknown field in {part!r:.200}", request
        del part["surplus"]
        for name, kept in list(part.items()):
            part[name] = [[0.5]]
            yield f"a wrong {name} in {part!r:.200}", request
            part[name] = kept


def check(home: Home, name: str) -> None:
    (kind, needed), model = MODELS[name], Model()
    for number, effort in enumerate(EFFORTS):
        model.script += [
            Reply(tool="read_file", arguments={"path": "cart.txt"}, thought="Look first"),
            Reply(tool="read_file", arguments={"path": "missing.txt"}),
            Reply(tool="read_file", arguments={"path": "dot.png"}),
            Reply("A walrus.", thought="That will do"),
        ]
        start = ["--resume", "last"] if number else ["--agent", "builtin:os", "--model", name]
        home.run("run", *start, "--base-url", f"{model.url}/v1", "--effort", effort, "What is in the cart, and in @dot.png?")
    longest = model.requests[-1]
    expect("what the last request lacks", [it for it in needed if f'"{it}"' not in longest], [])
    model.script += [Reply("Hello.")]
    home.run("run", "--agent", "tuned", "--model", name, "--base-url", f"{model.url}/v1", "Hello")
    expect("the requests, and whether any was an aside", (len(model.requests), bool(model.asides)), (4 * len(EFFORTS) + 1, True))

    # This field is not OpenAI's. It goes back only to a server that sent it.
    requests = [json.loads(re.sub('"reasoning_content":"[^"]*",|,"reasoning_content":"[^"]*"', "", body)) for body in model.requests + model.asides]
    expect("the faults", [fault for request in requests for fault in faults(request, kind)], KNOWN.get(kind, []))
    refused = 0
    for what, request in spoiled(requests[len(model.requests) - 2]):
        expect(f"a request with {what} is refused", bool(faults(request, kind)), True)
        refused += 1
    print(f"{name}: {len(requests)} requests held against {kind.__name__}, and {refused} spoiled ones refused", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annals", type=Path)
    given = parser.parse_args()
    loopback_only()
    with scratch_home(given.annals) as home:
        home.variables.update(ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY)
        home.write("shop/cart.txt", "walrus\n")
        (home.root / "shop/dot.png").write_bytes(base64.b64decode(DOT))
        home.run("agents", "new", "tuned", "maxTokens=2000", "temperature=0.2")
        for name in MODELS:
            check(home, name)


if __name__ == "__main__":
    main()
