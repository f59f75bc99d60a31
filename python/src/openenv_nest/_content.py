"""What the model reads. The text is that of the `chat` export, so that fine-tuning and RL see one form."""

import json
import warnings
from base64 import b64decode
from decimal import Decimal
from io import BytesIO

from PIL import Image

from ._server import Fields

Content = str | list[Fields]


def observation_text(observation: Fields) -> str:
    text = _to_json({key: value for key, value in observation.items() if key != "metadata"})
    # As JSON.stringify does, this escapes a lone surrogate and nothing else.
    return text.encode("utf-8", "backslashreplace").decode()


def error_text(message: object) -> str:
    return _well_formed(f"Error: {message}")


def tool_content(observation: Fields, *, images: bool) -> Content:
    if observation["error"]:
        return error_text(observation["error"]["message"])
    blocks = observation["result"]["content"]
    if any(block["type"] == "image" for block in blocks):
        if images:
            return [_part(block) for block in blocks]
        warnings.warn("A tool's image is shown as [image]. For a model that can see, give images=True.", stacklevel=1)
    return "\n".join(map(_text, blocks))


def _part(block: Fields) -> Fields:
    if block["type"] == "image":
        return {"type": "image", "image": Image.open(BytesIO(b64decode(block["data"]))).convert("RGB")}
    return {"type": "text", "text": _text(block)}


def _text(block: Fields) -> str:
    return _well_formed(block["text"]) if block["type"] == "text" else f"[{block['type']}]"


def _well_formed(text: str) -> str:
    """Tokenizers refuse a lone surrogate."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _to_json(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_to_json(key)}:{_to_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_to_json, value)) + "]"
    if isinstance(value, float):
        # Python writes 1e-05 and 1e-07, where JavaScript and Decimal write 0.00001 and 1e-7.
        return str(Decimal(repr(value))).lower()
    return json.dumps(value, ensure_ascii=False)
