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
  isFrozen?: boolean;
  /** What it has said first of its end. */
  ending?: Ending;
}

interface Events {
  joined: [peer: Peer];
  left: [peer: Peer];
  listening: [];
  /** A timer that it has yet to report would have fired by now. */
  timer: [];
  frozen: [];
  cloneFailed: [cause: string];
  refused: [destination: string];
}

/** The Node processes of one application. Most have one, but `npm start`, `processes` or a child makes more. */
export class Peers extends EventEmitter<Events> {
  readonly all = new Set<Peer>();
  /** The one whose server takes the requests. */
  main?: Peer;

  /** Resolves once the process has joined. A clone has no need to say that it listens, so it is known as `isMain`. */
  admit(socket: Socket, { isMain = false } = {}): Promise<Peer> {
    return new Promise((resolve) => this.listenTo(socket, isMain, resolve));
  }

  /** Tells every process the moment, ahead of any command: one may hear of another's work before it hears from us. */
  enter(moment: Moment): void {
    for (const peer of this.all) {
      if (peer.moment === moment) continue;
      peer.moment = moment;
      peer.channel.order('enter', moment, peer === this.main);
    }
  }

  private listenTo(socket: Socket, isMain: boolean, onJoined: (peer: Peer) => void): void {
    const channel = new ProcessChannel(socket);
    let peer: Peer | undefined;
    channel.onNotice = (notice) => {
      if (notice.type === 'refused') this.emit('refused', notice.destination);
      else if (notice.type === 'cloneFailed') this.emit('cloneFailed', notice.cause);
      else if (notice.type === 'joined') {
        const { pid, identity, isLauncher } = notice;
        peer = { channel, pid, identity, isLauncher, name: identity.name, hasThreads: false };
        this.all.add(peer);
        if (isMain) this.main = peer;
        this.emit('joined', peer);
        onJoined(peer);
      } else if (!peer) return;
      else if (notice.type === 'ending') peer.ending ??= notice.cause;
      else if (notice.type === 'timer') this.emit('timer');
      else if (notice.type === 'frozen') {
        peer.isFrozen = true;
        this.emit('frozen');
      } else if (!this.main) {
        this.main = peer;
        this.emit('listening');
      }
    };
    socket.once('close', () => {
      if (peer && this.all.delete(peer)) this.emit('left', peer);
    });
  }
}
