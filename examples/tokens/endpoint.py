"""An OpenAI-compatible endpoint that gives token ids and log-probabilities in vLLM's shape. It has no tool calls."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

import torch


@torch.inference_mode()
def sample(model, prompt, limit, temperature, end):
    """Yields each token with its log-probability, from the cache of keys and values, as an engine does."""
    ids, cache = prompt, None
    for _ in range(limit):
        output = model(torch.tensor([ids]), past_key_values=cache, use_cache=True)
        logits, cache = output.logits[0, -1], output.past_key_values
        token = int(torch.multinomial((logits / temperature).softmax(-1), 1) if temperature else logits.argmax())
        yield token, float(logits.log_softmax(-1)[token])
        if token == end:
            return
        ids = [token]


def endpoint(model, tokenizer):
    """A server on a free loopback port. Call `serve_forever` on it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            text = tokenizer.apply_chat_template(body["messages"], add_generation_prompt=True, tokenize=False)
            prompt = tokenizer.encode(text, add_special_tokens=False)
            end = tokenizer.eos_token_id
            ids, logps = zip(
                *sample(model, prompt, body.get("max_tokens", 48), body.get("temperature", 1), end), strict=True
            )
            message = {"role": "assistant", "content": tokenizer.decode(ids, skip_special_tokens=True)}
            head = {"id": "chatcmpl-1", "created": 0, "model": body["model"]}
            usage = {
                "prompt_tokens": len(prompt),
                "completion_tokens": len(ids),
                "total_tokens": len(prompt) + len(ids),
            }
            finish = "stop" if ids[-1] == end else "length"

            def choice(start, stop, **rest):
                content = [{"token": tokenizer.decode([ids[i]]), "logprob": logps[i]} for i in range(start, stop)]
                return [{"index": 0, "token_ids": ids[start:stop], "logprobs": {"content": content}, **rest}]

            if body.get("stream"):
                chunks = [{"prompt_token_ids": prompt, "choices": choice(0, 0, delta=message)}]
                chunks += [{"choices": choice(i, i + 1, delta={})} for i in range(len(ids))]
                chunks += [{"choices": choice(0, 0, delta={}, finish_reason=finish), "usage": usage}]
                lines = [json.dumps({**head, **chunk}) for chunk in chunks] + ["[DONE]"]
                kind, reply = "text/event-stream", "".join(f"data: {line}\n\n" for line in lines)
            else:
                choices = choice(0, len(ids), message=message, finish_reason=finish)
                whole = {**head, "prompt_token_ids": prompt, "choices": choices, "usage": usage}
                kind, reply = "application/json", json.dumps(whole)
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(reply.encode())

        def log_message(self, *_):
            pass

    return HTTPServer(("127.0.0.1", 0), Handler)
