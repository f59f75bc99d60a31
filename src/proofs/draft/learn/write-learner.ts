import { changedColumns, kindOf } from '../../../authoring/changes/counted.js';
import { createRng, type Rng } from '../../../authoring/rng.js';
import type { Change } from '../../../protocol/replies.js';
import type { Play } from '../../play.js';
import type { Caller } from '../caller.js';
import { isLabel, isScalar, isSecret, isTime, type Scalar } from '../fields.js';
import {
  argumentsFrom,
  asTypeOf,
  choicesOf,
  isRequired,
  setsFields,
  withCompanions,
  type Parameter,
  type Tool,
} from '../parameters.js';
import { spoken } from '../words.js';
import type { Catalog, Row } from './catalog.js';
import { Evidence } from './evidence.js';
import { entitiesFor, wantsKey } from './keys.js';
import { isPaging } from './paging.js';
import type { Values } from './values.js';
import { fieldOf, objectOfTool, subjectOf, targetOf, type Attempt, type Write } from './write.js';

const TRIES = 4;
const MAX_OPTIONAL = 8;
const MAX_OPTIONAL_DEPTH = 3;
/** Arguments that shape the reply, and fields that the application keeps itself. */
const NEVER_ASKED = /^(|fields?|meta|sort|filter|format|include|expand|search|.* by)$/;
/** Times that people choose. */
const PLANNED_TIME = /\b(due|deadline|starts?|ends?)\b/;

/** The arguments of one trial. */
interface Filled {
  values: Map<Parameter, Scalar>;
  rows: Map<Parameter, Row>;
}

/** Finds out by trial how one caller can use the tools that write. */
export class WriteLearner {
  /** For each tool that gave no write, why. */
  readonly failures = new Map<string, string>();
  /** The tools that have refused a call. */
  readonly refusing = new Set<string>();
  private readonly noise: Set<string>;

  constructor(
    private readonly caller: Caller,
    private readonly catalog: Catalog,
    private readonly values: Values,
    noise: Change[],
  ) {
    this.noise = new Set(noise.flatMap(cellsOf));
  }

  async learn(tools: Tool[]): Promise<Write[]> {
    const title = `Trying the writes as ${this.caller.name}`;
    return (await this.caller.player.each(title, tools, (tool) => this.learnTool(tool))).flat();
  }

  /** Whether these changes are more than reads make, and show each of `values`. */
  hasEffect(changes: Change[] = [], values: Scalar[] = []): boolean {
    const evidence = this.evidenceIn(changes);
    return this.withoutNoise(changes).length > 0 && values.every((value) => evidence.shows(value));
  }

  private async learnTool(tool: Tool): Promise<Write[]> {
    const rng = createRng(`${this.caller.name} ${tool.name}`);
    const required = tool.parameters.filter(isRequired);
    const secret = required.find(({ name }) => isSecret(name));
    if (secret) return this.fail(tool, `it needs the secret ${secret.name}, which no check could see`);
    const optional = this.optionalOf(tool);
    let base = required;
    let plain = base.length > 0 ? await this.attempt(tool, base, [], rng) : undefined;
    const label = optional.find(({ name }) => isLabel(name));
    const labelled =
      label && (await this.attempt(tool, [...base, ...withCompanions(tool, label)], [label], rng, plain));
    // A new row needs a name, even where its schema doesn't say so.
    if (labelled?.effect === 'insert' && !base.some(({ name }) => isLabel(name))) {
      base = labelled.parameters;
      plain = undefined;
    }
    const writes = [plain, labelled];
    for (const extra of optional.filter((each) => each !== label)) {
      const parameters = [...new Set([...base, ...withCompanions(tool, extra)])];
      writes.push(await this.attempt(tool, parameters, [extra], rng, writes.find(Boolean)));
    }
    const found = writes.filter((each) => each !== undefined);
    // A tool that takes the fields to set has nothing to do without one, though it may touch a time.
    const isEmpty = ({ parameters, target }: Write) =>
      setsFields(tool) && optional.length > 0 && parameters.every((each) => each === target);
    const useful = found.filter((each) => !isEmpty(each));
    if (useful.length > 0) this.failures.delete(tool.name);
    else if (!this.failures.has(tool.name))
      this.fail(tool, 'it takes no argument that a request could state');
    return useful;
  }

  /** Those that a person would ask to set, with the fields that reads show first. */
  private optionalOf(tool: Tool): Parameter[] {
    const isWanted = (each: Parameter) => {
      const name = spoken(each.name);
      const isPlain = !/^(object|array)$/.test(each.type) && each.path.length <= MAX_OPTIONAL_DEPTH;
      const isSetByPeople =
        !NEVER_ASKED.test(name) && !isSecret(name) && (!isTime(name) || PLANNED_TIME.test(name));
      return !isRequired(each) && !isPaging(each) && isPlain && isSetByPeople;
    };
    const rank = (each: Parameter) => {
      const signs = [isLabel(each.name), choicesOf(each), this.catalog.samplesOf(each.name).length > 0, true];
      return signs.findIndex(Boolean) + each.path.length;
    };
    return tool.parameters
      .filter(isWanted)
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MAX_OPTIONAL);
  }

  /** Tries other rows, values and guesses at each key's entity. `known` has settled some of those. `shown` must show in the changes. */
  private async attempt(
    tool: Tool,
    parameters: Parameter[],
    shown: Parameter[],
    rng: Rng,
    known?: Write,
  ): Promise<Write | undefined> {
    for (let turn = 0; turn < TRIES; turn++) {
      const keys = new Map<Parameter, string>();
      for (const parameter of parameters) {
        const guesses = entitiesFor(tool, parameter, this.catalog);
        // A name such as `owner` may be a key or a text.
        const isText = !wantsKey(parameter) && turn === TRIES - 1 && !this.catalog.referredBy(parameter.name);
        const entity =
          known?.keys.get(parameter) ?? (isText ? undefined : guesses[Math.floor(turn / 2) % guesses.length]);
        if (entity !== undefined) keys.set(parameter, entity);
        else if (wantsKey(parameter))
          return void this.fail(tool, `no read shows a row for its argument ${parameter.name}`);
      }
      const write = await this.tryOnce({ tool, parameters, keys }, shown, rng);
      if (write) return write;
    }
    return undefined;
  }

  private async tryOnce(attempt: Attempt, shown: Parameter[], rng: Rng): Promise<Write | undefined> {
    const { tool } = attempt;
    const filled = this.fill(attempt, rng);
    if (!filled) return undefined;
    const { values, rows } = filled;
    const play = await this.play(tool, values);
    const [move] = play.taken;
    const refusal = play.error ?? move?.refusal;
    if (refusal !== undefined) {
      this.refusing.add(tool.name);
      return void this.fail(tool, `it was refused: ${refusal}`);
    }

    const evidence = this.evidenceIn(play.changes);
    const target = targetOf(attempt);
    if (!this.hasEffect(play.changes) || (target && setsFields(tool) && evidence.isOnlyLogged))
      return void this.fail(tool, 'it changes nothing');
    // A call with no row must at least leave one of its texts, or the changes may be the clock's.
    const leavesText = [...values.values()].some(
      (value) => typeof value === 'string' && evidence.shows(value),
    );
    const isExplained =
      [...rows.values()].every((row) => evidence.concerns(row)) &&
      shown.every((parameter) => evidence.shows(values.get(parameter) as Scalar)) &&
      (rows.size > 0 || leavesText);
    if (!isExplained) return void this.fail(tool, "its changes don't show its arguments");
    const created = evidence.createdBy(move?.result, objectOfTool(tool));
    const effect = effectOf(attempt, filled, evidence, created !== undefined);
    const stored = await this.storedOf(tool, values, evidence);
    return { ...attempt, target, effect, stored, created: effect === 'insert' ? created : undefined };
  }

  /** A choice that doesn't show may be the one that its row had, so another is tried. */
  private async storedOf(tool: Tool, values: Filled['values'], evidence: Evidence): Promise<Parameter[]> {
    const showsAnother = async (parameter: Parameter, value: Scalar) => {
      const choices = choicesOf(parameter) ?? (parameter.type === 'boolean' ? [true, false] : []);
      const other = choices.filter(isScalar).find((each) => each !== value);
      if (other === undefined) return false;
      const { changes } = await this.play(tool, new Map(values).set(parameter, other));
      return this.evidenceIn(changes).shows(other);
    };
    const stored: Parameter[] = [];
    for (const [parameter, value] of values)
      if (evidence.shows(value) || (await showsAnother(parameter, value))) stored.push(parameter);
    return stored;
  }

  private play(tool: Tool, values: Filled['values']): Promise<Play> {
    return this.caller.play([{ tool_name: tool.name, arguments: argumentsFrom(values) }]);
  }

  private fill(attempt: Attempt, rng: Rng): Filled | undefined {
    const rows = new Map<Parameter, Row>();
    for (const [parameter, entity] of attempt.keys) {
      const all = this.catalog.rowsOf(entity);
      const others = all.filter((row) => ![...rows.values()].includes(row));
      rows.set(parameter, rng.pick(others.length > 0 ? others : all));
    }
    const target = rows.get(targetOf(attempt) as Parameter);
    const subject = subjectOf(attempt, this.catalog);
    const values = new Map<Parameter, Scalar>();
    for (const parameter of attempt.parameters) {
      const present = target ? [fieldOf(target, parameter)] : [];
      const value = rows.get(parameter)?.key ?? this.values.for(parameter, subject, rng, present);
      if (value === undefined)
        return void this.fail(attempt.tool, `no value could be made up for its argument ${parameter.name}`);
      values.set(parameter, asTypeOf(parameter, value) as Scalar);
    }
    return { values, rows };
  }

  private evidenceIn(changes: Change[] = []): Evidence {
    return new Evidence(this.withoutNoise(changes), this.catalog, this.caller.player);
  }

  private withoutNoise(changes: Change[]): Change[] {
    return changes.filter((change) => cellsOf(change).some((cell) => !this.noise.has(cell)));
  }

  /** The first cause is kept, since later tries are of the less likely guesses. */
  private fail(tool: Tool, cause: string): [] {
    if (!this.failures.has(tool.name)) this.failures.set(tool.name, cause);
    return [];
  }
}

/** A new row may also touch its parent, and an update may also add a row to a history. */
function effectOf(
  attempt: Attempt,
  { values, rows }: Filled,
  evidence: Evidence,
  givesNewRow: boolean,
): Write['effect'] {
  const target = targetOf(attempt);
  const own = target && evidence.changeTo(rows.get(target) as Row);
  if (own && !own.after) return 'delete';
  if (!evidence.hasNewRows || (target && setsFields(attempt.tool))) return 'update';
  if (!own) return 'insert';
  const isSet = [...values].some(
    ([parameter, value]) => parameter !== target && evidence.shows(value, [own]),
  );
  return isSet || !givesNewRow ? 'update' : 'insert';
}

function cellsOf(change: Change): string[] {
  const kind = kindOf(change);
  // In these tables the name of a file or a key says what a row is.
  if (change.table.startsWith('@'))
    return [`${change.table} ${String(Object.values(change.after ?? change.before ?? {})[0])}`];
  return kind === 'update'
    ? changedColumns(change).map((column) => `${change.table}.${column}`)
    : [`${change.table} ${kind}`];
}
