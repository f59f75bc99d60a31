import { launch } from '../../assembly/launch.js';
import { requireOneEnvironment } from '../../assembly/load-environment.js';
import { surviveStrayErrors } from '../../assembly/stray-errors.js';
import { loadSettings } from '../../config/load-settings.js';
import { AS_GUEST } from '../stored.js';
import type { EvalOptions } from './options.js';
import { harnessOf } from '../../features/harness/turns.js';

/** Starts the server that `eval` plays against where it is given no `--url`. */
export async function startOwnServer(
  environment: string | undefined,
  { timeout, baseUrl, model, solutions }: EvalOptions,
) {
  requireOneEnvironment(environment ?? (await loadSettings()).environment);
  const settings = {
    ...AS_GUEST,
    HOST: '127.0.0.1',
    OPENENV_ALLOWED_HOSTS: '',
    OPENENV_INFRA_AUTH: 'token',
    OPENENV_AGENT_AUTH: 'token',
    // For a harness. No key that was set for another endpoint may go to this one.
    OPENENV_MODEL_URL: solutions ? '' : baseUrl,
    OPENENV_MODEL_URL_FILE: '',
    OPENENV_MODEL: solutions ? '' : model,
    OPENENV_MODEL_API_KEY: solutions ? '' : (process.env.OPENAI_API_KEY?.trim() ?? ''),
    OPENENV_MODEL_API_KEY_FILE: '',
    OPENENV_MODEL_TIMEOUT_S: solutions ? '' : timeout,
  };
  const { server, environments } = await launch({ environment, port: 0, settings });
  const { log, definition, settings: own } = environments[0].served;
  surviveStrayErrors(log);
  const unused = harnessOf(definition)
    ? ['OPENAI_CUSTOM_HEADERS', 'OPENAI_ORG_ID', 'OPENAI_PROJECT_ID'].filter((name) => process.env[name])
    : [];
  if (unused.length > 0) console.error(`A harness's calls are sent without ${unused.join(' and ')}.`);
  if (!harnessOf(definition) && own.modelCapture === 'tokens')
    console.error("OPENENV_MODEL_CAPTURE=tokens is for a harness's calls. This run keeps only text.");
  return {
    connection: { baseUrl: server.url, token: server.token, messageTimeoutS: timeout },
    tasks: definition.tasks,
    close: () => server.close(),
  };
}
