import { useState, type ReactNode } from 'react';
import type { ContentBlock } from '../../../protocol/wire.js';
import { toText } from '../api/json.js';
import type { Difference, Step } from '../../../protocol/replies.js';
import { Reward } from '../parts/badges.js';
import { CopyButton } from '../parts/controls.js';
import { Value } from '../parts/value.js';
import { ComponentChanges, type Rescored } from './rescored.js';
import { componentsOf, isRich, notesOf, type Reading } from './steps.js';

export function StepBody({
  step,
  reading,
  difference,
  rescored,
}: {
  step: Step;
  reading: Reading;
  difference?: Difference;
  rescored?: Rescored;
}) {
  const { input, output, call, log, turn, failure } = reading;
  const { metadata, notes } = notesOf(step, reading);
  const components = componentsOf(step);
  const blocks = call?.result?.content ?? [];
  const rich = isRich(reading);
  const structured = call?.result?.structured_content;
  return (
    <div className="step-body">
      {difference && <DifferenceView of={difference} />}
      {input && Object.keys(input).length > 0 && (
        <Part label={call ? 'Arguments' : 'Action'}>
          <div className="mono">
            <Value of={input} />
          </div>
        </Part>
      )}
      {turn && (
        <Part label="Message">
          <Value of={turn.message} />
        </Part>
      )}
      {turn?.response && (
        <Part label="Response">
          <Value of={turn.response} />
        </Part>
      )}
      {failure && (
        <Part label="Error">
          <span className="text problem">{failure.message}</span>
        </Part>
      )}
      {output !== undefined && (
        <Part label={call ? 'Result' : 'Observation'}>
          {rich ? blocks.map((block, index) => <Block key={index} of={block} />) : <Value of={output} />}
          {rich && structured && <Value of={structured} />}
        </Part>
      )}
      {log !== undefined && (
        <Part label="Log">
          <Value of={log} />
        </Part>
      )}
      {components.length > 0 && (
        <Part label="Components">
          <Components of={components} />
        </Part>
      )}
      {rescored && rescored.components.length > 0 && (
        <Part label="Rescored">
          <ComponentChanges of={rescored.components} />
        </Part>
      )}
      {Object.keys(metadata).length > 0 && (
        <Part label="Metadata">
          <Value of={metadata} />
        </Part>
      )}
      <Notes of={step} notes={notes} />
    </div>
  );
}

/** A row's last line, from which its record opens. */
export function Notes({ of, notes }: { of: object; notes: string[] }) {
  const [raw, setRaw] = useState(false);
  return (
    <>
      <div className="row notes">
        <span className="muted">{notes.join(' · ')}</span>
        <button className="link" aria-expanded={raw} onClick={() => setRaw(!raw)}>
          Raw JSON
        </button>
        {raw && <CopyButton text={toText(of, 2)} />}
      </div>
      {raw && <pre tabIndex={0}>{toText(of, 2)}</pre>}
    </>
  );
}

export function Part({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div className="part">
      <h3>{label}</h3>
      <div>{children}</div>
    </div>
  );
}

function Block({ of }: { of: ContentBlock }) {
  if (of.type === 'text') return <Value of={of.text} />;
  if (of.type !== 'image' && of.type !== 'audio') return <Value of={of} />;
  const source = `data:${of.mimeType};base64,${of.data}`;
  return of.type === 'image' ? (
    <img src={source} alt="The tool's picture" />
  ) : (
    <audio controls src={source} />
  );
}

export function Components({ of }: { of: [string, number][] }) {
  return (
    <ul className="components">
      {of.map(([name, value]) => (
        <li key={name}>
          {name} <Reward value={value} />
        </li>
      ))}
    </ul>
  );
}

function DifferenceView({ of: { path, recorded, replayed } }: { of: Difference }) {
  return (
    <section className="difference" aria-label="First difference">
      <p>
        The replay first differs here, at <code>{path}</code>
      </p>
      <div>
        <h3>Recorded</h3>
        <Value of={recorded} />
      </div>
      <div>
        <h3>Replayed</h3>
        <Value of={replayed} />
      </div>
    </section>
  );
}
