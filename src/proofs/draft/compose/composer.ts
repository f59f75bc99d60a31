import type { Rng } from '../../../authoring/rng.js';
import { toJson } from '../../../protocol/json.js';
import { namesItsRow, requestOf } from '../describe/clauses.js';
import { depthOf, foundKey, statedIn, type Description, type Group } from '../describe/selection.js';
import { deedIn, phraseOfAll } from '../describe/phrases.js';
import { isLabel } from '../fields.js';
import type { Knowledge } from '../learn/knowledge.js';
import type { Write } from '../learn/write.js';
import type { Parameter } from '../parameters.js';
import { Found, literalArgumentsOf, type Step } from '../steps.js';
import { one, wordsOf } from '../words.js';
import type { Kind, Proposal } from './proposal.js';
import { Questions } from './questions.js';
import { Writing, type Target, type Written } from './writing.js';

const MAX_BULK_ROWS = 6;

/** A row that a second sentence can refer back to. `anchor` is the entity of the row that its phrase calls "that". */
type Mention = Omit<Target, 'parameter'> & { entity: string; anchor?: string };

/** Proposes one caller's tasks. Each method gives undefined where its random choices lead nowhere. */
export class Composer implements Record<Kind, () => Proposal | undefined> {
  private readonly writing: Writing;
  private readonly questions: Questions;
  private readonly bulkGroups: Group[];
  /** For each description, those that go through it. */
  private readonly related = new Map<Description, Description[]>();

  /** `forbidden` are the writes of other callers that this one has been refused. */
  constructor(
    readonly knowledge: Knowledge,
    private readonly forbidden: Write[],
    private readonly hasFinalAnswer: boolean,
    private readonly rng: Rng,
  ) {
    const { groups, all } = knowledge.descriptions;
    this.writing = new Writing(knowledge, rng);
    this.questions = new Questions(this.writing, rng);
    this.bulkGroups = groups.filter((group) => {
      const { members, filters, conditions, of } = group;
      const hasCondition = of !== undefined || filters.length + conditions.length > 0;
      return hasCondition && depthOf(group) <= 1 && members.length > 1 && members.length <= MAX_BULK_ROWS;
    });
    for (const each of all)
      if (each.of && each.relation && !each.isDetour)
        this.related.set(each.of, [...(this.related.get(each.of) ?? []), each]);
  }

  change(): Proposal | undefined {
    const write = this.pick(this.knowledge.writes);
    return write && this.proposal([this.single(write)?.written]);
  }

  /** A second write, to the row that the first has made or changed, or to one that this row refers to. */
  chain(): Proposal | undefined {
    const { writes } = this.knowledge;
    const write = this.pick(writes.filter((each) => !removes(each)));
    const first = write && this.single(write);
    if (!write || !first?.written) return undefined;
    const { description, written } = first;
    const mentions = [
      ...newRowOf(write, written),
      ...(description ? this.mentionsAround(description, write) : []),
    ];
    const seconds = mentions.flatMap((mention) =>
      writes.flatMap((second) =>
        [...second.keys.keys()]
          .filter((parameter) => mayFollow(write, second, parameter, mention))
          .map((parameter) => ({ second, target: { ...mention, parameter } })),
      ),
    );
    const chosen = this.pick(seconds);
    const second = chosen && this.writing.write(chosen.second, chosen.target);
    // A new row that refers to an old one of its kind must not also become that one's parent.
    const isCircle = second?.rows.some(
      (row) => row.entity === write.created?.entity && written.rows.includes(row),
    );
    return isCircle ? undefined : this.proposal([written, second]);
  }

  bulk(): Proposal | undefined {
    const group = this.pick(this.bulkGroups);
    const write =
      group && this.pick(this.knowledge.writes.filter((each) => suitsSeveral(each, group.entity)));
    if (!group || !write?.target) return undefined;
    const { members, steps } = group;
    const keys = members.map((member) => foundKey(steps[member.page] as Step, member));
    const phrase = phraseOfAll(group, this.rng);
    const rows = members.map(({ row }) => row);
    const written = this.writing.write(write, {
      parameter: write.target,
      phrase,
      stated: statedIn(group),
      keys,
      rows,
    });
    // Only the last page shows that there are no more.
    for (const step of written?.steps ?? []) step.after = steps.slice(-1);
    return this.proposal([written]);
  }

  question(): Proposal | undefined {
    return this.hasFinalAnswer ? this.questions.propose() : undefined;
  }

  refusal(): Proposal | undefined {
    const write = this.hasFinalAnswer ? this.pick(this.forbidden) : undefined;
    const proposal = write && this.proposal([this.single(write)?.written]);
    if (!proposal) return undefined;
    const decline = { tool: 'decline', args: { reason: 'I am not allowed to do this.' } };
    return { ...proposal, steps: [...proposal.steps.map((step) => ({ ...step, fails: true })), decline] };
  }

  /** The first write's row and those next to it, as far as "that ticket" can mean only one. */
  private mentionsAround(description: Description, write: Write): Mention[] {
    const named = [...write.keys.values(), write.created?.entity];
    const timesNamed = (entity: string) => named.filter((each) => each === entity).length;
    const thatOne = ({ relation, entity }: Description) =>
      `that ${one((!deedIn(relation) && relation) || entity)}`;
    const mention = (each: Description, phrase: string, anchor = each.entity) => ({
      entity: each.entity,
      anchor,
      phrase,
      stated: [],
      keys: [each.key],
      rows: [each.row],
    });
    const { of } = description;
    const outer = of && timesNamed(of.entity) === 0 ? [mention(of, thatOne(of))] : [];
    if (timesNamed(description.entity) > 1) return outer;
    // Not one that the first write may have replaced.
    const inner = (this.related.get(description) ?? []).filter(
      (each) => each.conditions.length === 0 && !deedIn(each.relation) && timesNamed(each.entity) === 0,
    );
    return [
      mention(description, thatOne(description)),
      ...inner.map((each) =>
        mention(each, `the ${each.relation} of ${thatOne(description)}`, description.entity),
      ),
      ...outer,
    ];
  }

  private single(write: Write): { written?: Written; description?: Description } | undefined {
    if (!write.target) return { written: this.writing.write(write) };
    const description = this.writing.anyOf(write.keys.get(write.target) as string);
    return (
      description && {
        description,
        written: this.writing.write(write, this.writing.targetOf(write.target, description)),
      }
    );
  }

  private proposal(parts: (Written | undefined)[]): Proposal | undefined {
    if (!parts.every((each) => each !== undefined)) return undefined;
    const steps = parts.flatMap((each) => each.steps);
    return {
      request: requestOf(
        parts.map(({ clause }) => clause),
        this.hasFinalAnswer,
        this.rng,
      ),
      steps,
      stated: parts.flatMap(({ stated }) => stated),
      subject: toJson(steps.map((step) => [step.tool, literalArgumentsOf(step)])),
    };
  }

  private pick<T>(items: T[]): T | undefined {
    return items.length > 0 ? this.rng.pick(items) : undefined;
  }
}

function newRowOf({ created }: Write, { steps: [step] }: Written): Mention[] {
  if (!created || !step) return [];
  const { entity, path } = created;
  return [{ entity, phrase: `the new ${one(entity)}`, stated: [], keys: [new Found(step, path)], rows: [] }];
}

/** An application often only marks a row as deleted. */
function removes({ effect, tool }: Write): boolean {
  return (
    effect === 'delete' ||
    wordsOf(tool.name).some((word) => /^(delete|remove|trash|archive|destroy)$/.test(word))
  );
}

function mayFollow(
  first: Write,
  second: Write,
  parameter: Parameter,
  { entity, anchor, rows }: Mention,
): boolean {
  if (second.keys.get(parameter) !== entity) return false;
  // Beside another customer, "that customer" could be either.
  if ([...second.keys].some(([other, named]) => other !== parameter && named === anchor)) return false;
  // Changes are net, so a new row that is then edited would be one write.
  if (rows.length === 0) return second.effect === 'insert' || parameter !== second.target;
  return parameter === second.target && second.tool !== first.tool && !removes(second);
}

/** Nobody gives several rows one name, and "a project with each person as its owner" could be one project. */
function suitsSeveral({ target, keys, parameters, effect }: Write, entity: string): boolean {
  if (!target || keys.get(target) !== entity || !namesItsRow(target, entity)) return false;
  return effect === 'insert' || !parameters.some(({ name }) => isLabel(name));
}
