import { Environment, Sandbox, Tool, type ToolContext } from 'openenv-nest';
import { z } from 'zod';

@Environment({ name: 'shell', sandbox: { memoryMb: 256 } })
export default class Shell {
  constructor(private readonly sandbox: Sandbox) {}

  @Tool({ description: 'Run a shell command.', input: z.object({ command: z.string() }) })
  run({ command }: { command: string }, { signal }: ToolContext) {
    return this.sandbox.exec(['sh', '-c', command], { signal });
  }
}
