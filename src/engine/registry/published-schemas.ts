import type { Fields } from '../../protocol/wire.js';
import type { Definition } from './definition.js';

const OBJECT = { type: 'object' };
const nullable = (type: string) => ({ type: [type, 'null'] });

// The verifiers library recognises a tool environment by this title.
const CALL_TOOL_ACTION = {
  title: 'CallToolAction',
  type: 'object',
  properties: {
    type: { const: 'call_tool', type: 'string', default: 'call_tool' },
    tool_name: { type: 'string' },
    arguments: OBJECT,
  },
  required: ['tool_name'],
  additionalProperties: false,
};

const CALL_TOOL_OBSERVATION = {
  title: 'CallToolObservation',
  type: 'object',
  properties: {
    tool_name: { type: 'string' },
    result: {
      ...nullable('object'),
      properties: { content: { type: 'array' }, structured_content: nullable('object'), data: {} },
    },
    error: {
      ...nullable('object'),
      properties: { error_type: { type: 'string' }, message: { type: 'string' } },
    },
  },
  required: ['tool_name'],
};

const EPISODE_STATE = {
  episode_id: nullable('string'),
  step_count: { type: 'integer', minimum: 0 },
  episode: {
    ...nullable('object'),
    properties: {
      seed: { type: 'integer', minimum: 0 },
      done: { type: 'boolean' },
      end_reason: nullable('string'),
      total_reward: nullable('number'),
      trajectory_id: nullable('string'),
      agent_token: { type: 'string' },
      error: { type: 'string' },
    },
  },
};

function extend(schema: Fields, properties: Fields): Fields {
  const branches = ['anyOf', 'oneOf'].find((key) => Array.isArray(schema[key]));
  if (branches)
    return { ...schema, [branches]: (schema[branches] as Fields[]).map((each) => extend(each, properties)) };
  return { ...schema, properties: { ...(schema.properties as Fields | undefined), ...properties } };
}

/** The body of `GET /schema`: the author's schemas, with the fields that the server adds. */
export function publishedSchemas({ schemas, has, tasks }: Definition) {
  const metadata = { metadata: OBJECT };
  const taskOptions = tasks && {
    split: { enum: tasks.names },
    index: { type: 'integer', minimum: 0 },
    task: OBJECT,
  };
  return {
    action: extend(schemas.action?.jsonSchema ?? CALL_TOOL_ACTION, metadata),
    observation: extend(
      has.step ? (schemas.observation?.jsonSchema ?? OBJECT) : CALL_TOOL_OBSERVATION,
      metadata,
    ),
    state: extend(schemas.state?.jsonSchema ?? OBJECT, EPISODE_STATE),
    reset_observation: extend(OBJECT, metadata),
    reset: extend(
      { ...OBJECT, ...schemas.resetOptions?.jsonSchema, additionalProperties: true },
      { seed: { type: 'integer', minimum: 0 }, episode_id: { type: 'string' }, ...taskOptions },
    ),
  };
}
