// The lines around the place where the reader is. The server holds all others.

import { signal } from "@preact/signals";
import { connect } from "../data/socket";

export interface Line {
  number: number;
  /** Where it is in the whole log. */
  place: number;
  /** In microseconds since 1970. */
  time: number;
  level: string;
  source: string;
  resource: string;
  text: string;
}

interface State {
  /** The numbers of the lines that are kept are from `first` up to `total`. */
  first: number;
  total: number;
  /** The same for those that the page holds. */
  start: number;
  end: number;
  unfinished: Line | null;
  searching: boolean;
  /** The time of the last line. */
  latest: number | null;
}

export type Excerpt = State & { lines: Line[] };

export type Feed = ReturnType<typeof openFeed>;

/** Starts at the line whose place is `at`, or else follows the end. */
export function openFeed(query: string, at?: number) {
  const excerpt = signal<Excerpt | null>(null);
  const error = signal("");
  const follows = signal(true);
  const socket = connect<{ state: State; lines: Line[] } | { error: string }>(
    `/ws/dashboard/log?${query}${at ? `&at=${at}` : ""}`,
    {
      message(message, isFirst) {
        if ("error" in message) {
          error.value = message.error;
          return socket.close();
        }
        if (isFirst) follows.value = !at;
        const { state } = message;
        const held = isFirst ? [] : (excerpt.value?.lines ?? []);
        const lines = held.filter(({ number }) => number >= state.start && number < state.end).concat(message.lines);
        excerpt.value = { ...state, lines: lines.sort((a, b) => a.number - b.number) };
      },
    },
  );
  return {
    at,
    excerpt,
    error,
    follows,
    close: socket.close,
    follow() {
      follows.value = true;
      socket.send("end");
    },
    lookAt(line: number) {
      follows.value = false;
      socket.send({ line });
    },
  };
}
