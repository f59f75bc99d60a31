"""Conversations with tool calls, as tokens. The small models' own chat template drops the tools in silence."""

import json

INSTRUCTIONS = 'To use a tool, reply with only {"name":…,"arguments":{…}}. The tools are:'


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def signature(tool: dict) -> str:
    schema = tool["parameters"]
    names = (name if name in schema.get("required", []) else f"{name}?" for name in schema.get("properties", {}))
    return f"{tool['name']}({', '.join(names)}): {tool['description'].split('. ')[0]}"


def text_of(message: dict) -> str:
    if not message.get("tool_calls"):
        return message["content"]
    (call,) = (each["function"] for each in message["tool_calls"])
    # The export has the arguments as an object, and the wire has them as text.
    arguments = json.loads(call["arguments"]) if isinstance(call["arguments"], str) else call["arguments"]
    return compact({"name": call["name"], "arguments": arguments})


def message_of(text: str) -> dict:
    """A reply as the wire has it. Whatever is not one call is plain text."""
    try:
        call = json.loads(text)
        function = {"name": call["name"], "arguments": compact(call["arguments"])}
    except (ValueError, KeyError, TypeError):
        return {"role": "assistant", "content": text}
    return {"role": "assistant", "content": "", "tool_calls": [{"type": "function", "function": function}]}


class Chat:
    def __init__(self, tokenizer) -> None:
        self.tokenizer = tokenizer

    def head(self, role: str) -> list[int]:
        return self.tokenizer.encode(f"<|im_start|>{role}\n", add_special_tokens=False)

    def body(self, text: str) -> list[int]:
        return self.tokenizer.encode(f"{text}<|im_end|>", add_special_tokens=False)

    def system(self, tools: list[dict]) -> list[int]:
        lines = [INSTRUCTIONS, *(signature(tool["function"]) for tool in tools)]
        return self.head("system") + self.body("\n".join(lines))

    def turns(self, messages: list[dict]) -> tuple[list[int], list[bool]]:
        """The tokens, and for each whether the assistant wrote it."""
        tokens, written = [], []
        for message in messages:
            head, body = self.head(message["role"]), self.body(text_of(message))
            tokens += head + body
            written += [False] * len(head) + [message["role"] == "assistant"] * len(body)
        return tokens, written
