// An ordinary MCP client plays the counter for a trainer. Usage: node agent-episode.js URL INFRA_TOKEN
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { finish, GenericEnvClient } from 'openenv-nest/client';

/** The agent knows a URL, a token and its prompt. It is the same code that runs against production. */
async function agent(url, token, { target }) {
  const client = new Client({ name: 'agent', version: '1.0.0' });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  await client.callTool({ name: 'add', arguments: { n: target } });
  await client.close();
}

const [baseUrl, token] = process.argv.slice(2);
const trainer = new GenericEnvClient({ baseUrl, token });
const { observation } = await trainer.reset({ seed: 1 });
await agent(`${baseUrl}/mcp`, (await trainer.state()).episode.agent_token, observation);

// An agent may simply stop. Then the trainer ends the episode, and it is judged.
if (!(await trainer.state()).episode.done) await trainer.step(finish());
console.log('reward', (await trainer.state()).episode.total_reward);
await trainer.close();
