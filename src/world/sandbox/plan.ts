import { z } from 'zod';
import type { SandboxOptions } from '../../authoring/decorators.js';
import { ToolError } from '../../authoring/tool-error.js';
import { messageOf, StartupError } from '../../protocol/errors.js';
import { EpisodeResource } from '../episode-resource.js';
import { frames, outside } from '../world.js';
import type { Box } from './box.js';
import { Options, type BoxPlan, type Limits } from './limits.js';

/** The key of a tool provider's method that is given the plan, before its tools are discovered. */
export const TAKE_SANDBOX = Symbol('takeSandbox');

const REMEDY =
  'It needs Linux, bubblewrap 0.8 or later, and util-linux: on Debian or Ubuntu, "apt install bubblewrap util-linux". ' +
  'The kernel must allow user namespaces: on Ubuntu, give /usr/bin/bwrap an AppArmor profile with userns, as docs/sandbox.md shows. ' +
  'A container needs the security options of docker/compose.sandbox.yaml.';

/** What the sandboxes of one environment are like. It is one of its resources only if `isUsed`. */
export class SandboxPlan extends EpisodeResource<LazyBox> implements BoxPlan {
  readonly [Symbol.toStringTag] = 'its sandbox';
  readonly remote = { name: 'sandbox', addressOf: async (lazy: LazyBox) => (await lazy.box()).address };
  readonly limits: Limits;
  readonly shown: string[];
  isUsed = false;

  constructor(private readonly options?: SandboxOptions) {
    super();
    const { data, error } = Options.safeParse(options ?? {});
    if (error) throw new StartupError(`The sandbox option is not valid:\n${z.prettifyError(error)}`);
    ({ readOnly: this.shown, ...this.limits } = data);
  }

  open(): LazyBox {
    return new LazyBox(this);
  }

  override close(sandbox: LazyBox): Promise<void> {
    return sandbox.close();
  }

  use(shown: string[] = []): void {
    this.isUsed = true;
    this.shown.push(...shown);
  }

  /** Stops the start where a command can't be isolated. */
  async check(): Promise<void> {
    if (!this.isUsed) return;
    const lazy = new LazyBox(this);
    try {
      const { exitCode, stderr } = await (await lazy.box()).run(['true'], { timeoutS: 60 });
      if (exitCode !== 0) throw new Error(stderr.trim());
    } catch (error) {
      if (error instanceof StartupError) throw error;
      throw new StartupError(`The sandbox can't isolate code here: ${messageOf(error)}\n${REMEDY}`);
    } finally {
      await lazy.close();
    }
  }

  requireUse(): void {
    if (this.isUsed || this.options === undefined) return;
    throw new StartupError(
      "The sandbox option would do nothing: nothing injects bubblewrap's Sandbox, and no harness or MCP server has sandbox: true.",
    );
  }
}

/** Not by a plan's `current`, since a provider that uses a sandbox may serve several environments. */
export function currentSandbox(): LazyBox {
  for (const value of frames.getStore()?.world.values.values() ?? [])
    if (value instanceof LazyBox) return value;
  throw new Error("The Sandbox works only inside an instance's hooks and tools, and where it is injected.");
}

/** One instance's sandbox, which is made at its first use. */
export class LazyBox {
  private opening?: Promise<{ box: Box; close(): Promise<void> }>;
  private isClosed = false;

  constructor(private readonly plan: SandboxPlan) {}

  async box(): Promise<Box> {
    if (this.isClosed) throw new ToolError('The instance has been closed.');
    this.opening ??= outside(async () => (await import('./holder.js')).openBox(this.plan)).catch(
      (error: unknown) => {
        this.opening = undefined;
        throw error;
      },
    );
    return (await this.opening).box;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await (await this.opening?.catch(() => undefined))?.close();
  }
}
