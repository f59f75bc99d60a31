import { quote } from '../../protocol/errors.js';
import { isFields, objectOf, type Fields } from '../../protocol/wire.js';
import { functionTool, toolOptions } from './message-list.js';
import { badRequest, eachAt, fieldsAt, isGiven, textAt, untranslatable } from './reading.js';

/** What the caller knows a function by. */
export interface CallersTool {
  name: string;
  namespace?: string;
  /** It takes free text, which the endpoint writes as the argument `input`. */
  isCustom?: boolean;
}

const FREE_TEXT = {
  type: 'object',
  properties: { input: { type: 'string', description: "The tool's whole input, as plain text." } },
  required: ['input'],
  additionalProperties: false,
};

/** The name of the function that stands for a tool, or for a call of one. */
export function flatName({ name, namespace }: Fields, at: string): string {
  const prefix = isGiven(namespace) ? textAt(namespace, `${at}.namespace`) : '';
  return (prefix && !prefix.endsWith('__') ? `${prefix}__` : prefix) + textAt(name, `${at}.name`);
}

/** The tools of a request of OpenAI's responses, each as one plain function. */
export class ResponsesTools {
  readonly byName = new Map<string, CallersTool>();
  private readonly functions = new Map<string, Fields>();

  add(tools: unknown, place: string, namespace?: string): void {
    eachAt(tools, place, (tool, at) => {
      const { type } = tool;
      if (type === 'namespace' && !namespace)
        return this.add(tool.tools, `${at}.tools`, textAt(tool.name, `${at}.name`));
      if (type !== 'function' && type !== 'custom')
        throw untranslatable(
          at,
          type,
          'only function and custom tools can, so turn this one off in the agent',
        );
      const name = flatName({ name: tool.name, namespace }, at);
      if (this.byName.has(name)) throw badRequest(at, `has the name of an earlier tool, ${quote(name)}`);
      const isCustom = type === 'custom';
      this.byName.set(name, { name: tool.name as string, namespace, isCustom });
      this.functions.set(
        name,
        isCustom
          ? functionTool(name, withGrammar(tool), FREE_TEXT)
          : functionTool(name, tool.description, tool.parameters, tool.strict),
      );
    });
  }

  options({ tool_choice: choice, parallel_tool_calls: parallel }: Fields): Fields {
    const all = [...this.functions.values()];
    if (!isGiven(choice) || typeof choice === 'string') return toolOptions(all, choice, parallel);
    const { type, mode, tools } = fieldsAt(choice, 'tool_choice');
    if (type !== 'allowed_tools') {
      const name = this.chosen(choice as Fields, 'tool_choice');
      return toolOptions(all, { type: 'function', function: { name } }, parallel);
    }
    const allowed = eachAt(tools, 'tool_choice.tools', (tool, at) =>
      this.functions.get(this.chosen(tool, at)),
    );
    return toolOptions(allowed.filter(isFields), mode, parallel);
  }

  private chosen(tool: Fields, at: string): string {
    if (tool.type !== 'function' && tool.type !== 'custom') throw untranslatable(at, tool.type);
    const name = flatName(tool, at);
    if (!this.byName.has(name)) throw badRequest(at, `names ${quote(name)}, which is not among the tools`);
    return name;
  }
}

/** The endpoint can't enforce a grammar inside an argument, so the model is shown it. */
function withGrammar({ description, format }: Fields): unknown {
  const { syntax, definition } = objectOf(format);
  if (typeof definition !== 'string') return description;
  const grammar = `The input must follow this ${String(syntax)} grammar:\n${definition}`;
  return [description, grammar].filter(Boolean).join('\n\n');
}
