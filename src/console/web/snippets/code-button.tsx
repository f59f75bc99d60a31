import { useRef, useState } from 'react';
import type { Fields, ResetOptions } from '../../../protocol/wire.js';
import { BASE_URL } from '../api/http.js';
import type { Step } from '../../../protocol/replies.js';
import { useKept } from '../api/storage.js';
import { Choice, CopyButton } from '../parts/controls.js';
import { useServer } from '../shell/server.js';
import { actionsOf } from '../timeline/steps.js';
import { curl, mcp, python, typescript } from './snippets.js';

const TRAINERS = { Python: python, TypeScript: typescript, curl };
type Language = keyof typeof TRAINERS | 'MCP client';

interface Props {
  start: ResetOptions;
  steps: Step[];
  /** Gives the action that is being written, or throws. */
  next?: () => Fields;
  /** Of an episode that is still open. */
  agentToken?: string;
}

/** Opens an episode as code. */
export function CodeButton(props: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [open, setOpen] = useState(false);
  return (
    <>
      <button
        onClick={() => {
          setOpen(true);
          dialog.current?.showModal();
        }}
      >
        Code
      </button>
      <dialog ref={dialog} aria-label="Code" onClose={() => setOpen(false)}>
        <form method="dialog" className="row spread">
          <h2>This episode as code</h2>
          <button className="quiet">Close</button>
        </form>
        {open && <Snippet {...props} />}
      </dialog>
    </>
  );
}

function Snippet({ start, steps, next, agentToken }: Props) {
  const joinable = useServer().tools.length > 0 && agentToken !== undefined;
  const languages: Language[] = [
    'Python',
    'TypeScript',
    'curl',
    ...(joinable ? ['MCP client' as const] : []),
  ];
  const [wanted, setLanguage] = useKept<Language>('language', 'Python');
  const language = languages.includes(wanted) ? wanted : 'Python';
  const call = callOf(next);
  const code =
    language === 'MCP client'
      ? mcp(BASE_URL, call)
      : TRAINERS[language]({ url: BASE_URL, start, actions: actionsOf(steps) });
  return (
    <>
      <div className="row spread">
        <Choice label="Language" options={languages} value={language} onChange={setLanguage} />
        <div className="row">
          {language === 'MCP client' && <CopyButton label="Copy episode token" text={agentToken ?? ''} />}
          <CopyButton label="Copy code" text={code} />
        </div>
      </div>
      {language === 'MCP client' ? (
        <p className="muted">
          Joins this episode as an agent, and{' '}
          {call ? 'makes the call that you are writing as its next step' : 'lists the tools'}. Put the episode
          token in <code>EPISODE_TOKEN</code>.
        </p>
      ) : (
        <p className="muted">
          Plays the steps that were taken, in a session of its own. Put your token in{' '}
          <code>OPENENV_INFRA_TOKEN</code>.
        </p>
      )}
      <pre tabIndex={0}>{code}</pre>
    </>
  );
}

function callOf(next: Props['next']): Fields | undefined {
  try {
    const action = next?.();
    return typeof action?.tool_name === 'string' ? action : undefined;
  } catch {
    return undefined;
  }
}
