import { membersOf, type Member, type PromptMessage } from '../../authoring/decorators.js';
import type { ReadContext } from '../../authoring/hooks.js';
import { compileSchema, NO_FIELDS } from '../../authoring/schemas/compile-schema.js';
import type { Validator } from '../../authoring/schemas/schema.js';
import { invalid, OpenEnvError, quote } from '../../protocol/errors.js';
import type { Fields, Mode } from '../../protocol/wire.js';
import { callMethod, selectByMode } from './members.js';

/** The `@Prompt` methods of one mode. */
export class Prompts {
  private readonly entries = new Map<string, Member<'prompt'> & { validator: Validator }>();

  constructor(prototype: object, mode: Mode) {
    for (const [name, member] of selectByMode('Prompt', membersOf(prototype, 'prompt'), mode)) {
      const validator = member.input
        ? compileSchema(member.input, 'input', `The input of prompt ${quote(name)}`)
        : NO_FIELDS;
      this.entries.set(name, { ...member, validator });
    }
  }

  list(): Fields[] {
    return [...this.entries.values()].map(({ name, description, validator }) => {
      const { properties = {}, required = [] } = validator.jsonSchema as {
        properties?: Record<string, Fields>;
        required?: string[];
      };
      const args = Object.entries(properties).map(([name, { description }]) => ({
        name,
        description,
        required: required.includes(name),
      }));
      return { name, description, arguments: args };
    });
  }

  async get(instance: object, name: string, args: Fields, context: ReadContext): Promise<Fields> {
    const prompt = this.entries.get(name);
    if (!prompt) throw new OpenEnvError('bad_request', `Unknown prompt ${quote(name)}.`);
    const checked = await prompt.validator.check(args);
    if (checked.issues) throw invalid(`arguments for ${name}`, checked.issues);
    const value = (await callMethod(instance, prompt.method, checked.value, context)) as
      string | PromptMessage[];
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
