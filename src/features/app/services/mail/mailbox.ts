import { EventEmitter, once } from 'node:events';
import type { Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import PostalMime, { type Address } from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import type { Fields } from '../../../../protocol/wire.js';
import { describeContent } from '../rows.js';
import type { Endpoint, Service, ServiceHost, ServiceSource } from '../service.js';

const SMTP_PORT = 65_002;
const MAX_MAIL_BYTES = 32 * 2 ** 20;
const END_OF_MAIL = '\r\n.\r\n';

export const mailSource: ServiceSource = { open: (host) => new Mailbox(host) };

/** Takes any mail from anyone. */
class Mailbox implements Service {
  readonly variables = { SMTP_PORT };
  readonly endpoints: Endpoint[] = [
    {
      host: '127.0.0.1',
      port: SMTP_PORT,
      accept: (socket) => this.accept(socket),
      // A pool's connection rests between two mails, where it has only said who it is.
      detach: () => undefined,
      resume: (socket) => this.resume(socket),
    },
  ];
  private server?: SMTPServer;
  /** Each connection that has asked for a reply, with how many bytes it had been sent by then. */
  private readonly asking = new Map<Socket, number>();

  constructor(private readonly host: ServiceHost) {}

  /** Made for the first connection, since the library loads a certificate that we never use. */
  private get smtp(): SMTPServer {
    const { host } = this;
    return (this.server ??= new SMTPServer({
      // nodemailer signs in only where it is offered, and would fail on an empty password.
      disabledCommands: ['STARTTLS', 'AUTH'],
      disableReverseLookup: true,
      size: MAX_MAIL_BYTES,
      onData(stream, { envelope }, done) {
        const recipients = (envelope?.rcptTo ?? []).map(({ address }) => address);
        const read = async () => host.record('@mail', await rowOf(await buffer(stream), recipients));
        read().then(() => done(), done);
      },
    }).on('error', () => {}));
  }

  get isBusy(): boolean {
    return [...this.asking].some(([socket, sent]) => socket.bytesWritten === sent && socket.writable);
  }

  async drain(): Promise<void> {
    while (this.isBusy) await sleep(1);
  }

  /** Greets the library in the client's place, and keeps its replies from that client. */
  private async resume(socket: Socket): Promise<void> {
    const replies = new EventEmitter();
    const write = (text: string | Buffer) => replies.emit(String(text).slice(0, 4)) || true;
    const ready = once(replies, '220 ');
    const greeted = once(replies, '250 ');
    Object.assign(socket, { write });
    this.accept(socket);
    // The library drops a client that talks first.
    await ready;
    socket.unshift('HELO localhost\r\n');
    await greeted;
    Reflect.deleteProperty(socket, 'write');
    this.asking.delete(socket);
  }

  private accept(socket: Socket): void {
    let tail = '';
    let isInMail = false;
    // The middle of a mail's text asks for no reply.
    const watch = (chunk: Buffer) => {
      tail = (tail + chunk.subarray(-8).toString('latin1')).slice(-8);
      if (tail.endsWith(isInMail ? END_OF_MAIL : '\n')) {
        this.asking.set(socket, socket.bytesWritten);
        isInMail = !isInMail && /(^|\n)DATA\r\n$/i.test(tail);
      }
    };
    this.asking.set(socket, 0);
    this.smtp.connect(socket, {});
    socket.prependListener('data', watch).once('close', () => this.asking.delete(socket));
    // The library holds its greeting back for 100 ms, to catch spammers who talk first.
    const connection = [...this.smtp.connections].at(-1);
    connection?.connectionReady();
    if (connection) connection.connectionReady = () => {};
  }
}

/** `to` has every recipient. Those whom no header names are also in `bcc`. */
async function rowOf(message: Buffer, recipients: string[]): Promise<Fields> {
  const { from, to, cc, subject = '', text, html, attachments } = await PostalMime.parse(message);
  const addressesIn = (list: Address[] = []) =>
    list.flatMap((each) => each.group ?? each).flatMap(({ address }) => address || []);
  const named = new Set([...addressesIn(to), ...addressesIn(cc)].map((address) => address.toLowerCase()));
  return {
    from: from?.address ?? null,
    to: recipients,
    cc: addressesIn(cc),
    bcc: recipients.filter((address) => !named.has(address.toLowerCase())),
    subject,
    text: (text ?? html ?? '').trimEnd(),
    html: html?.trimEnd() ?? null,
    attachments: attachments.map(({ filename, mimeType: type, content }) => ({
      filename,
      type,
      ...describeContent(Buffer.from(content as ArrayBuffer)),
    })),
  };
}
