import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { ProcessTree } from '../../../world/processes/process-tree.js';
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';
import type { Moment, PreloadPlan } from './messages.js';
import type { AppPlan } from '../options.js';
import { Peers } from './peers.js';
import type { ServiceHost } from '../services/service.js';
import type { Services } from '../services/services.js';
import { Ports } from './ports.js';
import { filledIn } from '../services/variables.js';

/** The same file from src/ and from dist/. */
const PRELOAD = fileURLToPath(new URL('../../../../dist/features/app/preload.cjs', import.meta.url));
const OUTPUT_TAIL = 4000;
/** For the last of a crashed process's output to arrive. */
const LAST_WORDS_MS = 200;

/** What all processes of one environment have in common. */
export interface Launch {
  options: AppPlan;
  /** The clock's start, where the environment has a clock. */
  startMs?: number;
  startTimeoutS: number;
  /** Fires when the server stops. */
  stopping: AbortSignal;
  logRefusal(destination: string): void;
}

/** One run of the application's command, with its services and all that it starts. */
export class AppProcess {
  /** Why it can't go on. */
  fault?: string;
  onLost?: (fault: string) => void;
  private readonly ports: Ports;
  readonly peers: Peers;
  private readonly waiters = new Set<(error: Error) => void>();
  private tree?: ProcessTree;
  private tail = '';
  private closing?: Promise<void>;

  private constructor(
    private readonly launch: Launch,
    private readonly services: Services,
    private readonly host: ServiceHost,
  ) {
    this.ports = new Ports(host.folder);
    this.peers = new Peers(services, {
      refused: (destination) => host.refused(destination),
      onGone: () => this.loseSoon('it has exited'),
    });
  }

  /** Resolves once the application listens and is quiet. */
  static async start(launch: Launch, services: Services, host: ServiceHost): Promise<AppProcess> {
    const { options, startTimeoutS, stopping } = launch;
    const started = new AppProcess(launch, services, host);
    const stop = () => started.lose('the server is shutting down');
    const timer = setTimeout(
      () =>
        started.lose(
          `${started.peers.lateness(options.port)} within ${startTimeoutS} s (OPENENV_STEP_TIMEOUT_S)`,
        ),
      startTimeoutS * 1000,
    );
    stopping.addEventListener('abort', stop);
    try {
      await started.spawn();
      if (stopping.aborted) stop();
      await started.orFail(started.peers.listening);
      await started.orFail(started.peers.settle(started.startMoment));
      return started;
    } catch (error) {
      await started.close();
      throw error instanceof StartupError
        ? error
        : new StartupError(`The application did not start: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      stopping.removeEventListener('abort', stop);
    }
  }

  get startMoment(): Moment {
    return { nowMs: this.launch.startMs, seed: 'start-up' };
  }

  /** The end of what it has written since the last request began. */
  get output(): string {
    return stripVTControlCharacters(this.tail).trim();
  }

  request(moment: Moment, request: HttpRequest): Promise<HttpReply> {
    this.tail = '';
    return this.orFail(this.peers.request(moment, request));
  }

  /** Where `work` fails because the process has gone, this rejects with the reason for that. */
  orFail<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const settled =
        <Value>(settle: (value: Value) => void) =>
        (value: Value) => (this.waiters.delete(reject), settle(value));
      work.then(settled(resolve), (error: Error) => this.peers.isGone || settled(reject)(error));
      if (this.fault) reject(new Error(this.fault));
      else this.waiters.add(reject);
    });
  }

  /** `orFail` with a deadline, at which the process is lost for `cause`. */
  within<T>(seconds: number, work: Promise<T>, cause: string): Promise<T> {
    const timer = setTimeout(() => this.lose(cause), seconds * 1000);
    return this.orFail(work).finally(() => clearTimeout(timer));
  }

  lose(cause: string): void {
    if (this.fault) return;
    const { output } = this;
    this.fault = output ? `${cause}. The end of its output:\n${output}\n` : cause;
    this.onLost?.(this.fault);
    for (const reject of this.waiters) reject(new Error(this.fault));
    this.tree?.kill();
  }

  close(): Promise<void> {
    this.onLost = undefined;
    this.lose('it was stopped');
    return (this.closing ??= this.stop());
  }

  private async stop(): Promise<void> {
    this.ports.close();
    await this.tree?.close();
  }

  private async spawn(): Promise<void> {
    const { ports, services } = this;
    const { folder } = this.host;
    const { options, startMs } = this.launch;
    const { command: [command = '', ...args] = [], cwd, port, settleMs } = options;
    const [tmp, loader] = [join(folder, 'tmp'), join(folder, 'preload.cjs')];
    const control = await ports.listen((socket) => this.peers.admit(socket));
    const plan: PreloadPlan = {
      control,
      tmp,
      startMs,
      port,
      settleMs,
      database: services.all.find(({ address }) => address)?.address,
      services: await ports.expose(services.endpoints),
    };
    await mkdir(tmp);
    await writeFile(loader, `require(${JSON.stringify(PRELOAD)}).preload(${JSON.stringify(plan)});`);

    const own = filledIn(options.env, services.variables);
    const NODE_OPTIONS = `--require ${JSON.stringify(loader)} ${own.NODE_OPTIONS ?? ''}`.trim();
    const env = { PATH: process.env.PATH ?? '', TMPDIR: tmp, ...own, NODE_OPTIONS };
    const { child, started } = (this.tree = new ProcessTree({ command, args, env, cwd }, { folder }));
    await started.catch((error: NodeJS.ErrnoException) => {
      throw new StartupError(
        `app.command ${quote(command)} ${error.code === 'ENOENT' ? 'was not found' : `can't be run: ${error.message}`}.`,
      );
    });
    for (const stream of [child.stdout, child.stderr])
      stream
        .setEncoding('utf8')
        .on('data', (text: string) => (this.tail = (this.tail + text).slice(-OUTPUT_TAIL)));
    const exit = (code: number | null, signal: string | null) => `it exited with ${signal ?? `code ${code}`}`;
    child
      .once('exit', (code, signal) => this.loseSoon(exit(code, signal)))
      .once('close', (code, signal) => this.lose(exit(code, signal)));
  }

  private loseSoon(cause: string): void {
    if (!this.fault) setTimeout(() => this.lose(cause), LAST_WORDS_MS);
  }
}
