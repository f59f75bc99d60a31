import { referredTo } from '../../authoring/schemas/subschemas.js';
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

// It requires nothing, since `finish` and `list_tools` have observations too.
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
      tool_errors: { type: 'integer', minimum: 0 },
      error: { type: 'string' },
    },
  },
};

/** The title and definitions stay at the top, where clients and references look for them. */
function either({ title, $defs, $schema, ...own }: Fields, other: Fields): Fields {
  return { title, $defs, $schema, type: 'object', anyOf: [own, other] };
}

function extend(schema: Fields, properties: Fields, root = schema): Fields {
  const { $ref: _, ...own } = schema;
  const referred = referredTo(schema, root);
  if (referred) return extend({ ...referred, ...own }, properties, root);
  const branches = ['anyOf', 'oneOf', 'allOf'].find((key) => Array.isArray(schema[key]));
  if (branches)
    return {
      ...schema,
      [branches]: (schema[branches] as Fields[]).map((each) => extend(each, properties, root)),
    };
  return { ...schema, properties: { ...properties, ...(schema.properties as Fields | undefined) } };
}

/** The body of `GET /schema`: the author's schemas, with the fields that the server adds. */
export function publishedSchemas({ schemas, has, tasks, actionKinds }: Definition) {
  const metadata = { metadata: OBJECT };
  // OpenEnv's own observations hold these two, and `openenv validate` puts them back before it checks one.
  const outcome = { ...metadata, reward: nullable('number'), done: { type: 'boolean' } };
  const action = schemas.action?.jsonSchema ?? CALL_TOOL_ACTION;
  const observation = has.step ? (schemas.observation?.jsonSchema ?? OBJECT) : CALL_TOOL_OBSERVATION;
  const taskOptions = tasks && {
    split: { enum: tasks.names },
    index: { type: 'integer', minimum: 0 },
    task: OBJECT,
  };
  const orKinds = (own: Fields, part: 'action' | 'observation') =>
    actionKinds.reduce((schema, kind) => either(schema, kind.schemas[part]), own);
  return {
    action: extend(orKinds(action, 'action'), metadata),
    observation: extend(orKinds(observation, 'observation'), outcome),
    state: extend(schemas.state?.jsonSchema ?? OBJECT, EPISODE_STATE),
    reset_observation: extend(OBJECT, outcome),
    reset: extend(
      { ...OBJECT, ...schemas.resetOptions?.jsonSchema, additionalProperties: true },
      { seed: { type: 'integer', minimum: 0 }, episode_id: { type: 'string' }, ...taskOptions },
    ),
  };
}
