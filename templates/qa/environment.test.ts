import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testEnvironment } from 'openenv-nest/testing';
import Questions from './environment.js';

test('only the right answer earns 1', async (t) => {
  const env = await testEnvironment(Questions);
  t.after(() => env.close());

  for (const [text, reward] of [
    [' Paris.', 1],
    ['Paris or Lyon', 0],
  ] as const) {
    await env.reset({ task: { question: 'What is the capital of France?', answer: 'Paris' } });
    assert.equal((await env.call('answer', { text })).reward, reward);
  }
});

test('both splits load, and a question comes without its answer', async (t) => {
  const env = await testEnvironment(Questions);
  t.after(() => env.close());

  for (const split of ['train', 'test']) {
    const { observation } = await env.reset({ split, index: 0 });
    assert.ok('question' in observation && !('answer' in observation));
  }
});
