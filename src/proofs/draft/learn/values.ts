import { generateSync } from 'json-schema-faker';
import type { Rng } from '../../../authoring/rng.js';
import { folded, isLabel, isScalar, isSayable, type Scalar } from '../fields.js';
import { choicesOf, type Parameter } from '../parameters.js';
import { spoken } from '../words.js';
import type { Catalog } from './catalog.js';
import { anyText, textFor } from './vocabulary.js';

/** A field with no more values than this, each in several rows, is a category. */
const MAX_CATEGORIES = 8;
const ATTEMPTS = 8;

/** Makes up a value that a write could set, from the schema and from the look of the seed's data. */
export class Values {
  private readonly known = new Map<string, { distinct: Scalar[]; taken: Set<string>; isCategory: boolean }>();

  constructor(private readonly catalog: Catalog) {}

  /** It is none of `present`, since a write that changes nothing asks for nothing. */
  for(parameter: Parameter, entity: string, rng: Rng, present: unknown[] = []): Scalar | undefined {
    const avoided = new Set(present.map(folded));
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const value = this.propose(parameter, entity, rng, attempt);
      if (isScalar(value) && !avoided.has(folded(value))) return value;
    }
    return undefined;
  }

  private propose(parameter: Parameter, entity: string, rng: Rng, attempt: number): unknown {
    const { type, name, schema } = parameter;
    const choices = choicesOf(parameter);
    if (choices) return rng.pick(choices);
    if (type === 'boolean') return rng.pick([true, false]);
    const { distinct, taken, isCategory } = this.seen(name, entity);
    if (type === 'integer' || type === 'number') return numberFor(parameter, distinct, rng);
    if (type !== 'string') return undefined;
    const format = typeof schema.format === 'string' ? ` ${spoken(schema.format)}` : '';
    const usual = textFor(`${entity} ${spoken(name)}${format}`.trim(), rng);
    const texts = distinct.filter(isSayable);
    if (isCategory && texts.length > 1 && !usual) return rng.pick(texts);
    const ways = [
      () => usual,
      () => texts.length > 0 && withOtherDigits(rng.pick(texts), rng),
      () => [schema.example, ...((schema.examples as unknown[] | undefined) ?? [])].find(isSayable),
      () => texts.length > 1 && rng.pick(texts),
      () => anyText(rng),
      () => attempt > 0 && generateSync({ ...schema, type }, { seed: rng.int(1, 2 ** 30) }),
    ];
    const isFree = (text: string) => !isLabel(name) || !taken.has(folded(text));
    for (const way of ways) {
      const text: unknown = way();
      if (typeof text === 'string' && text && !/["\n]/.test(text) && isFree(text) && fits(text, parameter))
        return text;
    }
    return undefined;
  }

  private seen(name: string, entity: string) {
    const key = `${entity}.${name}`;
    const samples = () => this.catalog.samplesOf(name, entity).filter(isScalar);
    if (!this.known.has(key)) {
      const distinct = [...new Set(samples())];
      const isCategory = distinct.length <= Math.min(MAX_CATEGORIES, samples().length / 2);
      this.known.set(key, { distinct, taken: new Set(distinct.map(folded)), isCategory });
    }
    return this.known.get(key) as { distinct: Scalar[]; taken: Set<string>; isCategory: boolean };
  }
}

/** Near one that the seed has, and as round. */
function numberFor({ schema }: Parameter, samples: Scalar[], rng: Rng): number | undefined {
  const numbers = samples.filter((each) => typeof each === 'number');
  const near = numbers.length > 0 ? Math.abs(rng.pick(numbers)) : 0;
  const unit = Number(schema.multipleOf ?? [100, 10].find((each) => near > each && near % each === 0) ?? 1);
  const bound = (name: string, outward: number) =>
    Number(schema[name] ?? Number(schema[`exclusiveM${name.slice(1)}`] ?? outward * Infinity) - outward);
  const least = Math.ceil(
    Math.max(bound('minimum', -1), Math.min(near / 2 || 1, bound('maximum', 1) / 2)) / unit,
  );
  const most = Math.floor(Math.min(bound('maximum', 1), Math.max(near * 1.5, least * unit + 9)) / unit);
  return least <= most && Number.isSafeInteger(most) ? rng.int(least, most) * unit : undefined;
}

/** Such as another SKU. */
function withOtherDigits(sample: string, rng: Rng): string | undefined {
  // A single digit leaves too few others.
  const digitsFor = ({ length }: string) =>
    Array.from({ length: Math.max(2, length) }, () => rng.int(1, 9)).join('');
  return /\d/.test(sample) ? sample.replace(/\d+/g, digitsFor) : undefined;
}

function fits(
  text: string,
  { schema: { minLength = 0, maxLength = Infinity, pattern } }: Parameter,
): boolean {
  const isInPattern = typeof pattern !== 'string' || new RegExp(pattern).test(text);
  return text.length >= Number(minLength) && text.length <= Number(maxLength) && isInPattern;
}
