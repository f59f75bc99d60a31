import type { Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import type { Fields } from '../../../../protocol/wire.js';
import type { ServiceSource } from '../service.js';

const MAX_MAIL_BYTES = 32 * 2 ** 20;
const SMTP_PORT = 65_002;

export const mailSource: ServiceSource = {
  open(host) {
    const accept = mailbox((mail) => host.record('@mail', mail));
    return {
      variables: { SMTP_PORT },
      endpoints: [{ kind: 'smtp', host: '127.0.0.1', port: SMTP_PORT, accept }],
    };
  },
};

/** Takes any mail from anyone. */
function mailbox(onMail: (mail: Fields) => void): (socket: Socket) => void {
  const smtp = new SMTPServer({
    // nodemailer signs in only where it is offered, and would fail on an empty password.
    disabledCommands: ['STARTTLS', 'AUTH'],
    disableReverseLookup: true,
    size: MAX_MAIL_BYTES,
    onData(stream, { envelope }, done) {
      const to = (envelope?.rcptTo ?? []).map(({ address }) => address);
      const read = async () => {
        const { subject = '', text, html } = await PostalMime.parse(await buffer(stream));
        onMail({ to, subject, text: (text ?? html ?? '').trimEnd() });
      };
      read().then(() => done(), done);
    },
  }).on('error', () => {});
  return (socket) => greetAtOnce(smtp, socket);
}

/** The library holds its greeting back for 100 ms, to catch spammers who talk first. */
function greetAtOnce(smtp: SMTPServer, socket: Socket): void {
  smtp.connect(socket, {});
  const connection = [...smtp.connections].at(-1);
  connection?.connectionReady();
  if (connection) connection.connectionReady = () => {};
}
