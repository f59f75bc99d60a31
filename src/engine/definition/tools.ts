import { isDeepStrictEqual } from 'node:util';
import {
  membersOf,
  RESERVED_NAMES,
  TOOL_NAME,
  type DiscoveredTool,
  type EnvironmentClass,
  type ToolOptions,
} from '../../authoring/decorators.js';
import type { ToolContext } from '../../authoring/hooks.js';
import {
  compileJsonSchema,
  compileSchema,
  NO_FIELDS,
  unchecked,
} from '../../authoring/schemas/compile-schema.js';
import type { Validator } from '../../authoring/schemas/schema.js';
import { movedTo } from '../../authoring/schemas/subschemas.js';
import { quote, StartupError } from '../../protocol/errors.js';
import type { Fields, Mode } from '../../protocol/wire.js';
import { enhancersOf } from './enhancers.js';
import { callableMethod, selectByMode, type Callable } from './members.js';

/** What RFC 6749 allows in a scope. */
export const SCOPE = /^[!#-[\]-~]+$/;

export const MAX_TIMEOUT_S = 86_400;
const HOOKS = [...RESERVED_NAMES, 'score', 'snapshot', 'restore'];

/** A decorated or discovered tool, ready to call. */
export interface CompiledTool extends Omit<ToolOptions, 'input' | 'output'>, Callable {
  name: string;
  input: Validator;
  output?: Validator;
  checksItself?: boolean;
}

/** The tools of both modes, decorated and discovered. */
export function compileTools(
  target: EnvironmentClass,
  discovered: (DiscoveredTool & Partial<ToolOptions>)[],
): CompiledTool[] {
  const owner = (part: string, name: string) => `The ${part} of tool ${quote(name)}`;
  const tools: CompiledTool[] = [
    ...membersOf(target.prototype as object, 'tool').map(
      ({ method, input, output, ...tool }): CompiledTool => {
        if (HOOKS.includes(method) && !RESERVED_NAMES.includes(tool.name)) {
          throw new StartupError(
            `Tool ${quote(tool.name)} is the method ${method}, which is a hook. Rename the method.`,
          );
        }
        return {
          ...tool,
          ...callableMethod(target, method, `arguments for ${tool.name}`, input),
          input: input ? compileSchema(input, 'input', owner('input', tool.name)) : NO_FIELDS,
          output: output && compileSchema(output, 'output', owner('output', tool.name)),
        };
      },
    ),
    ...discovered.map((tool): CompiledTool => {
      const { name, inputSchema, outputSchema } = tool;
      const compile = tool.checksItself ? unchecked : compileJsonSchema;
      const validatorOf = (use: 'input' | 'output', jsonSchema?: Fields) =>
        tool[use]
          ? compileSchema(tool[use], use, owner(use, name))
          : jsonSchema && compile(jsonSchema, use, owner(use, name));
      const call: Callable['call'] = (args, context, instance) =>
        tool.call(args as Fields, context as ToolContext, instance);
      Object.defineProperty(call, 'name', { value: name });
      return {
        ...tool,
        input: validatorOf('input', inputSchema) ?? NO_FIELDS,
        output: validatorOf('output', outputSchema),
        checksItself: tool.checksItself && !tool.output,
        subject: `arguments for ${name}`,
        enhanced: enhancersOf(target, call),
        call,
      };
    }),
  ];
  tools.forEach(checkTool);
  return tools;
}

export function selectTools(tools: CompiledTool[], mode: Mode): Map<string, CompiledTool> {
  const selected = selectByMode('Tool', tools, mode);
  for (const { name, input } of tools) {
    const twin = selected.get(name);
    if (twin && !isDeepStrictEqual(twin.input.jsonSchema, input.jsonSchema)) {
      throw new StartupError(`Tool ${quote(name)} has different input schemas in simulation and production.`);
    }
  }
  return selected;
}

function checkTool({ name, description, input, timeoutS, scopes = [] }: CompiledTool): void {
  const fail = (fault: string) => new StartupError(`Tool ${quote(name)} ${fault}.`);
  if (RESERVED_NAMES.includes(name)) throw fail(`has a reserved name (${RESERVED_NAMES.join(', ')})`);
  if (!TOOL_NAME.test(name)) throw fail('needs a name of up to 128 letters, digits, "_", "-", "." and "/"');
  if (typeof description !== 'string') throw fail('needs a description');
  if (input.jsonSchema.type !== 'object') throw fail('needs an object as its input schema');
  if (timeoutS !== undefined && !(timeoutS > 0 && timeoutS <= MAX_TIMEOUT_S)) {
    throw fail(`needs a timeoutS above 0 and at most ${MAX_TIMEOUT_S}`);
  }
  if (!scopes.every((scope) => SCOPE.test(scope))) throw fail('has a scope with a space, quote or backslash');
}

/** MCP wants an object as structured content, so any other output goes under `result`. */
export function wrapsOutput({ output }: CompiledTool): boolean {
  return output !== undefined && output.jsonSchema.type !== 'object';
}

/** A tool as MCP's `tools/list` describes it. */
export function describeTool(tool: CompiledTool): Fields {
  const { name, description, input, output, annotations } = tool;

  return {
    name,
    title: annotations?.title,
    description,
    inputSchema: input.jsonSchema,
    outputSchema: output && outputSchemaOf(output, wrapsOutput(tool)),
    annotations,
  };
}

/** Where the tool may return nothing, its structured content is `{}`. */
function outputSchemaOf({ jsonSchema, allowsNothing }: Validator, wraps: boolean): Fields {
  if (!wraps) return allowsNothing ? { ...jsonSchema, required: undefined } : jsonSchema;
  const properties = { result: movedTo('/properties/result', jsonSchema) };
  return {
    $schema: jsonSchema.$schema,
    type: 'object',
    properties,
    required: allowsNothing ? [] : ['result'],
  };
}
