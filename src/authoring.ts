/** What authors write against. The built-in environments import nothing else of ours. */
export { readJsonFile, readTextFile } from './environment/data-file.js';
export { Environment, Prompt, Resource, Tool } from './environment/decorators.js';
export type {
  DiscoveredTool,
  EnvironmentClass,
  EnvironmentOptions,
  PromptMessage,
  PromptOptions,
  ResourceOptions,
  ToolAnnotations,
  ToolOptions,
  ToolProvider,
} from './environment/decorators.js';
export type {
  Caller,
  OnClose,
  OnReset,
  OnScore,
  OnSnapshot,
  OnState,
  OnStep,
  ReadContext,
  ResetContext,
  Score,
  ScoredStep,
  ToolContext,
} from './environment/hooks.js';
export { createRng, type Rng } from './environment/rng.js';
export type { Schema } from './environment/schema.js';
export type { TaskProvider, TaskSet } from './environment/tasks.js';
export { ToolError } from './environment/tool-error.js';
export { ToolContent } from './environment/tool-result.js';
export { StartupError } from './protocol/errors.js';
export type { ContentBlock, EndReason, Mode, Seed } from './protocol/wire.js';
export { ChatModel, type ChatMessage, type ChatModelOptions } from './rubrics/chat-model.js';
export { modelJudge } from './rubrics/model-judge.js';
export { gate, sequence, weightedSum } from './rubrics/rubric.js';
export type { Grade, Grader, Rubric, RubricContext } from './rubrics/rubric.js';
