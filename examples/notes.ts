import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Environment, EpisodeResource, Tool, type ScoredStep } from 'openenv-nest';
import { z } from 'zod';

class Folder extends EpisodeResource<string> {
  open() {
    return mkdtempSync(join(tmpdir(), 'notes-'));
  }

  close(path: string) {
    rmSync(path, { recursive: true });
  }

  changes(path: string) {
    const read = (name: string) => ({ name, text: readFileSync(join(path, name), 'utf8') });
    return readdirSync(path).map((name) => ({ table: 'files', before: null, after: read(name) }));
  }
}

const Note = z.object({ name: z.string().regex(/^\w+\.txt$/), text: z.string() });

@Environment({ name: 'notes', description: 'Write todo.txt, and nothing else.', providers: [Folder] })
export default class Notes {
  constructor(private readonly folder: Folder) {}

  @Tool({ description: 'Write a note.', input: Note })
  write({ name, text }: z.infer<typeof Note>) {
    writeFileSync(join(this.folder.current(), name), text);
  }

  async score({ endReason, changes }: ScoredStep) {
    const names = endReason ? (await changes()).map(({ after }) => after?.name) : [];
    return { reward: names.join() === 'todo.txt' ? 1 : 0 };
  }
}
