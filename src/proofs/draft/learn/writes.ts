import { changedColumns, kindOf } from '../../../authoring/changes/counted.js';
import { createRng, type Rng } from '../../../authoring/rng.js';
import { toJson } from '../../../protocol/json.js';
import type { Change } from '../../../protocol/replies.js';
import { isFields, type Fields } from '../../../protocol/wire.js';
import { keyNamesOf } from '../../effects.js';
import { leavesIn } from '../../moves.js';
import type { Caller } from '../caller.js';
import { folded, isLabel, isSecret, isTime, type Scalar } from '../fields.js';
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
import { isAlike, nounOf, spoken, wordsOf } from '../words.js';
import { keyNameIn, type Catalog, type Row } from './catalog.js';
import { entitiesFor, wantsKey } from './keys.js';
import { isPaging } from './paging.js';
import type { Values } from './values.js';

const TRIES = 4;
const MAX_OPTIONAL = 8;

/** One way to call a tool that the application has accepted, and that changed what its arguments said. */
export interface Write {
  tool: Tool;
  parameters: Parameter[];
  /** For each of those that takes a row's key, that row's entity. */
  keys: Map<Parameter, string>;
  /** The first of those: the row that the write is done to, or for. */
  target?: Parameter;
  /** What happens to that row. For `insert`, it stays as it is. */
  effect: 'insert' | 'update' | 'delete';
  /** The new row, and where the result has its key. */
  created?: { entity: string; path: string[] };
}

type Attempt = Pick<Write, 'tool' | 'parameters' | 'keys'>;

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

  /** Whether these changes are more than reads make. */
  hasEffect(changes: Change[] = []): boolean {
    return this.withoutNoise(changes).length > 0;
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
    const isWanted = (each: Parameter) =>
      !isRequired(each) &&
      !isPaging(each) &&
      !isSecret(each.name) &&
      spoken(each.name) !== '' &&
      !(isTime(each.name) && !/due|deadline|start|end/i.test(each.name)) &&
      !/^(fields?|meta|sort|filter|format|include|expand|search|.* by)$/.test(spoken(each.name)) &&
      !/^(object|array)$/.test(each.type) &&
      each.path.length <= 3;
    const rank = (each: Parameter) =>
      (isLabel(each.name) ? 0 : choicesOf(each) ? 1 : this.catalog.samplesOf(each.name).length > 0 ? 2 : 3) +
      each.path.length;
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
    const { tool, parameters, keys } = attempt;
    const target = targetOf(attempt);
    const rows = new Map<Parameter, Row>();
    for (const [parameter, entity] of keys) {
      const others = this.catalog.rowsOf(entity).filter((row) => ![...rows.values()].includes(row));
      rows.set(parameter, rng.pick(others.length > 0 ? others : this.catalog.rowsOf(entity)));
    }
    const targetRow = target && rows.get(target);
    const given = new Map<Parameter, Scalar>();
    for (const parameter of parameters) {
      const present = targetRow ? [fieldOf(targetRow, parameter)] : [];
      const value =
        rows.get(parameter)?.key ??
        this.values.for(parameter, subjectOf(attempt, this.catalog), rng, present);
      if (value === undefined)
        return void this.fail(tool, `no value could be made up for its argument ${parameter.name}`);
      given.set(parameter, asTypeOf(parameter, value) as Scalar);
    }

    const {
      taken: [move],
      changes: all = [],
      error,
    } = await this.caller.play([{ tool_name: tool.name, arguments: argumentsFrom(given) }]);
    if (error !== undefined || move?.refusal !== undefined) {
      this.refusing.add(tool.name);
      return void this.fail(tool, `it was refused: ${error ?? move?.refusal}`);
    }
    const changes = this.withoutNoise(all);
    if (changes.length === 0) return void this.fail(tool, 'it changes nothing');
    const written = folded(toJson(changes.map(writtenIn)));
    const isShown = (parameter: Parameter) =>
      written.includes(folded(toJson(given.get(parameter)).replace(/^"|"$/g, '')));
    const isAbout = ([parameter, row]: [Parameter, Row]) =>
      this.concerns(changes, row) && (!shown.includes(parameter) || isShown(parameter));
    const texts = parameters.filter((each) => typeof given.get(each) === 'string');
    if (![...rows].every(isAbout) || !shown.every(isShown) || (rows.size === 0 && !texts.some(isShown)))
      return void this.fail(tool, "its changes don't show its arguments");

    const sets = target !== undefined && setsFields(tool);
    // Only a log has a row for it, as when the value was the same before.
    if (sets && changes.every(({ before, table }) => !before && isLog(table)))
      return void this.fail(tool, 'it changes nothing');

    const own = targetRow && changes.find((change) => change.before && this.isRow(change, targetRow));
    const created = this.createdBy(move?.result, changes, attempt);
    const isSet =
      own &&
      parameters.some(
        (each) => each !== target && folded(toJson(writtenIn(own))).includes(folded(given.get(each))),
      );
    const effect =
      own && !own.after
        ? 'delete'
        : sets || isSet || !changes.some(({ before }) => !before) || (own && !created)
          ? 'update'
          : 'insert';
    return { ...attempt, target, effect, created: effect === 'insert' ? created : undefined };
  }

  /** Numbers repeat from table to table. So a key counts only in a column that no other entity is named in. */
  private concerns(changes: Change[], row: Row): boolean {
    const { player } = this.caller;
    const isOfAnother = (name: string) =>
      !isAlike(nounOf(name), row.entity) && this.catalog.entities.some((each) => isAlike(nounOf(name), each));
    return changes.some((change) =>
      leavesIn(change.after ?? change.before).some(([[column = ''], value]) => {
        if (
          !String(value)
            .split(/[\s/,:"]+/)
            .includes(String(row.key))
        )
          return false;
        if (!/^\d+$/.test(String(row.key))) return true;
        const owner =
          player.keysOf(change.table)?.references[column] ??
          (keyNamesOf(change, player).includes(column) ? change.table : column);
        return !isOfAnother(owner);
      }),
    );
  }

  private isRow(change: Change, { key, entity }: Row): boolean {
    const isOfAnother =
      !isAlike(nounOf(change.table), entity) &&
      /^\d+$/.test(String(key)) &&
      this.catalog.entities.some((each) => isAlike(nounOf(change.table), each));
    return (
      !isOfAnother &&
      keyNamesOf(change, this.caller.player).some((name) => String(change.before?.[name]) === String(key))
    );
  }

  private createdBy(result: unknown, changes: Change[], { tool }: Attempt): Write['created'] {
    const objects = leavesIn(result)
      .map(([path]) => path.slice(0, -1))
      .filter(({ length }) => length <= 2);
    for (const path of objects) {
      const fields = path.reduce((holder: unknown, key) => (holder as Fields)[key], result);
      const keyName = isFields(fields) && keyNameIn(fields, nounOf(wordsOf(tool.name).slice(1).join(' ')));
      if (!keyName) continue;
      const isIt = (change: Change) =>
        !change.before &&
        keyNamesOf(change, this.caller.player).some(
          (name) => String(change.after?.[name]) === String(fields[keyName]),
        );
      const tables = changes.filter(isIt).map(({ table }) => nounOf(table));
      const named = nounOf(wordsOf(tool.name).slice(1).join(' '));
      const table = tables.find((each) => isAlike(each, named)) ?? tables[0];
      if (table === undefined) continue;
      const noun = isAlike(table, named) ? named : table;
      const entity =
        this.catalog.entities.find((each) => each === noun) ??
        this.catalog.entities.find((each) => isAlike(each, noun)) ??
        noun;
      return { entity, path: [...path, keyName] };
    }
    return undefined;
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

/** The key that says which row the write is for: one that the call needs, and a plain `id` before any other. */
function targetOf({ parameters, keys }: Attempt): Parameter | undefined {
  const needed = parameters.filter((each) => keys.has(each) && isRequired(each));
  return needed.find(({ name }) => spoken(name) === '') ?? needed[0];
}

/** The entity whose fields a write's values go to. */
export function subjectOf(attempt: Attempt, { entities }: Catalog): string {
  const named = nounOf(wordsOf(attempt.tool.name).slice(1).join(' '));
  const target = targetOf(attempt);
  return entities.find((each) => isAlike(each, named)) ?? (target && attempt.keys.get(target)) ?? named;
}

/** What a row has now in the field that an argument sets. */
export function fieldOf({ fields }: Row, { name }: Parameter): unknown {
  return Object.entries(fields).find(([field]) => spoken(field) === spoken(name))?.[1];
}

const isLog = (table: string) =>
  wordsOf(table).some((word) => /^(activity|audit|history|logs?|revisions?|events?)$/.test(word));

function cellsOf(change: Change): string[] {
  const kind = kindOf(change);
  // In these tables the name of a file or a key says what a row is.
  if (change.table.startsWith('@'))
    return [`${change.table} ${String(Object.values(change.after ?? change.before ?? {})[0])}`];
  return kind === 'update'
    ? changedColumns(change).map((column) => `${change.table}.${column}`)
    : [`${change.table} ${kind}`];
}

function writtenIn(change: Change): unknown[] {
  const columns = change.before && change.after ? changedColumns(change) : Object.keys(change.after ?? {});
  return columns.map((column) => change.after?.[column]);
}
