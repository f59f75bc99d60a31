"""A small language model, held to one of four words."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

WORDS = ["add", "subtract", "multiply", "divide"]
TRAINED_LAYERS = 8


class Policy:
    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        self.tokenizer.pad_token = self.tokenizer.eos_token
        self.word_ids = [word_id for (word_id,) in (self.tokenizer.encode(f" {word}") for word in WORDS)]
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self.model.requires_grad_(False)
        body = self.model.base_model
        (layers,) = (part for part in body.children() if isinstance(part, torch.nn.ModuleList))
        layers[-TRAINED_LAYERS:].requires_grad_(True)
        body.register_forward_pre_hook(_count_from_first_word, with_kwargs=True)

    @property
    def sequence_bias(self) -> list[list[object]]:
        """The same large bias on each word leaves their odds as they were, and shuts out every other token."""
        return [[[word_id], 100.0] for word_id in self.word_ids]

    @torch.no_grad()
    def sample(self, prompts: list[str], count: int) -> list[list[str]]:
        """Draws answers to each prompt as training does, at temperature 1."""
        self.model.eval()
        batch = self.tokenizer(prompts, return_tensors="pt", padding=True)
        chances = self.model(**batch, logits_to_keep=1, use_cache=False).logits[:, -1, self.word_ids].softmax(-1)
        return [[WORDS[each] for each in row] for row in torch.multinomial(chances, count, replacement=True).tolist()]


def _count_from_first_word(_module: torch.nn.Module, _args: tuple, inputs: dict) -> None:
    """TRL pads on the left and gives no positions, so the padding would shift absolute ones, such as GPT-2's."""
    if inputs.get("position_ids") is None:
        inputs["position_ids"] = (inputs["attention_mask"].cumsum(-1) - 1).clamp(min=0)
