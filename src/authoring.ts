/** What authors write against. The built-in environments import nothing else of ours, but for the database adapters. */
export { readJsonFile, readTextFile } from './authoring/data-file.js';
export { App } from './authoring/app.js';
export type { WantedChanges } from './authoring/changes/answer.js';
export { compareChanges } from './authoring/changes/compare-changes.js';
export { judge } from './authoring/changes/judge.js';
export { Environment, ProductionOnly, Prompt, Resource, Tool } from './authoring/decorators.js';
export type {
  DiscoveredTool,
  EnvironmentClass,
  EnvironmentOptions,
  HarnessOptions,
  PromptMessage,
  PromptOptions,
  ResourceOptions,
  SandboxOptions,
  ToolAnnotations,
  ToolOptions,
  ToolProvider,
} from './authoring/decorators.js';
export type {
  Actor,
  Caller,
  OnClose,
  OnReset,
  OnScore,
  OnSnapshot,
  OnState,
  OnStep,
  ReadContext,
  ResetContext,
  ResourceContext,
  Score,
  ScoredStep,
  ToolContext,
} from './authoring/hooks.js';
export { createRng, type Rng } from './authoring/rng.js';
export type { Schema } from './authoring/schemas/schema.js';
export type { TaskProvider, TaskSet } from './authoring/tasks/tasks.js';
export { ToolError } from './authoring/tool-error.js';
export { ToolContent } from './authoring/tool-content.js';
export { StartupError } from './protocol/errors.js';
export type { ContentBlock, EndReason, Mode, Seed } from './protocol/wire.js';
export { ChatModel, type ChatMessage, type ChatModelOptions } from './models/chat-model.js';
export { modelJudge } from './authoring/rubrics/model-judge.js';
export { gate, sequence, weightedSum } from './authoring/rubrics/rubric.js';
export type { Grade, Grader, Rubric, RubricContext } from './authoring/rubrics/rubric.js';
export type { McpConfig, McpServerConfig } from './world/mcp-servers/config.js';
export { McpServers } from './world/mcp-servers/mcp-servers.js';
export { EpisodeResource } from './world/episode-resource.js';
export type { TableKeys } from './world/world.js';
export type { Change } from './protocol/replies.js';
export { effect } from './world/effects/effect.js';
export { Clock } from './world/clock/clock.js';
export { Sandbox, type ExecOptions, type ExecResult } from './world/sandbox/sandbox.js';
