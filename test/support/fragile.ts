import { mockModel, says, sends } from './mock-model.js';
import { fixture, serve } from './server.js';

export const FRAGILE = fixture('fragile.ts');

export const calls = (name) => {
  const tool_calls = [{ id: 'id', type: 'function', function: { name, arguments: '{}' } }];
  const choices = [
    { message: { role: 'assistant', content: null, tool_calls }, finish_reason: 'tool_calls' },
  ];
  return sends('application/json', JSON.stringify({ choices }));
};

const SOUND = {
  opener: says('Hello.'),
  user: says('Thanks.'),
  judge: says('SCORE: 1'),
  policy: calls('talk'),
};

/** The models of `fragile`, with a perfect policy. `faults` replaces their answers, by model, in the task `cracked`. */
export async function fragileModels() {
  const models = {
    faults: {},
    ...(await mockModel((response, { model, messages }) => {
      const fault = JSON.stringify(messages).includes('cracked') && models.faults[model];
      (fault || SOUND[model])(response);
    })),
    serve: (variables, options) =>
      serve(
        FRAGILE,
        { MODEL_URL: models.url, OPENENV_MODEL_URL: models.url, OPENENV_MODEL: 'policy', ...variables },
        options,
      ),
  };
  return models;
}
