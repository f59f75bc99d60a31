import type { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import { Call } from '../calls/call.js';
import { Host, type EpisodeStart, type Instance } from '../instances/hosting.js';
import type { ContextCarrier, Method } from './messages.js';
import { Thread } from './thread.js';

const RETRY_START_MS = 1000;

/** Hosts instances in worker threads, and replaces a thread that is lost. */
export class WorkerHost extends Host {
  private readonly threads: Thread[] = [];
  private lastKey = 0;
  private serving = false;

  private constructor(
    private readonly entry: URL,
    private readonly settings: Settings,
    private readonly log: Log,
    private readonly carrier: ContextCarrier,
  ) {
    super();
  }

  /** `entry` is the module that each thread runs. */
  static async start(entry: URL, settings: Settings, log: Log, carrier: ContextCarrier): Promise<WorkerHost> {
    const host = new WorkerHost(entry, settings, log, carrier);
    try {
      await Promise.all(Array.from({ length: settings.workers }, (_, slot) => host.fill(slot).ready));
    } catch (error) {
      await host.stop();
      throw error;
    }
    host.serving = true;
    return host;
  }

  async create(call: Call, start: EpisodeStart): Promise<Instance> {
    const load = ({ isBlocked, instances }: Thread) => (isBlocked ? 1e9 : 0) + instances;
    const thread = this.threads.reduce((best, each) => (load(each) < load(best) ? each : best));
    const key = ++this.lastKey;
    const instance = remoteInstance(thread, key);
    thread.instances++;
    try {
      await thread.call(call, key, 'create', [start]);
    } catch (error) {
      thread.instances--;
      throw error;
    }
    // It waited behind a busy call until its caller gave up.
    if (call.interruption) await instance.close(new Call());
    return instance;
  }

  async stop(): Promise<void> {
    this.serving = false;
    await Promise.all(this.threads.map((thread) => thread.stop()));
  }

  private fill(slot: number): Thread {
    const replace = () => void (this.serving && this.fill(slot).ready.catch(() => undefined));
    return (this.threads[slot] = new Thread(this.entry, this.settings, this.carrier, (thread, cause, err) => {
      if (!this.serving) return;
      this.log.logger.error(
        { err, instances: thread.instances },
        `a worker thread ${cause}, and is being replaced`,
      );
      const started = thread.isReady;
      thread.isReady = false;
      if (started) replace();
      else setTimeout(replace, RETRY_START_MS).unref();
    }));
  }
}

/** Stands for an instance that lives in `thread`: each of its methods is a message. */
function remoteInstance(thread: Thread, key: number): Instance {
  const methodOf =
    (method: Method) =>
    (call: Call, ...args: unknown[]) => {
      if (method === 'close') thread.instances--;
      return thread.call(call, key, method, args);
    };
  // With a `then`, it would pass for a promise.
  return new Proxy({} as Instance, {
    get: (_, name) => (name === 'then' ? undefined : methodOf(name as Method)),
  });
}
