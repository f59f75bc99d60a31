import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ConfigModule } from '@nestjs/config';
import { messageOf, quote, StartupError } from '../protocol/errors.js';
import { parseEnvFile } from './env-file.js';
import { Settings } from './settings.js';
import { VARIABLES, type Variable } from './variable.js';

/** Values by variable name, such as `{ OPENENV_MAX_SESSIONS: 64 }`. */
export type SettingValues = Record<string, string | number | undefined>;

/** Reads the settings from `overrides`, then the process's variables, then `.env`. */
export async function loadSettings(overrides: SettingValues = {}): Promise<Settings> {
  await ConfigModule.forRoot({ parser: parseEnvFile });
  return parseSettings(process.env, overrides);
}

/** Later sources win. The last is what was given to this server alone. */
export function parseSettings(...sources: SettingValues[]): Settings {
  const settings = new Settings();
  for (const [name, value] of sources.flatMap(Object.entries<SettingValues[string]>)) {
    if (value !== undefined) settings.variables[name] = String(value);
  }
  settings.given = Object.entries(sources.at(-1) ?? {}).flatMap(([name, value]) =>
    value === undefined ? [] : name,
  );
  const faults: string[] = [];
  for (const [property, variable] of VARIABLES) {
    const text = readVariable(variable, settings.variables);
    if (!text) continue;
    const value = variable.parse(text);
    Object.assign(settings, { [property]: value });
    if (variable.isValid(value)) continue;
    const given = variable.secret ? '' : `, not ${quote(settings.variables[variable.name] ?? '')}`;
    faults.push(`${variable.name} must be ${variable.accepts}${given}.`);
  }
  faults.push(...conflicts(settings));
  if (faults.length > 0) throw new StartupError(faults.join('\n'));

  if (settings.mode === 'simulation' && settings.infraAuth === 'token' && settings.infraTokens.length === 0) {
    // `serve --watch` draws one token for all of its restarts.
    settings.drawnToken = settings.variables.OPENENV_WATCH_TOKEN || randomBytes(24).toString('hex');
    settings.infraTokens = [settings.drawnToken];
  }
  return settings;
}

function readVariable({ name, secret }: Variable, variables: Record<string, string>): string | undefined {
  const text = variables[name]?.trim();
  const path = secret ? variables[`${name}_FILE`]?.trim() : undefined;
  if (!path) return text;
  if (text) throw new StartupError(`Set ${name} or ${name}_FILE, not both.`);
  let content: string;
  try {
    content = readFileSync(path, 'utf8').trim();
  } catch (error) {
    throw new StartupError(`${name}_FILE can't be read: ${messageOf(error)}`);
  }
  if (!content) throw new StartupError(`${name}_FILE names an empty file: ${path}`);
  return content;
}

function* conflicts(settings: Settings): Generator<string> {
  if (settings.mode === 'production' && settings.infraAuth === 'none') {
    yield 'OPENENV_INFRA_AUTH must be token in production.';
  }
  if (settings.agentTokens.some((token) => settings.infraTokens.includes(token))) {
    yield 'OPENENV_AGENT_TOKEN must differ from every OPENENV_INFRA_TOKEN.';
  }
  yield* gatewayConflicts(settings);
  const { oauthIssuer, oauthResource, oauthAudience, oauthJwksUrl } = settings;
  const hasOwnClaim = settings.oauthAudienceClaim !== 'aud';
  if (hasOwnClaim && !oauthAudience)
    yield 'OPENENV_OAUTH_AUDIENCE_CLAIM needs OPENENV_OAUTH_AUDIENCE, the value that the claim must have.';
  if (
    (oauthIssuer ?? oauthResource ?? oauthAudience ?? oauthJwksUrl ?? settings.oauthScopeClaims) &&
    !(oauthIssuer && oauthResource)
  ) {
    yield 'OAuth needs both OPENENV_OAUTH_ISSUER and OPENENV_OAUTH_RESOURCE, the public URL of /mcp.';
  }
}

function* gatewayConflicts({ modelUrl, model, modelApiKey, variables }: Settings): Generator<string> {
  const given = [...VARIABLES.values()]
    .filter(({ name }) => /^OPENENV_MODEL(_|$)/.test(name))
    .flatMap(({ name, secret }) => (secret ? [name, `${name}_FILE`] : name))
    .filter((name) => variables[name]?.trim());
  const missing = [...(modelUrl ? [] : ['OPENENV_MODEL_URL']), ...(model ? [] : ['OPENENV_MODEL'])];
  if (given.length > 0 && missing.length > 0)
    yield `${given[0]} is for the model gateway, which also needs ${missing.join(' and ')}.`;
  const url = URL.parse(modelUrl ?? '');
  if (modelApiKey && (url?.username || url?.password))
    yield 'Set OPENENV_MODEL_API_KEY or a user and password in OPENENV_MODEL_URL, not both.';
}
