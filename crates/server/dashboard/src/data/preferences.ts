// What the browser remembers.

import { computed, signal } from "@preact/signals";
import { tiltfile } from "./store";

function remembered<T>(key: string, initial: T) {
  const kept = signal(initial);
  try {
    kept.value = JSON.parse(localStorage.getItem(`careen.${key}`) ?? "null") ?? initial;
    kept.subscribe((value) => localStorage.setItem(`careen.${key}`, JSON.stringify(value)));
  } catch {
    // Where storage is switched off, a preference lasts as long as the page.
  }
  return kept;
}

export function toggled<T>(set: ReadonlySet<T>, item: T) {
  const next = new Set(set);
  if (!next.delete(item)) next.add(item);
  return next;
}

/** A set of names for each Tiltfile, since projects take turns on one port. */
function names(key: string) {
  const all = remembered<Record<string, string[]>>(key, {});
  const current = computed(() => new Set(all.value[tiltfile.value]));
  return {
    has: (name: string) => current.value.has(name),
    toggle(name: string) {
      all.value = { ...all.value, [tiltfile.value]: [...toggled(current.value, name)] };
    },
  };
}

export const stars = names("stars");
export const collapsed = names("collapsed");
export const theme = remembered<"system" | "light" | "dark">("theme", "system");
export const showsTimes = remembered("times", true);
export const wraps = remembered("wrap", true);
export const formatsJson = remembered("json", true);
/** What was last entered for each button, by `BUTTON/INPUT`. */
export const entered = remembered<Record<string, string | boolean>>("inputs", {});
