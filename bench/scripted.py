"""A scripted model on loopback. It streams text in the formats of Anthropic, OpenAI and Gemini."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def events(path: str, model: str, text: str) -> list[Json]:
    if "/responses" in path:
        item = {"type": "message", "role": "assistant", "id": "m", "content": [{"type": "output_text", "text": text}]}
        usage = {"input_tokens": 100, "output_tokens": 50, "total_tokens": 150}
        return [
            {"type": "response.created", "response": {"id": "r"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "r", "model": model, "usage": usage}},
        ]
    if "/chat/completions" in path:
        choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150}
        return [{"id": "c", "object": "chat.completion.chunk", "model": model, "choices": [choice], "usage": usage}]
    if ":streamGenerateContent" in path:
        candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 50, "totalTokenCount": 150}
        return [{"candidates": [candidate], "usageMetadata": usage}]
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 50}},
        {"type": "message_stop"},
    ]


@contextmanager
def serve(respond: Callable[[str, Json], list[Json] | Json]) -> Iterator[str]:
    """Gives the server's address. `respond` gets a path and a body, and returns events or one whole reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = respond(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if isinstance(reply, dict):
                kind, body = "application/json", json.dumps(reply)
            else:
                lines = [(f"event: {it['type']}\n" if "type" in it else "") + f"data: {json.dumps(it)}" for it in reply]
                kind, body = "text/event-stream", "\n\n".join([*lines, ""])
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
