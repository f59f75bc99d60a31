import { parseExact, toJson } from '../../protocol/json.js';
import { isFields, mapFields, REDACTED, type Fields } from '../../protocol/wire.js';
import { toolFailed, toolSucceeded, type ActionResult } from '../../engine/episodes/action-result.js';
import type { ModelCallRecord, StepRecord } from '../../engine/episodes/recording.js';
import type { ToolValue } from '../../engine/instances/tool-value.js';
import type { Definition } from '../../engine/definition/definition.js';
import { without, type Path } from './paths.js';
import { Secrets } from './secrets.js';

/** Takes what `redact` names out of one session's records, in production. */
export class Redactor {
  readonly secrets = new Secrets();

  constructor(private readonly definition: Definition) {}

  /** Before a call runs, so that the log of its failure is clean too. */
  learn(name: string, args?: Fields): void {
    this.secrets.beginCall();
    this.byPaths(args, this.pathsOf(name));
  }

  step(record: StepRecord, actionResult?: ActionResult): StepRecord {
    const { secrets } = this;
    const action = parseExact(record.action) as Fields;
    const name = action.tool_name;
    // Code may hold a secret anywhere, and so may what it returns.
    const isCode = record.kind === 'code';
    // The result first, since it may name a secret that the arguments have elsewhere.
    const outcome =
      typeof name === 'string'
        ? this.outcome(name, isCode ? withheld(actionResult) : actionResult)
        : { observation: toJson({ response: REDACTED }) };
    const sent =
      typeof name === 'string'
        ? {
            ...action,
            arguments: isCode
              ? mapFields(action.arguments as Fields, () => REDACTED)
              : this.argumentsOf(name, action.arguments as Fields, actionResult),
          }
        : { message: REDACTED };
    return {
      ...record,
      action: toJson({ ...sent, metadata: secrets.scrub(action.metadata) }),
      returned: undefined,
      ...outcome,
      error: record.error && secrets.scrubError(record.error),
      effects: record.effects?.map(({ name, phase }) => ({ name: secrets.scrub(name) as string, phase })),
    };
  }

  /** A conversation holds the same data with no path. */
  static modelCall({
    afterStep,
    dialect,
    durationMs,
    request,
    response,
    error,
  }: ModelCallRecord): ModelCallRecord {
    return {
      afterStep,
      dialect,
      durationMs,
      request: { model: request.model, messages: [] },
      response: response && { ...response, message: { role: 'assistant', content: REDACTED } },
      error: error && REDACTED,
    };
  }

  private argumentsOf(name: string, args: Fields, actionResult?: ActionResult): unknown {
    const paths = this.pathsOf(name);
    const type = actionResult?.failure?.error_type;
    // In a call of the wrong shape or name, a secret may stand anywhere.
    if (type === 'tool_not_found' || (type === 'invalid_args' && paths.length > 0))
      return mapFields(args, () => REDACTED);
    return this.secrets.scrub(this.byPaths(args, paths));
  }

  private outcome(name: string, actionResult?: ActionResult): Pick<StepRecord, 'observation' | 'returned'> {
    if (!actionResult?.result) return { observation: this.failure(name, actionResult) };
    const value = this.result(name, actionResult.result);
    return { observation: toolSucceeded(name, value).observation, returned: { tool: name, value } };
  }

  private failure(name: string, actionResult?: ActionResult): StepRecord['observation'] {
    if (!actionResult?.failure) return '{}';
    const { error_type, message } = actionResult.failure;
    return toolFailed(name, {
      error_type,
      message: this.secrets.scrubError(message),
    }).observation;
  }

  private result(name: string, result: ToolValue): ToolValue {
    const { data, structured, blocks } = result;
    if (data === undefined) return result;
    const paths = this.pathsOf(name);
    const content = blocks && (parseExact(blocks) as unknown[]).map((block) => this.block(block, paths));
    const value = data === blocks ? content : this.byPaths(parseExact(data), paths);
    const write = (each: unknown) => toJson(this.secrets.scrub(each));
    return { data: write(value), structured, blocks: content && write(content) };
  }

  /** A block of content, or the resource inside one. */
  private block(block: unknown, paths: Path[]): unknown {
    if (!isFields(block)) return block;
    const { text, blob, mimeType, resource } = block;
    if (resource) return { ...block, resource: this.block(resource, paths) };
    if (typeof text === 'string') return { ...block, text: this.byPaths(text, paths) };
    if (typeof blob !== 'string' || paths.length === 0 || !/json|^text\//.test(String(mimeType)))
      return block;
    const cleaned = this.secrets.scrub(this.byPaths(Buffer.from(blob, 'base64').toString(), paths)) as string;
    return { ...block, blob: Buffer.from(cleaned).toString('base64') };
  }

  private byPaths(value: unknown, paths: Path[]): unknown {
    return paths.reduce((left, path) => without(left, path, this.secrets.add), value);
  }

  private pathsOf(name: string): Path[] {
    return this.definition.tools.get(name)?.redact?.map((path) => path.split('.')) ?? [];
  }
}

function withheld(actionResult?: ActionResult): ActionResult {
  const { result, failure } = actionResult ?? {};
  return {
    observation: '{}',
    result: result && { data: toJson(REDACTED), structured: 'result' },
    failure: failure && { ...failure, message: REDACTED },
  };
}
