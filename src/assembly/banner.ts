import type { Settings } from '../config/settings.js';
import { VARIABLES } from '../config/variable.js';
import { Definition } from '../engine/definition/definition.js';
import { PACKAGE_VERSION } from '../protocol/version.js';
import type { Launched } from './launch.js';
import { harnessOf } from '../features/harness/turns.js';

/** Variables with our prefix that the client and the built-ins read. */
const READ_ELSEWHERE = /^OPENENV_(CLIENT_MODE|CODE_TASKS|MCP_CONFIG|WATCH_TOKEN)$/;
const NOT_RETAILS = /^RETAIL_(?!(DATA_DIR|MODEL|MODEL_URL|(DATABASE_URL|MODEL_API_KEY)(_FILE)?)$)/;

/** What a person needs at start. A token appears only where the server drew it, since there is no other way to learn it. */
export function banner({ server, environments, imported }: Launched): string {
  const { settings } = environments[0].served;
  const guarded =
    settings.mode === 'simulation' ? 'with OPENENV_INFRA_TOKEN' : 'behind their own guards alone';
  const lines = environments.flatMap(({ served: { definition }, url }) => [
    `openenv-nest ${PACKAGE_VERSION}: ${definition.name} in ${definition.mode} mode`,
    ...rows([
      ['tools', [...definition.tools.keys()].join(', ') || 'none (typed actions)'],
      ['listening', server.url],
      ['trainers', trainers(settings, url)],
      ['agents', `${url}/mcp (${agents(settings)})`],
      ...modelRow(settings, url),
      ...harnessRow(definition, url),
      ...consoleRow(settings, url),
      ['api', `${url}/docs`],
    ]),
  ]);
  const shared = rows([
    ['recording', settings.storeUrl?.replace(/^(postgres\w*):.*/i, '$1') ?? 'off'],
    ...(imported.length > 0 ? [['imported', `${imported.join(', ')} (${guarded})`] as Row] : []),
    ...unknownVariables(
      settings,
      environments.map(({ served }) => served.settings.environment),
    ).map((name): Row => ['warning', `${name} is set, but is not a setting`]),
  ]);
  return [...lines, ...shared, ''].join('\n');
}

type Row = [label: string, text: string];

function rows(all: Row[]): string[] {
  return all.map(([label, text]) => `  ${label.padEnd(10)} ${text}`);
}

function trainers({ infraAuth, infraTokens, drawnToken }: Settings, url: string): string {
  if (infraAuth === 'none') return `${url} (open to anyone: OPENENV_INFRA_AUTH=none)`;
  if (drawnToken)
    return `${url.replace('//', `//trainer:${drawnToken}@`)} (set OPENENV_INFRA_TOKEN to keep one token)`;
  return infraTokens.length > 0
    ? `${url} (with OPENENV_INFRA_TOKEN)`
    : '/ws is closed to all, since OPENENV_INFRA_TOKEN is not set';
}

/** The endpoint's URL is left out, since it may hold a key. */
function modelRow({ model, modelCapture }: Settings, url: string): Row[] {
  return model ? [['model', `${url}/v1 (${model}, with an episode's token; captures ${modelCapture})`]] : [];
}
function harnessRow(definition: Definition, url: string): Row[] {
  const harness = harnessOf(definition);
  const { mode } = definition;
  const door =
    mode === 'simulation' ? 'by the action {"message": "…"}' : `at ${url.replace(/^http/, 'ws')}/harness`;
  return harness ? [['harness', `${harness.name}, ${door}`]] : [];
}

/** A browser sends a fragment to no server, so the token stays out of every access log. */
function consoleRow({ mode, drawnToken }: Settings, url: string): Row[] {
  return mode === 'simulation' ? [['console', `${url}/web${drawnToken ? `#token=${drawnToken}` : ''}`]] : [];
}

function agents({ anonymousAgents, hasAgentCredential, agentTokens, oauthIssuer, login }: Settings): string {
  if (anonymousAgents !== 'nobody') return 'no token needed';
  if (!hasAgentCredential)
    return 'only episode and infrastructure tokens get in; set OPENENV_AGENT_TOKEN to admit agents';
  return `with ${[agentTokens.length > 0 && 'OPENENV_AGENT_TOKEN', oauthIssuer && `a token from ${oauthIssuer}`, login && `a token that ${login} accepts`].filter(Boolean).join(' or ')}`;
}

function unknownVariables({ variables }: Settings, sources: string[]): string[] {
  const known = [...VARIABLES.values()].flatMap(({ name, secret }) =>
    secret ? [name, `${name}_FILE`] : name,
  );
  return Object.keys(variables).filter(
    (name) =>
      (/^OPENENV_\w+$/i.test(name) && !known.includes(name) && !READ_ELSEWHERE.test(name)) ||
      (sources.some((source) => /^retail$/i.test(source)) && NOT_RETAILS.test(name)),
  );
}
