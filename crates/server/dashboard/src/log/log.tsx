import { signal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { formatsJson, showsTimes, wraps } from "../data/preferences";
import { markedPlace, parameter, setParameter } from "../data/route";
import { Empty, Icon, IconButton } from "../parts/icon";
import { useKeys } from "../parts/keys";
import { openFeed } from "./feed";
import { Lines } from "./lines";

/** The time before which each resource's lines are hidden, in microseconds. */
const cleared = signal(new Map<string | undefined, number>());

const CHOICES = {
  level: { "": "All levels", warn: "Warnings", error: "Errors" },
  source: { "": "All sources", build: "Update", runtime: "Runtime" },
};

const SWITCHES = [
  { icon: "schedule", label: "Show times", isOn: showsTimes },
  { icon: "wrap_text", label: "Wrap lines", isOn: wraps },
  { icon: "data_object", label: "Format JSON", isOn: formatsJson },
];

const chosen = (name: keyof typeof CHOICES) => (Object.hasOwn(CHOICES[name], parameter(name)) ? parameter(name) : "");

/** A term between slashes is a regular expression, and any other is plain text. */
function patternOf(term: string) {
  return term.match(/^\/(.+)\/$/)?.[1] ?? term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function highlighter(pattern: string) {
  try {
    return pattern ? new RegExp(pattern, "gi") : undefined;
  } catch {
    // The server has its own dialect, and says if a pattern is wrong.
    return undefined;
  }
}

function Choice({ name }: { name: keyof typeof CHOICES }) {
  return (
    <select
      aria-label={`Filter by ${name}`}
      value={chosen(name)}
      onChange={(event) => setParameter(name, event.currentTarget.value)}
    >
      {Object.entries(CHOICES[name]).map(([value, title]) => (
        <option key={value} value={value}>
          {title}
        </option>
      ))}
    </select>
  );
}

/** The log of one resource, or of all. */
export function Log({ resource }: { resource?: string }) {
  const field = useRef<HTMLInputElement>(null);
  const pattern = patternOf(parameter("term"));
  const since = cleared.value.get(resource);
  const filters = { level: chosen("level"), source: chosen("source"), grep: pattern && `(?i)${pattern}` };
  const given = Object.entries({ resource, since, ...filters }).flatMap(([key, value]) =>
    value ? [[key, `${value}`]] : [],
  );
  const query = new URLSearchParams(given).toString();
  const at = markedPlace();
  const isFiltered = Object.values(filters).some(Boolean);
  const feed = useMemo(() => openFeed(query, at), [query, at]);
  useLayoutEffect(() => feed.close, [feed]);
  const sought = useMemo(() => highlighter(pattern), [pattern]);

  const excerpt = feed.excerpt.value;
  const count = excerpt ? excerpt.total - excerpt.first + (excerpt.unfinished ? 1 : 0) : 0;
  const hideBefore = (time: number) => {
    cleared.value = new Map(cleared.value).set(resource, time);
  };
  const clear = () => excerpt?.latest && hideBefore(excerpt.latest + 1);
  useKeys({ "/": () => field.current?.select(), f: feed.follow, "Ctrl Backspace": clear });

  return (
    <>
      <div class="bar filters">
        <label class="search">
          <Icon name="search" />
          <input
            ref={field}
            type="search"
            aria-label="Search the log"
            placeholder="Search: text or /regex/"
            value={parameter("term")}
            onInput={(event) => setParameter("term", event.currentTarget.value)}
          />
        </label>
        <Choice name="level" />
        <Choice name="source" />
        <span class="tools end">
          <output class="faint">
            {excerpt &&
              `${count.toLocaleString("en")}${excerpt.searching ? "+" : ""} ${count === 1 ? "line" : "lines"}`}
          </output>
          {SWITCHES.map(({ icon, label, isOn }) => (
            <IconButton
              key={icon}
              icon={icon}
              label={label}
              aria-pressed={isOn.value}
              onClick={() => {
                isOn.value = !isOn.value;
              }}
            />
          ))}
          {since ? <IconButton icon="history" label="Show cleared lines" onClick={() => hideBefore(0)} /> : null}
          <IconButton icon="clear_all" label="Clear the log" onClick={clear} />
        </span>
      </div>
      {feed.error.value && (
        <Empty icon="error_outline" title="This search cannot be run">
          <pre>{feed.error.value}</pre>
        </Empty>
      )}
      {excerpt && count > 0 && (
        <Lines
          key={`${query}#${at}`}
          isFiltered={isFiltered}
          feed={feed}
          excerpt={excerpt}
          sought={sought}
          isNamed={resource === undefined}
        />
      )}
      {excerpt && count === 0 && (
        <Empty
          icon="subject"
          title={
            excerpt.searching
              ? "Searching…"
              : isFiltered
                ? "No line matches"
                : since
                  ? "Nothing new has been logged"
                  : "Nothing has been logged yet"
          }
        />
      )}
    </>
  );
}
