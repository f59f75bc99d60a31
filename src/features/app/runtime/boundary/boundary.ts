import { execFile, spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { isIP, type Server } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, StartupError } from '../../../../protocol/errors.js';
import { entryOf, startHolder, type Holder, type Programs } from '../../../../world/namespaces/holder.js';
import { listenInside, type Address } from '../../../../world/namespaces/listen-inside.js';
import { type Program } from '../../../../world/processes/process-tree.js';
import type { Enclosure, Layer } from '../enclosure.js';
import { idsIn } from '../proc.js';
import { HOME, SOCKETS, type View } from './view.js';

/** What root needs for an application's own files and processes. None of these can undo a mount or leave the network. */
export const ROOT_CAPABILITIES = {
  CHOWN: 0,
  DAC_OVERRIDE: 1,
  FOWNER: 3,
  FSETID: 4,
  KILL: 5,
  SETGID: 6,
  SETUID: 7,
  NET_BIND_SERVICE: 10,
};
const KILL_WAIT_MS = 2000;
const REMEDY =
  'That needs Linux 5.11 or later, bubblewrap and util-linux: on Debian or Ubuntu, "apt-get install bubblewrap util-linux mount". ' +
  'The kernel must allow user namespaces: on Ubuntu, give /usr/bin/bwrap an AppArmor profile with userns, as docs/sandbox.md shows. ' +
  'A container needs the security options of examples/helpdesk/compose.yaml. ' +
  "To do without, set app.unconfined: true. Episodes then share the application's real files, and its children can reach anything.";

export interface BoundaryPlan extends Programs {
  /** False for a root that may mount, which then keeps its access to all users' files. */
  hasUserNamespace: boolean;
  view: View;
}

/** bubblewrap's options for a user namespace in which the server's user has its own ids. */
export const asOwnUser = () => [
  '--unshare-user',
  '--uid',
  `${process.getuid?.()}`,
  '--gid',
  `${process.getgid?.()}`,
];

export const refusal = (error: unknown) =>
  error instanceof StartupError
    ? error
    : new StartupError(
        `The application can't be given namespaces of its own here: ${messageOf(error)}\n${REMEDY}`,
      );

/** The Linux namespaces of one run of the application: a network with only a loopback, its files and its processes. */
export class Boundary implements Enclosure {
  readonly variables = { HOME, TMPDIR: '/tmp' };
  readonly sockets: Enclosure['sockets'];
  readonly layers: Layer[];
  readonly proc: string;

  constructor(
    protected readonly plan: BoundaryPlan,
    protected readonly holder: Holder,
    private readonly folder: string,
  ) {
    const root = `/proc/${holder.pid}/root`;
    this.sockets = { host: join(folder, 's'), inside: SOCKETS };
    this.layers = plan.view.layers(root);
    this.proc = `${root}/proc`;
  }

  /** Makes the namespaces, with what they need in `folder`. */
  static async hold(plan: BoundaryPlan, folder: string, through?: string[]): Promise<Holder> {
    await Promise.all(['s', 'layers'].map((name) => mkdir(join(folder, name))));
    await writeFile(join(folder, 'hosts'), `127.0.0.1 localhost ${hostname()}\n`);
    const { args, setUp } = plan.view.plan(folder);
    // `mount` works only for the user 0.
    const rights = plan.hasUserNamespace
      ? ['--unshare-user', '--uid', '0', '--gid', '0', '--cap-add', 'ALL']
      : [];
    return startHolder(plan.bwrap, { args: [...rights, ...args], setUp, through }).catch((error: unknown) => {
      throw refusal(error);
    });
  }

  pids(): number[] {
    return idsIn(this.proc).filter((pid) => pid !== 1);
  }

  /** The program has none of the holder's rights, and the server's own user. */
  spawn(program: Program) {
    const asRoot = Object.keys(ROOT_CAPABILITIES).flatMap((name) => ['--cap-add', `CAP_${name}`]);
    return this.spawnWith(this.plan.hasUserNamespace ? asOwnUser() : asRoot, program);
  }

  /** A host's name gets an address of its own on the loopback. */
  async listen(addresses: Address[]): Promise<(Server | undefined)[]> {
    const names = [...new Set(addresses.map(({ host }) => host).filter((host) => !isIP(host)))];
    const ipOf = (host: string) => {
      const at = names.indexOf(host);
      return at < 0 ? host : `127.1.${at >> 8}.${at & 255}`;
    };
    await appendFile(join(this.folder, 'hosts'), names.map((name) => `${ipOf(name)} ${name}\n`).join(''));
    const isFirst = ({ host, port }: Address, at: number) =>
      addresses.findIndex((other) => other.host === host && other.port === port) === at;
    const local = addresses.filter((each, at) => ipOf(each.host).startsWith('127.') && isFirst(each, at));
    const wanted = local.map(({ host, port }) => ({ host: ipOf(host), port }));
    const servers = await this.openPorts(wanted);
    return addresses.map((each) => servers[local.indexOf(each)]);
  }

  async kill(): Promise<void> {
    // Its id may be another process's by now.
    if (this.holder.hasExited) return;
    // In a process namespace, -1 means all but its first process.
    const killer = execFile(this.plan.nsenter, [...this.entry('--pid'), '/bin/sh', '-c', 'kill -9 -1']);
    await once(killer, 'exit');
    for (const until = performance.now() + KILL_WAIT_MS; this.pids().length > 0 && performance.now() < until;)
      await sleep(2);
  }

  close(): Promise<void> {
    return this.holder.close();
  }

  protected openPorts(addresses: Address[]): Promise<Server[]> {
    return listenInside(this.plan.nsenter, this.entry('--net'), addresses);
  }

  /** Runs `program` by a second bubblewrap, with the options `rights`. It gets `fds` after its standard three. */
  protected spawnWith(rights: string[], { command, args = [], env, cwd = '/' }: Program, ...fds: number[]) {
    const { bwrap, nsenter } = this.plan;
    const inner = [bwrap, '--cap-drop', 'ALL', ...rights, '--dev-bind', '/', '/', '--chdir', cwd, '--'];
    return spawn(nsenter, [...this.entry('--mount', '--pid', '--net', '--ipc'), ...inner, command, ...args], {
      env,
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', ...fds],
    }) as ChildProcessWithoutNullStreams;
  }

  private entry(...namespaces: string[]): string[] {
    return entryOf(this.holder.pid, this.plan.hasUserNamespace, namespaces);
  }
}
