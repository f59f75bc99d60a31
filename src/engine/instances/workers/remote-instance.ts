import type { Fields, ResourceContents } from '../../../protocol/wire.js';
import { BoxAddress } from '../../../world/sandbox/box.js';
import type { Call } from '../call.js';
import type { Instance, Judgement, Observed, Reset, Snapshot, StepToScore } from '../hosting.js';
import type { ToolValue } from '../tool-value.js';
import type { Thread } from './thread.js';

/** An instance that lives in a worker thread. */
export class RemoteInstance implements Instance {
  constructor(
    private readonly thread: Thread,
    private readonly key: number,
  ) {}

  reset(call: Call): Promise<Reset> {
    return this.thread.call(call, this.key, 'reset');
  }

  tick(call: Call): Promise<void> {
    return this.thread.call(call, this.key, 'tick');
  }

  callTool(call: Call, name: string, args: Fields): Promise<ToolValue> {
    return this.thread.call(call, this.key, 'callTool', name, args);
  }

  step(call: Call, action: Fields): Promise<Observed> {
    return this.thread.call(call, this.key, 'step', action);
  }

  score(call: Call, step: StepToScore): Promise<Judgement> {
    return this.thread.call(call, this.key, 'score', step);
  }

  state(call: Call): Promise<string> {
    return this.thread.call(call, this.key, 'state');
  }

  readResource(call: Call, uri: string): Promise<ResourceContents> {
    return this.thread.call(call, this.key, 'readResource', uri);
  }

  getPrompt(call: Call, name: string, args: Fields): Promise<Fields> {
    return this.thread.call(call, this.key, 'getPrompt', name, args);
  }

  snapshot(call: Call): Promise<Snapshot | undefined> {
    return this.thread.call(call, this.key, 'snapshot');
  }

  restore(call: Call, snapshot: Snapshot): Promise<void> {
    return this.thread.call(call, this.key, 'restore', snapshot);
  }

  sandbox(call: Call): Promise<BoxAddress> {
    return this.thread.call(call, this.key, 'sandbox');
  }

  changes(call: Call): Promise<string> {
    return this.thread.call(call, this.key, 'changes');
  }

  close(call: Call): Promise<void> {
    this.thread.instances--;
    return this.thread.call(call, this.key, 'close');
  }
}
