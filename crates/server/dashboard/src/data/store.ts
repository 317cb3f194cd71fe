// The instance's state, as its socket tells it.

import { batch, computed, signal } from "@preact/signals";
import { type AnyObject, nameOf } from "./objects";
import { connect } from "./socket";

interface Message {
  version?: string;
  savedAt?: string | null;
  changed: AnyObject[];
  dependencies?: Record<string, string[]> | null;
}

const objects = signal(new Map<string, AnyObject>());

function all<Kind extends AnyObject["kind"]>(kind: Kind) {
  return [...objects.value.values()].filter((it): it is Extract<AnyObject, { kind: Kind }> => it.kind === kind);
}

export const connection = signal<"connecting" | "open" | "lost">("connecting");
/** When the snapshot on show was saved; `null` for a running instance. */
export const savedAt = signal<string | null>(null);
export const dependencies = signal(new Map<string, string[]>());

export const resources = computed(() =>
  all("UIResource").sort((a, b) => (a.status.order ?? 0) - (b.status.order ?? 0)),
);
export const byName = computed(() => new Map(resources.value.map((it) => [nameOf(it), it])));
export const clusters = computed(() => all("Cluster"));
export const session = computed(() => all("UISession")[0]?.status);
export const tiltfile = computed(() => session.value?.tiltfileKey ?? "");
export const project = computed(() => tiltfile.value.split("/").at(-2) ?? "");
export const isLive = computed(() => connection.value === "open" && savedAt.value === null);

/** Buttons by the name of their resource; the header's are under `null`. */
export const buttons = computed(() => {
  const sorted = all("UIButton").sort((a, b) => nameOf(a).localeCompare(nameOf(b)));
  return Map.groupBy(sorted, ({ spec: { location } }) =>
    location.componentType === "Global" ? null : location.componentID,
  );
});

const clock = signal(Date.now());
/** The time, to the second. It stands still in a snapshot and without a connection. */
export const now = computed(() => (savedAt.value ? Date.parse(savedAt.value) : clock.value));

export function follow() {
  let version: string | undefined;
  setInterval(() => {
    if (isLive.value) clock.value = Date.now();
  }, 1000);
  connect<Message>("/ws/dashboard/state", {
    message(message, isFirst) {
      version ??= message.version;
      if (isFirst && version !== message.version) location.reload();
      const next = new Map(isFirst ? [] : objects.value);
      for (const object of message.changed) {
        const key = `${object.kind}/${nameOf(object)}`;
        if (object.deleted) next.delete(key);
        else next.set(key, object);
      }
      batch(() => {
        objects.value = next;
        connection.value = "open";
        clock.value = Date.now();
        if (isFirst) savedAt.value = message.savedAt ?? null;
        if (message.dependencies) dependencies.value = new Map(Object.entries(message.dependencies));
      });
    },
    lost() {
      connection.value = "lost";
    },
  });
}
