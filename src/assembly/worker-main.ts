// What each thread of OPENENV_WORKERS runs: the environment with its providers, and no door.
import '../world/clock/stand-ins.js';
import { parentPort, workerData, type MessagePort } from 'node:worker_threads';
import { NestFactory } from '@nestjs/core';
import { parseSettings } from '../config/load-settings.js';
import { Log } from '../config/log.js';
import { LocalHost } from '../engine/instances/local-host.js';
import { pack, type FromWorker, type WorkerSetup } from '../engine/workers/messages.js';
import { serveInstances } from '../engine/workers/serve-instances.js';
import { Definition } from '../engine/definition/definition.js';
import { EnvironmentModule } from '../engine/scopes/environment.module.js';
import { Scopes } from '../engine/scopes/scopes.js';
import { redactsValues } from '../features/audit/audit.js';
import { extensionsOf } from '../features/features.js';
import { TRACE_CARRIER } from '../features/tracing/tracing.js';
import { answerQuestions } from '../world/processes/thread-channel.js';
// Now, since every import is slower once the TypeScript hooks are on.
import '../index.js';
import { loadEnvironment } from './load-environment.js';
import { nestLogger } from '../config/nest-logger.js';
import { surviveStrayErrors } from './stray-errors.js';

const port = parentPort as MessagePort;
const { variables, given, running } = workerData as WorkerSetup;
try {
  const settings = parseSettings(variables);
  const log = new Log(settings);
  let hasSecrets = false;
  surviveStrayErrors(log, () => hasSecrets);
  const environment = await loadEnvironment(settings.environment);
  const extensions = extensionsOf(environment, settings);
  const module = EnvironmentModule.for(environment, settings.mode, variables, { given, extensions });
  const app = await NestFactory.createApplicationContext(module, { abortOnError: false, logger: false });
  app.useLogger(nestLogger(log));
  hasSecrets = redactsValues(app.get(Definition));
  const host = new LocalHost(app.get(Definition), app.get(Scopes), settings);
  serveInstances(port, host, running, TRACE_CARRIER, () => host.stop().then(() => app.close()));
} catch (error) {
  answerQuestions<unknown, FromWorker>(port, () => ({ error: pack(error) }));
}
