import { memo, useState, type ReactNode } from 'react';
import { textOf } from '../../../protocol/conversations.js';
import { Badge } from '../parts/badges.js';
import { count, gist } from '../parts/format.js';
import { Value } from '../parts/value.js';
import { callsOf, droppedNote, notesOfCall, wordsOf, type Said } from './entries.js';
import { Notes, Part } from './step-body.js';

const ROLES = new Map<unknown, string>([
  ['user', 'User'],
  ['assistant', 'Earlier answer'],
]);

export const CallRow = memo(function CallRow({ said, openAtFirst }: { said: Said; openAtFirst: boolean }) {
  const [toggled, setToggled] = useState<boolean>();
  const { call, aside } = said;
  const { index, response, error } = call;
  const open = toggled ?? openAtFirst;
  const message = response?.message ?? {};
  const finish = response?.finish_reason;
  return (
    <li className="step model-call" aria-label={`Model call ${index + 1}`} data-call={index}>
      <div className="step-head">
        <button className="toggle" aria-expanded={open} onClick={() => setToggled(!open)}>
          <span className="index" />
          <strong>model</strong>
          <span className="clip muted">
            {!open && gist(error ?? (wordsOf(message) || callsOf(message).join(', ')))}
          </span>
          {aside && (
            <Badge title="Outside the agent's own conversation: a title, a summary or a sub-agent">
              side call
            </Badge>
          )}
          {error !== undefined && <Badge tone="bad">error</Badge>}
          {finish && (
            <Badge
              tone={finish === 'stop' || finish === 'tool_calls' ? 'plain' : 'warn'}
              title="Why the model stopped"
            >
              {finish}
            </Badge>
          )}
        </button>
      </div>
      {open && <CallBody said={said} />}
    </li>
  );
});

function CallBody({ said: { call, system, news, dropped } }: { said: Said }) {
  const { response, error } = call;
  const { message = {} } = response ?? {};
  const results = news.filter(({ role }) => role === 'tool').map(({ content }) => textOf(content));
  const reasoning = textOf(message.reasoning_content ?? message.reasoning);
  const words = wordsOf(message);
  const calls = callsOf(message);
  return (
    <div className="step-body">
      {system && (
        <Folded label="System prompt" summary={count(system.length, 'character')}>
          <span className="text">{system}</span>
        </Folded>
      )}
      {dropped > 0 && <Part label="History">{droppedNote(dropped)}</Part>}
      {results.length > 0 && (
        <Folded label="Tool results" summary={count(results.length, 'result')}>
          <Value of={results.length === 1 ? results[0] : results} />
        </Folded>
      )}
      {news.map(
        (each, at) =>
          each.role !== 'tool' && (
            <Part key={at} label={ROLES.get(each.role) ?? 'Message'}>
              <Value of={[wordsOf(each), ...callsOf(each)].join('\n').trim()} />
            </Part>
          ),
      )}
      {reasoning && (
        <Part label="Reasoning">
          <span className="muted">
            <Value of={reasoning} />
          </span>
        </Part>
      )}
      {words && (
        <Part label="Answer">
          <Value of={words} />
        </Part>
      )}
      {calls.map((text, at) => (
        <Part key={at} label="Tool call">
          <span className="mono">
            <Value of={text} />
          </span>
        </Part>
      ))}
      {error !== undefined && (
        <Part label="Error">
          <span className="text problem">{error}</span>
        </Part>
      )}
      <Notes of={call} notes={notesOfCall(call)} />
    </div>
  );
}

function Folded({ label, summary, children }: { label: string; summary: string; children: ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <Part label={label}>
      <button className="link" aria-expanded={open} onClick={() => setOpen(!open)}>
        {open ? 'Hide' : `Show ${summary}`}
      </button>
      {open && <div>{children}</div>}
    </Part>
  );
}
