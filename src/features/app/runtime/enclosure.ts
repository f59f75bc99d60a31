import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Server } from 'node:net';
import type { Address } from '../../../world/namespaces/listen-inside.js';
import type { Program } from '../../../world/processes/process-tree.js';
import type { Entrance } from '../syscalls/namespaces.js';

/** How the names of the server's scratch folders begin. */
export const SCRATCH_PREFIX = 'openenv-app-';

/** A folder that the application may write to, and how the server reaches it. */
export interface Layer {
  /** Where the application sees it. */
  path: string;
  /** The host's path to what the application sees. A symlink in it leads to the host's own files. */
  view: string;
  /** The host's path to what the application has written. It is the view itself, for a folder that starts empty. */
  written: string;
  /** Whether it is a private view of the real folder at `path`, and not a scratch folder. */
  isOverlay: boolean;
  /** The paths in it, relative to `path`, on which something else is mounted. */
  mounts: string[];
}

/** Where one run of the application has its processes and files. */
export interface Enclosure {
  /** The folder of the server's sockets, for the server and for the application. */
  readonly sockets: { host: string; inside: string };
  /** The variables that name its scratch folders. */
  readonly variables: Record<string, string>;
  readonly layers: Layer[];
  /** The host's path to a `/proc` that numbers processes as the application does. */
  readonly proc: string;
  /** Set where it is made for clones. */
  readonly entrance?: Entrance;
  /** The application's processes, by their ids in `proc`. */
  pids(): number[];
  spawn(program: Program): ChildProcessWithoutNullStreams;
  /** Makes these addresses answer for programs that the preload can't lead. Gives the listener of each that it could. */
  listen(addresses: Address[]): Promise<(Server | undefined)[]>;
  /** Ends the application's processes, and keeps its files. */
  kill(): Promise<void>;
  close(): Promise<void>;
  /** Set for a parent's. `pid` is one of its Node processes. */
  forClones?(pid: number): Promise<EnclosureSource>;
}

/** Makes the enclosures of one environment. */
export interface EnclosureSource {
  /** `folder` is empty, and the caller removes it. */
  open(folder: string, options?: { isParent: boolean }): Promise<Enclosure>;
  /** Set where a service's program can be tied to a parent's boundary: the command to put before it. */
  readonly serviceLauncher?: string[];
  /** False once it can make no more. */
  readonly isUsable?: boolean;
  close?(): Promise<unknown>;
}
