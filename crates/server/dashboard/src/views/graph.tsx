import { computed } from "@preact/signals";
import { useState } from "preact/hooks";
import { nameOf, type Resource } from "../data/objects";
import { pathOf } from "../data/route";
import { TONE_WORDS, toneOf } from "../data/status";
import { byName, dependencies, resources } from "../data/store";
import { Empty, ToneIcon } from "../parts/icon";
import { layers } from "./layers";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [180, 48, 250, 64];

const layout = computed(() => {
  const places = [...layers(dependencies.value)];
  const points = new Map(places.map(([name, { column, row }]) => [name, { x: column * ACROSS, y: row * DOWN }]));
  const edges = [...points].flatMap(([to, end]) =>
    (dependencies.value.get(to) ?? []).map((from) => {
      const start = points.get(from) ?? end;
      const [x1, y1, x2, y2] = [start.x + WIDTH, start.y + HEIGHT / 2, end.x, end.y + HEIGHT / 2];
      // An edge that skips a column runs in the gap between two rows, and not behind their boxes.
      const [gap, lane] = [ACROSS - WIDTH, y1 + DOWN / 2];
      const bend = (x: number, from: number, to: number) =>
        `C${x + gap / 2} ${from} ${x + gap / 2} ${to} ${x + gap} ${to}`;
      const middle = x2 - x1 > gap ? `${bend(x1, y1, lane)}H${x2 - gap}${bend(x2 - gap, lane, y2)}` : bend(x1, y1, y2);
      return { from, to, path: `M${x1} ${y1}${middle}m-6 -4l6 4l-6 4` };
    }),
  );
  const reach = (axis: "x" | "y") => Math.max(0, ...[...points.values()].map((point) => point[axis]));
  return { points, edges, width: reach("x") + WIDTH, height: reach("y") + DOWN };
});

function Box({ resource, onPoint }: { resource: Resource; onPoint?(name: string): void }) {
  const [name, tone] = [nameOf(resource), toneOf(resource)];
  const needs = dependencies.value.get(name)?.join(", ");
  const [enter, leave] = [() => onPoint?.(name), () => onPoint?.("")];
  return (
    <a
      class={`box is-${tone}`}
      href={pathOf(name)}
      title={needs ? `${name} depends on ${needs}` : name}
      onMouseEnter={enter}
      onFocus={enter}
      onMouseLeave={leave}
      onBlur={leave}
    >
      <ToneIcon tone={tone} />
      <b>{name}</b>
      <small aria-hidden="true">{TONE_WORDS[tone]}</small>
    </a>
  );
}

export function Graph() {
  const { points, edges, width, height } = layout.value;
  const [pointed, point] = useState("");
  const apart = resources.value.filter((it) => !points.has(nameOf(it)));
  const holdsUp = (from: string, to: string) => {
    const waiting = byName.value.get(to)?.status.waiting;
    return waiting?.reason === "waiting-for-dep" && waiting.on?.some((it) => it.name === from);
  };
  if (!edges.length) {
    return (
      <Empty icon="account_tree" title="No resource depends on another">
        <p>
          Those that have <code>resource_deps</code> are drawn here.
        </p>
      </Empty>
    );
  }
  return (
    <section class="sheet">
      <div class="bar">
        <h1>Dependencies</h1>
        <span class="faint">Arrows lead to what starts next. A dashed one is being waited on.</span>
      </div>
      <div class="scroller graph">
        <div class="canvas" style={{ width: `${width}px`, height: `${height}px` }}>
          <svg width={width} height={height} aria-hidden="true">
            {edges.map(({ from, to, path }) => (
              <path
                key={`${from}\n${to}`}
                d={path}
                class={`${holdsUp(from, to) ? "held" : ""} ${from === pointed || to === pointed ? "pointed" : ""}`}
              />
            ))}
          </svg>
          {[...points].map(([name, { x, y }]) => {
            const resource = byName.value.get(name);
            return (
              resource && (
                <div key={name} style={{ left: `${x}px`, top: `${y}px` }}>
                  <Box resource={resource} onPoint={point} />
                </div>
              )
            );
          })}
        </div>
        {apart.length > 0 && <h2>Independent</h2>}
        <div class="apart">
          {apart.map((it) => (
            <Box key={nameOf(it)} resource={it} />
          ))}
        </div>
      </div>
    </section>
  );
}
