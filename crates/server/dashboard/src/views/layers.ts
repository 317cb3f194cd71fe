// Lays a dependency graph out in columns.

export interface Place {
  column: number;
  row: number;
}

/** Puts each name right of all that it depends on, and about level with them. Names without an edge are left out. */
export function layers(dependencies: Map<string, string[]>) {
  const dependents = Map.groupBy(
    [...dependencies].flatMap(([name, needs]) => needs.map((need) => ({ name, need }))),
    (edge) => edge.need,
  );
  const places = new Map<string, Place>();
  const needsOf = (name: string) => dependencies.get(name) ?? [];
  const level = (name: string) =>
    needsOf(name).reduce((sum, need) => sum + (places.get(need)?.row ?? 0), 0) / (needsOf(name).length || 1);
  let names = [...dependents.keys()].filter((name) => !needsOf(name).length);
  for (let column = 0; names.length; column += 1) {
    let row = -1;
    for (const name of names.sort((a, b) => level(a) - level(b))) {
      row = Math.max(row + 1, Math.floor(level(name)));
      places.set(name, { column, row });
    }
    const next = new Set(names.flatMap((name) => dependents.get(name) ?? []).map((edge) => edge.name));
    names = [...next].filter((name) => needsOf(name).every((need) => places.has(need)));
  }
  return places;
}
