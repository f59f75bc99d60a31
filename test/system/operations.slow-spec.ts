import { serveLab } from '../support/lab.js';
import { MODES } from '../support/server.js';
import { TRANSPORTS, transportsOf } from '../support/transports.js';
import { eventually } from '../support/wait.js';

describe.each(MODES)('SIGTERM in %s', (mode) => {
  it('delivers the replies in flight, takes nothing new, closes sockets with 1012 and every instance, and exits', async () => {
    const env = { OPENENV_MODE: mode, OPENENV_STORE: 'sqlite:store.db' };
    const server = await serveLab(env, { spawn: true });
    const [busy, idle] = [await server.socket(), await server.socket()];
    await Promise.all([busy.reset(), idle.reset()]);
    const callers = await Promise.all(transportsOf(mode).map((name) => TRANSPORTS[name](server)));
    const slow = { ms: 2500, tag: 'slow' };
    const replies = [busy.call('wait', slow), ...callers.map((caller) => caller.call('wait', slow))];
    await eventually(() => expect(server.count('waiting slow')).toBe(replies.length));

    const exited = server.stop();
    expect((await idle.closed).code).toBe(1012);
    expect([(await server.get('/ready')).status, (await server.get('/health')).status]).toEqual([503, 200]);
    await expect(server.socket()).rejects.toMatchObject({ status: 503 });
    const [first, ...others] = await Promise.all(replies);
    expect([first.observation.result.data, ...others.map(({ text }) => text)]).toEqual(
      replies.map(() => 'slow'),
    );
    expect((await busy.closed).code).toBe(1012);
    expect((await exited).code).toBe(0);
    expect(server.count('close')).toBe(replies.length + 1);

    const { trajectories } = (
      await (await serveLab({ ...env, OPENENV_WORKERS: '0' }, server)).get('/trajectories')
    ).body;
    expect(trajectories.map(({ end_reason }) => end_reason)).toEqual(
      Array(replies.length + 1).fill(mode === 'simulation' ? 'abandoned' : 'closed'),
    );
  });

  it('cancels a step that would outlast the shutdown time, and never scores it', async () => {
    const server = await serveLab({ OPENENV_MODE: mode, OPENENV_SHUTDOWN_TIMEOUT_S: '2' }, { spawn: true });
    const socket = await server.socket();
    await socket.reset();
    const reply = socket.call('wait', { ms: 25_000, tag: 'endless' });
    await eventually(() => expect(server.count('waiting endless')).toBe(1));
    expect((await server.stop()).code).toBe(0);
    expect(await reply).toMatchObject(
      mode === 'simulation'
        ? { message: expect.stringMatching(/shut down/), shutting_down: true }
        : { observation: { error: { message: 'The call was cancelled.' } } },
    );
    expect([(await socket.closed).code, server.count('close')]).toEqual([1012, 1]);
  });
});

it("counts in /metrics, with no caller's text as a label, and logs with ids", async () => {
  const server = await serveLab();
  const socket = await server.socket();
  await socket.reset();
  for (const name of ['roll', 'roll', 'refuse', 'made-up"\n']) await socket.call(name);
  await socket.ask({ type: 'made-up' });
  await socket.step({ type: 'finish' });
  await server.get('/made-up');
  const { text } = await server.get('/metrics');
  for (const line of [
    'openenv_sessions 1',
    'openenv_steps_total{tool="roll"} 2',
    'openenv_steps_total{tool="(unknown)"} 1',
    'openenv_step_duration_seconds_count{tool="roll"} 2',
    'openenv_step_duration_seconds_bucket{le="+Inf",tool="roll"} 2',
    'openenv_step_errors_total{tool="refuse",error_type="execution_error"} 1',
    'openenv_episodes_total{end_reason="finished"} 1',
    'openenv_episode_reward_sum 1.5',
    'openenv_refusals_total{reason="unknown_type"} 1',
  ]) {
    expect(text.split('\n')).toContain(line);
  }
  expect(text).toMatch(/^openenv_event_loop_delay_seconds\{quantile="0.99"\} \d/m);
  expect(text).not.toMatch(/made-up|^(?!openenv_|#|$)/m);

  await server.rpc('tools/call', { name: 'crash' }, { headers: { 'x-request-id': 'from-proxy' } });
  await eventually(() =>
    expect(server.logs()).toMatchObject([
      { level: 'error', request_id: 'from-proxy', session_id: expect.any(String) },
    ]),
  );
});
