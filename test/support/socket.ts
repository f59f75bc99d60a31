import { WebSocket } from 'ws';
import { atEnd } from './cleanup.js';

/** A raw socket that hands out replies in order. A refused upgrade rejects with its `status`. */
export async function openSocket(url, headers = {}, options = {}) {
  const ws = new WebSocket(url, { headers, maxPayload: 2 ** 28, ...options });
  atEnd(() => ws.terminate());
  const replies = [];
  const waiters = [];
  ws.on('message', (data) =>
    waiters.length > 0 ? waiters.shift().resolve(String(data)) : replies.push(String(data)),
  );
  const closed = new Promise((resolve) =>
    ws.on('close', (code, reason) => {
      resolve({ code, reason: String(reason) });
      for (const waiter of waiters.splice(0)) waiter.reject(new Error(`closed with ${code}`));
    }),
  );
  await new Promise((resolve, reject) => {
    ws.on('open', resolve).on('error', reject);
    ws.on('unexpected-response', (request, response) => {
      reject(Object.assign(new Error(`HTTP ${response.statusCode}`), { status: response.statusCode }));
      request.destroy();
    });
  });

  const nextText = async () => {
    if (replies.length > 0) return replies.shift();
    if (ws.readyState === WebSocket.CLOSED) throw new Error('closed');
    return new Promise((resolve, reject) => waiters.push({ resolve, reject }));
  };
  const next = async () => JSON.parse(await nextText());
  const send = (frame) =>
    ws.send(typeof frame === 'string' || Buffer.isBuffer(frame) ? frame : JSON.stringify(frame));
  const ask = (frame) => (send(frame), next());
  // Each of these gives the frame's `data`, which for an error is `{ message, code }`.
  const data = async (type, data) => (await ask({ type, data })).data;
  return {
    ws,
    closed,
    unread: replies,
    send,
    next,
    nextText,
    ask,
    reset: (options = {}) => data('reset', options),
    step: (action) => data('step', action),
    call: (tool_name, args = {}) => data('step', { type: 'call_tool', tool_name, arguments: args }),
    state: () => data('state'),
    close: () => (send({ type: 'close' }), closed),
  };
}
