import { Component, type ReactNode } from 'react';

export type Tone = 'good' | 'bad' | 'warn' | 'info' | 'plain';

export function Loading({ what }: { what?: string }) {
  return (
    <p className="loading" role="status">
      Loading{what && ` ${what}`}…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}

export function RecordingOff() {
  return (
    <Empty title="Recording is off">
      Set <code>OPENENV_STORE</code> to keep episodes, and to chart, fork and replay them.
    </Empty>
  );
}

export function Notice({ tone, action, children }: { tone: Tone; action?: ReactNode; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      <div>{children}</div>
      {action}
    </div>
  );
}

/** Shows nothing where there is no error. */
export function Failure({ error, retry }: { error?: Error; retry?: () => unknown }) {
  if (!error) return null;
  return (
    <Notice
      tone="bad"
      action={
        retry && (
          <button type="button" onClick={() => void retry()}>
            Try again
          </button>
        )
      }
    >
      {error.message}
    </Notice>
  );
}

/** Keeps a schema or a value that can't be drawn from blanking the page. */
export class Boundary extends Component<{ hint?: string; children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error) {
    return { error };
  }

  override render() {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Notice tone="bad">
        This can't be shown: {error.message} {this.props.hint}
      </Notice>
    );
  }
}
