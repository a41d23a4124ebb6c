#!/usr/bin/env python3
"""Writes models.tsv from the model data in LiteLLM's wheel: `pip download --no-deps litellm`."""

import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

MAKERS = {"anthropic", "openai", "gemini", "deepseek", "moonshot", "xai", "zai", "minimax", "mistral", "dashscope"}
EFFORTS = ["low", "medium", "high", "xhigh", "max"]


def efforts(model: dict[str, Any]) -> list[str]:
    if not model.get("supports_reasoning"):
        return []
    if model["litellm_provider"] == "anthropic" and not model.get("supports_adaptive_thinking"):
        return EFFORTS  # Each is sent as a budget of tokens.
    if listed := model.get("reasoning_effort_levels"):
        return [level for level in EFFORTS if level in listed]
    return [level for level in EFFORTS if model.get(f"supports_{level}_reasoning_effort", level in EFFORTS[:3])]


def features(model: dict[str, Any]) -> list[str]:
    maker = model["litellm_provider"]
    always_reasons = model.get("supports_reasoning") and not model.get("supports_none_reasoning_effort")
    has = {
        "temperature": model.get("supports_sampling_params", not (maker == "openai" and always_reasons)),
        "images": model.get("supports_vision"),
        "progress-notes": maker == "anthropic" and model.get("thinking_always_on"),
    }
    return [name for name, it in has.items() if it]


def main() -> None:
    wheel = Path(sys.argv[1])
    with zipfile.ZipFile(wheel) as files:
        models = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    rows = {}
    for key, model in models.items():
        name = key.split("/")[-1].lower()
        is_usable = model.get("supports_function_calling") and model.get("max_input_tokens") and model.get("mode") in ("chat", "responses")
        if model.get("litellm_provider") in MAKERS and is_usable and not re.search(r"^ft:|-20\d\d", name):
            rows[name] = [model["max_input_tokens"], model.get("max_output_tokens") or "-", ",".join(efforts(model)) or "-", ",".join(features(model)) or "-"]
    head = f"# Made by generate.py from LiteLLM {wheel.name.split('-')[1]} (LICENSE.litellm).\n# Model, context window, longest reply, effort levels, features.\n"
    lines = ("\t".join(map(str, [name, *row])) + "\n" for name, row in sorted(rows.items()))
    Path(__file__).with_name("models.tsv").write_text(head + "".join(lines))


if __name__ == "__main__":
    main()
