import { useEffect, useRef } from 'react';
import { storage } from '../api/storage.js';
import { Overview } from '../overview/overview.js';
import { ToolList } from '../overview/tool-list.js';
import { Boundary, Empty } from '../parts/states.js';
import { Play } from '../play/play.js';
import { endSession } from '../play/session.js';
import { usePlayer } from '../play/use-player.js';
import { Compare } from '../runs/compare.js';
import { RunTable } from '../runs/list.js';
import { RunView } from '../runs/run.js';
import { TrajectoryById } from '../trajectories/by-id.js';
import { TrajectoryList } from '../trajectories/list.js';
import { EnvironmentMenu } from './environment-menu.js';
import { link, useRoute } from './router.js';
import { useServer } from './server.js';
import { ThemeSwitch } from './theme.js';

const VIEWS = new Map([
  ['play', 'Play'],
  ['trajectories', 'Trajectories'],
  ['runs', 'Runs'],
  ['overview', 'Overview'],
  ['tools', 'Tools'],
]);

/** The top bar and the current view. The episode in play lives here, so that it survives a look elsewhere. */
export function Frame({ onSignOut }: { onSignOut: () => void }) {
  const { name, version, environments } = useServer();
  const { view, id, query } = useRoute();
  const tab = view === 'compare' ? 'runs' : view;
  const player = usePlayer();
  const main = useRef<HTMLElement>(null);

  useEffect(() => {
    document.title = `${VIEWS.get(tab) ?? 'Console'} · ${name}`;
    // The link that led here is gone, so the keyboard would otherwise start again from the top bar.
    if (document.activeElement === document.body) main.current?.focus();
  }, [view, tab, id, name]);

  return (
    <>
      <header className="top">
        <span className="brand">
          <img src="web/assets/icon.svg" alt="" width="22" height="22" />
          {environments.length > 1 ? <EnvironmentMenu view={tab} /> : <strong>{name}</strong>}
          <span className="muted">{version}</span>
        </span>
        <nav aria-label="Views">
          {[...VIEWS].map(([path, label]) => (
            <a key={path} href={link(path)} aria-current={path === tab ? 'page' : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <a className="button quiet" href="docs" target="_blank">
          API
        </a>
        <ThemeSwitch />
        {storage.get('token') !== null && (
          <button
            className="quiet"
            onClick={() => {
              void endSession();
              onSignOut();
            }}
          >
            Sign out
          </button>
        )}
      </header>
      <main ref={main} tabIndex={-1} key={`${view}/${id}`}>
        <Boundary>
          {view === 'play' && <Play player={player} />}
          {view === 'trajectories' &&
            (id ? (
              <TrajectoryById id={id} query={query} player={player} />
            ) : (
              <TrajectoryList query={query} />
            ))}
          {view === 'runs' && (id ? <RunView run={id} query={query} /> : <RunTable />)}
          {view === 'compare' && <Compare query={query} />}
          {view === 'overview' && <Overview query={query} />}
          {view === 'tools' && <ToolList />}
          {!VIEWS.has(tab) && (
            <Empty title="There is no such view">
              <a href={link('play')}>Go to Play</a>
            </Empty>
          )}
        </Boundary>
      </main>
    </>
  );
}
