import type { Mode } from '../protocol/wire.js';
import type { Schema } from './schemas/schema.js';

/** Hints about a tool's effects, as MCP defines them. */
export interface ToolAnnotations {
  title?: string;
  readOnlyHint?: boolean;
  destructiveHint?: boolean;
  idempotentHint?: boolean;
  openWorldHint?: boolean;
}

export interface MemberOptions {
  /** Defaults to the method's name. */
  name?: string;
  description: string;
  /** The only mode in which it exists. By default it exists in both. */
  mode?: Mode;
}

export interface ToolOptions extends MemberOptions {
  input?: Schema;
  /** Checked on every call, and published to MCP clients. */
  output?: Schema;
  /** Replaces `OPENENV_STEP_TIMEOUT_S` for this tool. */
  timeoutS?: number;
  annotations?: ToolAnnotations;
  /** OAuth scopes that an agent needs, all of them. Infrastructure and episode tokens need none, until `actAs`. */
  scopes?: string[];
  /** Paths in its arguments and result, such as `card.number` or `customers.*.email`, that production stores as `[redacted]`. */
  redact?: string[];
}
