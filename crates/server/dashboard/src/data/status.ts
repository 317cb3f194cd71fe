// What a resource's status means to a reader.

import { nameOf, type Resource, TILTFILE } from "./objects";

/** Most urgent first. */
export const TONES = ["error", "building", "waiting", "ok", "idle", "disabled"] as const;
export type Tone = (typeof TONES)[number];

export const TONE_WORDS: Record<Tone, string> = {
  error: "failing",
  building: "updating",
  waiting: "waiting",
  ok: "ready",
  idle: "not started",
  disabled: "disabled",
};

export type State = [tone: Tone, word: string];

const UPDATE: Record<string, State> = {
  error: ["error", "Failed"],
  in_progress: ["building", "Updating"],
  pending: ["waiting", "Waiting"],
  ok: ["ok", "Updated"],
  none: ["idle", "Not started"],
};

const RUNTIME: Record<string, State> = {
  error: ["error", "Error"],
  pending: ["waiting", "Not ready"],
  ok: ["ok", "Ready"],
  unknown: ["idle", "Unknown"],
};

export const isDisabled = (it: Resource) => it.status.disableStatus.state === "Disabled";
export const isManual = (it: Resource) => it.status.triggerMode === 1 || it.status.triggerMode === 2;
export const canDisable = (it: Resource) => nameOf(it) !== TILTFILE;

export const updateOf = (it: Resource): State | undefined =>
  isDisabled(it) ? ["disabled", "Disabled"] : UPDATE[it.status.updateStatus];
export const runtimeOf = (it: Resource) => (isDisabled(it) ? undefined : RUNTIME[it.status.runtimeStatus]);

/** An update that is under way or has failed says more than what an earlier one left running. */
export function toneOf(it: Resource): Tone {
  const update = updateOf(it)?.[0];
  return update && update !== "ok" ? update : (runtimeOf(it)?.[0] ?? "ok");
}

export function tally(resources: Resource[]) {
  const counts: Record<Tone, number> = { error: 0, building: 0, waiting: 0, ok: 0, idle: 0, disabled: 0 };
  for (const resource of resources) counts[toneOf(resource)] += 1;
  return counts;
}

const KINDS: Record<string, string> = { local: "Local", k8s: "Kubernetes", "docker-compose": "Compose" };

export const kindOf = (it: Resource) => KINDS[it.status.specs?.at(-1)?.type ?? ""] ?? "Tiltfile";

const HOLDS: Record<string, string> = {
  "waiting-for-dep": "Waits for",
  "waiting-for-cluster": "Waits for a connection to the cluster",
  "waiting-for-watch": "Waits for the file watch",
  "waiting-for-local": "Waits for a task that runs alone:",
  "waiting-for-slot": "Waits for a free slot, behind",
  "waiting-for-uncategorized": "Waits for the objects of",
  "is-unparallelizable-local": "Runs alone, so waits for",
  "building-component": "Waits for an image that it shares with",
  "tiltfile-reload": "Waits for the reload of",
};

export interface Remark {
  tone: "error" | "warning" | "plain";
  text: string;
  /** The objects that the text ends with. */
  on?: { kind: string; name: string }[];
}

/** What is wrong with a resource, or what it waits for. */
export function remarkOn(resource: Resource): Remark | undefined {
  const { waiting, conditions, currentBuild, hasPendingChanges, buildHistory } = resource.status;
  if (isDisabled(resource) || currentBuild) return undefined;
  if (waiting) return { tone: "plain", text: HOLDS[waiting.reason] ?? waiting.reason, on: waiting.on };
  const { reason, message } = conditions?.find((it) => it.message) ?? {};
  if (message && reason?.endsWith("Error")) return { tone: "error", text: message };
  if (message) return { tone: "plain", text: message.replace(/^waiting-for-(\w+)$/, "Waits for its $1") };
  if (buildHistory?.[0]?.error) return { tone: "error", text: buildHistory[0].error };
  if (hasPendingChanges && isManual(resource)) return { tone: "warning", text: "Has changes that wait for a trigger" };
  const warnings = buildHistory?.[0]?.warnings;
  return warnings && { tone: "warning", text: warnings.join("\n") };
}
