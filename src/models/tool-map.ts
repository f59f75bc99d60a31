import { mapSchemas } from '../authoring/schemas/subschemas.js';
import { isFields, type Fields, type ToolDescription } from '../protocol/wire.js';
import type { FunctionTool } from './chat.js';

const MAX_NAME = 64;
const NAME = /^[\w-]{1,64}$/;
/** The APIs refuse these at the root of a function's parameters. */
const NOT_AT_ROOT = ['anyOf', 'oneOf', 'allOf', 'enum', 'not', '$ref'];
const WRAPPER = 'input';

/** An environment's tools in the form that model APIs take, and the way back. */
export class ToolMap {
  readonly offered: FunctionTool[];
  private readonly byOffered = new Map<string, { tool: ToolDescription; isWrapped: boolean }>();

  constructor(tools: ToolDescription[]) {
    const taken = new Set(tools.map(({ name }) => name).filter((name) => NAME.test(name)));
    this.offered = tools.map((tool) => {
      const name = NAME.test(tool.name) ? tool.name : freeName(tool.name, taken);
      const isWrapped = NOT_AT_ROOT.some((key) => key in tool.input_schema);
      this.byOffered.set(name, { tool, isWrapped });
      return {
        type: 'function',
        function: {
          name,
          description: tool.description,
          parameters: parametersOf(tool.input_schema, isWrapped),
        },
      };
    });
  }

  /** The environment's call as a model would make it. */
  forth(name: string, args: Fields): [name: string, args: Fields] {
    const [offered = name, found] = [...this.byOffered].find(([, { tool }]) => tool.name === name) ?? [];
    return [offered, found?.isWrapped ? { [WRAPPER]: args } : args];
  }

  /** A model's call as the environment knows it. A name that was not offered stays as it is. */
  back(name: string, args: Fields): [name: string, args: Fields] {
    const { tool, isWrapped } = this.byOffered.get(name) ?? {};
    const inner = isWrapped && Object.keys(args).length === 1 ? args[WRAPPER] : undefined;
    return [tool?.name ?? name, isFields(inner) ? inner : args];
  }
}

function freeName(name: string, taken: Set<string>): string {
  const plain = name.replace(/[^\w-]/g, '_');
  for (let count = 1; ; count++) {
    const suffix = count === 1 ? '' : `_${count}`;
    const candidate = plain.slice(0, MAX_NAME - suffix.length) + suffix;
    if (taken.has(candidate)) continue;
    taken.add(candidate);
    return candidate;
  }
}

/** OpenAI also wants `properties` at the root, and a schema as every list's `items`. */
function parametersOf(schema: Fields, isWrapped: boolean): Fields {
  const whole = mapSchemas(schema, (each) =>
    each.type === 'array' && !isFields(each.items) ? { ...each, items: {} } : each,
  );
  if (!isWrapped) return { properties: {}, ...whole };
  const { $schema: _, $defs, ...inner } = whole;
  // Some engines follow a reference only to the root's own `$defs`.
  const moved = mapSchemas({ $defs, properties: { [WRAPPER]: inner } }, (each) =>
    typeof each.$ref === 'string' && !each.$ref.startsWith('#/$defs/')
      ? { ...each, $ref: each.$ref.replace(/^#/, `#/properties/${WRAPPER}`) }
      : each,
  );
  return { type: 'object', ...moved, required: [WRAPPER], additionalProperties: false };
}
