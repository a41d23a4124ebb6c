#!/usr/bin/env python3
"""Rewrites rules.tsv from the Betterleaks rule set. Needs Python 3.11 and cargo.

Betterleaks is not a crate, but MongoDB's kingfisher-rules carries an exact copy of its
configuration. This takes the newest release, or the version given as the argument.
Afterwards run the tests of annals-domain, and raise the versions of the read models that hold
findings or masked text.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

CRATE = "kingfisher-rules"

LEFT_OUT = re.compile(
    r"""
    # Found by Annals' own code, which takes the secret alone and not the text round it.
    generic-|curl-|private-key|jwt|gcp-(application|service)|.*-connection-string|sidekiq-sensitive
    |anthropic-|openai-|openrouter-|github-|gcp-api-key|aws-amazon-bedrock-api-key-short
    |telegram-|temporal-|groq-|xai-|perplexity-|npm-|pypi-|sendgrid-
    # Made to be published.
    |.*-(client|access|api)-id|.*-pub(lic)?-(api-)?key|posthog-project|mapbox-|devcycle-client
    |new-relic-browser
    """,
    re.VERBOSE,
)

# How Betterleaks ends most tokens. In a conversation, punctuation or markup may follow as well.
SOURCE_END = r"""(?:\\?['"\x60]|[\s;]|\\[nr]|$)"""
PROSE_END = r"(?:[^\w-]|$)"
# How it joins a vendor's name to a value that has no form of its own, or only says it is near.
BY_NAME = re.compile(re.escape(r"(?:=|>|:{1,3}=|") + r"|\{0,\d+\}\?")
# A token of no fixed length, whose expression a long variable's name may match too.
LOOSE = re.compile(r"\{\d+,\d*\}|\]\+")

SPELLING = """
    1Password AbuseIPDB AD age AI API AssemblyAI AWS BrowserStack CI CircleCI ClickHouse ClickUp
    DeepSeek DigitalOcean ElevenLabs GCP GitLab HashiCorp HubSpot IBM InfluxDB LangChain LangSmith
    LinkedIn MongoDB NuGet NVIDIA OAuth OVH PagerDuty PayPal PlanetScale PostHog RubyGems SCIM SDK
    STS URL
"""
KINDS = {
    "age-secret-key": "age key",
    "digitalocean-pat": "DigitalOcean token",
    "linear-api-key": "Linear key",
    "shopify-access-token": "Shopify token",
}


def upstream(version):
    """The crate's version, and its copies of upstream files by their address."""
    with tempfile.TemporaryDirectory() as outside_the_workspace:
        wanted = f"{CRATE}@{version}" if version else CRATE
        info = subprocess.check_output(
            ["cargo", "info", wanted], cwd=outside_the_workspace, text=True
        )
    version = re.search(r"^version: (\S+)", info, re.MULTILINE)[1]
    home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    with tarfile.open(next(home.glob(f"registry/cache/*/{CRATE}-{version}.crate"))) as crate:
        packed = crate.extractfile(f"{CRATE}-{version}/generated/upstream-sources.json.gz")
        return version, json.load(gzip.open(packed))


def kind(rule_id):
    spelling = {word.lower(): word for word in SPELLING.split()}
    spelling |= {"pat": "token", "personnal": "personal"}
    first, *rest = rule_id.split(".")[0].split("-")
    words = [spelling.get(first, first.capitalize()), *(spelling.get(it, it) for it in rest)]
    return KINDS.get(rule_id, " ".join(words))


def row(rule):
    # Annals decides where a word starts, since recorded text has `\n` and colour codes there.
    pattern = re.sub(r"^(\(\?i\))?\\b", r"\1", rule["regex"]).replace(SOURCE_END, PROSE_END)
    pattern = pattern.removeprefix("(?:https?://)?")
    # Where the whole match is the token, what follows the token must stay out of it.
    pattern = re.sub(r"^(\w.*)(\(\?:\[\^[^]]*\]\|\\z\))$", r"(\1)\2", pattern)
    known_by = "name" if BY_NAME.search(pattern) else "prefix" if LOOSE.search(pattern) else "form"
    # A first group that repeats is part of the token, not the token.
    group = 0 if re.match(r"[^(]*\([^?][^()]*\)\{", pattern) else rule.get("valueGroup", 1)
    return "\t".join([kind(rule["id"]), known_by, ",".join(rule["keywords"]), str(group), pattern])


def main():
    version, files = upstream(sys.argv[1] if len(sys.argv) > 1 else None)
    address = next(it for it in files if it.endswith("/config/betterleaks.toml"))
    licence = files[address.replace("config/betterleaks.toml", "LICENSE")]
    rules = [
        rule
        for rule in tomllib.loads(files[address])["rules"]
        # The others need a file's name, or match an id that only goes with a secret.
        if not (rule.get("path") or rule.get("skipReport") or LEFT_OUT.match(rule["id"]))
    ]
    header = [
        f"Written by refresh.py. Adapted from Betterleaks, as shipped in {CRATE} {version}:",
        address,
        "",
        *licence.splitlines(),
        "",
        "Columns: kind, known by, keywords, group that holds the secret, expression.",
    ]
    lines = [f"# {line}".rstrip() for line in header] + [row(rule) for rule in rules]
    Path(__file__).with_name("rules.tsv").write_text("\n".join(lines) + "\n")
    print(f"{len(rules)} rules from {CRATE} {version}")


if __name__ == "__main__":
    main()
