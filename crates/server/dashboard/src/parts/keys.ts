import { useLayoutEffect } from "preact/hooks";

export const SHORTCUTS = [
  ["j, k", "Next or previous resource"],
  ["r", "Trigger an update"],
  ["s", "Star"],
  ["x", "Select, in the table"],
  ["Enter", "Open, in the table"],
  ["Shift 1…9", "Open an endpoint"],
  ["/", "Filter the table, or search the log"],
  ["f", "Follow the log"],
  ["Ctrl Backspace", "Clear the log"],
  ["1, 2, 3, 4", "Resources, Logs, Graph, Timeline"],
  ["?", "These shortcuts"],
] as const;

function chord(event: KeyboardEvent) {
  if (event.ctrlKey || event.metaKey) return `Ctrl ${event.key}`;
  // Some layouts need Shift for a digit, or have `/` above one.
  const isSymbol = event.shiftKey && event.code.startsWith("Digit") && !/[\d/?]/.test(event.key);
  return isSymbol ? `Shift ${event.code.at(-1)}` : event.key;
}

/** Acts on keys that are pressed outside of a field or a dialog. */
export function useKeys(actions: Record<string, () => unknown>) {
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const target = event.target instanceof HTMLElement ? event.target : undefined;
      if (target?.closest("input:not([type=checkbox], [type=range]), select, dialog")) {
        if (event.key === "Escape" && !target.closest("dialog")) target.blur();
        return;
      }
      const action = event.altKey || event.isComposing ? undefined : actions[chord(event)];
      if (!action) return;
      event.preventDefault();
      action();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  });
}
