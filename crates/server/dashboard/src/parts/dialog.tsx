import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "./icon";

interface Question {
  title: string;
  body: ComponentChildren;
  /** Without this, the dialog only informs. */
  confirm?: { label: string; act(): unknown };
}

const current = signal<Question | null>(null);

export function ask(question: Question) {
  current.value = question;
}

export function Dialog() {
  const ref = useRef<HTMLDialogElement>(null);
  const question = current.value;
  useLayoutEffect(() => {
    if (!question) return;
    ref.current?.showModal();
    ref.current?.querySelector<HTMLElement>("input, select, [type=submit]")?.focus();
  }, [question]);
  if (!question) return null;
  const close = () => {
    ref.current?.close();
    current.value = null;
  };
  const submit = (event: Event) => {
    event.preventDefault();
    close();
    question.confirm?.act();
  };
  return (
    <dialog ref={ref} aria-labelledby="dialog-title" onCancel={close}>
      <form onSubmit={submit}>
        <div class="bar">
          <h2 id="dialog-title">{question.title}</h2>
          <IconButton icon="close" label="Close" onClick={close} />
        </div>
        {question.body}
        {question.confirm && (
          <div class="bar choices">
            <button type="button" onClick={close}>
              Cancel
            </button>
            <button type="submit" class="primary">
              {question.confirm.label}
            </button>
          </div>
        )}
      </form>
    </dialog>
  );
}
