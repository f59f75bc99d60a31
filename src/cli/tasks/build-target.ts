import { loadEnvironment } from '../../assembly/load-environment.js';
import { openPool } from '../../assembly/open-pool.js';
import { surviveStrayErrors } from '../../assembly/stray-errors.js';
import type { ApplicationOptions } from '../../authoring/app.js';
import { environmentOptionsOf, type EnvironmentClass } from '../../authoring/decorators.js';
import { loadSettings } from '../../config/load-settings.js';
import { Log } from '../../config/log.js';
import type { Settings } from '../../config/settings.js';
import { StartupError } from '../../protocol/errors.js';
import { EXIT, Interrupted, onInterrupt, showProgress } from '../output.js';
import { Player } from '../../proofs/player.js';
import { withApp } from '../with-app.js';

/** The environment for which tasks are drafted or built. It can be started several times, with other options for `app`. */
export class BuildTarget {
  private constructor(
    private readonly settings: Settings,
    private readonly target: EnvironmentClass,
    private readonly command: string,
  ) {}

  /** It is always in simulation, whatever OPENENV_MODE says. `command` is for messages. */
  static async load(environment: string, command: string): Promise<BuildTarget> {
    const settings = await loadSettings({
      OPENENV_ENVIRONMENT: environment,
      OPENENV_MODE: 'simulation',
      OPENENV_MAX_SESSIONS: 4096,
    });
    const target = await loadEnvironment(settings.environment);
    surviveStrayErrors(new Log(settings));
    return new BuildTarget(settings, target, command);
  }

  get reusesProcesses(): boolean {
    return environmentOptionsOf(this.target)?.app?.reuse === true;
  }

  /** Runs the environment for as long as `job` does. `app` replaces those options of `app`. */
  async run<T>(job: (player: Player) => Promise<T>, app?: ApplicationOptions): Promise<T> {
    const environment = app ? withApp(this.target, app) : this.target;
    const { pool, close } = await openPool(environment, this.settings, { skipsSplits: true });
    const player = new Player(pool, showProgress);
    const forget = onInterrupt(() => {
      player.stop();
      return close();
    });
    try {
      requireBuildable(player, this.command);
      const result = await job(player);
      if (process.exitCode !== EXIT.interrupted) return result;
    } catch (error) {
      if (process.exitCode !== EXIT.interrupted) throw error;
    } finally {
      await close();
      forget();
    }
    console.error('Interrupted, so no file was written.');
    throw new Interrupted();
  }
}

function requireBuildable({ pool }: Player, command: string): void {
  const { definition, scopes } = pool.served;
  const lack = !definition.tasks
    ? "the option tasks, such as { splits: { train: 'tasks/train.jsonl' } }, whose files need not exist yet"
    : !definition.has.score
      ? 'a score method'
      : !scopes.worlds.reportChanges && 'app, an EpisodePool or another resource that reports changes';
  if (lack) throw new StartupError(`${command} needs an environment with ${lack}.`);
}
