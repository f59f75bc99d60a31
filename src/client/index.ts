export { callTool, finish, listTools } from './actions.js';
export type { ClientOptions } from './endpoint.js';
export { EnvClient, type EnvClientOptions } from './env-client.js';
export {
  AuthenticationError,
  ClientError,
  ConnectionError,
  ModeError,
  ServerError,
  TimeoutError,
  ToolCallError,
} from './errors.js';
export { GenericEnvClient, type GenericEnvClientOptions } from './generic-env-client.js';
export { HarnessClient, type HarnessTurn } from './harness-client.js';
export { MCPToolClient, type MCPToolClientOptions } from './mcp-tool-client.js';
export type {
  CallToolObservation,
  EpisodeState,
  HarnessEvent,
  ResetOptions,
  StepResult,
  ToolAction,
  ToolDescription,
  ToolResult,
} from '../protocol/wire.js';
