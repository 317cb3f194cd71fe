// A line's text, with its colours, links and matches. It only ever becomes text nodes.

import Anser from "anser";
import type { ComponentChildren } from "preact";
import { Outside } from "../parts/link";

const ADDRESS = /\bhttps?:\/\/[^\s<>"'`]*[^\s<>"'`.,;:!?)\]}]/g;

const UNPRINTABLE =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what it is for
  /\x1b\][^\x07\x1b]*(\x07|\x1b\\)?|\x1b[()][A-Z0-9]|\x1b[=>78cDEM]|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f]/g;

/** Wraps each match of a global pattern in `inside`, and the text between in `outside`. */
function split(
  text: string,
  pattern: RegExp | undefined,
  inside: (text: string) => ComponentChildren,
  outside = (text: string): ComponentChildren => text,
) {
  const parts = [];
  let end = 0;
  for (const { 0: match, index } of pattern ? text.matchAll(pattern) : []) {
    if (!match) continue;
    parts.push(outside(text.slice(end, index)), inside(match));
    end = index + match.length;
  }
  return [...parts, outside(text.slice(end))];
}

function linked(text: string, sought?: RegExp) {
  const marked = (text: string) => split(text, sought, (match) => <mark>{match}</mark>);
  return split(text, ADDRESS, (address) => <Outside to={address}>{marked(address)}</Outside>, marked);
}

/** The sixteen named colours come from the theme. */
function colour(name: string | null, exact: string | null) {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${exact})`;
  const index = Number(name.match(/^ansi-palette-(\d+)$/)?.[1]);
  if (!index) return `var(--${name === "ansi-bright-black" ? "faint" : name.replace("bright-", "")})`;
  const cube = (step: number) =>
    Math.floor((index - 16) / step) % 6 ? 55 + 40 * (Math.floor((index - 16) / step) % 6) : 0;
  return `rgb(${index < 232 ? [36, 6, 1].map(cube) : Array(3).fill(8 + 10 * (index - 232))})`;
}

export function coloured(text: string, sought?: RegExp) {
  // A progress bar draws over itself, and only its last state counts.
  const last = text.split("\r").findLast(Boolean) ?? "";
  return Anser.ansiToJson(last.replace(UNPRINTABLE, ""), { use_classes: true, remove_empty: true }).map((run) => {
    const content = linked(run.content, sought);
    if (!run.fg && !run.bg && !run.decorations.length) return content;
    const [ink, paper] = [colour(run.fg, run.fg_truecolor), colour(run.bg, run.bg_truecolor)];
    // Colours were chosen for some other background, so these are kept light or dark enough for ours.
    const style = { "--ink": ink, "--paper": paper };
    return (
      <span key={run} class={["run", ...run.decorations].join(" ")} style={style}>
        {content}
      </span>
    );
  });
}

const LEVEL_KEYS = ["level", "severity", "lvl"];
const MESSAGE_KEYS = ["msg", "message"];
const NUMBERED_LEVELS: Record<string, string> = {
  10: "trace",
  20: "debug",
  30: "info",
  40: "warn",
  50: "error",
  60: "fatal",
};

function parseObject(text: string): Record<string, unknown> | undefined {
  // An id of 64 bits would lose its last digits as a number, so such a line is left as it is.
  if (!text.startsWith("{") || /[:,[]\s*-?\d{16}/.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A line that is a JSON object, as its level, its message and then its other fields. */
export function structured(text: string, sought?: RegExp) {
  const fields = new Map(Object.entries(parseObject(text) ?? {}));
  if (!fields.size) return undefined;
  const show = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));
  const [level, message] = [LEVEL_KEYS, MESSAGE_KEYS].map((keys) => {
    const key = keys.find((key) => fields.has(key));
    if (!key) return "";
    const value = show(fields.get(key));
    fields.delete(key);
    return value;
  }) as [string, string];
  const word = (/^\d+$/.test(level) && NUMBERED_LEVELS[level]) || level;
  const tone = /^(err|fatal|crit|panic)/i.test(word) ? "error" : /^warn/i.test(word) ? "warning" : "";
  return [
    word && (
      <b key="level" class={`level ${tone}`}>
        {word.toUpperCase().padEnd(5)}{" "}
      </b>
    ),
    message && [linked(message, sought), " "],
    [...fields].map(([key, value]) => (
      <span key={key} class="pair">
        {" "}
        <span>{linked(key, sought)}=</span>
        {linked(show(value), sought)}
      </span>
    )),
  ];
}
