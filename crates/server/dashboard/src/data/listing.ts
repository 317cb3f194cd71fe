// Resources as the table and the sidebar list them: filtered, sorted and grouped.

import { computed, signal } from "@preact/signals";
import { nameOf, type Resource, TILTFILE } from "./objects";
import { collapsed, stars } from "./preferences";
import { runtimeOf, type State, TONES, type Tone, toneOf, updateOf } from "./status";
import { resources } from "./store";

const urgency = (state?: State) => (state ? TONES.indexOf(state[0]) : TONES.length);
const lastUpdate = (it: Resource) => Date.parse(it.status.buildHistory?.[0]?.finishTime ?? "") || 0;
const collator = new Intl.Collator(undefined, { numeric: true });

const ORDERS = {
  name: (a, b) => collator.compare(nameOf(a), nameOf(b)),
  update: (a, b) => urgency(updateOf(a)) - urgency(updateOf(b)),
  runtime: (a, b) => urgency(runtimeOf(a)) - urgency(runtimeOf(b)),
  updated: (a, b) => lastUpdate(b) - lastUpdate(a),
} satisfies Record<string, (a: Resource, b: Resource) => number>;

export type Column = keyof typeof ORDERS;

export const query = signal("");
export const onlyTone = signal<Tone | null>(null);
/** Without one, resources are in the Tiltfile's order. */
export const sorting = signal<{ column: Column; isReversed: boolean } | null>(null);

const labelsOf = (it: Resource) => [...new Set(Object.values(it.metadata.labels ?? {}))];

export const matching = computed(() => {
  const words = query.value.toLowerCase().split(/\s+/);
  const found = resources.value.filter((it) => {
    const text = [nameOf(it), ...labelsOf(it)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && (!onlyTone.value || toneOf(it) === onlyTone.value);
  });
  const order = sorting.value;
  return order ? found.sort((a, b) => ORDERS[order.column](a, b) * (order.isReversed ? -1 : 1)) : found;
});

export interface Group {
  key: string;
  title: string;
  members: Resource[];
}

export type Entry = Group | { key: string; resource: Resource };

/** The Tiltfile, and then headings, each followed by its resources. A resource is under each of its labels. */
export const entries = computed((): Entry[] => {
  const main = matching.value.filter((it) => nameOf(it) === TILTFILE).map((resource) => ({ key: TILTFILE, resource }));
  const labelled = matching.value.flatMap((resource) => labelsOf(resource).map((label) => ({ label, resource })));
  const labels = [...Map.groupBy(labelled, (it) => it.label)].sort(([a], [b]) => collator.compare(a, b));
  const groups: Group[] = [
    { key: "starred", title: "Starred", members: matching.value.filter((it) => stars.has(nameOf(it))) },
    ...labels.map(([title, all]) => ({ key: `label:${title}`, title, members: all.map((it) => it.resource) })),
    {
      key: "rest",
      title: labels.length ? "No label" : "Resources",
      members: matching.value.filter((it) => !labelsOf(it).length && nameOf(it) !== TILTFILE),
    },
  ].filter((group) => group.members.length);
  const rows = (group: Group) =>
    group.members.map((resource) => ({ key: `${group.key}/${nameOf(resource)}`, resource }));
  if (groups.length === 1 && groups[0]?.key === "rest") return [...main, ...rows(groups[0])];
  return [...main, ...groups.flatMap((group) => [group, ...(collapsed.has(group.key) ? [] : rows(group))])];
});
