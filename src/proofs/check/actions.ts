import { generateSync } from 'json-schema-faker';
import { createRng, type Rng } from '../../authoring/rng.js';
import { RUN_CODE } from '../../features/code-mode/run-code-tool.js';
import type { Definition } from '../../engine/definition/definition.js';
import { toJson } from '../../protocol/json.js';
import { isFields, type Fields } from '../../protocol/wire.js';

const MAX_REMEMBERED = 50;

/** Makes up actions from their schemas. A random id is only ever refused, so it reuses values seen under the same name. */
export class ActionMaker {
  private readonly rng: Rng;
  private readonly seen = new Map<string, unknown[]>();
  private readonly objects: Fields[] = [];
  private round: string[] = [];

  constructor(
    private readonly definition: Definition,
    seed: number,
    private readonly avoided: ReadonlySet<string>,
  ) {
    this.rng = createRng(`check:${seed}`);
  }

  learn(value: unknown): void {
    if (Array.isArray(value)) for (const each of value) this.learn(each);
    if (!isFields(value)) return;
    this.objects.push(value);
    for (const [key, each] of Object.entries(value)) {
      const known = this.seen.get(key) ?? [];
      if (known.length < MAX_REMEMBERED && each !== null) this.seen.set(key, [...known, each]);
      this.learn(each);
    }
  }

  next(): Fields {
    const { tools, schemas } = this.definition;
    // Every tool gets its turn before any gets another.
    const preferred = [...tools.keys()].filter((name) => !this.avoided.has(name));
    const names = preferred.length > 0 ? preferred : tools.keys();
    if (this.round.length === 0) this.round = this.rng.shuffle([...names, ...(schemas.action ? [''] : [])]);
    const tool = tools.get(this.round.pop() as string);
    if (!tool) return this.fill(schemas.action?.jsonSchema ?? {});
    return this.callOf(tool.name);
  }

  callOf(tool_name: string): Fields {
    const { tools, options } = this.definition;
    const isCode = options.codeMode && tool_name === RUN_CODE;
    const args = isCode ? { code: this.code() } : this.fill(tools.get(tool_name)?.input.jsonSchema ?? {});
    return { type: 'call_tool', tool_name, arguments: args };
  }

  /** A made-up text would only ever be a syntax error. */
  private code(): string {
    const { name, input } = this.rng.pick(
      [...this.definition.tools.values()].filter((each) => each.name !== RUN_CODE),
    );
    return `return tools[${toJson(name)}](${toJson(this.fill(input.jsonSchema))}).catch(String);`;
  }

  private fill(schema: Fields): Fields {
    let fields: Fields = {};
    try {
      fields = generateSync(withSmallNumbers(schema), {
        seed: this.rng.int(1, 2 ** 30),
        maxDepth: 4,
      }) as Fields;
    } catch {
      // The report names a tool that no call got into.
    }
    // A task often holds the arguments of the very calls that solve it.
    const shape = (object: Fields) => Object.keys(object).sort().join();
    const whole = this.objects.filter((each) => shape(each) === shape(fields));
    if (whole.length > 0 && this.rng.int(1, 3) > 1) return this.rng.pick(whole);
    for (const key of Object.keys(fields)) {
      const alike = this.seen.get(key)?.filter((each) => typeof each === typeof fields[key]) ?? [];
      if (alike.length > 0 && this.rng.int(1, 5) > 1) fields[key] = this.rng.pick(alike);
    }
    return fields;
  }
}

/** zod bounds an integer by ±2^53, and a number of that size ends most episodes at once. */
function withSmallNumbers(schema: Fields): Fields {
  const shrink = (_key: string, value: unknown) => {
    if (!isFields(value) || (value.type !== 'integer' && value.type !== 'number')) return value;
    const {
      minimum = -Infinity,
      maximum = Infinity,
      exclusiveMinimum = -Infinity,
      exclusiveMaximum = Infinity,
    } = value as Record<string, number>;
    const low = Math.max(minimum, exclusiveMinimum, Math.min(0, maximum - 10, exclusiveMaximum - 10));
    return { ...value, minimum: low, maximum: Math.min(maximum, low + 10) };
  };
  return JSON.parse(JSON.stringify(schema), shrink) as Fields;
}
