/** A length of time, to about two figures. */
export function duration(ms: number) {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export function ago(ms: number) {
  const seconds = ms / 1000;
  const units = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [5, "s"],
  ] as const;
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [];
  if (!size) return "just now";
  return `${unit === "s" ? Math.floor(seconds / 5) * 5 : Math.floor(seconds / size)} ${unit} ago`;
}

const CLOCK = new Intl.DateTimeFormat("en-GB", {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
});

export const timeOfDay = (ms: number) => CLOCK.format(ms);
