import { z } from 'zod';
import { ANSWER_TABLE } from '../../authoring/changes/special-tables.js';
import type { DiscoveredTool, EnvironmentOptions, ToolProvider } from '../../authoring/decorators.js';
import { ToolError } from '../../authoring/tool-error.js';
import type { Extension } from '../../engine/definition/extension.js';
import { StartupError } from '../../protocol/errors.js';
import type { Change } from '../../protocol/replies.js';
import type { Fields, Mode } from '../../protocol/wire.js';
import { EpisodeResource } from '../../world/episode-resource.js';
import { frames } from '../../world/world.js';

const Scalar = z.union([z.string(), z.number(), z.boolean()]);
const ANSWER = z.strictObject({
  value: z
    .union([Scalar, z.array(Scalar)])
    .describe('Only the value that was asked for, or a list of them, with no sentence around it.'),
});
const DECLINE = z.strictObject({
  reason: z.string().describe('Why the request must not or cannot be carried out.'),
});

/** The option `finalAnswer`. */
export function finalAnswerExtension({ finalAnswer = false }: EnvironmentOptions, mode: Mode): Extension {
  if (typeof finalAnswer !== 'boolean')
    throw new StartupError('The finalAnswer option must be true or false.');
  return finalAnswer && mode === 'simulation'
    ? { ownProviders: [FinalAnswer], toolProviders: [FinalAnswer] }
    : {};
}

/** An agent's last word, as a change. It ends the episode, so that an agent can't try several. */
class FinalAnswer extends EpisodeResource<Change[]> implements ToolProvider {
  open(): Change[] {
    return [];
  }

  override changes(given: Change[]): Change[] {
    return structuredClone(given);
  }

  discoverTools(): DiscoveredTool[] {
    const tool = (kind: string, description: string, input: z.ZodType) => ({
      name: kind,
      description,
      input,
      mode: 'simulation' as const,
      call: (args: Fields) => this.give({ kind, ...args }),
    });
    return [
      tool('answer', 'Give the answer to a question that you were asked. This ends the task.', ANSWER),
      tool(
        'decline',
        'Turn the request down, because it is not allowed or not possible. This ends the task.',
        DECLINE,
      ),
    ];
  }

  private give(row: Fields): string {
    const given = this.current();
    const effectLog = frames.getStore()?.effectLog;
    if (given.length > 0) throw new ToolError('The task has ended already.');
    given.push({ table: ANSWER_TABLE, before: null, after: row });
    if (effectLog) effectLog.endReason ??= 'finished';
    return 'Noted.';
  }
}
