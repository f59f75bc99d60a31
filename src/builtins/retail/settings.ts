import type { ConfigService } from '@nestjs/config';
import { readTextFile, StartupError, type ChatModelOptions } from '../../authoring.js';

export interface RetailSettings {
  dataDir?: string;
  databaseUrl: string;
  model?: ChatModelOptions;
}

/** Every setting is checked in both modes, so that a fault shows in training and not first in production. */
export async function readSettings(config: ConfigService): Promise<RetailSettings> {
  const text = (name: string) => config.get<string>(name)?.trim() || undefined;
  const secret = async (name: string) => {
    const path = text(`${name}_FILE`);
    if (!path) return text(name);
    if (text(name)) throw new StartupError(`Set ${name} or ${name}_FILE, not both.`);
    const content = (await blaming(`${name}_FILE`, readTextFile(path))).trim();
    if (!content) throw new StartupError(`${name}_FILE names an empty file: ${path}`);
    return content;
  };

  const databaseUrl = (await secret('RETAIL_DATABASE_URL')) ?? 'sqlite:.openenv/retail.db';
  if (!/^(sqlite:.+|postgres(ql)?:\/\/.*)$/i.test(databaseUrl))
    throw new StartupError('RETAIL_DATABASE_URL must be sqlite:PATH or a postgres:// URL.');

  const settings = { dataDir: text('RETAIL_DATA_DIR'), databaseUrl };
  const url = text('RETAIL_MODEL_URL');
  const model = text('RETAIL_MODEL');
  const apiKey = await secret('RETAIL_MODEL_API_KEY');
  if (!url && !model && !apiKey) return settings;
  if (!url || !model) throw new StartupError('A model needs both RETAIL_MODEL_URL and RETAIL_MODEL.');
  if (
    !/^https?:\/\/[^\s@/]+(\/\S*)?$/i.test(url) ||
    !URL.canParse(url) ||
    /\/chat\/completions\/?$/.test(url)
  ) {
    throw new StartupError(
      'RETAIL_MODEL_URL must be the base URL of an API, such as http://127.0.0.1:8001/v1, with no password and no /chat/completions.',
    );
  }
  if (apiKey && !/^[!-~]+$/.test(apiKey))
    throw new StartupError('RETAIL_MODEL_API_KEY must be printable ASCII without spaces.');
  return { ...settings, model: { url, model, apiKey } };
}

/** Stops the start where `work` fails, naming the setting behind it. */
export async function blaming<T>(setting: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    // A refused connection to a name with several addresses has no message of its own.
    const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
    throw new StartupError(`${setting}: ${cause instanceof Error ? cause.message : String(cause)}`);
  }
}
