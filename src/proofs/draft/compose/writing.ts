import { addTo } from '../../../authoring/changes/rows.js';
import type { Rng } from '../../../authoring/rng.js';
import { clauseOf, type Said } from '../describe/clauses.js';
import { depthOf, statedIn, type Description } from '../describe/selection.js';
import { phraseOf } from '../describe/phrases.js';
import type { Scalar } from '../fields.js';
import type { Row } from '../learn/catalog.js';
import type { Knowledge } from '../learn/knowledge.js';
import { fieldOf, subjectOf, type Write } from '../learn/write.js';
import { argumentsFrom, choicesOf, type Parameter } from '../parameters.js';
import { Found, inOrder, shapeOf, type Step } from '../steps.js';

/** The rows that a write is for, as the request has already named them. */
export interface Target {
  parameter: Parameter;
  phrase: string;
  stated: string[];
  /** One call is made for each. */
  keys: (Found | string)[];
  /** Empty for a row that the task itself makes. */
  rows: Row[];
}

export interface Written {
  steps: Step[];
  clause: string;
  stated: string[];
  /** All that its arguments name. */
  rows: Row[];
}

/** Fills in one caller's writes with described rows and made-up values. */
export class Writing {
  /** For each entity, its descriptions by the tools that they take, so that each such way is as likely. */
  private readonly byEntity = new Map<string, Description[][]>();

  constructor(
    readonly knowledge: Knowledge,
    private readonly rng: Rng,
  ) {
    const byWay = new Map<string, Description[]>();
    for (const each of knowledge.descriptions.all) {
      const lookups = each.key instanceof Found ? shapeOf(inOrder([each.key.step])) : '';
      addTo(byWay, `${each.entity} ${lookups} ${depthOf(each)} ${each.isDetour}`, each);
    }
    for (const way of byWay.values()) addTo(this.byEntity, (way[0] as Description).entity, way);
  }

  get entities(): string[] {
    return [...this.byEntity.keys()];
  }

  /** Descriptions through two relations are hard to read, so they are taken only where nothing is simpler. */
  anyOf(entity: string, { maxDepth = 1, takesDetours = false } = {}): Description | undefined {
    const ways = (this.byEntity.get(entity) ?? []).filter(([first]) => takesDetours || !first?.isDetour);
    const simple = ways.filter(([first]) => depthOf(first as Description) <= maxDepth);
    return ways.length > 0 ? this.rng.pick(this.rng.pick(simple.length > 0 ? simple : ways)) : undefined;
  }

  targetOf(parameter: Parameter, description: Description, phrase = phraseOf(description, this.rng)): Target {
    return {
      parameter,
      phrase,
      stated: statedIn(description),
      keys: [description.key],
      rows: [description.row],
    };
  }

  /** Undefined where an argument has no row or value that would change anything. */
  write(write: Write, target?: Target): Written | undefined {
    const { rng, knowledge } = this;
    const said: Said = new Map();
    const args = new Map<Parameter, unknown>();
    const stated = [...(target?.stated ?? [])];
    const rows = [...(target?.rows ?? [])];
    const stores: Scalar[] = [];
    for (const parameter of write.parameters) {
      const entity = write.keys.get(parameter);
      const present =
        write.effect === 'insert' ? [] : (target?.rows ?? []).map((row) => fieldOf(row, parameter));
      if (parameter === target?.parameter) said.set(parameter, { phrase: target.phrase });
      else if (entity === undefined) {
        const value = knowledge.values.for(
          parameter,
          subjectOf(write, knowledge.descriptions.catalog),
          rng,
          present,
        );
        if (value === undefined) return undefined;
        said.set(parameter, { value });
        args.set(parameter, value);
        if (write.stored.includes(parameter)) stores.push(value);
        if (typeof value !== 'boolean' && choicesOf(parameter)?.length !== 1) stated.push(String(value));
      } else {
        const other = this.anyOf(entity, { maxDepth: 0 });
        if (!other || rows.includes(other.row) || present.map(String).includes(String(other.row.key)))
          return undefined;
        rows.push(other.row);
        said.set(parameter, { phrase: phraseOf(other, rng) });
        args.set(parameter, other.key);
        stated.push(...statedIn(other));
      }
    }
    const stepFor = (key?: Found | string): Step => {
      const values = write.parameters.map(
        (each) => [each, each === target?.parameter ? key : args.get(each)] as const,
      );
      return { tool: write.tool.name, args: argumentsFrom(values), stores };
    };
    return {
      steps: target ? target.keys.map(stepFor) : [stepFor()],
      clause: clauseOf(write, said, rng),
      stated,
      rows,
    };
  }
}
