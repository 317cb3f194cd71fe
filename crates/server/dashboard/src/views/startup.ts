// The start-up as spans of time, and the chain of them that made it as long as it was.

import { nameOf, type Resource } from "../data/objects";
import { toneOf } from "../data/status";

/** What starts after all has been quiet for this long was started by hand, and is no part of the start-up. */
const LULL_MS = 2000;

/** How long after a dependency is ready the scheduler may take to start what waited for it. */
const HANDOVER_MS = 100;

export interface Span {
  resource: Resource;
  start: number;
  /** The end of its first update. */
  updated: number;
  /** When it was ready or had failed; the present if neither has happened. */
  end: number;
  isOpen: boolean;
}

export function spansOf(resources: Resource[], now: number) {
  const all = resources.flatMap((resource): Span[] => {
    const { started, finished, ready, failed } = resource.startup;
    if (!started) return [];
    const start = Date.parse(started);
    const updated = finished ? Date.parse(finished) : Math.max(start, now);
    const isOpen = !finished || (!failed && !ready && toneOf(resource) === "waiting");
    const end = Math.max(updated, isOpen ? now : ready && !failed ? Date.parse(ready) : 0);
    return [{ resource, start, updated, end, isOpen }];
  });
  let busyUntil = all.sort((a, b) => a.start - b.start)[0]?.end ?? 0;
  return all.filter(({ start, end }) => {
    if (start > busyUntil + LULL_MS) return false;
    busyUntil = Math.max(busyUntil, end);
    return true;
  });
}

function latest(spans: Span[], time: "updated" | "end") {
  return spans.reduce<Span | undefined>((best, span) => (best && best[time] > span[time] ? best : span), undefined);
}

/** From the span that ends last, goes back each time to what it waited for: a dependency, or else another's update. */
export function criticalPath(spans: Span[], dependencies: Map<string, string[]>) {
  const path = new Set<Span>();
  for (let span = latest(spans, "end"); span; ) {
    path.add(span);
    const { start, resource } = span;
    const earlier = spans.slice(0, spans.indexOf(span)).filter((it) => it.updated <= start);
    const needs = new Set(dependencies.get(nameOf(resource)));
    const need = latest(
      earlier.filter((it) => needs.has(nameOf(it.resource))),
      "end",
    );
    span = need && start - need.end < HANDOVER_MS ? need : latest(earlier, "updated");
  }
  return path;
}
