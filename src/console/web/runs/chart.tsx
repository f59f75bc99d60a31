import { useEffect, useRef } from 'react';
import uPlot from 'uplot';
import { useTheme } from '../shell/theme.js';

const HEIGHT = 190;

export interface Palette {
  accent: string;
  other: string;
  bad: string;
  /** The styling of either axis. */
  axis: uPlot.Axis;
}

interface Props {
  /** What the chart says, for those who can't see it. */
  label: string;
  data: uPlot.AlignedData;
  /** Must be the same function at each render. */
  options: (palette: Palette) => Omit<uPlot.Options, 'width' | 'height'>;
}

export function Chart({ label, data, options }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const theme = useTheme();

  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const style = getComputedStyle(element);
    const colour = (name: string) => style.getPropertyValue(`--${name}`);
    const line = { stroke: colour('line'), width: 1 };
    const axis = { stroke: colour('muted'), grid: line, ticks: line, font: `12px ${style.fontFamily}` };
    const size = () => ({ width: element.clientWidth, height: HEIGHT });
    const palette = { accent: colour('accent'), other: colour('warn'), bad: colour('bad'), axis };
    const chart = new uPlot(
      { cursor: { y: false, drag: { x: false } }, ...options(palette), ...size() },
      [],
      element,
    );
    plot.current = chart;
    const observer = new ResizeObserver(() => chart.setSize(size()));
    observer.observe(element);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [options, theme]);

  useEffect(() => plot.current?.setData(data), [data, options, theme]);

  return <div className="chart" ref={box} role="img" aria-label={label} />;
}
