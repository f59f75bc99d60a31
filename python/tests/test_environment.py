import asyncio
import inspect
import json
import pickle
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from conftest import ROOT, TOKEN, WORKSHOP, Server
from openenv_nest import Environment, unless_broken

OVER = "The episode has ended."


def tools_of(rollout):
    """As GRPOTrainer finds them. test_trl.py has the real one."""
    names = [name for name, _ in inspect.getmembers(type(rollout), inspect.isfunction)]
    tools = [getattr(rollout, name) for name in names if name not in ("reset", "get_reward") and name[0] != "_"]
    return {tool.__name__: tool for tool in tools}


def begin(env, row=None):
    rollout = env.factory()
    rollout.reset(**(row or env.dataset()[0]))
    return rollout, tools_of(rollout)


def test_an_agent_plays_an_episode_through_mcp(server):
    env = Environment(server.url, run="agents")

    def add(episode, n):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "add", "arguments": {"n": n}}}
        httpx.post(episode.mcp_url, json=call, headers={"Authorization": f"Bearer {episode.token}"}, trust_env=False)

    with env.episode(split="train", index=1, seed=3, group="g") as episode:
        assert episode.observation["goal"] == 20
        assert "metadata" not in episode.observation
        add(episode, 2)
        assert (episode.finish(), episode.finish()) == (4, 4)
    with env.episode(index=0, options={"max_steps": 1}) as episode:
        add(episode, 2)
        assert episode.finish() == 2
    with pytest.raises(TimeoutError), env.episode() as episode:
        raise TimeoutError(f"no model for {episode.token}")
    assert episode.finish() is None
    steps = server.get(f"/trajectories/{episode.trajectory_id}").json()["steps"]
    assert steps[-1]["error"] == "TimeoutError: no model for [token]"
    with pytest.raises(ValueError, match="max_steps"), env.episode(options={"max_steps": 0}):
        pass
    assert server.get("/runs/agents").json()["endings"] == {"finished": 1, "max_steps": 1, "error": 1, "abandoned": 1}


def until(condition):
    for _ in range(1000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It never came true.")


def test_the_model_reads_what_the_chat_export_holds(server):
    env = Environment(server.url, run="reads")
    rollout = env.factory()
    tools = tools_of(rollout)
    read = [
        rollout.reset(**env.dataset(options={"note": [1, "1", {"k": None}]})[1]),
        tools["get_reward"](self=[{"size": "S", "count": 2}], **{"for-whom": "Ana"}),
        tools["get_reward"](self=[{"size": "M", "count": 0}]),
        tools["_odd"](),
        tools["add"](n=-1),
    ]
    with pytest.warns(UserWarning, match="images=True"):
        read.append(tools["photo"]())
    assert rollout.get_reward() == 0

    (chat,) = server.chats("reads")
    assert read == [message["content"] for message in chat["messages"] if message["role"] != "assistant"]
    assert '"note":[1,"1",{"k":null}]' in read[0]
    assert list(tools.values()) == json.loads(chat["tools"])
    assert (
        tools["get_reward"]["function"]["parameters"]["properties"]["self"]["items"]["properties"]["count"]["maximum"]
        == 9
    )


def test_an_empty_first_observation_reads_as_in_the_export(server):
    env = Environment(server.url, run="mute")
    rollout = env.factory()
    read = rollout.reset(**env.dataset(options={"mute": True})[0])
    tools_of(rollout)["add"](n=10)
    rollout.get_reward()
    assert read == server.chats("mute")[0]["messages"][0]["content"] == "{}"


def test_a_model_that_can_see_gets_images(server):
    rollout, tools = begin(Environment(server.url, images=True))
    text, image = tools["photo"]()
    assert (text, image["type"]) == ({"type": "text", "text": "Here."}, "image")
    assert image["image"].getpixel((0, 0)) == (255, 0, 0)
    rollout.get_reward()


def test_a_dataset_has_a_row_for_each_task(server):
    env = Environment(server.bare_url, token=TOKEN)
    assert env.dataset("test", system="Be brief.", run="held-out").to_list() == [
        {
            "prompt": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": ""}],
            "seed": 0,
            "split": "test",
            "index": 0,
            "run": "held-out",
        }
    ]
    assert [(row["index"], row["seed"]) for row in env.dataset(size=4, seed=7)] == [(0, 7), (1, 8), (2, 9), (0, 10)]
    begin(env, env.dataset("test", run="held-out")[0])[0].get_reward()
    assert server.get("/runs/held-out").json()["tasks"][0]["split"] == "test"


def test_a_group_shares_a_task_a_seed_and_a_label_and_its_sessions_close(server):
    env = Environment(server.url, run="groups", labels={"model": "m"})
    first, second, _ = env.dataset()
    rollouts = [env.factory() for _ in range(4)]
    for _epoch in range(2):
        seen = [each.reset(**row) for each, row in zip(rollouts, [first, first, second, second], strict=True)]
        assert seen[0] == seen[1] != seen[2] == seen[3]
        tools = tools_of(rollouts[0])
        assert [tools["add"](n=n) for n in (4, 6, 1)] == ["4", "10", OVER]
        assert [each.get_reward() for each in rollouts] == [14, 0, 0, 0]
        assert rollouts[0].get_reward() == 14

    run = server.get("/runs/groups").json()
    assert (run["scored"], run["groups"]["count"], run["groups"]["flat"]) == (8, 4, 2)
    assert run["endings"] == {"finished": 6, "terminated": 2}
    labels = server.get(f"/trajectories/{rollouts[3].trajectory_id}").json()["labels"]
    assert labels == {"model": "m", "run": "groups", "group": "2.1"}
    begin(env)
    env.close()
    until(lambda: server.get("/sessions").json()["active_sessions"] == 0)


def test_a_call_that_the_server_refuses_is_the_models_mistake(server):
    rollout, tools = begin(Environment(server.url))
    assert tools["add"](n=float("nan")).startswith("Error: Invalid JSON")
    assert tools["add"](n=2) == "2"
    assert rollout.get_reward() == 4


def test_a_broken_episode_is_left_out_and_the_next_goes_on(server, caplog):
    env = Environment(server.url, run="broken")
    (broken, tools), (sound, _) = begin(env), begin(env)
    assert [tools["add"](n=13), tools["add"](n=1)] == [OVER, OVER]

    def brevity(**_):
        return [0.5, 0.5]

    async def judge(**_):
        return [1, 1]

    assert unless_broken(brevity)(environments=[broken, sound]) == [None, 0.5]
    assert asyncio.run(unless_broken(judge)(environments=[broken, sound])) == [None, 1]
    assert (broken.get_reward(), sound.get_reward()) == (None, 0)
    assert "score" in broken.error
    assert broken.trajectory_id in caplog.text

    broken.reset(**env.dataset()[0])
    assert (tools["add"](n=10), broken.get_reward(), broken.error) == ("10", 10, None)
    run = server.get("/runs/broken").json()
    assert (run["errors"], run["mean_reward"]) == (1, 5)


def test_training_stops_when_every_episode_keeps_breaking(server):
    env = Environment(server.url)
    rollout, row = env.factory(), env.dataset(options={"fail": True})[0]
    for _ in range(10):
        assert (rollout.reset(**row), tools_of(rollout)["add"](n=1), rollout.get_reward()) == (None, OVER, None)
    with pytest.raises(RuntimeError, match=r"Every episode of 10 batches broke.*reset"):
        rollout.reset(**row)


@pytest.mark.parametrize(
    ("mistake", "error", "cause"),
    [
        (lambda s: Environment(s.bare_url), PermissionError, "token"),
        (lambda s: Environment(s.url, token="another"), ValueError, "only once"),
        (lambda s: Environment("ftp://127.0.0.1"), ValueError, "url must be"),
        (lambda s: Environment(f"{s.url}/ws"), ValueError, "/ws/metadata"),
        (lambda s: Environment(s.url, labels={"group": "g"}), ValueError, "group"),
        (lambda s: begin(Environment(s.url, labels={"rate": 0.1})), ValueError, "each a string"),
        (lambda s: Environment(s.url).dataset("dev"), ValueError, "It has train, test"),
        (lambda s: Environment(s.url).dataset(size=0), ValueError, "size"),
        (lambda s: Environment(s.url).dataset(seed=-1), ValueError, "seed"),
        (lambda s: Environment(s.url).dataset(options={"seed": 1}), ValueError, "not seed"),
        (lambda s: begin(Environment(s.url), {"index": 0}), ValueError, "needs a `seed`"),
        (lambda s: begin(Environment(s.url), {"seed": 0, "index": 3}), ValueError, "index"),
        (lambda s: begin(Environment(s.url), {"seed": 0, "options": '{"nite":1}'}), ValueError, "option nite"),
        (lambda s: begin(Environment(s.url), {"seed": 0, "options": '{"fail":1}'}), ValueError, "fail"),
    ],
)
def test_a_users_mistake_names_its_cause(server, mistake, error, cause):
    with pytest.raises(error, match=cause) as raised:
        mistake(server)
    assert "secret" not in str(raised.value)


def test_episodes_go_on_through_a_restart_unless_they_do_not_repeat(server):
    env = Environment(server.url, run="restart")
    (playing, tools), (waiting, waiting_tools), (random, random_tools) = begin(env), begin(env), begin(env)
    tools["add"](n=3)
    waiting_tools["add"](n=2)
    random_tools["chance"]()
    server.stop()
    with ThreadPoolExecutor() as pool:
        pool.submit(server.start)
        assert tools["add"](n=7) == "10"
    assert [each.get_reward() for each in (playing, waiting, random)] == [13, 4, None]
    assert "does not repeat" in random.error
    run = server.get("/runs/restart").json()
    assert (run["scored"], run["mean_reward"], run["groups"]["count"]) == (2, 8.5, 1)


def test_a_step_that_a_shutdown_cancels_is_taken_again(server):
    rollout, tools = begin(Environment(server.url))
    tools["add"](n=1)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(tools["hang"])
        until((server.folder / "hanging").exists)
        server.restart(signal.SIGTERM)
        assert reply.result() == "back"
    assert rollout.get_reward() == 3


def test_a_step_whose_reply_was_lost_is_not_taken_twice(server, monkeypatch):
    rollout, tools = begin(Environment(server.url))
    socket = rollout._episode._socket
    step = socket.step
    monkeypatch.setattr(socket, "step", lambda action: (step(action), socket.close()))
    assert tools["add"](n=3) == "3"
    assert rollout.get_reward() == 6


def test_a_server_that_is_full_or_gone(tmp_path):
    with Server(WORKSHOP, tmp_path, OPENENV_STORE="off", OPENENV_MAX_SESSIONS="1") as server:
        env = Environment(server.url, reconnect_timeout_s=0.2)
        row = env.dataset()[0]
        rollout, _ = begin(env, row)
        with pytest.raises(ConnectionError, match=r"(?i)capacity"):
            begin(Environment(server.url, reconnect_timeout_s=0.2), row)
        server.stop()
        assert rollout.get_reward() is None
        assert "keeps no record" in rollout.error
        with pytest.raises(ConnectionError, match=r"Gave up on http://127\.0\.0\.1") as raised:
            rollout.reset(**row)
        assert "secret" not in str(raised.value)


def test_a_typed_action_is_the_tool_step_and_seeds_stand_for_tasks(tmp_path):
    with Server(ROOT / "test/fixtures/typed.ts", tmp_path) as server:
        env = Environment(server.url, reconnect_timeout_s=0.2)
        rows = env.dataset()
        assert (len(rows), rows.column_names) == (1000, ["prompt", "seed"])
        (rollout, tools), (crashed, crashed_tools), (stranded, _) = begin(env), begin(env), begin(env)
        assert tools["step"]["function"]["parameters"]["required"] == ["word"]
        assert tools["step"](word=1).startswith("Error: Invalid action: word")
        assert tools["step"](word="hi") == '{"words":["hi"]}'
        assert crashed_tools["step"](word="crash") == OVER
        assert (rollout.get_reward(), crashed.get_reward()) == (0, None)
        server.stop()
        assert stranded.get_reward() is None
        assert "Gave up" in stranded.error


def test_production_is_refused(tmp_path):
    with Server(WORKSHOP, tmp_path, OPENENV_MODE="production") as server, pytest.raises(ValueError, match="no rewards"):
        Environment(server.url)


def test_a_trainer_that_pickles_the_factory_is_refused_by_name(server):
    with pytest.raises(TypeError, match="AsyncGRPOTrainer"):
        pickle.dumps(Environment(server.url).factory)
