// The least that any server must do: a bare `ws` server that parses the frame and writes a reply of the same shape.
import { WebSocketServer } from 'ws';

const server = new WebSocketServer({
  host: '127.0.0.1',
  port: process.env.PORT,
  perMessageDeflate: false,
  backlog: 4096,
});
server.on('connection', (socket) => {
  socket.on('error', () => {});
  socket.on('message', (frame) => {
    const { tool_name, arguments: { message } = {} } = JSON.parse(frame).data;
    const content = [{ type: 'text', text: message }];
    const result = { content, structured_content: { result: message }, data: message, is_error: false };
    const observation = { tool_name, result, error: null, metadata: {} };
    socket.send(JSON.stringify({ type: 'observation', data: { observation, reward: null, done: false } }));
  });
});
