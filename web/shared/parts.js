// The parts that pages are made of. Their styles are in parts.css.

import { h, render } from "./dom.js";
import { relativeTime } from "./words.js";

/** @import { Child, Children, Props } from "./dom.js" */

/**
 * A time, relative to now.
 * @param {string | number} at ISO 8601, or milliseconds
 */
export function ago(at) {
  const time = new Date(at);
  return h("time", { datetime: time.toISOString(), title: time.toLocaleString() }, relativeTime(time));
}

/**
 * What stands in for a list with nothing in it: what is missing, and what would fill it.
 * @param {string} title
 * @param {Children} advice
 */
export function empty(title, ...advice) {
  const buoy = h(
    "svg",
    { viewBox: "0 0 96 56", "aria-hidden": "true" },
    h(
      "g.bob",
      h("path", { d: "M38 44l6-26h8l6 26M41 31h14M48 18v-6" }),
      h("circle", { cx: 48, cy: 8, r: 4 }),
    ),
    h("path", { d: "M6 45q7-6 14 0t14 0 14 0 14 0 14 0 14 0M27 53q7-5 14 0t14 0 14 0" }),
  );
  return h("div.empty", buoy, h("p.empty-title", title), h("p", advice));
}

/**
 * What stands in for a stream before its snapshot, or after its end.
 * @param {Error} [error]
 */
export function waiting(error) {
  return error ? empty("This cannot be shown", error.message) : empty("Casting off", "Waiting for the hub.");
}

/**
 * A list that reads downwards and stays scrolled to its end.
 * @param {string} label
 * @param {Children} items `li` elements with keys, oldest first
 */
export function log(label, items) {
  return h(
    "div.log",
    { key: label, role: "log", "aria-relevant": "additions", "aria-label": label, tabindex: 0 },
    h("ol", items),
  );
}

/**
 * Text to paste somewhere, with a button that copies it.
 * @param {string} label what the text is
 * @param {string} text
 */
export function copyable(label, text) {
  /** @param {{ currentTarget: HTMLElement }} click */
  async function copy({ currentTarget: control }) {
    // A page on plain HTTP has no clipboard. The text is then left selected, for the person to copy.
    getSelection()?.selectAllChildren(control.previousElementSibling ?? control);
    const copied = await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    );
    const outcome = control.lastElementChild ?? control;
    outcome.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (outcome.textContent = ""), 2000);
  }
  const props = { type: "button", "aria-label": `Copy ${label}`, "data-size": "small", onclick: copy };
  const action = h("button.button", props, h("span", "Copy"), h("span.outcome", { "aria-live": "polite" }));
  return h("div.copyable", h("code", text), action);
}

/**
 * @param {Child} label
 * @param {(event: Event) => unknown} onclick
 * @param {Props} [props] such as `data-kind` (`primary` or `danger`) and `data-size` (`small`)
 */
export function button(label, onclick, props) {
  return h("button.button", { type: "button", onclick, ...props }, label);
}

/**
 * A labelled control.
 * @param {string} label
 * @param {Props} props
 * @param {"input" | "textarea" | "select"} [tag]
 * @param {Children} options
 */
export function field(label, props, tag = "input", ...options) {
  return h("label.field", h("span", label), h(tag, props, options));
}

/**
 * A form that hands its values to `submit`, one submission at a time, and shows what that throws.
 * @param {string} action the button's label
 * @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} submit
 * @param {Children} fields
 */
export function form(action, submit, ...fields) {
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    const problem = element.querySelector(".problem");
    if (element.ariaBusy || !problem) return;
    element.ariaBusy = "true";
    problem.textContent = "";
    try {
      await submit(
        Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, String(value)])),
        element,
      );
    } catch (error) {
      problem.textContent = error instanceof Error ? error.message : String(error);
    } finally {
      element.ariaBusy = null;
    }
  }
  const send = h("button.button", { "data-kind": "primary" }, action);
  return h("form.form", { onsubmit }, fields, send, h("p.problem", { role: "alert" }));
}

/**
 * Opens a modal dialog. The browser keeps focus inside it, closes it on Escape, and gives focus back.
 * @param {string} title
 * @param {() => Child} draw
 */
export function openDialog(title, draw) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const close = () => dialog.close();
  const header = h("header", h("h2", title), button("Close", close, { "data-size": "small" }));
  const redraw = () => void (dialog.isConnected && render(dialog, header, h("div.dialog-body", draw())));
  dialog.ariaLabel = title;
  dialog.setAttribute("closedby", "any");
  dialog.addEventListener("close", () => dialog.remove());
  redraw();
  dialog.showModal();
  const closed = new Promise((resolve) => dialog.addEventListener("close", resolve));
  return { redraw, close, closed, closeOnRedaction: () => dialog.toggleAttribute("data-quotes", true) };
}
