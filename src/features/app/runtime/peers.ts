import { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { Ending, Identity, Moment } from './messages.js';
import { ProcessChannel } from './process-channel.js';

/** One of the application's Node processes, by its preload. */
export interface Peer {
  readonly channel: ProcessChannel;
  readonly pid: number;
  readonly name: string;
  readonly identity: Identity;
  readonly isLauncher: boolean;
  /** The last that it was told. */
  moment?: Moment;
  hasThreads: boolean;
  /** What it has said first of its end. */
  ending?: Ending;
}

interface Events {
  joined: [peer: Peer];
  left: [peer: Peer];
  listening: [];
  /** A timer that it has yet to report would have fired by now. */
  timer: [];
  refused: [destination: string];
}

/** The Node processes of one application. Most have one, but `npm start`, `processes` or a child makes more. */
export class Peers extends EventEmitter<Events> {
  readonly all = new Set<Peer>();
  /** The one whose server takes the requests. */
  main?: Peer;

  admit(socket: Socket): void {
    const channel = new ProcessChannel(socket);
    let peer: Peer | undefined;
    channel.onNotice = (notice) => {
      if (notice.type === 'refused') this.emit('refused', notice.destination);
      else if (notice.type === 'joined') {
        const { pid, identity, isLauncher } = notice;
        peer = { channel, pid, identity, isLauncher, name: identity.name, hasThreads: false };
        this.all.add(peer);
        this.emit('joined', peer);
      } else if (!peer) return;
      else if (notice.type === 'ending') peer.ending ??= notice.cause;
      else if (notice.type === 'timer') this.emit('timer');
      else if (!this.main) {
        this.main = peer;
        this.emit('listening');
      }
    };
    socket.once('close', () => {
      if (peer && this.all.delete(peer)) this.emit('left', peer);
    });
  }

  /** Tells every process the moment, ahead of any command: one may hear of another's work before it hears from us. */
  enter(moment: Moment): void {
    for (const peer of this.all) {
      if (peer.moment === moment) continue;
      peer.moment = moment;
      peer.channel.order('enter', moment, peer === this.main);
    }
  }
}
