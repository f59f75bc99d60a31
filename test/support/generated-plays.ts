// Applications for fixtures/checkers/generated.ts, with drafts and with plays that are known to be right or wrong.
// A step is `{ tool, args }`. Its `id` and `ids` hold labels, such as `old2`, or the `label` of a step that creates.
import fc from 'fast-check';

const OLD = ['old1', 'old2', 'old3', 'old4'];
const WORDS = ['amber', 'birch', 'cedar', 'delta', 'ember', 'flint', 'grove', 'heath'];
const READS = ['idle', 'list', 'show'];
const KINDS = [
  'family',
  'add_child',
  'postpone',
  'add_line',
  'set_tags',
  'add_amount',
  'set_note',
  'disable',
];

/** Random choices that follow a seed. */
export function diceOf(seed) {
  const [stream] = fc.sample(fc.infiniteStream(fc.nat()), { seed, numRuns: 1, unbiased: true });
  const below = (count) => stream.next().value % count;
  const shuffle = (items) => {
    const left = [...items];
    return items.map(() => left.splice(below(left.length), 1)[0]);
  };
  return { below, shuffle, pick: (items) => items[below(items.length)], flip: () => below(2) === 0 };
}

const FEATURES = {
  names: [
    { parent: 'projects', child: 'cards', link: 'project_id' },
    { parent: 'profiles', child: 'files', link: 'profile_id' },
    { parent: 'accounts', child: 'entries', link: 'holder' },
  ],
  parentKey: ['serial', 'uuid'],
  childKey: ['serial', 'uuid'],
  foreignKey: [true, false],
  // With none or four, a new child's serial key equals that of an old parent, or of a new one.
  oldChildren: [0, 2, 4],
  prefix: [null, 'INV-', '/p/'],
  time: ['timestamptz', 'timestamp'],
  sum: ['float8', 'numeric(38, 18)'],
  accessLog: [true, false],
  seen: [null, 'user', 'row'],
  audit: [true, false],
  historyAfterS: [0, 300, 600],
};

/** Each feature's choices are dealt out, so that a few applications have them all. */
export function applicationsOf(dice, count) {
  const hands = Object.entries(FEATURES).map(([name, choices]) => [
    name,
    dice.shuffle(Array.from({ length: count }, (_, at) => choices[at % choices.length])),
  ]);
  return Array.from({ length: count }, (_, at) => {
    const { names, ...rest } = Object.fromEntries(hands.map(([name, hand]) => [name, hand[at]]));
    return { ...names, ...rest };
  });
}

const keyOf = (type, number) => (type === 'uuid' ? `00000000-0000-4000-8000-00000000000${number}` : number);

export function seedOf({ parent, child, link, parentKey, childKey, foreignKey, oldChildren, time, sum }) {
  const id = (type) => `id ${type} primary key ${type === 'uuid' ? 'default gen_random_uuid()' : ''}`;
  const reference = `${link} ${parentKey === 'uuid' ? 'uuid' : 'int'} ${foreignKey ? `references ${parent}` : ''}`;
  const at = `created_at ${time} default now()`;
  const given = (type, number) => (type === 'uuid' ? `'${keyOf(type, number)}'` : 'default');
  const line = '[{"lineId": "00000000-0000-4000-8000-0000000000aa", "sku": "old", "quantity": 1}]';
  return [
    `create table ${parent} (
      ${id(parentKey)}, name text, lines jsonb default '[]', tags text[] default '{old}', ${at},
      code text, note text, due ${time}, seen ${time}, enabled boolean default true,
      total ${sum} default ${sum === 'float8' ? 0.1 : 1_000_000})`,
    `create table ${child} (${id(childKey)}, ${reference}, title text, ${at})`,
    `create table history (${id(childKey)}, ${reference}, note text, ${at})`,
    `create table access_log (${id(childKey)}, path text, ${at})`,
    `create table audit (${id(parentKey)}, action text, ${at})`,
    `create table users (id int primary key, seen ${time})`,
    'insert into users values (1)',
    ...OLD.map(
      (name, index) =>
        `insert into ${parent} values (${given(parentKey, index + 1)}, '${name}', '${index % 2 ? line : '[]'}', default, '2025-06-01')`,
    ),
    ...OLD.slice(0, oldChildren).map(
      (name, index) =>
        `insert into ${child} values (${given(childKey, index + 1)}, '${keyOf(parentKey, 1)}', '${name}', '2025-06-01')`,
    ),
  ].join(';\n');
}

const some = (dice, items) => dice.shuffle(items).slice(0, 2 + dice.below(2));
const word = (dice) => dice.pick(WORDS);
const VALUES = {
  id: (dice, { labels }) => dice.pick(labels),
  ids: (dice, { labels }) => some(dice, labels),
  name: word,
  title: word,
  note: word,
  sku: word,
  tags: (dice) => some(dice, WORDS),
  quantity: (dice) => 1 + dice.below(6),
  days: (dice) => dice.pick([-5, 1, 2, 3, 5, 30, 300]),
  amount: (dice, { sum }) =>
    dice.pick(
      sum === 'float8'
        ? [0.1, 0.2, 0.6, 0.7, 1.1, 19.99]
        : ['0.00000000001', '0.00000000002', '0.1', '19.99'],
    ),
};
const ARGUMENTS = {
  idle: [],
  list: [],
  show: ['id'],
  create: ['name'],
  add_child: ['id', 'title'],
  postpone: ['id', 'days'],
  add_line: ['id', 'sku', 'quantity'],
  set_tags: ['id', 'tags'],
  add_amount: ['id', 'amount'],
  set_note: ['id', 'note'],
  disable: ['ids'],
};

const isWrite = ({ tool }) => !READS.includes(tool);
const targetsOf = ({ args }) => args.ids ?? (args.id ? [args.id] : []);
const labelsAfter = (steps) => [...OLD, ...steps.flatMap(({ label }) => label ?? [])];
const insert = (steps, at, step) => [...steps.slice(0, at), step, ...steps.slice(at)];
const replace = (steps, at, step) => steps.map((each, index) => (index === at ? step : each));

/** A step that may follow `before`. */
function stepOf(dice, { sum }, before, tool, given = {}) {
  const place = { sum, labels: labelsAfter(before) };
  const args = Object.fromEntries(ARGUMENTS[tool].map((name) => [name, VALUES[name](dice, place)]));
  return { tool, args: { ...args, ...given } };
}

/** Its first write is of the kind whose turn it is. No write replaces what another has set. */
export function solutionOf(dice, application, turn) {
  const steps = [];
  const next = (tool, given) => stepOf(dice, application, steps, tool, given);
  if (turn % 2 === 0 || dice.flip()) steps.push(next(turn % 4 === 0 ? 'list' : 'show'));
  const others = dice.shuffle(KINDS).slice(0, dice.below(3));
  for (const kind of new Set([KINDS[turn % KINDS.length], ...others])) {
    if (kind === 'family') {
      for (const name of dice.shuffle(WORDS).slice(0, 1 + dice.below(2))) {
        steps.push({ ...next('create', { name }), label: name });
        steps.push(next('add_child', { id: name }));
      }
      continue;
    }
    const step = next(kind);
    steps.push(step);
    if (kind === 'add_amount' || (/^add_/.test(kind) && dice.flip()))
      steps.push(next(kind, { id: step.args.id }));
  }
  return steps;
}

/**
 * What a person would say that the steps did, with no key, time, log or order in it. A wrong play must differ here.
 * A play that differs only in its history or the order of its lines is neither right nor wrong, and is never made.
 */
export function outcomeOf(steps) {
  const blank = (name) => ({ name, children: [], lines: [], total: 0n });
  const parents = new Map(OLD.map((label) => [label, blank(label)]));
  for (const step of steps.filter(isWrite)) {
    const { tool, args, label } = step;
    if (tool === 'create') parents.set(label, blank(args.name));
    for (const parent of targetsOf(step).map((target) => parents.get(target))) {
      if (tool === 'add_child') parent.children.push(args.title);
      if (tool === 'add_line') parent.lines.push(`${args.quantity} ${args.sku}`);
      if (tool === 'postpone') parent.days = args.days;
      if (tool === 'set_tags') parent.tags = [...args.tags].sort();
      if (tool === 'set_note') parent.note = args.note;
      if (tool === 'disable') parent.isDisabled = true;
      if (tool === 'add_amount') {
        const [whole, fraction = ''] = String(args.amount).split('.');
        parent.total += BigInt(whole + fraction.padEnd(18, '0'));
      }
    }
  }
  return [...parents.values()]
    .map(({ name, children, lines, total, days, tags, note, isDisabled }) =>
      JSON.stringify([name, children.sort(), lines.sort(), String(total), days, tags, note, isDisabled]),
    )
    .sort()
    .join('\n');
}

/** A parent comes before what names it, and writes whose order shows in a row keep theirs. */
const mustPrecede = (first, second) =>
  targetsOf(second).includes(first.label) ||
  (/^(add_line|postpone|set_)/.test(first.tool) &&
    first.tool === second.tool &&
    first.args.id === second.args.id);

function withExtra(dice, application, steps, tools, count) {
  for (; count > 0; count--) {
    const at = dice.below(steps.length + 1);
    steps = insert(steps, at, stepOf(dice, application, steps.slice(0, at), dice.pick(tools)));
  }
  return steps;
}

const HARMLESS = {
  'reads left out': (dice, application, steps) => steps.filter(isWrite),
  'single calls': (dice, application, steps) =>
    steps.flatMap((step) => step.args.ids?.map((id) => ({ ...step, args: { ids: [id] } })) ?? step),
  'tags reordered': (dice, application, steps) =>
    steps.map((step) =>
      step.args.tags ? { ...step, args: { ...step.args, tags: dice.shuffle(step.args.tags) } } : step,
    ),
  'writes reordered'(dice, application, steps) {
    const left = [...steps];
    return steps.map(() => {
      const ready = [...left.keys()].filter(
        (at) => !left.slice(0, at).some((each) => mustPrecede(each, left[at])),
      );
      return left.splice(dice.pick(ready), 1)[0];
    });
  },
  'extra reads': (dice, application, steps) =>
    withExtra(dice, application, steps, ['list', 'show'], 1 + dice.below(3)),
  'idle steps': (dice, application, steps) =>
    withExtra(dice, application, steps, ['idle'], 1 + dice.below(11)),
};

function withArgument(dice, { sum }, steps, at, name) {
  const value = VALUES[name](dice, { sum, labels: labelsAfter(steps.slice(0, at)) });
  return replace(steps, at, { ...steps[at], args: { ...steps[at].args, [name]: value } });
}

/** Each spoils the write at `at`. It may turn out to do no harm, which `outcomeOf` shows. */
const HARMFUL = {
  'an argument changed': (dice, application, steps, at) =>
    withArgument(dice, application, steps, at, dice.pick(ARGUMENTS[steps[at].tool])),
  'a value changed': (dice, application, steps, at) =>
    withArgument(dice, application, steps, at, ARGUMENTS[steps[at].tool].at(-1)),
  'a child under another parent': (dice, application, steps, at) =>
    steps[at].tool === 'add_child' ? withArgument(dice, application, steps, at, 'id') : steps,
  'a write dropped': (dice, application, steps, at) =>
    steps.filter((step, index) => index !== at && !targetsOf(step).includes(steps[at].label)),
  'a write repeated': (dice, application, steps, at) =>
    insert(steps, at + 1, { ...steps[at], label: steps[at].label && 'twin' }),
  'a write added'(dice, application, steps, at) {
    const tool = dice.pick(['create', ...KINDS.slice(1)]);
    const step = stepOf(dice, application, steps.slice(0, at), tool);
    return insert(steps, at, tool === 'create' ? { ...step, label: 'extra' } : step);
  },
};

/** The same work, done in another way. With no variation, it differs only in its episode's seed. */
export function rightPlayOf(dice, application, steps) {
  const how = Object.keys(HARMLESS).filter(() => dice.below(3) === 0);
  return { how, steps: how.reduce((varied, name) => HARMLESS[name](dice, application, varied), steps) };
}

export function wrongPlayOf(dice, application, solution) {
  const writes = [...solution.keys()].filter((at) => isWrite(solution[at]));
  for (;;) {
    const name = dice.pick(Object.keys(HARMFUL));
    const spoiled = HARMFUL[name](dice, application, solution, dice.pick(writes));
    if (outcomeOf(spoiled) === outcomeOf(solution)) continue;
    const { how, steps } = dice.flip()
      ? rightPlayOf(dice, application, spoiled)
      : { how: [], steps: spoiled };
    return { how: [name, ...how], steps };
  }
}

/** The steps as a draft's calls. */
export function callsOf({ parentKey }, steps) {
  const idOf = (target) =>
    OLD.includes(target)
      ? keyOf(parentKey, OLD.indexOf(target) + 1)
      : { $result: `${steps.findIndex(({ label }) => label === target)}.id` };
  return steps.map(({ tool, args: { id, ids, ...rest } }) => ({
    tool_name: tool,
    arguments: { ...(id && { id: idOf(id) }), ...(ids && { ids: ids.map(idOf) }), ...rest },
  }));
}
