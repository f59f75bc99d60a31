import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ProcessTree, type Program } from '../../../world/processes/process-tree.js';
import type { Enclosure, Layer } from './enclosure.js';
import { childrenOf } from './proc.js';

/** Plain processes of the host, of which only the temporary folder is private. */
export class Unconfined implements Enclosure {
  readonly proc = '/proc';
  readonly sockets: Enclosure['sockets'];
  readonly variables: Record<string, string>;
  readonly layers: Layer[];
  private readonly trees: ProcessTree[] = [];

  private constructor(sockets: string, tmp: string) {
    this.sockets = { host: sockets, inside: sockets };
    this.variables = { TMPDIR: tmp };
    this.layers = [{ path: tmp, view: tmp, written: tmp, isOverlay: false, mounts: [] }];
  }

  static async open(folder: string): Promise<Unconfined> {
    const sockets = join(folder, 's');
    const tmp = join(folder, 'tmp');
    await Promise.all([mkdir(sockets), mkdir(tmp)]);
    return new Unconfined(sockets, tmp);
  }

  pids(): number[] {
    const treeOf = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(treeOf)];
    return this.trees.flatMap(({ child }) => (child.pid ? treeOf(child.pid) : []));
  }

  spawn(program: Program) {
    const tree = new ProcessTree(program);
    // The child's own `error` event says the same.
    tree.started.catch(() => undefined);
    this.trees.push(tree);
    return tree.child;
  }

  listen(): Promise<[]> {
    return Promise.resolve([]);
  }

  async kill(): Promise<void> {
    const trees = this.trees.splice(0);
    for (const tree of trees) tree.kill();
    await Promise.all(trees.map((tree) => tree.close()));
  }

  close(): Promise<void> {
    return this.kill();
  }
}
