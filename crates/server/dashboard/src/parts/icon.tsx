import type { ButtonHTMLAttributes } from "preact";
import type { Resource } from "../data/objects";
import { type State, TONE_WORDS, TONES, type Tone, tally } from "../data/status";

/** A Material icon. Its name is drawn by the style sheet, so that it is not copied, found or read out as text. */
export function Icon({ name }: { name: string }) {
  return <i class="icon" data-icon={name} aria-hidden="true" />;
}

/** As an image, an SVG runs no script and loads nothing. It needs the namespace that HTML lets it leave out. */
export function svgUrl(svg: string) {
  const whole = /\sxmlns\s*=/.test(svg) ? svg : svg.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"');
  return `data:image/svg+xml,${encodeURIComponent(whole.trim().toWellFormed())}`;
}

export function IconButton({
  icon,
  label,
  ...rest
}: { icon: string; label: string } & ButtonHTMLAttributes<HTMLButtonElement>) {
  return (
    <button type="button" class="quiet square" title={label} aria-label={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}

const TONE_ICONS: Record<Tone, string> = {
  error: "error",
  building: "autorenew",
  waiting: "schedule",
  ok: "check_circle",
  idle: "radio_button_unchecked",
  disabled: "block",
};

export function ToneIcon({ tone, label = TONE_WORDS[tone] }: { tone: Tone; label?: string }) {
  return <i class={`icon tone ${tone}`} data-icon={TONE_ICONS[tone]} role="img" aria-label={label} title={label} />;
}

export function Badge({ state }: { state?: State }) {
  if (!state) return <span class="faint">–</span>;
  const [tone, word] = state;
  return (
    <span class="badge" title={word}>
      <i class={`icon tone ${tone}`} data-icon={TONE_ICONS[tone]} aria-hidden="true" />
      <span>{word}</span>
    </span>
  );
}

export function Counts({ of }: { of: Resource[] }) {
  const counts = tally(of);
  return (
    <span class="counts">
      {TONES.filter((tone) => counts[tone]).map((tone) => (
        <span key={tone}>
          <ToneIcon tone={tone} />
          {counts[tone]}
        </span>
      ))}
    </span>
  );
}

export function Empty({ icon, title, children }: { icon: string; title: string; children?: preact.ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}
