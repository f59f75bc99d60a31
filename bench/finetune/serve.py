"""Serves a model as chat completions with tool calls, greedily and one request at a time. It prints its base URL."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch
from chat import Chat, message_of
from precision import DTYPE
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MAX_TOKENS = 80
#: How many tokens are guessed at once, and how many earlier ones a guess goes by.
GUESSED = 8
CONTEXTS = (3, 2, 1)


def agreeing(a: list[int], b: list[int]) -> int:
    """How many tokens the two begin with alike."""
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


def guess(tokens: list[int]) -> list[int]:
    """What came after the last tokens when they were last seen. A call mostly copies, so this is often right."""
    for size in CONTEXTS:
        for end in range(len(tokens) - 1, size - 1, -1):
            if tokens[end - size : end] == tokens[-size:]:
                return tokens[end : end + GUESSED]
    return []


class Engine:
    """Keeps the keys and values of the last conversation, with which the next request mostly begins."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=DTYPE)
        self.chat = Chat(self.tokenizer)
        self.cache = DynamicCache()
        self.cached: list[int] = []

    @torch.inference_mode()
    def next_tokens(self, tokens: list[int]) -> list[int]:
        """The likeliest next token, and one more for each guess that proves right."""
        guessed = guess(tokens)
        known = agreeing(self.cached, tokens[:-1])
        if known < len(self.cached):
            self.cache.crop(known - len(self.cached))
        self.cached = tokens + guessed
        new = torch.tensor([self.cached[known:]])
        logits = self.model(new, cache=self.cache, logits_to_keep=len(guessed) + 1).logits[0]
        likeliest = logits.argmax(-1).tolist()
        return likeliest[: agreeing(likeliest, guessed) + 1]

    def complete(self, request: dict) -> dict:
        chat, end = self.chat, self.tokenizer.eos_token_id
        prompt = chat.system(request["tools"]) + chat.turns(request["messages"])[0] + chat.head("assistant")
        reply: list[int] = []
        while end not in reply and len(reply) < MAX_TOKENS:
            reply += self.next_tokens(prompt + reply)
        message = message_of(self.tokenizer.decode(reply[: reply.index(end)] if end in reply else reply))
        reason = "tool_calls" if "tool_calls" in message else "stop" if end in reply else "length"
        return {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


def main() -> None:
    engine = Engine(sys.argv[1])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply = engine.complete(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_: object) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
