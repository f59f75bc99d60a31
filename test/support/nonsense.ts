import fc from 'fast-check';

// Generators of requests that are right, nearly right, or not right at all.

const junk = fc.jsonValue({ maxDepth: 3, stringUnit: 'binary' });
const often = (good, bad = junk) => fc.oneof({ weight: 5, arbitrary: good }, { weight: 1, arbitrary: bad });
const oneOf = (...values) => often(fc.constantFrom(...values));
const some = (fields) => often(fc.record(fields), fc.oneof(junk, fc.record(fields, { requiredKeys: [] })));

const name = oneOf(
  'add',
  'roll',
  'give',
  'refuse',
  'crash',
  'sabotage',
  'work',
  'guarded',
  '__proto__',
  'constructor',
);
const args = often(
  fc.oneof(
    fc.constant({}),
    fc.record({ n: often(fc.nat(9)) }),
    fc.record({ value: junk }),
    fc.record({ how: oneOf('throw', 'nan', 'done') }),
  ),
);

export const action = fc.oneof(
  some({ tool_name: name, arguments: args }),
  some({ type: oneOf('list_tools', 'finish', 'call_tool'), metadata: often(fc.constant({})) }),
);
export const reset = fc.oneof(
  some({ seed: often(fc.nat()) }),
  fc.record(
    { fail: oneOf('throw'), start: junk, episode_id: junk, fork_from: junk, fork_step: junk, split: junk },
    { requiredKeys: [] },
  ),
);
export const rpc = some({
  jsonrpc: oneOf('2.0'),
  id: oneOf(1, 'a'),
  method: oneOf(
    'tools/call',
    'tools/call',
    'tools/list',
    'initialize',
    'ping',
    'resources/read',
    'prompts/get',
    'logging/setLevel',
    'notifications/cancelled',
    'openenv/session/create',
    'openenv/session/close',
  ),
  params: fc.oneof(
    some({ name, arguments: args }),
    some({ session_id: junk, uri: junk, level: junk, _meta: junk }),
  ),
});
export const frame = fc.oneof(
  some({ type: oneOf('reset'), data: reset }),
  some({ type: oneOf('step'), data: action }),
  some({ type: oneOf('step'), data: action }),
  some({ type: oneOf('state') }),
  some({ type: oneOf('mcp'), data: rpc }),
);

/** A value's JSON text, which is sometimes cut short or swapped for bytes. */
export const sent = (value) =>
  often(
    value.map((each) => JSON.stringify(each)),
    fc.oneof(
      fc.tuple(value, fc.nat(40)).map(([each, length]) => JSON.stringify(each).slice(0, length)),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    ),
  );
