"""Against the real GRPOTrainer, where TRL is installed. Only the model's words are scripted."""

import json

import pytest
from openenv_nest import Environment

trl = pytest.importorskip("trl")
transformers = pytest.importorskip("transformers")


def test_grpo_shows_whole_schemas_and_learns_nothing_from_a_broken_episode(server, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2", eos_token="<|im_end|>")
    tokenizer.chat_template = trl.chat_template_utils.qwen2_5_chat_template
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=4096, **shape)
    prompts, advantages = [], []

    class Scripted(trl.GRPOTrainer):
        def _generate_single_turn(self, prompt_ids, *_, **__):
            texts = tokenizer.batch_decode(prompt_ids)
            if "<tool_response>" in texts[0]:
                replies = ["Done."] * len(texts)
            else:
                prompts.extend(texts)
                if len(prompts) > 4:
                    server.restart()
                calls = (json.dumps({"name": "add", "arguments": {"n": n}}) for n in (1, 2, 3, 13))
                replies = [f"<tool_call>\n{call}\n</tool_call>" for call in calls]
            return [tokenizer.encode(reply + tokenizer.eos_token) for reply in replies], None, None

        def _generate_and_score_completions(self, inputs):
            output = super()._generate_and_score_completions(inputs)
            advantages.append(output["advantages"].tolist())
            return output

    env = Environment(server.url, run="trl")
    args = trl.GRPOConfig(
        tmp_path, max_steps=2, per_device_train_batch_size=4, num_generations=4, use_cpu=True, bf16=False
    )
    model = transformers.LlamaForCausalLM(config)
    Scripted(model, None, args, env.dataset(), processing_class=tokenizer, environment_factory=env.factory).train()

    # Rewards of 2, 4 and 6. Scored as 0, the fourth would have moved the mean and been pushed down.
    assert advantages == [pytest.approx([-1, 0, 1, 0], abs=1e-3)] * 2
    chat = server.chats("trl")[0]
    opening = tokenizer.apply_chat_template(
        chat["messages"][:1], tools=json.loads(chat["tools"]), add_generation_prompt=True, tokenize=False
    )
    assert prompts[0] == opening
    run = server.get("/runs/trl").json()
    assert (run["scored"], run["errors"], run["groups"]["count"]) == (6, 2, 2)
