import type { ComponentChildren } from "preact";

/** Schemes whose addresses carry a program or a document of their own, or reach into the browser. */
const ACTIVE = /^(javascript|vbscript|data|blob|file|filesystem|about|view-source):$/;

/** Where an address from a Tiltfile or a log leads, if it is safe to follow. */
export function destination(address: string) {
  const whole = /^[a-z][a-z0-9+.-]*:(?!\d+(\/|$))/i.test(address) ? address : `http://${address}`;
  if (!URL.canParse(whole)) return undefined;
  const url = new URL(whole);
  // What listens on every address is on the machine that serves this page.
  if (url.hostname === "0.0.0.0") url.hostname = location.hostname;
  return ACTIVE.test(url.protocol) ? undefined : url.href;
}

export function Outside({ to, children }: { to: string; children: ComponentChildren }) {
  const href = destination(to);
  if (!href) return <span>{children}</span>;
  return (
    <a class="outside" href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
