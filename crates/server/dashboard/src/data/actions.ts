// What a page can ask of the instance.

import { signal } from "@preact/signals";
import { nameOf, type Resource } from "./objects";
import { isManual } from "./status";
import { isLive } from "./store";

/** Why the last request failed. */
export const failure = signal("");

async function post(path: string, body: object) {
  if (!isLive.value) return;
  try {
    // Under the page's own policy, some browsers would send the origin as `null`.
    const answer = await fetch(`/api/${path}`, {
      method: "POST",
      body: JSON.stringify(body),
      referrerPolicy: "same-origin",
    });
    failure.value = answer.ok ? "" : (await answer.json()).message;
  } catch (error) {
    failure.value = `The request did not reach Careen: ${error}`;
  }
}

export const trigger = (names: string[]) => post("trigger", { manifest_names: names });
export const cancel = (name: string) => post("cancel", { manifest_names: [name] });
export const setEnabled = (names: string[], enabled: boolean) => post("enable", { manifest_names: names, enabled });
export const click = (button: string, inputs: object[]) => post("click", { button, inputs });

/** Switches between automatic and manual updates, and keeps whether the resource starts by itself. */
export function toggleMode(resource: Resource) {
  const startsByItself = (resource.status.triggerMode ?? 0) < 2;
  const mode = isManual(resource) ? (startsByItself ? 0 : 3) : startsByItself ? 1 : 2;
  return post("override/trigger_mode", { manifest_names: [nameOf(resource)], trigger_mode: mode });
}
