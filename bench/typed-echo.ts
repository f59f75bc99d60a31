import { Environment } from 'openenv-nest';
import { z } from 'zod';

const Say = z.object({ message: z.string() });

@Environment({ name: 'typed-echo', action: Say, observation: z.object({ echoed: z.string() }) })
export default class TypedEcho {
  step({ message }: z.infer<typeof Say>) {
    return { echoed: message };
  }
}
