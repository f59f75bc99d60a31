import { Unfit } from '../../unfit.js';
import type { Application } from '../application.js';
import type { Peer } from '../peers.js';
import { nameOf, statusOf } from '../proc.js';

export const subjectOf = ({ identity }: Peer): string => `app.${identity.command}`;

/**
 * The Node process of each command, by rising id. The shells and package managers that only wait for one are left
 * behind. Throws `Unfit` where anything else runs.
 */
export function processesToClone({ peers, host: { enclosure } }: Application): Peer[] {
  const { proc } = enclosure;
  const roots = [...peers.all].filter(({ identity, isLauncher }) => identity.isRoot && !isLauncher);
  const withAncestors = (pid: number): number[] =>
    pid > 1 ? [pid, ...withAncestors(statusOf(`${proc}/${pid}`)?.parent ?? 0)] : [];
  const expected = new Set(roots.flatMap(({ pid }) => withAncestors(pid)));
  const isLiving = (pid: number) => (statusOf(`${proc}/${pid}`)?.state ?? 'Z') !== 'Z';
  const other = enclosure.pids().find((pid) => !expected.has(pid) && isLiving(pid));
  if (other !== undefined)
    throw new Unfit(`the application has a live child process (${nameOf(`${proc}/${other}`)})`);
  if (!roots.includes(peers.main as Peer)) throw new Unfit('its HTTP server is in a child process');
  return roots.sort((a, b) => a.pid - b.pid);
}
