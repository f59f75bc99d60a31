import type { ModelEndpoint } from '../../models/model-client.js';

/** The variables of OpenAI's own SDKs. They are for the model that a command is given, and never reach a judge. */
export function credentialsIn(variables: NodeJS.ProcessEnv): Pick<ModelEndpoint, 'apiKey' | 'headers'> {
  const custom = (variables.OPENAI_CUSTOM_HEADERS ?? '').split('\n').map((line) => line.split(/:(.*)/));
  const pairs = [
    ['openai-organization', variables.OPENAI_ORG_ID],
    ['openai-project', variables.OPENAI_PROJECT_ID],
    ...custom,
  ];
  const given = pairs.flatMap(([name, value]) =>
    name && value?.trim() ? [[name.trim().toLowerCase(), value.trim()] as const] : [],
  );
  return { apiKey: variables.OPENAI_API_KEY?.trim(), headers: Object.fromEntries(given) };
}
