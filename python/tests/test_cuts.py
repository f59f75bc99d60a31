"""The completions have the shapes that GRPOTrainer's tool loop leaves."""

from types import SimpleNamespace

import pytest
from openenv_nest import Environment
from test_environment import begin

CALL = {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": "add", "arguments": {}}}]}
RESULT = {"role": "tool", "name": "add", "content": "2"}
WORDS = {"role": "assistant", "content": "Done."}


@pytest.mark.parametrize(
    ("n", "completion", "tokens", "limit", "cut", "reward"),
    [
        pytest.param(2, [CALL, RESULT, WORDS], 99, 100, 0, 4, id="the model stopped by itself"),
        pytest.param(2, [CALL, RESULT, WORDS], 999, None, 0, 4, id="no limit"),
        pytest.param(2, [CALL], 20, 100, 1, 4, id="a result did not fit"),
        pytest.param(2, [CALL, RESULT], 100, 100, 1, 4, id="no room after a result"),
        pytest.param(2, [CALL, RESULT, WORDS], 100, 100, 1, 4, id="cut in a reply"),
        pytest.param(10, [CALL], 20, 100, 0, 10, id="the episode had ended"),
        pytest.param(13, [CALL], 20, 100, 0, None, id="the episode broke"),
    ],
)
def test_cut_rollouts_are_counted_and_reported(server, caplog, n, completion, tokens, limit, cut, reward):
    env = Environment(server.url, run="cuts")
    counter = env.cut_counter(SimpleNamespace(max_completion_length=limit))
    metrics = []
    for _ in range(2):
        rollout, tools = begin(env)
        tools["add"](n=n)
        added = counter(
            prompts=[[]],
            completions=[completion],
            completion_ids=[[0] * tokens],
            environments=[rollout],
            log_metric=lambda *metric: metrics.append(metric),
        )
        assert (added, rollout.get_reward()) == ([None if reward is None else 0], reward)

    assert metrics == [("rollouts/cut_ratio", cut)] * 2
    assert env.cut_rollouts == 2 * cut
    assert caplog.text.count("max_completion_length") == 2 * cut
