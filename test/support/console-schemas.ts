import fc from 'fast-check';

// A kind of input has its zod source, the label by which a union offers it, its values, and how a person enters one.

const typed = (ui, path, value) => ui.input(path).pressSequentially(String(value));
const pasted = (ui, path, value) => ui.input(path).fill(value);
const awkward = fc.constantFrom('', ' ', '02134', '-0.5', 'null', 'true', '"a"', ' two\nlines ', 'τ😀\\');
const texts = fc.oneof(awkward, fc.string({ maxLength: 6 }));
const moments = fc.date({ min: new Date(0), max: new Date('2100-01-01'), noInvalidDate: true });
const CHOICES = [1, '1', true, ''];

const LEAVES = [
  { zod: 'z.string()', label: 'text', values: texts, enter: pasted },
  {
    zod: 'z.number()',
    label: 'number',
    values: fc.oneof(
      fc.constantFrom(-0.5, 0, 0.05, 10.01, 1e21, -1e-7),
      fc.double({ noNaN: true, min: -1e9, max: 1e9 }).map((value) => value + 0),
    ),
    enter: typed,
  },
  {
    zod: 'z.bigint()',
    label: 'number',
    values: fc.bigInt(2n ** 60n, 2n ** 70n).map((value) => value * 10n + 1n),
    enter: typed,
  },
  {
    zod: 'z.boolean()',
    label: 'true or false',
    values: fc.boolean(),
    enter: (ui, path, value) => ui.input(path).setChecked(value),
  },
  {
    zod: `z.literal(${JSON.stringify(CHOICES)})`,
    label: 'choice',
    values: fc.constantFrom(...CHOICES),
    enter: (ui, path, value) => ui.input(path).selectOption({ label: JSON.stringify(value) }),
  },
  {
    zod: 'z.iso.datetime({ offset: true })',
    label: 'time',
    values: moments.map((date) => date.toISOString().replace('Z', '+05:30')),
    enter: pasted,
  },
  {
    zod: 'z.iso.date()',
    label: 'date',
    values: moments.map((date) => date.toISOString().slice(0, 10)),
    enter: pasted,
  },
];
const ANY = {
  zod: 'z.unknown()',
  label: 'JSON',
  values: fc.constantFrom(null, '', 0, [1, { a: null }], { b: [] }),
  enter: (ui, path, value) => pasted(ui, path, JSON.stringify(value)),
};
const NULL = { zod: 'z.null()', label: 'null', values: fc.constant(null), enter: () => {} };

/** What is entered, beside the value that it must give. */
const entry = (kind) =>
  kind.entries ?? kind.values.map((value) => ({ value, enter: (ui, path) => kind.enter(ui, path, value) }));

const enterItems = (items, isAdded) => async (ui, path) => {
  for (const [at, item] of items.entries()) {
    if (isAdded) await ui.input(`${path}:add`).click();
    await item.enter(ui, `${path}[${at}]`);
  }
};

const list = (kind) => ({
  zod: `z.array(${kind.zod})`,
  label: 'list',
  entries: fc
    .array(entry(kind), { maxLength: 2 })
    .map((items) => ({ value: items.map(({ value }) => value), enter: enterItems(items, true) })),
});

const tuple = (kinds) => ({
  zod: `z.tuple([${kinds.map(({ zod }) => zod)}])`,
  label: 'list',
  entries: fc
    .tuple(...kinds.map(entry))
    .map((items) => ({ value: items.map(({ value }) => value), enter: enterItems(items, false) })),
});

const record = (kind) => ({
  zod: `z.record(z.string(), ${kind.zod})`,
  label: '{ … }',
  entries: fc
    .uniqueArray(fc.tuple(fc.constantFrom('', 'a.b', 'constructor', '0'), entry(kind)), {
      maxLength: 2,
      selector: ([key]) => key,
    })
    .map((pairs) => ({
      value: Object.fromEntries(pairs.map(([key, { value }]) => [key, value])),
      enter: async (ui, path) => {
        await enterItems(
          pairs.map(([, item]) => item),
          true,
        )(ui, path);
        for (const [at, [key]] of pairs.entries()) await ui.input(`${path}[${at}]:key`).fill(key);
      },
    })),
});

const chosen = (kind) =>
  entry(kind).map(({ value, enter }) => ({
    value,
    enter: async (ui, path) => (await ui.kind(path, kind.label), enter(ui, path)),
  }));

const union = (kinds, zod = `z.union([${kinds.map((each) => each.zod)}])`) => ({
  zod,
  entries: fc.oneof(...kinds.map(chosen)),
});

/** Left alone, entered, or entered and then unset. */
function optional(kind) {
  const set = kind.label ? chosen(kind) : entry(kind);
  const unset = set.map(({ enter }) => ({
    enter: async (ui, path) => (await enter(ui, path), ui.kind(path, 'not sent')),
  }));
  return {
    zod: `${kind.zod}.optional()`,
    entries: fc.oneof(set, set, unset, fc.constant({ enter: () => {} })),
  };
}

function object(kinds, tag) {
  const names = ['a', 'b', 'c'].slice(0, kinds.length);
  const fields = kinds.map(({ zod }, at) => `${names[at]}: ${zod}`);
  return {
    zod: `z.object({ ${tag ? `tag: z.literal('${tag}'), ` : ''}${fields} })`,
    label: tag ?? `{ ${names.join(', ')} }`,
    entries: fc.tuple(...kinds.map(entry)).map((members) => ({
      value: {
        ...(tag && { tag }),
        ...Object.fromEntries(
          members.flatMap(({ value }, at) => (value === undefined ? [] : [[names[at], value]])),
        ),
      },
      enter: async (ui, path) => {
        for (const [at, { enter }] of members.entries())
          await enter(ui, path ? `${path}.${names[at]}` : names[at]);
      },
    })),
  };
}

function tagged([one, other]) {
  const branches = [object(one, 'one'), object(other, 'other')];
  return union(branches, `z.discriminatedUnion('tag', [${branches.map(({ zod }) => zod)}])`);
}

function kindsAt(depth) {
  const leaf = fc.constantFrom(...LEAVES);
  if (depth === 0) return { any: fc.constantFrom(...LEAVES, ANY) };
  const inner = kindsAt(depth - 1).any;
  const members = fc.array(fc.oneof(inner, inner.map(optional)), { minLength: 1, maxLength: 2 });
  const single = fc.oneof(
    leaf,
    inner.map(list),
    inner.map(record),
    fc.tuple(inner, inner).map(tuple),
    members.map((kinds) => object(kinds)),
  );
  const variants = fc.tuple(members, members).map(tagged);
  const any = fc.oneof(
    { weight: 3, arbitrary: single },
    single.map((kind) => union([kind, NULL], `${kind.zod}.nullable()`)),
    fc
      .uniqueArray(single, { minLength: 2, maxLength: 2, selector: ({ label }) => label })
      .map((kinds) => union(kinds)),
    variants,
  );
  return { any, variants };
}

const { any, variants } = kindsAt(2);

/** A tool's input schema, with one way to fill it in. */
export const filledInputs = fc
  .oneof({ weight: 5, arbitrary: fc.tuple(any, any.map(optional)).map((kinds) => object(kinds)) }, variants)
  .chain(({ zod, entries }) => entries.map((filled) => ({ zod, ...filled })));
