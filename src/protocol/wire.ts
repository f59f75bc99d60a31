export const MODES = ['simulation', 'production'] as const;

/** `simulation` serves a trainer, with episodes and rewards; `production` is a plain MCP service. */
export type Mode = (typeof MODES)[number];

/** A JSON object. */
export type Fields = Record<string, unknown>;

/** An integer from 0 to 2^64 − 1. It is a `bigint` only where a `number` would not be exact. */
export type Seed = number | bigint;

/** Why an episode ended. */
export type EndReason =
  'terminated' | 'finished' | 'max_steps' | 'timeout' | 'cancelled' | 'crashed' | 'error';

/** The `code` of an error frame on `/ws`. */
export type ErrorCode =
  | 'INVALID_JSON'
  | 'UNKNOWN_TYPE'
  | 'VALIDATION_ERROR'
  | 'EXECUTION_ERROR'
  | 'CAPACITY_REACHED'
  | 'FACTORY_ERROR'
  | 'SESSION_ERROR';

/** One fault in an input. `loc` is the path to the field. */
export interface ValidationIssue {
  type: string;
  loc: (string | number)[];
  msg: string;
}

/** Asks for the tools. It is not a step. */
export interface ListToolsAction {
  type: 'list_tools';
  metadata?: Fields;
}

/** Calls one tool. */
export interface CallToolAction {
  type: 'call_tool';
  tool_name: string;
  arguments: Fields;
  metadata?: Fields;
}

/** Ends a tool episode and yields its last reward. */
export interface FinishAction {
  type: 'finish';
  metadata?: Fields;
}

/** One turn of an environment's harness. */
export interface MessageAction {
  message: string;
  metadata?: Fields;
}

/** What happened in a turn. `timestamp` is in Unix seconds. */
export interface HarnessEvent {
  type:
    'llm_request' | 'llm_response' | 'tool_call' | 'tool_result' | 'text_output' | 'turn_complete' | 'error';
  timestamp: number;
  data: Fields;
}

export type ToolAction = ListToolsAction | CallToolAction | FinishAction;

/** A piece of a tool's result or of a prompt, as MCP defines it. `data` and `blob` are base64. */
export type ContentBlock =
  | { type: 'text'; text: string }
  | { type: 'image' | 'audio'; data: string; mimeType: string }
  | { type: 'resource'; resource: ResourceContents }
  | { type: 'resource_link'; uri: string; name: string; description?: string; mimeType?: string };

export type ResourceContents = { uri: string; mimeType?: string } & ({ text: string } | { blob: string });

/** What a tool returned. `data` is the value itself. */
export interface ToolResult {
  content: ContentBlock[];
  structured_content: Fields | null;
  data: unknown;
  is_error: false;
}

export type ToolErrorType =
  'tool_not_found' | 'invalid_args' | 'execution_error' | 'timeout' | 'transport_error';

export interface ToolFailure {
  error_type: ToolErrorType;
  message: string;
}

/** The observation of a tool call: either `result` or `error` is null. */
export interface CallToolObservation {
  tool_name: string;
  result: ToolResult | null;
  error: ToolFailure | null;
}

/** A tool, as `list_tools` describes it. */
export interface ToolDescription {
  name: string;
  description: string;
  input_schema: Fields;
}

/** The reply to a reset or a step. */
export interface StepResult<Observation = Fields> {
  observation: Observation;
  /** For this step alone; null where none was given. */
  reward: number | null;
  done: boolean;
  metadata: Fields;
}

/** What the server adds to an environment's own state. `episode` is null before the first reset. */
export interface EpisodeState {
  episode_id: string | null;
  step_count: number;
  episode: {
    seed: Seed;
    done: boolean;
    end_reason: EndReason | null;
    /** Null when the episode ended in an error, which is never a reward of 0. */
    total_reward: number | null;
    trajectory_id: string | null;
    agent_token: string;
    /** How many calls failed for a cause that was not the policy's: an unexpected exception, or a `transport_error`. */
    tool_errors: number;
    error?: string;
  } | null;
}

/** What a reset accepts. Other fields are `labels`, `attempt_of`, `max_steps`, `observation_metadata` and the environment's own options. */
export interface ResetOptions {
  seed?: Seed;
  episode_id?: string;
  split?: string;
  index?: number;
  task?: unknown;
  fork_from?: string;
  fork_step?: number;
  [option: string]: unknown;
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `value` where it is an object, and otherwise an empty one. */
export const objectOf = (value: unknown): Fields => (isFields(value) ? value : {});

export function mapFields(fields: Fields, change: (value: unknown, name: string) => unknown): Fields {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, change(value, name)]));
}

/** What is stored in place of a value that a tool's `redact` names. */
export const REDACTED = '[redacted]';

/** The door by which an action came. `local` is the testing kit and the command line, and `code` a call from `run_code`. */
export type Transport =
  'ws' | 'http' | 'mcp-streamable' | 'mcp-stateless' | 'mcp-plain' | 'mcp-ws' | 'harness' | 'code' | 'local';

/** The door by which a session was opened. */
export type SessionKind = 'ws' | 'http' | 'mcp' | 'harness' | 'one-off';
