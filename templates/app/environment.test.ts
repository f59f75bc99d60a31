import assert from 'node:assert/strict';
import { test } from 'node:test';
import { testEnvironment } from 'openenv-nest/testing';
import Application from './environment.js';

test('the application starts, and doing nothing earns 0', async (t) => {
  const env = await testEnvironment(Application);
  t.after(() => env.close());

  await env.reset({ split: 'train', index: 0 });
  assert.equal((await env.finish()).reward, 0);
});
