import type {
  RequestPermissionRequest,
  RequestPermissionResponse,
  ToolCallUpdate,
} from '@agentclientprotocol/sdk';
import { LRUCache } from 'lru-cache';

/** The kinds that agents give to a tool of an MCP server. The title of any other may be the model's own text. */
const MCP_KINDS = [undefined, null, 'other', 'read', 'search'];

const plain = (name: string) =>
  name
    .toLowerCase()
    .split(/[^a-z\d]+/)
    .filter(Boolean)
    .join('_');

/** What is known of one call: what the agent has said of it, and the function that the model `asked` for. */
type Known = Partial<ToolCallUpdate> & { asked?: string };

/** Answers an agent's requests for permission. ACP doesn't say whose tool one is for, so that is read from names. */
export class Permissions {
  private readonly names: Set<string>;
  private readonly calls = new LRUCache<string, Known & { isMcp?: boolean }>({ max: 1000 });

  constructor(
    private readonly server: string,
    private readonly tools: string[],
    private readonly grantsAll: boolean,
  ) {
    const forms = (tool: string) => [
      ...['', 'mcp ', 'tool '].map((prefix) => `${prefix}${server} ${tool}`),
      `${tool} ${server} mcp server`,
    ];
    this.names = new Set(tools.flatMap(forms).map(plain));
  }

  note(id: string, { asked, kind, name, title, _meta }: Known): void {
    const known = this.calls.get(id);
    this.calls.set(id, {
      asked: asked ?? known?.asked,
      kind: kind ?? known?.kind,
      // Codex gives an MCP call the kind of a command, and this mark.
      isMcp: _meta?.is_mcp_tool_call === true || known?.isMcp,
      name: name ?? known?.name,
      title: (title ?? known?.title)?.slice(0, 500),
    });
  }

  /** A grant is for one call where it can be, since "always" may cover more than was asked. */
  answer(request: RequestPermissionRequest): RequestPermissionResponse {
    const verdict = this.grantsAll || this.isOurs(request) ? 'allow' : 'reject';
    const option = ['once', 'always']
      .map((span) => request.options.find(({ kind }) => kind === `${verdict}_${span}`))
      .find(Boolean);
    return {
      outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' },
    };
  }

  private isOurs({ toolCall, options }: RequestPermissionRequest): boolean {
    const earlier = this.calls.get(toolCall.toolCallId)?.title;
    this.note(toolCall.toolCallId, toolCall);
    const { asked, kind, name, title, isMcp } = this.calls.get(toolCall.toolCallId) ?? {};
    const isNamed = (text?: string | null) => typeof text === 'string' && this.names.has(plain(text));
    // A long name may have been shortened after its prefix.
    const wasAsked = asked !== undefined && (isNamed(asked) || asked.startsWith(`mcp__${this.server}__`));
    if (isMcp) return wasAsked || isNamed(title) || isNamed(earlier);
    if (kind === 'execute' || (!wasAsked && !MCP_KINDS.includes(kind))) return false;
    if (wasAsked) return true;
    if (asked !== undefined && !this.tools.includes(asked)) return false;
    if (name) return isNamed(name);
    // With no prefix, or only in an option such as "Always allow: refund".
    const bare = [title, ...options.map((option) => option.name.split(': ').at(-1))];
    return isNamed(title) || isNamed(earlier) || this.tools.some((tool) => bare.includes(tool));
  }
}
