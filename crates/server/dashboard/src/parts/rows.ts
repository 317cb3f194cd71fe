import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Rows that are drawn beyond each edge, so that scrolling and tabbing find them there. */
const SPARE = 12;

/** Picks, from a long list of rows of one height, those that are in view of the element with `ref`. */
export function useRows<Row>(rows: Row[], height: number) {
  const ref = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [, setViewport] = useState(0);
  useLayoutEffect(() => {
    const resized = () => setViewport(innerHeight);
    addEventListener("resize", resized);
    return () => removeEventListener("resize", resized);
  }, []);
  const fitting = Math.ceil(innerHeight / height);
  const start = Math.max(0, Math.min(top, rows.length - fitting) - SPARE);
  const end = Math.min(rows.length, start + fitting + 2 * SPARE);
  const onScroll = () => setTop(Math.floor((ref.current?.scrollTop ?? 0) / height));
  return {
    scroller: { ref, onScroll },
    shown: rows.slice(start, end),
    padding: { paddingTop: `${start * height}px`, paddingBottom: `${(rows.length - end) * height}px` },
    /** Scrolls no further than it takes to show a row, with room for a heading that sticks. */
    reveal(index: number) {
      const view = ref.current;
      if (!view || index < 0) return;
      view.scrollTop = Math.min(index * height, Math.max(view.scrollTop, (index + 2) * height - view.clientHeight));
      onScroll();
    },
  };
}
