import { testEnvironment } from 'openenv-nest/testing';
import Operations from '../../examples/learn/operations.js';

it('the learning example holds its test problems out, and no one word passes many', async () => {
  await using env = await testEnvironment(Operations);
  const questions = new Set();
  const passed = {};
  for (const [split, size] of Object.entries({ train: 400, validation: 100, test: 100 })) {
    for (let index = 0; index < size; index++)
      questions.add((await env.reset({ split, index })).observation.question);
  }
  for (const operation of ['add', 'subtract', 'multiply', 'divide']) {
    passed[operation] = 0;
    for (let index = 0; index < 100; index++) {
      await env.reset({ split: 'test', index });
      passed[operation] += (await env.call('answer', { operation })).reward;
    }
  }
  expect(questions.size).toBe(600);
  expect(passed).toEqual({ add: 24, subtract: 24, multiply: 26, divide: 26 });
});
