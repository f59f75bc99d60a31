import type { Rng } from '../../../authoring/rng.js';
import { toJson } from '../../../protocol/json.js';
import { depthOf, statedIn, type Group } from '../describe/selection.js';
import { phraseOf, pluralPhraseOf } from '../describe/phrases.js';
import { folded, isAdjective, isInternal, isSayable } from '../fields.js';
import { Found } from '../steps.js';
import { isPerson, isPlural, many, spoken } from '../words.js';
import type { Proposal } from './proposal.js';
import type { Writing } from './writing.js';

/** The share of questions that ask for a count. */
const COUNTS = 0.3;
/** Past this, counting is a chore and no lookup. */
const MAX_COUNT = 30;

/** Proposes questions whose answer one caller's reads show. */
export class Questions {
  private readonly countable: Group[];

  constructor(
    private readonly writing: Writing,
    private readonly rng: Rng,
  ) {
    const { groups } = writing.knowledge.descriptions;
    // Nobody asks how many rows have a value that names one.
    const isWorthCounting = ({ members, conditions }: Group) =>
      members[0]?.isInList &&
      members.length <= MAX_COUNT &&
      (members.length > 1 || conditions.every(({ field, value }) => isAdjective(field, value)));
    this.countable = groups.filter((each) => depthOf(each) <= 1 && isWorthCounting(each));
  }

  propose(): Proposal | undefined {
    return this.rng.float() < COUNTS ? this.count() : this.value();
  }

  private value(): Proposal | undefined {
    const { rng, writing } = this;
    const { descriptions } = writing.knowledge;
    const description =
      writing.entities.length > 0
        ? writing.anyOf(rng.pick(writing.entities), { takesDetours: true })
        : undefined;
    if (!description) return undefined;
    const stated = statedIn(description);
    const { sighting, step } = description;
    const shown = [...(sighting && step ? [{ sighting, step }] : []), ...descriptions.detailsOf(description)];
    // Whoever asks for the author wants no number.
    const refers = (name: string) =>
      descriptions.catalog.referredBy(name) !== undefined || isPerson(spoken(name));
    const isAskable = ([name, value]: [string, unknown]) =>
      (isSayable(value) || (typeof value === 'number' && !refers(name))) &&
      !isInternal(name, value) &&
      !stated.some((each) => folded(each).includes(folded(value)));
    const answers = new Map<string, Found>();
    // Each field from the first read that shows it, as an agent would take it.
    for (const { sighting, step } of shown.toReversed())
      for (const [name, value] of Object.entries(sighting.fields).filter(isAskable))
        if (name !== sighting.keyName) answers.set(name, new Found(step, [...sighting.path, name], value));
    if (answers.size === 0) return undefined;
    const [name, value] = rng.pick([...answers]);
    const field = spoken(name);
    const phrase = phraseOf(description, rng);
    const request =
      typeof value.value === 'number' && isPlural(field)
        ? `What is the number of ${field} of ${phrase}?`
        : rng.pick([
            `What is the ${field} of ${phrase}?`,
            `Tell me the ${field} of ${phrase}.`,
            `Could you look up the ${field} of ${phrase}?`,
            `I need to know the ${field} of ${phrase}.`,
          ]);
    const subject = toJson([description.entity, description.row.key, name]);
    return { request, steps: [{ tool: 'answer', args: { value } }], stated, subject };
  }

  private count(): Proposal | undefined {
    const { rng } = this;
    if (this.countable.length === 0) return undefined;
    const group = rng.pick(this.countable);
    const { entity, relation, filters, conditions, of, members, steps } = group;
    const rows = pluralPhraseOf(group, rng);
    // A list has only the rows that its caller may see.
    const ofAll = [`How many ${rows} can you see in all?`, `Please count all the ${rows} that you can see.`];
    const ofSome = [
      `How many ${rows} are there?`,
      `What is the number of ${rows}?`,
      `Please count the ${rows}. How many are there?`,
    ];
    const isPlain = filters.length + conditions.length === 0;
    const request =
      of && isPlain
        ? `How many ${many(relation || entity)} does ${phraseOf(of, rng)} have?`
        : rng.pick(isPlain ? ofAll : ofSome);
    const answer = { tool: 'answer', args: { value: members.length }, after: steps.slice(-1) };
    return {
      request,
      steps: [answer],
      stated: statedIn(group),
      subject: toJson([entity, statedIn(group), of?.row.key]),
    };
  }
}
