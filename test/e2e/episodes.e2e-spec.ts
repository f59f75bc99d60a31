import { serveLab } from '../support/lab.js';
import { serve } from '../support/server.js';
import { eventually } from '../support/wait.js';

describe('an episode in simulation', () => {
  let server;
  beforeAll(async () => {
    server = await serveLab({}, { spawn: true });
  });
  const started = async (options) => {
    const socket = await server.socket();
    await socket.reset(options);
    return socket;
  };

  it('asks for a reset after a dropped socket, and lists tools at any time', async () => {
    (await started()).ws.terminate();
    const socket = await server.socket();
    expect(await socket.call('roll')).toEqual({
      code: 'SESSION_ERROR',
      message: expect.stringContaining('reset'),
    });
    expect((await socket.step({ type: 'list_tools' })).observation.tools[0]).toMatchObject({
      name: 'add',
      input_schema: { type: 'object' },
    });
    expect(await socket.state()).toEqual({ episode_id: null, step_count: 0, episode: null });
  });

  it.each([1234, 0])('repeats from seed %d', async (seed) => {
    const socket = await server.socket();
    const play = async (seed) => [
      (await socket.reset({ seed })).observation.lucky,
      await socket.call('roll'),
      await socket.call('roll'),
    ];
    const first = await play(seed);
    expect(await play(seed)).toEqual(first);
    expect(await play(seed + 1)).not.toEqual(first);
  });

  it('reports a drawn seed, from which it repeats', async () => {
    const socket = await server.socket();
    const { seed, lucky } = (await socket.reset({ seed: null })).metadata;
    expect((await socket.reset({ seed })).observation.lucky).toBe(lucky);
  });

  it('gives each step its own reward and components, and adds them up in the state', async () => {
    const socket = await started();
    expect(await socket.call('add', { n: 1 })).toMatchObject({
      reward: 1.625,
      done: false,
      metadata: { reward_components: { index: 1 }, judged: 'running' },
    });
    await socket.call('add', { n: 1 });
    expect((await socket.state()).episode).toMatchObject({
      total_reward: 4.25,
      done: false,
      end_reason: null,
    });
  });

  it.each([
    ['terminated', (socket) => socket.call('sabotage', { how: 'done' }), 0.625],
    ['finished', (socket) => socket.step({ type: 'finish' }), -1],
    ['timeout', (socket) => socket.call('overstay'), -1],
  ])('is scored when it ends as %s, and then takes no step', async (end_reason, end, reward) => {
    const socket = await started();
    expect(await end(socket)).toMatchObject({ done: true, reward, metadata: { end_reason } });
    expect((await socket.call('roll')).message).toContain(`has ended (${end_reason})`);
    expect(await socket.state()).toMatchObject({
      step_count: 1,
      episode: { done: true, end_reason, total_reward: reward },
    });
  });

  it.each([
    ['max_steps', 'roll', {}],
    ['terminated', 'sabotage', { how: 'done' }],
  ])('ends as %s on its last allowed step', async (end_reason, name, args) => {
    const socket = await started();
    for (let i = 1; i < 50; i++) expect((await socket.call('roll')).done).toBe(false);
    expect(await socket.call(name, args)).toMatchObject({
      done: true,
      metadata: { end_reason, judged: 'max_steps' },
    });
  });

  it.each(['throw', 'nan'])('is an error, never a reward, when score does %s', async (how) => {
    const socket = await started();
    expect(await socket.call('sabotage', { how })).toEqual({
      code: 'EXECUTION_ERROR',
      message: expect.stringMatching(/^score failed/),
    });
    expect((await socket.state()).episode).toMatchObject({
      done: true,
      end_reason: 'error',
      total_reward: null,
    });
    await socket.reset();
    expect((await socket.call('roll')).reward).toBe(0.625);
  });

  it('keeps a late write out of the next episode, and shifts no reply', async () => {
    const socket = await started();
    const before = server.count('late write');
    expect((await socket.call('overstay')).observation.error.error_type).toBe('timeout');
    await socket.reset();
    await eventually(() => expect(server.count('late write')).toBeGreaterThan(before));
    expect((await socket.call('add', { n: 1 })).observation.result.data).toBe(1);
    expect(socket.unread).toEqual([]);
  });

  it('aborts the step in flight when its socket drops', async () => {
    const socket = await started();
    socket.send({ type: 'step', data: { tool_name: 'wait', arguments: { ms: 60_000, tag: 'dropped' } } });
    await eventually(() => expect(server.count('waiting dropped')).toBe(1));
    socket.ws.terminate();
    await eventually(() => expect(server.count('aborted dropped')).toBe(1));
  });

  it('survives a rejected promise that a tool left behind', async () => {
    const socket = await started();
    await socket.call('litter');
    await eventually(() => expect(server.output.stderr).toContain('nobody awaits this'));
    expect((await socket.call('add', { n: 2 })).observation.result.data).toBe(2);
  });

  it('closes each instance once, also where reset throws or hangs', async () => {
    const own = await serveLab({ OPENENV_STEP_TIMEOUT_S: 1 });
    const socket = await own.socket();
    await socket.reset();
    expect((await socket.reset({ fail: 'throw' })).message).toContain('reset broke');
    expect((await socket.reset({ fail: 'hang' })).message).toContain('deadline of 1 s');
    expect((await socket.call('roll')).code).toBe('SESSION_ERROR');
    await socket.reset();
    await own.post('/reset');
    await socket.close();
    expect([own.count('open'), own.count('close')]).toEqual([5, 4]);
    await own.stop();
    expect(own.count('close')).toBe(5);
  });
});

describe('an instance in production', () => {
  let server;
  beforeAll(async () => {
    server = await serveLab({ OPENENV_MODE: 'production' });
  });
  afterAll(() => expect([server.count('reset'), server.count('score')]).toEqual([0, 0]));

  it('starts on first use, with no reward and no step limit', async () => {
    const socket = await server.socket();
    for (let i = 1; i <= 60; i++) {
      expect(await socket.call('add', { n: 1 })).toMatchObject({
        observation: { result: { data: i } },
        reward: null,
        done: false,
      });
    }
  });

  it('is replaced by a reset, which observes nothing and refuses tasks and forks', async () => {
    const socket = await server.socket();
    await socket.call('add', { n: 5 });
    for (const options of [{ split: 'train' }, { task: {} }, { fork_from: 'x' }]) {
      expect((await socket.reset(options)).message).toContain('production has no tasks and no forks');
    }
    expect((await socket.step({ type: 'finish' })).code).toBe('VALIDATION_ERROR');
    expect((await socket.state()).total).toBe(5);
    expect(await socket.reset()).toEqual({ observation: { metadata: {} }, reward: null, done: false });
    expect((await socket.state()).total).toBe(0);
  });

  it('outlives a call that passes its deadline', async () => {
    const socket = await server.socket();
    expect(await socket.call('overstay')).toMatchObject({
      observation: { error: { error_type: 'timeout' } },
      done: false,
    });
    expect((await socket.call('live')).observation.result.data).toBe('live');
  });
});

describe('the built-ins', () => {
  it('echo needs no reset', async () => {
    const socket = await (await serve('echo')).socket();
    expect((await socket.call('echo_message', { message: 'hi' })).observation.result.data).toBe('hi');
    expect((await socket.call('echo_with_length', { message: 'a😀' })).observation.result.data).toEqual({
      message: 'a😀',
      length: 2,
    });
  });

  it('connect4 plays by the seed to a judged end, and refuses a full column', async () => {
    const socket = await (await serve('connect4')).socket();
    const refusals = [];
    const play = async (seed) => {
      let result = await socket.reset({ seed });
      while (!result.done) {
        const { legal_actions } = result.observation;
        if (legal_actions[0] !== 0) refusals.push((await socket.step({ column: 0 })).message);
        result = await socket.step({ column: legal_actions[0] });
      }
      return result;
    };
    const last = await play(1);
    expect(await play(1)).toEqual(last);
    expect(last.reward).toBe((await socket.state()).winner ?? 0);
    expect((await play(2)).observation.board).not.toEqual(last.observation.board);
    expect(new Set(refusals.map((text) => text.split('.')[0]))).toEqual(new Set(['Column 0 is full']));
  });
});
