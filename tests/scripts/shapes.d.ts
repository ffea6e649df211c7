// What the page's scripts take from the API (web/views/charts.py) and hand to each other.
import Plot = require("uplot");

declare global {
  type Column = (number | null)[];
  type Asking = RequestInit & { withinMs?: number };
  type Zoom = (start: number, end: number) => void;

  interface Incident {
    node: string;
    kind: string;
    began: string;
    closed: string | null;
    channels: string[];
  }

  interface Ranges {
    label: string;
    time: number[];
    low: Column;
    mean: Column;
    high: Column;
  }

  interface Line extends Ranges {
    unit: string;
    holds: boolean;
    usual_low: Column;
    usual_high: Column;
    expected: Column;
  }

  interface Span {
    start: number;
    end: number;
    step: number;
    incidents: Incident[];
  }

  interface Series extends Span {
    channels: Record<string, Line>;
    limits: Record<string, number[]>;
  }

  interface Comparison extends Span {
    label: string;
    unit: string;
    limits: number[];
    nodes: (Ranges & { name: string })[];
    absent: { label: string; has_channel: boolean; last_reading: string | null }[];
  }

  interface Frame {
    holder: HTMLElement;
    series: Span;
    onZoom?: Zoom;
  }

  interface Chart {
    title: string;
    data: Plot.AlignedData;
    height: number;
    range?: [number, number];
    limits: number[];
    incidents: Incident[];
    series: Plot.Series[];
    bands?: Plot.Band[];
    atRest: string;
    describe(index: number): string | null;
  }
}
