import { Environment, Tool, type ToolContext } from 'openenv-nest';

/** Stands for your own table of API keys or sessions. */
const OWNERS = new Map([['key-of-ada', 'ada']]);

class ApiKeys {
  authenticate(token: string) {
    const id = OWNERS.get(token);
    return id ? { id, scopes: ['read'] } : undefined;
  }
}

@Environment({ name: 'signed-in', authenticator: ApiKeys })
export default class SignedIn {
  @Tool({ description: 'Say who you are.', scopes: ['read'] })
  whoami(_: object, { caller }: ToolContext) {
    return caller.id;
  }
}
