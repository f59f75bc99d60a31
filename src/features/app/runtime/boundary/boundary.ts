import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { appendFile, mkdir, writeFile } from 'node:fs/promises';
import { isIP, type Server } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, StartupError } from '../../../../protocol/errors.js';
import {
  entryOf,
  locatePrograms,
  startHolder,
  type Holder,
  type Programs,
} from '../../../../world/namespaces/holder.js';
import { listenInside, type Address } from '../../../../world/namespaces/listen-inside.js';
import { scratchFolder, type Program } from '../../../../world/processes/process-tree.js';
import type { AppPlan } from '../../options.js';
import type { Enclosure, EnclosureSource, Layer } from '../enclosure.js';
import { idsIn } from '../proc.js';
import { planOverlays, writableFolders } from './overlays.js';
import { HOME, pathsNeededBy, SOCKETS, View } from './view.js';

const CAP_SYS_ADMIN = 21n;
/** What root needs for an application's own files and processes. None of these can undo a mount or leave the network. */
const ROOT_CAPABILITIES = [
  'CHOWN',
  'DAC_OVERRIDE',
  'FOWNER',
  'FSETID',
  'KILL',
  'SETGID',
  'SETUID',
  'NET_BIND_SERVICE',
];
const KILL_WAIT_MS = 2000;
const REMEDY =
  'That needs Linux 5.11 or later, bubblewrap and util-linux: on Debian or Ubuntu, "apt-get install bubblewrap util-linux mount". ' +
  'The kernel must allow user namespaces: on Ubuntu, give /usr/bin/bwrap an AppArmor profile with userns, as docs/sandbox.md shows. ' +
  'A container needs the security options of examples/helpdesk/compose.yaml. ' +
  "To do without, set app.unconfined: true. Episodes then share the application's real files, and its children can reach anything.";

interface BoundaryPlan extends Programs {
  /** False for a root that may mount, which then keeps its access to all users' files. */
  hasUserNamespace: boolean;
  view: View;
}

const refusal = (error: unknown) =>
  error instanceof StartupError
    ? error
    : new StartupError(
        `The application can't be given namespaces of its own here: ${messageOf(error)}\n${REMEDY}`,
      );

/** Stops the start where this machine can't give an episode a boundary. `preload` is the file that each process loads. */
export async function boundarySource(options: AppPlan, preload: string): Promise<EnclosureSource> {
  const folders = writableFolders(options);
  const { path: scratch, remove: close } = await scratchFolder('openenv-app-');
  try {
    if (process.platform !== 'linux') throw new Error(`this is ${process.platform}.`);
    const programs = locatePrograms();
    const [, capabilities = '0'] = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8')) ?? [];
    const hasUserNamespace =
      process.getuid?.() !== 0 || ((BigInt(`0x${capabilities}`) >> CAP_SYS_ADMIN) & 1n) === 0n;
    const overlays = planOverlays(folders, scratch, hasUserNamespace);
    const view = new View(overlays, hasUserNamespace, [
      ...folders,
      preload,
      programs.bwrap,
      ...pathsNeededBy(options),
    ]);
    const plan = { ...programs, hasUserNamespace, view };
    return { open: (folder) => Boundary.open(plan, folder), close };
  } catch (error) {
    await close();
    throw refusal(error);
  }
}

/** The Linux namespaces of one run of the application: a network with only a loopback, its files and its processes. */
class Boundary implements Enclosure {
  readonly variables = { HOME, TMPDIR: '/tmp' };
  readonly sockets: Enclosure['sockets'];
  readonly layers: Layer[];
  readonly proc: string;

  private constructor(
    private readonly plan: BoundaryPlan,
    private readonly holder: Holder,
    private readonly folder: string,
  ) {
    const root = `/proc/${holder.pid}/root`;
    this.sockets = { host: join(folder, 's'), inside: SOCKETS };
    this.layers = plan.view.layers(root);
    this.proc = `${root}/proc`;
  }

  static async open(plan: BoundaryPlan, folder: string): Promise<Boundary> {
    await Promise.all(['s', 'layers'].map((name) => mkdir(join(folder, name))));
    await writeFile(join(folder, 'hosts'), `127.0.0.1 localhost ${hostname()}\n`);
    const { args, setUp } = plan.view.plan(folder);
    // `mount` works only for the user 0.
    const rights = plan.hasUserNamespace
      ? ['--unshare-user', '--uid', '0', '--gid', '0', '--cap-add', 'ALL']
      : [];
    const holder = await startHolder(plan.bwrap, { args: [...rights, ...args], setUp }).catch(
      (error: unknown) => {
        throw refusal(error);
      },
    );
    return new Boundary(plan, holder, folder);
  }

  pids(): number[] {
    return idsIn(this.proc).filter((pid) => pid !== 1);
  }

  /** A second bubblewrap takes away the holder's rights, and gives the program the server's own user. */
  spawn({ command, args = [], env, cwd = '/' }: Program) {
    const { bwrap, nsenter, hasUserNamespace } = this.plan;
    const user = hasUserNamespace
      ? ['--unshare-user', '--uid', `${process.getuid?.()}`, '--gid', `${process.getgid?.()}`]
      : ROOT_CAPABILITIES.flatMap((name) => ['--cap-add', `CAP_${name}`]);
    const inner = [bwrap, '--cap-drop', 'ALL', ...user, '--dev-bind', '/', '/', '--chdir', cwd, '--'];
    return spawn(nsenter, [...this.entry('--mount', '--pid', '--net', '--ipc'), ...inner, command, ...args], {
      env,
      detached: true,
    });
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
    const servers = await listenInside(this.plan.nsenter, this.entry('--net'), wanted);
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

  private entry(...namespaces: string[]): string[] {
    return entryOf(this.holder.pid, this.plan.hasUserNamespace, namespaces);
  }
}
