import { join } from 'node:path';
import { fails, hangs, mockModel, says, sends } from '../support/mock-model.js';
import { serve } from '../support/server.js';
import { folderOf, smallShop } from '../support/small-shop.js';

describe('retail with a model', () => {
  let model, server, socket;
  beforeAll(async () => {
    model = await mockModel();
    const folder = folderOf({ ...smallShop(), key: 'model-key\r\n' });
    server = await serve('retail', {
      OPENENV_STEP_TIMEOUT_S: '3',
      RETAIL_DATA_DIR: folder,
      RETAIL_MODEL_URL: model.url,
      RETAIL_MODEL: 'mock',
      RETAIL_MODEL_API_KEY_FILE: join(folder, 'key'),
    });
    socket = await server.socket();
  });
  const start = (...answers) => {
    model.willAnswer(says('Hi, I need help.'), ...answers);
    return socket.reset({ split: 'test' });
  };
  const say = (text) => socket.call('message_customer', { text });

  it('has it play the customer from the scenario alone, until it hangs up and the judge decides', async () => {
    const started = await start(says('Ada Eze.'), says('Thanks! ###STOP###'), says('Polite.\nSCORE: 1'));
    expect(started.observation.customer_message).toBe('Hi, I need help.');
    expect(await say('Your name?')).toMatchObject({
      observation: { result: { data: 'Ada Eze.' } },
      done: false,
    });
    expect(await say('All done.')).toMatchObject({
      observation: { result: { data: 'Thanks!' } },
      reward: 1,
      done: true,
      metadata: { reward_components: { store: 1, communicate_info: 1, nl_assertions: 1 } },
    });
    const [, , customer, judge] = model.requests;
    expect(customer).toMatchObject({ model: 'mock', headers: { authorization: 'Bearer model-key' } });
    expect(customer.messages[0].content).toContain('You are Ada Eze.\nYou want help.');
    expect(customer.messages.slice(2)).toEqual([
      { role: 'assistant', content: 'Hi, I need help.' },
      { role: 'user', content: 'Your name?' },
      { role: 'assistant', content: 'Ada Eze.' },
      { role: 'user', content: 'All done.' },
    ]);
    expect(JSON.stringify(customer)).not.toContain('polite');
    expect(judge.messages[1].content).toMatch(/The agent is polite.*All done/s);
  });

  it('replays and forks an episode without asking the model again', async () => {
    const id = (await start(says('Ada Eze.'), says('Thanks! ###STOP###'), says('SCORE: 1'))).metadata
      .trajectory_id;
    await say('Your name?');
    await say('All done.');
    model.willAnswer(says('Another answer.'));
    expect((await server.post(`/trajectories/${id}/replay`)).body).toMatchObject({
      matches: true,
      replayed_reward: 1,
    });
    await socket.reset({ fork_from: id, fork_step: 1 });
    expect(model.requests).toEqual([]);
    expect((await say('Sorry?')).observation.result.data).toBe('Another answer.');
    expect(model.requests[0].messages.at(-2).content).toBe('Ada Eze.');
  });

  it('gives 0 where an assertion fails, and asks no judge where the store is wrong', async () => {
    await start(says('SCORE: 0'));
    expect(await socket.call('end_conversation')).toMatchObject({
      reward: 0,
      metadata: { reward_components: { store: 1, nl_assertions: 0 } },
    });
    await start();
    await socket.call('cancel_pending_order', { order_id: '#card', reason: 'no longer needed' });
    expect((await socket.call('end_conversation')).reward).toBe(0);
    expect(model.requests).toHaveLength(1);
  });

  it.each([
    ['fails', fails(500), '500'],
    ['gives no score', says('Looks fine to me.'), 'Looks fine'],
    ['never answers', hangs, 'score failed'],
  ])('ends in an error, with no reward, where the judge %s', async (_, answer, cause) => {
    await start(answer);
    expect(await socket.call('end_conversation')).toEqual({
      code: 'EXECUTION_ERROR',
      message: expect.stringContaining(cause),
    });
    expect((await socket.state()).episode.end_reason).toBe('error');
  });

  it.each([
    ['429', [fails(429), fails(429), fails(429)]],
    ['garbage', [sends('text/html', '<p>mock trouble</p>')]],
  ])('lets the agent repeat a message that met %s', async (_, failures) => {
    await start(...failures, says('Yes.'));
    const failed = await say('Lost?');
    expect(failed).toMatchObject({ observation: { error: { error_type: 'transport_error' } }, done: false });
    expect(JSON.stringify(failed)).not.toContain('mock trouble');
    expect((await say('Again?')).observation.result.data).toBe('Yes.');
    expect(JSON.stringify(model.requests.at(-1))).not.toContain('Lost?');
  });

  it('gives no score where the episode ends with the customer out of reach', async () => {
    await start(fails(500));
    await say('Lost?');
    expect((await socket.call('end_conversation')).message).toMatch(/could not be reached.*500/);
    expect((await socket.state()).episode.total_reward).toBeNull();
  });

  it('fails the reset where the customer gives no opening', async () => {
    model.willAnswer(fails(401));
    expect((await socket.reset()).message).toContain('401');
  });
});
