import { Test } from '@nestjs/testing';
import { z } from 'zod';
import { Environment, Tool } from '../../authoring/decorators.js';
import { Definition } from './definition.js';
import { EnvironmentModule } from '../scopes/environment.module.js';

async function compile(tools, options = {}, methods = {}) {
  class Subject {}
  Object.assign(Subject.prototype, methods);
  tools.forEach((tool, i) => Tool({ description: 'A tool.', ...tool })(Subject.prototype, `method${i}`, {}));
  Environment({ name: 'subject', ...options })(Subject);
  const module = await Test.createTestingModule({
    imports: [EnvironmentModule.for(Subject, 'simulation', {})],
  }).compile();
  return module.get(Definition);
}

const discovering = (...tools) => ({
  providers: [{ provide: 'found', useValue: { discoverTools: async () => tools } }],
  toolProviders: ['found'],
});

it.each([
  ...['reset', 'step', 'state', 'close'].map((name) => [[{ name }], `Tool "${name}" has a reserved name`]),
  [[{ name: 'a' }, { name: 'a' }], 'Tool "a" is declared twice'],
  [[{ name: 'a' }, { name: 'a', mode: 'production' }], 'Tool "a" is declared twice for production'],
  [[{ name: 'a', mode: 'prod' }], 'Tool "a" has the unknown mode "prod"'],
  [
    [
      { name: 'a', mode: 'simulation' },
      { name: 'a', mode: 'production', input: z.object({ n: z.int() }) },
    ],
    'Tool "a" has different input schemas',
  ],
  [[{ name: 'a b' }], 'Tool "a b" needs a name'],
  [[{ name: 'a', input: z.string() }], 'Tool "a" needs an object'],
  [[{ name: 'a', input: { n: z.int() } }], 'The input of tool "a" is not a usable schema'],
  [[{ name: 'a', input: z.object({ when: z.symbol() }) }], 'The input of tool "a" is not a usable schema'],
  [[{ name: 'a', timeoutS: 0 }], 'Tool "a" needs a timeoutS'],
  [[], 'has no tool to serve'],
])('refuses tools %#, naming the fault', async (tools, message) => {
  await expect(compile(tools)).rejects.toThrow(message);
});

it.each([
  [{ name: 'a/b' }, {}, 'needs a name'],
  [{ maxSteps: 0 }, {}, 'maxSteps'],
  [{}, { step() {} }, 'no action schema'],
  [{}, { snapshot() {} }, 'both snapshot and restore'],
  [discovering({ name: 'a', description: '' }), {}, 'Tool "a" is declared twice'],
])('refuses class %#, naming the fault', async (options, methods, message) => {
  await expect(compile([{ name: 'a' }], options, methods)).rejects.toThrow(message);
});

it('validates a discovered tool by its JSON Schema', async () => {
  const inputSchema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
  const { input } = (
    await compile([], discovering({ name: 'found', description: '', inputSchema }))
  ).tools.get('found');
  expect(input.check({ n: 1 })).toEqual({ value: { n: 1 } });
  expect(input.check({ m: 1 }).issues.map(({ type, loc }) => [type, loc])).toEqual([
    ['missing', ['n']],
    ['extra_forbidden', ['m']],
  ]);
});
