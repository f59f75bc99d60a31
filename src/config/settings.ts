import { hostname } from 'node:os';
import { MODES, type Mode } from '../protocol/wire.js';
import { Amount, Keyword, Names, Text, Tokens, Url, Whole } from './variable.js';

const DAY_S = 86_400;
const AUTH = ['token', 'none'] as const;
const CLAIMS = /^[^\s,]+(\s*,\s*[^\s,]+)*$/;
const CAPTURE = ['text', 'tokens'] as const;

/** Every setting, checked once at start. docs/settings.md describes them. */
export class Settings {
  @Keyword('OPENENV_MODE', MODES)
  mode: Mode = 'simulation';

  @Text('OPENENV_ENVIRONMENT', "a built-in's name or the path of a file", /^.+$/)
  environment = 'retail';

  /** Its shape is checked with the environment that gets it. */
  @Text('OPENENV_HARNESS', "a harness's options as JSON", /\S/)
  harness?: string;

  @Text(
    'HOST',
    'a host name or an IP address, without a port',
    /^([\w.-]+|[\da-f:.]*:[\da-f.]*:[\da-f:.]*)$/i,
  )
  host = '127.0.0.1';

  @Whole('PORT', 0, 65_535)
  port = 8000;

  @Tokens('OPENENV_INFRA_TOKEN')
  infraTokens: string[] = [];

  @Keyword('OPENENV_INFRA_AUTH', AUTH)
  infraAuth: (typeof AUTH)[number] = 'token';

  @Tokens('OPENENV_AGENT_TOKEN')
  agentTokens: string[] = [];

  /** Unset, it depends on the address and the other credentials: see `anonymousAgents`. */
  @Keyword('OPENENV_AGENT_AUTH', AUTH)
  agentAuth?: (typeof AUTH)[number];

  @Whole('OPENENV_AGENT_RATE_LIMIT', 0, 1e9)
  agentRequestsPerMinute = 60_000;

  @Url('OPENENV_OAUTH_ISSUER')
  oauthIssuer?: string;

  @Url('OPENENV_OAUTH_RESOURCE')
  oauthResource?: string;

  @Text('OPENENV_OAUTH_AUDIENCE', 'text without spaces', /^\S+$/)
  oauthAudience?: string;

  @Text('OPENENV_OAUTH_AUDIENCE_CLAIM', 'the name of a claim, such as client_id', /^\S+$/)
  oauthAudienceClaim = 'aud';

  @Text('OPENENV_OAUTH_SCOPE_CLAIMS', 'names of claims such as roles, separated by commas', CLAIMS)
  oauthScopeClaims?: string;

  @Url('OPENENV_OAUTH_JWKS_URL')
  oauthJwksUrl?: string;

  @Whole('OPENENV_MAX_SESSIONS', 1, 10_000_000)
  maxSessions = 4096;

  @Amount('OPENENV_IDLE_TIMEOUT_S', 'seconds', 0.01, 365 * DAY_S)
  idleTimeoutS = 900;

  @Amount('OPENENV_HEARTBEAT_TIMEOUT_S', 'seconds', 0, DAY_S)
  heartbeatTimeoutS = 300;

  @Amount('OPENENV_STEP_TIMEOUT_S', 'seconds', 0.001, DAY_S)
  stepTimeoutS = 30;

  @Amount('OPENENV_SHUTDOWN_TIMEOUT_S', 'seconds', 0.1, DAY_S)
  shutdownTimeoutS = 25;

  @Amount('OPENENV_MCP_KEEPALIVE_S', 'seconds', 0.01, DAY_S)
  mcpKeepAliveS = 15;

  @Whole('OPENENV_MAX_MESSAGE_BYTES', 256, 256 * 2 ** 20)
  maxMessageBytes = 16 * 2 ** 20;

  @Whole('OPENENV_MAX_RESULT_BYTES', 256, 128 * 2 ** 20)
  maxResultBytes = 32 * 2 ** 20;

  @Names(
    'OPENENV_ALLOWED_HOSTS',
    'host names such as env.example.com or localhost:8000, separated by commas, or *',
    /^(\*|([\w.-]+|\[[\da-f:.]+\])(:\d+)?)$/,
  )
  allowedHosts?: string[];

  @Names(
    'OPENENV_ALLOWED_ORIGINS',
    'origins such as https://app.example.com, separated by commas, or *',
    /^(\*|[a-z][a-z\d+.-]*:\/\/[^\s/]+)$/,
  )
  allowedOrigins?: string[];

  /** Unset, it depends on the mode: see `storeUrl`. */
  @Text(
    'OPENENV_STORE',
    'off, sqlite:PATH or a postgres:// URL',
    /^(off|sqlite:.+|postgres(ql)?:\/\/.*)$/i,
    true,
  )
  store?: string;

  @Text('OPENENV_STORE_CLAIMS', 'names of claims such as roles, separated by commas', CLAIMS)
  storeClaims?: string;

  @Keyword('OPENENV_AUDIT', ['on', 'off'])
  audit = 'on';

  @Amount('OPENENV_RETENTION_DAYS', 'days', 0, 36_500)
  retentionDays = 30;

  @Amount('OPENENV_RETENTION_MB', 'megabytes', 0, 1e9)
  retentionMb = 5000;

  /** The base URL of the model gateway's endpoint. It may hold a key. */
  @Url('OPENENV_MODEL_URL', true)
  modelUrl?: string;

  @Text('OPENENV_MODEL', "a model's name, on one line", /^.+$/)
  model?: string;

  @Text('OPENENV_MODEL_API_KEY', 'printable ASCII without spaces or quotes', /^[!#-&(-~]+$/, true)
  modelApiKey?: string;

  @Keyword('OPENENV_MODEL_CAPTURE', CAPTURE)
  modelCapture: (typeof CAPTURE)[number] = 'text';

  @Whole('OPENENV_MODEL_MAX_CALLS', 0, 1e9)
  modelMaxCalls = 1000;

  @Amount('OPENENV_MODEL_TIMEOUT_S', 'seconds', 0.01, DAY_S)
  modelTimeoutS = 600;

  @Whole('OPENENV_WORKERS', 0, 256)
  workers = 0;

  @Whole('OPENENV_WORKER_MEMORY_MB', 32, 1e6)
  workerMemoryMb = 2048;

  @Text('OPENENV_REPLICA', 'up to 63 letters, digits, hyphens and underscores', /^[\w-]{1,63}$/)
  replica = /[\w-]{1,63}/.exec(hostname())?.[0] ?? 'openenv';

  @Keyword('OPENENV_LOG_LEVEL', ['debug', 'info', 'warn', 'error', 'silent'])
  logLevel = 'info';

  @Keyword('OPENENV_LOG_FORMAT', ['json', 'pretty'])
  logFormat = process.stderr.isTTY ? 'pretty' : 'json';

  /** Set when simulation had no infrastructure token and drew this one. */
  drawnToken?: string;

  /** Set where the environment lets in an application's own tokens: the option that says so. */
  login?: string;

  /** Set where the environment has a harness, by its option or by `OPENENV_HARNESS`. */
  hasHarness?: boolean;

  /** Every variable, for the environment's own providers. */
  variables: Record<string, string> = {};

  /** The names of those that were given to this server alone, which win over an application's own configuration. */
  given: string[] = [];

  get onLoopback(): boolean {
    return isLoopback(this.host);
  }

  /** Who may use `/mcp` with no credential. */
  get anonymousAgents(): 'anyone' | 'loopback' | 'nobody' {
    if (this.agentAuth) return this.agentAuth === 'none' ? 'anyone' : 'nobody';
    // A harness runs on this machine, where it could rehearse in sessions of its own.
    if (this.hasHarness && this.mode === 'simulation') return 'nobody';
    return this.onLoopback && !this.hasAgentCredential ? 'loopback' : 'nobody';
  }

  get hasAgentCredential(): boolean {
    return this.agentTokens.length > 0 || this.oauthIssuer !== undefined || this.login !== undefined;
  }

  /** Undefined when recording is off. */
  get storeUrl(): string | undefined {
    const store = this.store ?? (this.mode === 'simulation' ? 'sqlite:.openenv/trajectories.db' : 'off');
    return store.toLowerCase() === 'off' ? undefined : store;
  }
}

export function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\]|(::ffff:)?127(\.\d{1,3}){3})$/i.test(host);
}
