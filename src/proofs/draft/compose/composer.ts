import type { Rng } from '../../../authoring/rng.js';
import { toJson } from '../../../protocol/json.js';
import { requestOf } from '../describe/clauses.js';
import { depthOf, foundKey, statedIn, type Description, type Group } from '../describe/descriptions.js';
import { phraseOfAll } from '../describe/phrases.js';
import { isLabel } from '../fields.js';
import type { Knowledge } from '../learn/knowledge.js';
import type { Write } from '../learn/writes.js';
import { Found, literalArgumentsOf, type Step } from '../steps.js';
import { one } from '../words.js';
import type { Kind, Proposal } from './proposal.js';
import { Questions } from './questions.js';
import { Writing, type Target, type Written } from './writing.js';

const MAX_BULK_ROWS = 6;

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
      if (each.of && each.relation) this.related.set(each.of, [...(this.related.get(each.of) ?? []), each]);
  }

  change(): Proposal | undefined {
    const write = this.pick(this.knowledge.writes);
    return write && this.proposal([this.single(write)?.written]);
  }

  /** A second write, to the row that the first has made or changed, or to one that this row refers to. */
  chain(): Proposal | undefined {
    const { writes } = this.knowledge;
    const write = this.pick(writes.filter(({ effect }) => effect !== 'delete'));
    const first = write && this.single(write);
    if (!write || !first?.written) return undefined;
    const { description, written } = first;
    const targets: [entity: string, target: Omit<Target, 'parameter'>, isNew?: boolean][] = [];
    if (write.created) {
      const key = new Found(written.steps[0] as Step, write.created.path);
      targets.push([
        write.created.entity,
        { phrase: `the new ${one(write.created.entity)}`, stated: [], keys: [key], rows: [] },
        true,
      ]);
    }
    if (description) {
      const that = `that ${one(description.relation || description.entity)}`;
      const isClear =
        write.created?.entity !== description.entity &&
        [...write.keys.values()].filter((each) => each === description.entity).length === 1;
      const mention = (each: Description, phrase: string) => ({
        phrase,
        stated: [],
        keys: [each.key],
        rows: [each.row],
      });
      if (isClear) targets.push([description.entity, mention(description, that)]);
      // The first write may change what a field refers to.
      const stable = (this.related.get(description) ?? []).filter(
        (each) => each.conditions.length === 0 && ![...write.keys.values()].includes(each.entity),
      );
      for (const each of isClear ? stable : [])
        targets.push([each.entity, mention(each, `the ${each.relation} of ${that}`)]);
      const { of } = description;
      if (of && of.entity !== description.entity && ![...write.keys.values()].includes(of.entity))
        targets.push([of.entity, mention(of, `that ${one(of.relation || of.entity)}`)]);
    }
    const seconds = targets.flatMap(([entity, target, isNew]) =>
      writes.flatMap((second) =>
        [...second.keys]
          // Changes are net, so a new row that is then edited would be one write.
          .filter(
            ([parameter, own]) =>
              own === entity &&
              (isNew
                ? second.effect === 'insert' || parameter !== second.target
                : parameter === second.target && second.tool !== write.tool && second.effect !== 'delete'),
          )
          .map(([parameter]) => ({ second, target: { ...target, parameter } })),
      ),
    );
    const chosen = this.pick(seconds);
    return chosen && this.proposal([written, this.writing.write(chosen.second, chosen.target)]);
  }

  bulk(): Proposal | undefined {
    const group = this.pick(this.bulkGroups);
    // One name for several rows is no request that a person makes.
    const suits = ({ target, keys, parameters, effect }: Write) =>
      target !== undefined &&
      keys.get(target) === group?.entity &&
      (effect === 'insert' || !parameters.some(({ name }) => isLabel(name)));
    const write = this.pick(this.knowledge.writes.filter(suits));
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
