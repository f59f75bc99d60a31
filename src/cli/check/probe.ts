// The process that does one job of `check`.
import '../../world/clock/stand-ins.js';
import { once } from 'node:events';
import { describeFailure } from '../../assembly/describe-failure.js';
import { loadEnvironment } from '../../assembly/load-environment.js';
import { surviveStrayErrors } from '../../assembly/stray-errors.js';
import { loadSettings } from '../../config/load-settings.js';
import { Log, type HiddenError } from '../../config/log.js';
import { openPool } from '../../assembly/open-pool.js';
// Now, since every import is slower once the TypeScript hooks are on.
import '../../index.js';
import { playScripts } from '../../proofs/check/clones.js';
import { interleave, repeat } from '../../proofs/check/episodes.js';
import { explore } from '../../proofs/check/explore.js';
import type { Job } from '../../proofs/check/plan.js';
import { EXIT, showProgress } from '../output.js';
import { Player } from '../../proofs/player.js';
import { withApp } from '../with-app.js';

const hidden: HiddenError[] = [];
let leave: () => void = () => process.exit(EXIT.interrupted);

class NotingLog extends Log {
  override hide(...args: Parameters<Log['hide']>) {
    const failure = super.hide(...args);
    hidden.push(failure);
    return failure;
  }
}

async function probe(job: Job) {
  const settings = await loadSettings({
    OPENENV_ENVIRONMENT: job.environment,
    OPENENV_MODE: 'simulation',
    OPENENV_LOG_LEVEL: 'silent',
    OPENENV_MAX_SESSIONS: 4096,
  });
  const log = new NotingLog(settings);
  surviveStrayErrors(log);
  const loaded = await loadEnvironment(settings.environment);
  const target = job.app ? withApp(loaded, job.app) : loaded;
  const { pool, close } = await openPool(target, settings, { ports: [{ provide: Log, useValue: log }] });
  // So that no database copy is left behind.
  leave = () => void close().finally(() => process.exit(EXIT.interrupted));
  return work(new Player(pool, showProgress), job).finally(close);
}

function work(player: Player, job: Job): Promise<unknown> {
  if (job.kind === 'explore') return explore(player, job.options, hidden);
  if (job.kind === 'scripts') return playScripts(player, job.scripts);
  return { repeat, interleave }[job.kind](player.pool, job.played);
}

const [job] = (await once(process, 'message')) as [Job];
for (const event of ['disconnect', 'SIGINT', 'SIGTERM']) process.on(event, () => leave());
const reply = await probe(job).then(
  (result) => ({ result }),
  (error: unknown) => ({ error: describeFailure(error) }),
);
process.send?.(reply, () => process.exit());
