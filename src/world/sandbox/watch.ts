import { readdir, readFile, statfs } from 'node:fs/promises';
import type { Limits } from './limits.js';
import { BOX, DISK } from './view.js';

const PERIOD_MS = 100;
const FILES_PER_MB = 256;

interface Watched {
  lasts: boolean;
  stop(cause: string): void;
}

/** Holds a sandbox to the limits that the kernel can't without cgroups: all its processes' memory, and its files' number. */
export class Watch {
  private readonly watched = new Set<Watched>();
  private timer?: NodeJS.Timeout;
  private files = 0;

  constructor(private readonly address: { pid: number; limits: Limits }) {}

  /** Gives the function that forgets the command. */
  add(lasts: boolean, stop: Watched['stop']): () => void {
    const entry = { lasts, stop };
    this.watched.add(entry);
    this.timer ??= this.later();
    return () => void this.watched.delete(entry);
  }

  private later(): NodeJS.Timeout {
    return setTimeout(() => void this.look(), PERIOD_MS).unref();
  }

  private async look(): Promise<void> {
    const all = [...this.watched];
    // It fails where the holder has just ended.
    const cause = all.length > 0 ? await this.excess().catch(() => undefined) : undefined;
    // A harness or an MCP server goes last, since the episode can't go on without it.
    const brief = all.filter(({ lasts }) => !lasts);
    if (cause) for (const each of brief.length > 0 ? brief : all) each.stop(cause);
    this.timer = this.watched.size > 0 ? this.later() : undefined;
  }

  private async excess(): Promise<string | undefined> {
    const { pid, limits } = this.address;
    const root = `/proc/${pid}/root`;
    const { files, ffree } = await statfs(root + BOX + DISK);
    const before = this.files;
    const most = limits.diskMb * FILES_PER_MB;
    this.files = files - ffree;
    // Only while they grow, so that the next command can remove some.
    if (this.files > Math.max(most, before)) return `it passed the limit of ${most} files`;
    const pids = (await readdir(`${root}/proc`)).filter((name) => /^\d+$/.test(name));
    const measure = async (pid: string, file: string, fields: RegExp) => {
      const text = await readFile(`${root}/proc/${pid}/${file}`, 'utf8').catch(() => '');
      return text.match(fields)?.reduce((sum, line) => sum + parseInt(line.split(':')[1] ?? ''), 0);
    };
    // A process whose first thread has ended shows its memory only in the others.
    const resident = async (pid: string) =>
      (await measure(pid, 'status', RESIDENT)) ??
      (await measure(
        `${pid}/task/${(await readdir(`${root}/proc/${pid}/task`).catch(() => [])).at(-1)}`,
        'status',
        RESIDENT,
      )) ??
      0;
    const isOver = (sizes: number[]) => sizes.reduce((sum, kb) => sum + kb, 0) > limits.memoryMb * 1024;
    const sizes = await Promise.all(pids.map(resident));
    if (!isOver(sizes)) return undefined;
    // That counts twice what a fork shares. The true share costs more to read.
    const shares = pids.map(
      async (pid, index) => (await measure(pid, 'smaps_rollup', SHARE)) ?? sizes[index] ?? 0,
    );
    return isOver(await Promise.all(shares))
      ? `it passed the limit of ${limits.memoryMb} MB of memory`
      : undefined;
  }
}

const RESIDENT = /^(?:RssAnon|RssShmem|VmSwap|VmPTE):.*/gm;
const SHARE = /^(?:Pss_Anon|Pss_Shmem|SwapPss):.*/gm;
