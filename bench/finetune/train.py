"""Fine-tunes a small model on the chat export, on a CPU. Only the assistant's tokens count in the loss."""

import argparse
import json
import random
from pathlib import Path

import torch
from chat import Chat
from precision import DTYPE
from transformers import AutoModelForCausalLM, AutoTokenizer, get_linear_schedule_with_warmup, set_seed

LOG_EVERY = 20


@torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == DTYPE)
def loss_of(model, system: list[int], tokens: list[int], written: list[bool]) -> torch.Tensor:
    # The list of tools needs no gradient, and only the assistant's tokens need logits. That halves the time.
    with torch.no_grad():
        cache = model.base_model(torch.tensor([system]), use_cache=True).cache
    ids = torch.tensor(tokens)
    (targets,) = torch.tensor(written).nonzero(as_tuple=True)
    logits = model(ids[None], cache=cache, logits_to_keep=targets - 1).logits[0]
    return torch.nn.functional.cross_entropy(logits, ids[targets])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("chats", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--layers", type=int, default=16, help="how many of the top layers are trained")
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    set_seed(args.seed)
    tokenizer = AutoTokenizer.from_pretrained(args.model)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).requires_grad_(False)
    trained = list(model.base_model.layers[-args.layers :].requires_grad_(True).parameters())
    chat = Chat(tokenizer)
    with args.chats.open(encoding="utf-8") as lines:
        chats = [json.loads(line) for line in lines]
    samples = [(chat.system(json.loads(each["tools"])), *chat.turns(each["messages"])) for each in chats]
    order = [sample for _ in range(args.epochs) for sample in random.sample(samples, len(samples))]

    optimizer = torch.optim.AdamW(trained, lr=args.learning_rate, betas=(0.9, 0.95), weight_decay=0, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(order) // 20, len(order))
    losses = []
    for step, sample in enumerate(order, 1):
        loss = loss_of(model, *sample)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if step % LOG_EVERY == 0:
            print(f"{step} of {len(order)}: loss {sum(losses[-LOG_EVERY:]) / LOG_EVERY:.3f}", flush=True)
    model.save_pretrained(args.out)
    tokenizer.save_pretrained(args.out)


if __name__ == "__main__":
    main()
