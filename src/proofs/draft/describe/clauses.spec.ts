import { createRng } from '../../../authoring/rng.js';
import { isTelling } from '../fields.js';
import { toolOf } from '../parameters.js';
import { clauseOf } from './clauses.js';

const TEXT = { type: 'string' };
const TEXTS = { type: 'array', items: TEXT };

/** `given` has each argument's schema, and its value or its row's entity and phrase. */
function clauseFor(description, given, how = {}) {
  const properties = Object.fromEntries(Object.entries(given).map(([name, [schema]]) => [name, schema]));
  const tool = toolOf('tool', description, { properties, required: Object.keys(given) });
  const keys = new Map(
    tool.parameters.map((each) => [each, given[each.name][1].entity]).filter(([, of]) => of),
  );
  const said = new Map(tool.parameters.map((each) => [each, given[each.name][1]]));
  return clauseOf(
    { tool, parameters: tool.parameters, keys, effect: 'insert', target: tool.parameters[0], ...how },
    said,
    createRng(1),
  );
}

const PAGE = [TEXT, { entity: 'page', phrase: 'the page titled "Plan"' }];

it.each([
  [
    'Add labels to a page.',
    { pageId: PAGE, names: [TEXTS, { value: 'draft' }] },
    'add the label "draft" to the page titled "Plan"',
  ],
  [
    'Remove tags from a page.',
    { pageId: PAGE, tags: [TEXTS, { value: "$' old" }] },
    `remove the tag "$' old" from the page titled "Plan"`,
  ],
  [
    'Add members to a group.',
    {
      groupId: [TEXT, { entity: 'group', phrase: 'the group named "Sales"' }],
      userIds: [TEXTS, { entity: 'member', phrase: 'the member named "Ann"' }],
    },
    'add the member named "Ann" to the group named "Sales"',
  ],
  [
    'Invite people by mail.',
    { emails: [TEXTS, { value: 'a@example.com' }] },
    'invite people by mail with the email a@example.com',
  ],
])('"%s" is said with its one item in place of the plural', (description, given, clause) => {
  expect(clauseFor(description, given)).toBe(clause);
});

it('a row takes the place that its argument names, where that is no role', () => {
  const given = { userGroupId: [TEXT, { entity: 'group', phrase: 'the group named "Sales"' }], pageId: PAGE };
  expect(clauseFor('Share a page with a UserGroup.', given)).toBe(
    'share the page titled "Plan" with the group named "Sales"',
  );
  expect(clauseFor('Give a page a UserGroup.', given)).toMatch(/"Sales" as its user group$/);
});

it('"an item" is said as what it is, and a row is made for a person', () => {
  const author = [TEXT, { entity: 'author', phrase: 'the author named "Ann"' }];
  expect([
    clauseFor('Delete an Item', { id: PAGE }, { effect: 'delete' }),
    clauseFor('Create an Item', { author }, { created: { entity: 'page' } }),
  ]).toEqual(['delete the page titled "Plan"', 'create a page for the author named "Ann"']);
});

it('no row is named by its key in an ordering, though it may be by a job', () => {
  expect([isTelling('position', 'a10VZ'), isTelling('position', 'Cook')]).toEqual([false, true]);
});
