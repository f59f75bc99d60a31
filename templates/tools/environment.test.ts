import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testEnvironment } from 'openenv-nest/testing';
import ShoppingList from './environment.js';

test('the right list earns 1, and a stray item 0', async (t) => {
  const env = await testEnvironment(ShoppingList);
  t.after(() => env.close());

  await env.reset({ split: 'train', index: 0 });
  await env.call('add_item', { item: 'milk' });
  assert.equal((await env.finish()).reward, 1);

  await env.reset({ split: 'train', index: 0 });
  await env.call('add_item', { item: 'milk' });
  await env.call('add_item', { item: 'cake' });
  assert.equal((await env.finish()).reward, 0);
});

test('production serves the same tools, with no reward', async (t) => {
  const env = await testEnvironment(ShoppingList, { mode: 'production' });
  t.after(() => env.close());

  const { observation, reward } = await env.call('add_item', { item: 'milk' });
  assert.deepEqual([observation.result?.data, reward], [['milk'], null]);
});
