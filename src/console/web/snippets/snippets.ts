import { isFields, type Fields, type ResetOptions } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';

/** What a snippet does. It holds no token: each snippet reads one from the environment. */
export interface Script {
  url: string;
  start: ResetOptions;
  actions: Fields[];
}

type Language = 'python' | 'typescript';

const PYTHON_WORDS = new Map<unknown, string>([
  [true, 'True'],
  [false, 'False'],
  [null, 'None'],
]);

/** A JSON value as source code. A JSON string is a valid string in both languages. */
function literal(value: unknown, language: Language): string {
  if (Array.isArray(value)) return `[${value.map((item) => literal(item ?? null, language)).join(', ')}]`;
  if (isFields(value)) {
    const fields = Object.entries(value)
      .filter(([, inner]) => inner !== undefined)
      .map(([key, inner]) => `${keyOf(key, language)}: ${literal(inner, language)}`);
    return language === 'python' || fields.length === 0
      ? `{${fields.join(', ')}}`
      : `{ ${fields.join(', ')} }`;
  }
  if (language === 'python') return PYTHON_WORDS.get(value) ?? toText(value);
  return typeof value === 'bigint' ? `${value}n` : toText(value);
}

function keyOf(key: string, language: Language): string {
  if (language === 'python') return toText(key);
  // Written plainly, this key would set the prototype.
  if (key === '__proto__') return '["__proto__"]';
  return /^[a-z_]\w*$/i.test(key) ? key : toText(key);
}

const shellWord = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;
const lines = (items: string[], indent: string) => items.map((item) => `${indent}${item},\n`).join('');

export function python({ url, start, actions }: Script): string {
  const [scheme, rest] = url.split(/(?<=:\/\/)/);
  return `# pip install openenv
import os
from urllib.parse import quote

from openenv.core import GenericEnvClient

token = quote(os.environ.get("OPENENV_INFRA_TOKEN", ""), safe="")
url = ${toText(scheme)} + (f"trainer:{token}@" if token else "") + ${toText(rest)}
actions = [
${lines(
  actions.map((action) => literal(action, 'python')),
  '    ',
)}]

with GenericEnvClient(url).sync() as env:
    print(env.reset(**${literal(start, 'python')}).observation)
    for action in actions:
        result = env.step(action)
        print(result.observation, result.reward, result.done)
`;
}

export function typescript({ url, start, actions }: Script): string {
  return `// The package is not on npm. Install it from its git URL, or from the tarball that \`npm pack\` makes in a clone.
import { GenericEnvClient } from "openenv-nest/client";

const env = new GenericEnvClient({ baseUrl: ${toText(url)}, token: process.env.OPENENV_INFRA_TOKEN });
const actions = [
${lines(
  actions.map((action) => literal(action, 'typescript')),
  '  ',
)}];

console.log(await env.reset(${literal(start, 'typescript')}));
for (const action of actions) console.log(await env.step(action));
await env.close();
`;
}

export function curl({ url, start, actions }: Script): string {
  const steps = actions.map((action) => `send step --data-raw ${shellWord(toText({ action }))}\n`);
  return `url=${shellWord(url)}
session="curl-$$"
send() {
  route=$1; shift
  curl -sS "$url/$route" -H "OpenEnv-Session: $session" -H 'Content-Type: application/json' \\
    -H "Authorization:\${OPENENV_INFRA_TOKEN:+ Bearer $OPENENV_INFRA_TOKEN}" "$@"
  echo
}

send reset --data-raw ${shellWord(toText(start))}
${steps.join('')}send "sessions/$session" -X DELETE
`;
}

const hasBigint = (value: unknown): boolean =>
  typeof value === 'object' && value ? Object.values(value).some(hasBigint) : typeof value === 'bigint';

function mcpCall(params: Fields): string {
  if (!hasBigint(params)) return `console.log(await client.callTool(${literal(params, 'typescript')}));\n`;
  return `// The SDK can't write an integer this long, so this call is sent as text.
const body = ${toText(toText({ jsonrpc: '2.0', id: 1, method: 'tools/call', params }))};
const reply = await fetch(url, { method: "POST", headers: { ...headers, "Content-Type": "application/json" }, body });
console.log(await reply.text());
`;
}

/** An agent that joins a live episode, and may make one call. */
export function mcp(url: string, call?: Fields): string {
  return `// npm install @modelcontextprotocol/sdk
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const url = new URL(${toText(`${url}/mcp`)});
const headers = { Authorization: \`Bearer \${process.env.EPISODE_TOKEN}\` };
const client = new Client({ name: "agent", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));

console.log((await client.listTools()).tools.map((tool) => tool.name));
${call ? mcpCall({ name: call.tool_name, arguments: call.arguments }) : ''}await client.close();
`;
}
