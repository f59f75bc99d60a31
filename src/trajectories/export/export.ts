import { failureKindOf, OpenEnvError } from '../../protocol/errors.js';
import { toJson } from '../../protocol/json.js';
import type { Archive, SummaryRow } from '../store/archive.js';
import type { Filter } from '../store/filter.js';
import { messageJson, type Message } from './chat.js';
import { heading, labelOf } from './columns.js';
import { fingerprintOf, ChatReader } from './chat-reader.js';
import { nativeLine } from './native.js';
import { openAiLine } from './openai.js';
import { APPLIES_TO, type ExportOptions } from './options.js';
import { bestAndWorst, preferenceLine, type EpisodeChat } from './preference.js';
import { taskLine } from './tasks.js';
import { tokensLine } from './tokens.js';

const HELD_OUT = /(?:^|[^a-z])(test|testing|val|valid|validation|eval|evaluation|dev|h[eo]ld.?out)(?![a-z])/i;

/** One export: JSON Lines, the oldest first, and a count of what went into them. */
export class Export {
  readonly tally = {
    /** Lines of each mode. */
    simulation: 0,
    production: 0,
    /** What the format can't hold. */
    leftOut: 0,
    duplicates: 0,
    /** Lines of a split that is named as held out. */
    heldOut: 0,
    /** Lines with a call that failed for a cause that was not the policy's. */
    toolErrors: 0,
    /** Whether arguments that were written as an object have a fraction. */
    hasFractions: false,
  };
  private readonly chats: ChatReader;
  private readonly seen = new Set<string>();

  constructor(
    private readonly archive: Archive,
    private readonly filter: Filter,
    private readonly options: ExportOptions,
  ) {
    const { format } = options;
    for (const [name, formats] of Object.entries(APPLIES_TO)) {
      if (options[name as keyof ExportOptions] && !formats.includes(format))
        throw new OpenEnvError(
          'bad_request',
          `${name} is for the formats ${formats.join(' and ')}, not ${format}.`,
        );
    }
    if (format === 'tasks' && filter.mode === 'simulation')
      throw new OpenEnvError(
        'bad_request',
        "The format tasks is made from production's trajectories, not simulation's.",
      );
    if (format === 'preference' && filter.scored === false)
      throw new OpenEnvError('bad_request', 'The format preference is made from scored episodes.');
    this.chats = new ChatReader(archive, options.drop_failed_calls);
  }

  /** In pieces of bounded size. `tokens` fails where no episode has any. */
  async *lines(): AsyncGenerator<string> {
    const { tally } = this;
    for await (const load of this.sources()) {
      let begun = false;
      try {
        const summaries = await load();
        if (this.options.unique && !(await this.isNew(summaries))) continue;
        for await (const piece of this.line(summaries)) {
          begun = true;
          yield piece;
        }
        const [{ mode, split }] = summaries as [SummaryRow];
        tally[begun ? mode : 'leftOut']++;
        if (begun && HELD_OUT.test(labelOf(split))) tally.heldOut++;
        if (begun && summaries.some(({ tool_errors }) => tool_errors > 0)) tally.toolErrors++;
        if (begun) yield '\n';
      } catch (error) {
        // One that retention has just removed is left out.
        if (begun || failureKindOf(error) !== 'not_found') throw error;
      }
    }
    if (this.options.format === 'tokens' && tally.simulation + tally.production === 0 && tally.leftOut > 0) {
      throw new OpenEnvError(
        'not_found',
        `No tokens were captured in the episodes that match (${tally.leftOut}). They are kept only for calls through the model gateway, with OPENENV_MODEL_CAPTURE=tokens.`,
      );
    }
  }

  /** For each line, a way to get its trajectories. */
  private async *sources(): AsyncGenerator<() => SummaryRow[] | Promise<SummaryRow[]>> {
    const { archive, filter, options } = this;
    if (options.format === 'preference') {
      const { pairs, flat } = await bestAndWorst(archive, filter);
      this.tally.leftOut += flat;
      for (const pair of pairs) yield () => Promise.all(pair.map((id) => archive.find(id)));
    } else {
      for await (const summary of archive.all(
        options.format === 'tasks' ? { ...filter, mode: 'production' } : filter,
      ))
        yield () => [summary];
    }
  }

  private async isNew(summaries: SummaryRow[]): Promise<boolean> {
    let key = '';
    for (const { summary, chat } of await this.chatsOf(summaries))
      key += summary.environment + (await fingerprintOf(chat.pages()));
    const isNew = !this.seen.has(key);
    if (isNew) this.seen.add(key);
    else this.tally.duplicates++;
    return isNew;
  }

  private chatsOf(summaries: SummaryRow[]): Promise<EpisodeChat[]> {
    return Promise.all(summaries.map(async (summary) => ({ summary, chat: await this.chats.read(summary) })));
  }

  private async *line(summaries: SummaryRow[]): AsyncGenerator<string> {
    const { format } = this.options;
    const [summary] = summaries as [SummaryRow];
    if (format === 'preference')
      yield* preferenceLine(await this.chatsOf(summaries), this.chats, (messages) => this.jsonOf(messages));
    else if (format === 'openai') yield* openAiLine(await this.chats.read(summary));
    else if (format === 'chat') yield* this.chatLine(summary);
    else yield* { native: nativeLine, tokens: tokensLine, tasks: taskLine }[format](this.archive, summary);
  }

  private async *chatLine(summary: SummaryRow): AsyncGenerator<string> {
    const { tools, pages } = await this.chats.read(summary);
    let before = `${heading(summary, { tools: toJson(tools) }).slice(0, -1)},"messages":[`;
    for await (const page of pages()) {
      if (page.length === 0) continue;
      yield before + this.jsonOf(page);
      before = ',';
    }
    yield ']}';
  }

  private jsonOf(messages: Message[]): string {
    const asText = this.options.arguments === 'text';
    this.tally.hasFractions ||=
      !asText &&
      messages.some(({ tool_calls }) =>
        tool_calls?.some((call) => /[:,[]\s*-?\d+[.e]/.test(call.function.arguments)),
      );
    return messages.map((message) => messageJson(message, asText)).join(',');
  }
}
