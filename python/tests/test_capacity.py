import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from conftest import WORKSHOP, Server
from openenv_nest import Environment

REFUSAL = r"than the 3 that .* Raise OPENENV_MAX_SESSIONS"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Server(WORKSHOP, tmp_path_factory.mktemp("small"), OPENENV_MAX_SESSIONS="3") as running:
        yield running


def play_batch(env, size):
    """In TRL's order."""
    rollouts = [env.factory() for _ in range(size)]
    for rollout in rollouts:
        rollout.reset(seed=0)
    return [rollout.get_reward() for rollout in rollouts]


@pytest.mark.parametrize("size", [4, 16])
def test_a_batch_past_capacity_is_refused_at_once_and_leaves_room_for_one_that_fits(small, size):
    env = Environment(small.url)
    started = time.monotonic()
    with pytest.raises(ValueError, match=REFUSAL):
        play_batch(env, size)
    assert time.monotonic() - started < 5
    of_another_trainer = env.factory()
    assert play_batch(env, 3) == play_batch(env, 3) == [0, 0, 0]
    assert of_another_trainer.trajectory_id is None


def test_a_large_batch_is_refused_before_any_reset(small):
    env = Environment(small.url)
    with pytest.raises(ValueError, match=REFUSAL):
        [env.factory() for _ in range(16)]


def test_one_thread_is_refused_an_episode_past_capacity_and_several_wait_for_each_other(small):
    env = Environment(small.url)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(env.episode())
        with pytest.raises(ValueError, match=REFUSAL):
            stack.enter_context(env.episode())

    def play(seed):
        with env.episode(seed=seed) as episode:
            time.sleep(0.1)
            return episode.finish()

    with ThreadPoolExecutor(5) as threads:
        assert list(threads.map(play, range(5))) == [0] * 5


def test_capacity_may_be_given(small):
    with pytest.raises(ValueError, match=r"than the 2 that .* Raise Environment's capacity="):
        play_batch(Environment(small.url, capacity=2), 3)
