"""A scripted model on loopback, in the wire formats of Anthropic, OpenAI (two) and Google."""

from __future__ import annotations

import json
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass
class Reply:
    """Text, or else a call. Arguments that are a string make a freeform call."""

    text: str = ""
    tool: str = ""
    arguments: Json | str = ""
    thought: str = ""


@dataclass
class Answer:
    reply: Reply
    number: int
    model: str

    @property
    def tokens(self) -> dict[str, int]:
        """Different for every response, so that one counted twice or not at all shows."""
        return {"input": 900 + 13 * self.number, "output": 40 + self.number, "cache_read": 2000 + 7 * self.number}

    def anthropic(self) -> Iterator[Json]:
        reply, used = self.reply, self.tokens
        usage = {"input_tokens": used["input"], "cache_read_input_tokens": used["cache_read"], "output_tokens": 1}
        head = {"id": f"msg_{self.number}", "type": "message", "role": "assistant", "model": self.model}
        yield {"type": "message_start", "message": {**head, "content": [], "usage": usage}}
        if reply.thought:
            yield {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": reply.thought}}
            yield {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "sealed"}}
            yield {"type": "content_block_stop", "index": 0}
        index = int(bool(reply.thought))
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply.text}
        if reply.tool:
            block = {"type": "tool_use", "id": f"toolu_{self.number}", "name": reply.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
        stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        yield {"type": "message_delta", "delta": stop, "usage": {**usage, "output_tokens": used["output"]}}
        yield {"type": "message_stop"}

    def responses(self) -> Iterator[Json]:
        reply, used = self.reply, self.tokens
        call = {"call_id": f"call_{self.number}", "name": reply.tool}
        item: Json
        if not reply.tool:
            item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
        elif isinstance(reply.arguments, str):
            item = {"type": "custom_tool_call", **call, "input": reply.arguments}
        else:
            item = {"type": "function_call", **call, "arguments": json.dumps(reply.arguments)}
        head = {"id": f"resp_{self.number}", "model": self.model}
        yield {"type": "response.created", "response": head}
        if reply.thought:
            summary = [{"type": "summary_text", "text": reply.thought}]
            reasoning = {"type": "reasoning", "id": f"rs_{self.number}", "summary": summary, "encrypted_content": "sealed"}
            yield {"type": "response.output_item.done", "output_index": 0, "item": reasoning}
        yield {"type": "response.output_item.done", "output_index": int(bool(reply.thought)), "item": {"id": f"it_{self.number}", **item}}
        usage = {
            "input_tokens": used["input"] + used["cache_read"],
            "input_tokens_details": {"cached_tokens": used["cache_read"]},
            "output_tokens": used["output"],
            "total_tokens": sum(used.values()),
        }
        yield {"type": "response.completed", "response": {**head, "usage": usage}}

    def chat(self) -> Iterator[Json]:
        reply, used = self.reply, self.tokens
        head = {"id": f"chatcmpl-{self.number}", "object": "chat.completion.chunk", "created": 1, "model": self.model}
        delta: Json = {"role": "assistant", "content": reply.text}
        if reply.thought:
            delta["reasoning_content"] = reply.thought
        if reply.tool:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            delta["tool_calls"] = [{"index": 0, "id": f"call_{self.number}", "type": "function", "function": function}]
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        usage = {
            "prompt_tokens": used["input"] + used["cache_read"],
            "prompt_tokens_details": {"cached_tokens": used["cache_read"]},
            "completion_tokens": used["output"],
            "total_tokens": sum(used.values()),
        }
        stop = "tool_calls" if reply.tool else "stop"
        yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}

    def google(self) -> Iterator[Json]:
        reply, used = self.reply, self.tokens
        call = {"id": f"call_{self.number}", "name": reply.tool, "args": reply.arguments}
        part: Json = {"functionCall": call} if reply.tool else {"text": reply.text}
        usage = {
            "promptTokenCount": used["input"] + used["cache_read"],
            "cachedContentTokenCount": used["cache_read"],
            "candidatesTokenCount": used["output"],
            "totalTokenCount": sum(used.values()),
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": usage, "responseId": f"resp-{self.number}"}


class Model(ThreadingHTTPServer):
    """Gives `script`, and then what `decide` says, to the requests that offer tools.

    The others are asides, such as for titles, which no CLI records.
    """

    def __init__(self, decide: Callable[[Json], Reply | None] = lambda request: None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.decide, self.lock = decide, threading.Lock()
        self.script: deque[Reply] = deque()
        self.served: Counter[str] = Counter()
        self.requests: list[str] = []
        self.asides: list[str] = []
        self.credentials: set[str] = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        # Some clients are killed on purpose.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Model
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def refuse(self, status: int) -> None:
        body = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": "Off script"}})
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        # 426 has Codex do without WebSockets.
        self.refuse(426 if self.headers["upgrade"] else 404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"] or 0)).decode()
        formats = {
            "/messages": Answer.anthropic,
            "/responses": Answer.responses,
            "/completions": Answer.chat,
            ":streamGenerateContent": Answer.google,
        }
        events = next((it for end, it in formats.items() if self.path.split("?")[0].endswith(end)), None)
        if events is None:
            return self.refuse(404)
        request, model = json.loads(body), self.server
        answer = Answer(Reply("A title"), 0, request.get("model", ""))
        if request.get("tools") or "additional_tools" in body:
            reply = model.script.popleft() if model.script else model.decide(request)
            if reply is None:
                return self.refuse(400)
            with model.lock:
                model.requests.append(body)
                model.credentials.update(self.headers[it] or "" for it in ("authorization", "x-api-key", "x-goog-api-key"))
                answer = Answer(reply, len(model.requests), answer.model)
                model.served.update(answer.tokens)
        else:
            model.asides.append(body)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("connection", "close")
        self.end_headers()
        for event in events(answer):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if events is Answer.chat:
            self.wfile.write(b"data: [DONE]\n\n")
        return None
