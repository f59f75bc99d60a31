import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { messageOf, quote, StartupError } from '../../../protocol/errors.js';
import { ProcessTree } from '../../../world/processes/process-tree.js';
import type { AppDatabase } from '../services/postgres/postgres.js';
import type { HttpReply, HttpRequest } from '../routes/http-exchange.js';
import type { Moment, PreloadPlan } from './messages.js';
import type { AppPlan } from '../options.js';
import { Peers } from './peers.js';
import { Services, type ServiceUser } from '../services/services.js';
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
  /** The episode that it serves. */
  user?: ServiceUser;
  /** Why it can't go on. */
  fault?: string;
  readonly services: Services;
  readonly peers: Peers;
  private readonly waiters = new Set<(error: Error) => void>();
  private tree?: ProcessTree;
  private tail = '';
  private closing?: Promise<void>;

  private constructor(
    private readonly launch: Launch,
    private readonly folder: string,
    database?: AppDatabase,
  ) {
    const refused = (destination: string) => (
      launch.logRefusal(destination),
      this.user?.refused(destination)
    );
    this.services = new Services(folder, {
      record: (table, row) => this.user?.record(table, row),
      run: (job) => (this.user ? this.user.run(job) : job()),
      refused,
      lose: (cause) => this.lose(cause),
    });
    this.peers = new Peers(
      this.services,
      { refused, onGone: () => this.loseSoon('it has exited') },
      database,
    );
  }

  /** Resolves once the application listens and is quiet. */
  static async start(launch: Launch, database?: AppDatabase): Promise<AppProcess> {
    const { options, startTimeoutS, stopping } = launch;
    if (!existsSync(options.cwd)) throw new StartupError(`app.cwd does not exist: ${options.cwd}`);
    const started = new AppProcess(launch, await mkdtemp(join(tmpdir(), 'openenv-app-')), database);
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
      await started.spawn(database);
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
    this.user?.lose(this.fault);
    for (const reject of this.waiters) reject(new Error(this.fault));
    this.tree?.kill();
  }

  close(): Promise<void> {
    this.user = undefined;
    this.lose('it was stopped');
    return (this.closing ??= this.stop());
  }

  private async stop(): Promise<void> {
    await Promise.all([this.tree?.close(), this.services.close()]);
    await rm(this.folder, { recursive: true, force: true });
  }

  private async spawn(database?: AppDatabase): Promise<void> {
    const { folder, services } = this;
    const { options, startMs } = this.launch;
    const { command: [command = '', ...args] = [], cwd, port, settleMs } = options;
    const [tmp, loader] = [join(folder, 'tmp'), join(folder, 'preload.cjs')];
    await services.start(options);
    const control = await services.listen(createServer((socket) => this.peers.admit(socket)));
    const plan: PreloadPlan = {
      control,
      tmp,
      startMs,
      port,
      settleMs,
      database: database?.address,
      services: services.list,
    };
    await mkdir(tmp);
    await writeFile(loader, `require(${JSON.stringify(PRELOAD)}).preload(${JSON.stringify(plan)});`);

    const own = filledIn(options.env, { ...services.variables, ...database?.variables });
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
