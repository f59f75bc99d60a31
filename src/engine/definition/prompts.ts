import { membersOf, type EnvironmentClass, type PromptMessage } from '../../authoring/decorators.js';
import { compileSchema, NO_FIELDS } from '../../authoring/schemas/compile-schema.js';
import type { Validator } from '../../authoring/schemas/schema.js';
import { propertiesOf, typesOf } from '../../authoring/schemas/subschemas.js';
import { OpenEnvError, quote } from '../../protocol/errors.js';
import { parseMessage } from '../../protocol/json.js';
import type { Fields, Mode } from '../../protocol/wire.js';
import { callableMethod, selectByMode, type Callable, type Invoke } from './members.js';

/** The `@Prompt` methods of one mode. */
export class Prompts {
  private readonly entries = new Map<string, Callable & { description?: string; input: Validator }>();

  constructor(target: EnvironmentClass, mode: Mode) {
    const members = selectByMode('Prompt', membersOf(target.prototype as object, 'prompt'), mode);
    for (const [name, { method, description, input }] of members) {
      this.entries.set(name, {
        ...callableMethod(target, method, `arguments for ${name}`, input),
        description,
        input: input ? compileSchema(input, 'input', `The input of prompt ${quote(name)}`) : NO_FIELDS,
      });
    }
  }

  list(): Fields[] {
    return [...this.entries].map(([name, { description, input }]) => {
      const properties = propertiesOf(input.jsonSchema);
      const required = (input.jsonSchema.required ?? []) as string[];
      const args = Object.entries(properties).map(([name, { description }]) => ({
        name,
        description,
        required: required.includes(name),
      }));
      return { name, description, arguments: args };
    });
  }

  async get(name: string, args: Fields, invoke: Invoke): Promise<Fields> {
    const prompt = this.entries.get(name);
    if (!prompt) throw new OpenEnvError('bad_request', `Unknown prompt ${quote(name)}.`);
    const value = (await invoke(prompt, fromText(args, prompt.input.jsonSchema))) as string | PromptMessage[];
    const messages = typeof value === 'string' ? [{ role: 'user', content: value }] : value;
    return {
      description: prompt.description,
      messages: messages.map(({ role, content }) => ({
        role,
        content: typeof content === 'string' ? { type: 'text', text: content } : content,
      })),
    };
  }
}

/** MCP sends every argument as text, so one whose schema takes no text is read as JSON. A form's empty box is left out. */
function fromText(args: Fields, schema: Fields): Fields {
  const properties = propertiesOf(schema);
  const read = { ...args };
  for (const [name, property] of Object.entries(properties)) {
    const text = args[name];
    const types = typesOf(property, schema);
    if (typeof text !== 'string' || types.size === 0 || types.has('string')) continue;
    try {
      if (text.trim() === '') delete read[name];
      else read[name] = parseMessage(text);
    } catch {
      // The schema refuses the text, and names the argument.
    }
  }
  return read;
}
