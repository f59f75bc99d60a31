import { useState } from 'react';
import { MODES, type Fields } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import type { Tool } from '../../../protocol/replies.js';
import { slotOf } from '../form/slots.js';
import { Badge } from '../parts/badges.js';
import { Value } from '../parts/value.js';
import { useServer } from '../shell/server.js';

/** Which tools exist in which mode. */
export function ToolList() {
  const { name, tools, typed, schemas } = useServer();
  return (
    <div className="page">
      <div>
        <h1>Tools</h1>
        <p className="muted">
          {tools.length > 0
            ? 'What an agent is offered in training, and what it is offered in production.'
            : `${name} has no tools. It takes typed actions.`}
        </p>
      </div>
      {tools.length > 0 && (
        <div className="card flush">
          <table className="list tools" aria-label="Tools">
            <thead>
              <tr>
                <th>Tool</th>
                <th>Description</th>
                <th>Simulation</th>
                <th>Production</th>
              </tr>
            </thead>
            <tbody>
              {tools.map((tool) => (
                <Row key={`${tool.name} ${tool.modes.join()}`} tool={tool} />
              ))}
            </tbody>
          </table>
        </div>
      )}
      {typed && (
        <section className="card stack">
          <h2>Schema of an action</h2>
          <pre tabIndex={0}>{toText(schemas.action, 2)}</pre>
        </section>
      )}
    </div>
  );
}

/** The names of the arguments, for each alternative of a union. An ellipsis stands for any others. */
function signatureOf(schema: Fields): string {
  const lists = slotOf(schema).ways.map((way) =>
    way.kind === 'object' ? [...way.members.map(({ name }) => name), ...(way.rest ? ['…'] : [])] : ['…'],
  );
  return [...new Set(lists.map((names) => `(${names.join(', ') || 'no arguments'})`))].join(' or ');
}

function Row({ tool: { name, description, modes, input_schema } }: { tool: Tool }) {
  const [open, setOpen] = useState(false);
  return (
    <tr>
      <th scope="row" className="mono">
        {name}
      </th>
      <td>
        <Value of={description} />
        <div>
          <button
            className="link mono"
            aria-expanded={open}
            title="Show the schema"
            onClick={() => setOpen(!open)}
          >
            {signatureOf(input_schema)}
          </button>
        </div>
        {open && <pre tabIndex={0}>{toText(input_schema, 2)}</pre>}
      </td>
      {MODES.map((mode) => (
        <td key={mode}>{modes.includes(mode) ? <Badge tone="good">yes</Badge> : <Badge>no</Badge>}</td>
      ))}
    </tr>
  );
}
