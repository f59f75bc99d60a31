import type { Launched } from '../assembly/launch.js';
import type { Mode } from '../protocol/wire.js';
import type { JsonFlag } from './output.js';

interface Flags extends JsonFlag {
  mode?: Mode;
  port?: number;
  host?: string;
  watch?: boolean;
}

export default async function serve(
  environment: string | undefined,
  { mode, port, host, watch, json }: Flags,
) {
  if (watch) return (await import('./watch.js')).watch(environment);
  const { serve } = await import('../assembly/serve.js');
  await serve({ environment, mode, port, settings: { HOST: host } }, json ? asJson : undefined);
}

/** One line for each environment. */
function asJson({ environments }: Launched): string {
  return environments
    .map(
      ({
        served: {
          definition: { name, mode, tools },
          settings,
        },
        url,
      }) =>
        `${JSON.stringify({ environment: name, mode, url, tools: [...tools.keys()], token: settings.drawnToken })}\n`,
    )
    .join('');
}
