import { createRng } from '../../../authoring/rng.js';
import { toJson } from '../../../protocol/json.js';
import type { Change } from '../../../protocol/replies.js';
import type { Fields } from '../../../protocol/wire.js';
import type { Caller } from '../caller.js';
import { isLabel, isScalar, isSayable, isSearch, isTelling, type Scalar } from '../fields.js';
import { argumentsFrom, asTypeOf, choicesOf, isRequired, type Parameter, type Tool } from '../parameters.js';
import { isAlike, spoken, subjectOfTool } from '../words.js';
import { Catalog, type Input, type Reading } from './catalog.js';
import { entitiesFor, wantsKey } from './keys.js';
import { hasMore, isPaging, longestPageOf, nextCallOf } from './paging.js';

/** Each round can use the values that the rounds before it have shown. */
const ROUNDS = 5;
const MAX_CALLS_AN_EPISODE = 50;
/** How many calls show whether an argument takes some kind of value. */
const FIRST_TRIES = 6;

interface Asked {
  tool: Tool;
  inputs: Input[];
  args: Fields;
}

/** One way to fill a tool's arguments, such as its `id` with the keys of tickets. */
interface Way {
  name: string;
  inputs: Input[][];
}

/** Plays the read tools as one caller, with the values that earlier results have given. */
export class ReadExplorer {
  catalog = new Catalog([]);
  /** What reads have changed, such as a session's last use. */
  readonly noise: Change[] = [];
  /** For each tool, the last refusal that it gave. */
  readonly refusals = new Map<string, string>();
  private readonly readings: Reading[] = [];
  private readonly asked = new Set<string>();
  private readonly tallies = new Map<string, { tried: number; answered: number }>();

  /** `breadth` bounds the calls for each way to fill each tool. */
  constructor(
    private readonly caller: Caller,
    private readonly tools: Tool[],
    private readonly breadth: number,
  ) {}

  async explore(): Promise<void> {
    for (let round = 0; round < ROUNDS; round++) {
      const before = this.asked.size;
      // First a few calls of each way, and then the rest of those that work.
      for (const limit of [FIRST_TRIES, this.breadth]) await this.askAll(limit);
      if (this.asked.size === before) return;
    }
  }

  private async askAll(limit: number): Promise<void> {
    const planned = this.tools.flatMap((tool) =>
      this.waysOf(tool).flatMap((way) => this.plan(tool, way, limit)),
    );
    const results = await this.call(planned);
    const answered = planned.flatMap(({ tool, inputs, args, tally }, at) => {
      if (results[at] === undefined) return [];
      const reading = { tool, inputs, pages: [{ args, result: results[at] }] };
      if (new Catalog([reading]).sightings.length > 0) tally.answered++;
      return reading;
    });
    this.readings.push(...answered);
    await this.turnPages(answered);
    if (answered.length > 0) this.catalog = new Catalog(this.readings);
  }

  private plan(tool: Tool, way: Way, limit: number) {
    const name = `${tool.name} ${way.name}`;
    const tally = this.tallies.get(name) ?? { tried: 0, answered: 0 };
    this.tallies.set(name, tally);
    const room = (tally.answered > 0 ? limit : FIRST_TRIES) - tally.tried;
    const planned = [];
    for (const inputs of way.inputs) {
      if (planned.length >= room) break;
      const args = argumentsFrom(inputs.map(({ parameter, value }) => [parameter, value] as const));
      const call = toJson([tool.name, args]);
      if (this.asked.has(call)) continue;
      this.asked.add(call);
      planned.push({ tool, inputs, args, tally });
    }
    tally.tried += planned.length;
    return planned;
  }

  private waysOf(tool: Tool): Way[] {
    const required = tool.parameters.filter(isRequired);
    const plain = this.combined(tool, required);
    const own = this.readings.filter((reading) => reading.tool === tool);
    const longest = longestPageOf(own);
    const isWhole = (reading: Reading) =>
      reading.inputs.length === required.length && !hasMore(reading, longest);
    if (own.some(isWhole) || this.asked.size === 0) return plain;
    // The list is too long, or needs one of its optional arguments.
    const filters = tool.parameters.filter(
      (each) => !isRequired(each) && !isPaging(each) && each.path.length <= 2,
    );
    return [...plain, ...filters.flatMap((filter) => this.combined(tool, [filter, ...required]))];
  }

  /** The first argument is tried with each kind of value, and the others with their likeliest. */
  private combined(tool: Tool, [first, ...others]: Parameter[]): Way[] {
    if (!first) return [{ name: '', inputs: [[]] }];
    const rest = others.map((parameter) => this.valuesFor(tool, parameter)[0]?.inputs ?? []);
    if (rest.some(({ length }) => length === 0)) return [];
    return this.valuesFor(tool, first).map(({ name, inputs }) => ({
      name: `${first.path.join('.')} ${name}`,
      inputs: inputs.map((own, at) => [...own, ...rest.flatMap((each) => each[at % each.length] ?? [])]),
    }));
  }

  private valuesFor(tool: Tool, parameter: Parameter): Way[] {
    const { catalog } = this;
    const way = (name: string, values: unknown[], entity?: string): Way[] => {
      const distinct = [...new Set(values)].filter(isScalar);
      const shuffled = name === 'counting' ? distinct : createRng(name).shuffle(distinct);
      const inputs = shuffled.map((value) => [
        { parameter, value: asTypeOf(parameter, value) as Scalar, entity },
      ]);
      return inputs.length > 0 ? [{ name, inputs }] : [];
    };
    const choices = choicesOf(parameter);
    if (choices) return way('choices', choices);
    const subject = subjectOfTool(tool.name);
    const [entity] = entitiesFor(tool, parameter, catalog);
    const keys =
      entity === undefined
        ? []
        : way(
            entity,
            catalog.rowsOf(entity).map(({ key }) => key),
            entity,
          );
    if (wantsKey(parameter)) {
      // Where no list shows any row, the way in is to count. A request can then use only what those rows have shown.
      const own = spoken(parameter.name) || subject;
      const isListed = catalog.sightings.some(
        ({ row, reading }) => isAlike(row.entity, own) && reading.inputs.length === 0,
      );
      const counted = Array.from(
        { length: isListed || parameter.schema.format ? 0 : this.breadth },
        (_, at) => at + 1,
      );
      return [
        ...way('counting', counted, own),
        ...(entity && isAlike(entity, own) ? keys : counted.length > 0 ? [] : keys),
      ];
    }
    if (keys.length > 0) return keys;
    if (!isSearch(parameter.name)) return way('samples', catalog.samplesOf(parameter.name).filter(isSayable));
    const searched = catalog.entities.filter((each) => !subject || isAlike(subject, each));
    return searched.flatMap((each) => {
      const fields = catalog.rowsOf(each).flatMap((row) => Object.entries(row.fields));
      return way(
        `labels of ${each}`,
        fields.flatMap(([name, value]) => (isLabel(name) && isTelling(name, value) ? value : [])),
      );
    });
  }

  private async turnPages(readings: Reading[]): Promise<void> {
    const longest = new Map(
      this.tools.map((tool) => [tool, longestPageOf(this.readings.filter((each) => each.tool === tool))]),
    );
    let open = readings;
    for (let turn = 0; open.length > 0; turn++) {
      const turned = open.flatMap((reading) => {
        const next = hasMore(reading, longest.get(reading.tool)) && nextCallOf(reading, turn === 0);
        return next ? { ...reading, ...next, reading } : [];
      });
      const results = await this.call(turned);
      open = turned.flatMap(({ reading, args, replaces }, at) => {
        const result = results[at];
        // An application that ignores the argument gives the same page again.
        const isNew = result !== undefined && toJson(result) !== toJson(reading.pages.at(-1)?.result);
        if (isNew) reading.pages = [...(replaces ? [] : reading.pages), { args, result }];
        return isNew || replaces ? reading : [];
      });
    }
  }

  /** Gives each call's result, or undefined where it was refused. */
  private async call(all: Asked[]): Promise<unknown[]> {
    const { player } = this.caller;
    const size = Math.max(1, Math.min(MAX_CALLS_AN_EPISODE, player.maxSteps - 1));
    const batches = Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
      all.slice(at * size, (at + 1) * size),
    );
    const plays = await player.each(`Reading as ${this.caller.name}`, batches, (batch) =>
      this.caller.playOrFail(batch.map(({ tool, args }) => ({ tool_name: tool.name, arguments: args }))),
    );
    return plays.flatMap(({ taken, changes = [] }, index) => {
      this.noise.push(...changes);
      return (batches[index] as Asked[]).map(({ tool }, at) => {
        const move = taken.find(({ place }) => place === at);
        if (move?.refusal !== undefined) this.refusals.set(tool.name, move.refusal);
        return move?.result ?? undefined;
      });
    });
  }
}
