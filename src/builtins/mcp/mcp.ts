import { ConfigService } from '@nestjs/config';
import { Environment, McpServers, StartupError } from '../../authoring.js';

function fromSettings(config: ConfigService): Promise<McpServers> {
  const path = config.get<string>('OPENENV_MCP_CONFIG')?.trim();
  if (path) return McpServers.from(path, config);
  throw new StartupError(
    'The mcp environment needs OPENENV_MCP_CONFIG, the path of a file with {"mcpServers": {…}}.',
  );
}

@Environment({
  name: 'mcp',
  description: 'The tools of MCP servers, with processes and a folder for each instance.',
  requiresSession: true,
  providers: [{ provide: McpServers, inject: [ConfigService], useFactory: fromSettings }],
  toolProviders: [McpServers],
})
export default class Mcp {}
