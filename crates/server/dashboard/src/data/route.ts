// The address bar. Paths and the log's parameters are those of Tilt's page.

import { computed, signal } from "@preact/signals";

const url = signal(new URL(location.href));

/** The name that stands for every resource in a path. */
export const ALL = "(all)";

function decode(text: string) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

const path = computed(() => url.value.pathname);

export const route = computed((): { view: "table" | "detail" | "graph" | "timeline"; resource?: string } => {
  const name = path.value.match(/^\/r\/([^/]+)/)?.[1];
  if (name) return { view: "detail", resource: decode(name) === ALL ? undefined : decode(name) };
  return { view: path.value === "/graph" ? "graph" : path.value === "/timeline" ? "timeline" : "table" };
});

export const pathOf = (resource: string) => `/r/${encodeURIComponent(resource)}/overview`;

export function go(to: string | URL, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", to);
  url.value = new URL(location.href);
}

export const parameter = (name: string) => url.value.searchParams.get(name) ?? "";

/** The place of the log line that the address points at. */
export const markedPlace = () => Number(url.value.hash.match(/^#(\d{1,15})$/)?.[1]) || undefined;

export function setParameter(name: string, value: string) {
  const next = new URL(url.value);
  next.hash = "";
  if (value) next.searchParams.set(name, value);
  else next.searchParams.delete(name);
  go(next, "replaceState");
}

// The login has set the cookie by now, and the token must not be copied along with the address.
if (parameter("token")) setParameter("token", "");

addEventListener("popstate", () => {
  url.value = new URL(location.href);
});

addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (!link || link.target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href);
});
