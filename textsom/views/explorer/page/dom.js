// DOM and formatting helpers. Strings always become text nodes, so user text is never parsed as HTML.

export const getElement = (id) => document.getElementById(id);

/**
 * Create an element, as in createElement("button.quiet", {onclick}, "Close").
 * Falsy children other than 0 are omitted.
 */
export function createElement(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === undefined || value === null) continue;
    if (name === "style") {
      for (const [key, text] of Object.entries(value)) element.style.setProperty(key, text);
    } else if (name.includes("-") || name === "role") element.setAttribute(name, value);
    else element[name] = value;
  }
  return setChildren(element, children);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const ICONS = {
  search: "M11 11l3.5 3.5M12.5 7a5.5 5.5 0 1 1-11 0 5.5 5.5 0 0 1 11 0",
  close: "M3.5 3.5l9 9m0-9l-9 9",
  back: "M10 3L5 8l5 5",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2 6V2h4m4 0h4v4m0 4v4h-4m-4 0H2v-4",
  grow: "M9.5 2H14v4.5M14 2L9.5 6.5M6.5 14H2V9.5M2 14l4.5-4.5",
  select: "M2 4.5V2h2.5M7 2h2m2.5 0H14v2.5M2 7v2m0 2.5V14h2.5M8 8l2.3 6.5 1.2-3 3-1.2z",
  move: "M8 1.5v13M1.5 8h13M6 3.5l2-2 2 2M6 12.5l2 2 2-2M3.5 6l-2 2 2 2M12.5 6l2 2-2 2",
  pencil: "M2.5 13.5l.7-3L11 2.7 13.3 5l-7.8 7.8z",
  merge: "M3 2v2.5L8 9v5M13 2v2.5L8 9M5.5 11.5L8 14l2.5-2.5",
  split: "M8 2v5l-5 4.5V14M8 7l5 4.5V14",
  hide: "M1.5 8C4.5 3 11.5 3 14.5 8c-3 5-10 5-13 0M2.5 13.5l11-11",
  show: "M1.5 8C4.5 3 11.5 3 14.5 8c-3 5-10 5-13 0M9.5 8a1.5 1.5 0 1 1-3 0 1.5 1.5 0 0 1 3 0",
  bin: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
  tick: "M3 8.5l3.3 3.3L13 4.5",
  tag: "M2 2h5.5L14 8.5 8.5 14 2 7.5zM5 5h.01",
  save: "M8 2v8.5M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
};

export function createIcon(name) {
  const createSvgElement = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [createSvgElement("svg"), createSvgElement("path")];
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const createIconButton = (name, label, onClick, props) =>
  createElement(
    "button.round",
    { type: "button", title: label, "aria-label": label, onclick: onClick, ...props },
    createIcon(name),
  );

/** Create a select from [value, text] pairs. A [heading, pairs] entry becomes an optgroup. */
export function createSelect(label, entries, value, onChange) {
  const createOption = ([valueOrLabel, textOrOptions]) =>
    Array.isArray(textOrOptions)
      ? textOrOptions.length > 0 && createElement("optgroup", { label: valueOrLabel }, textOrOptions.map(createOption))
      : createElement(
          "option",
          { value: valueOrLabel, selected: valueOrLabel === value },
          truncateText(textOrOptions, 70),
        );
  const props = { "aria-label": label, onchange: (event) => onChange(event.target.value) };
  return createElement("select", props, entries.filter(Boolean).map(createOption));
}

/** Wrap the [start, end] `spans` of `text` in mark elements. Offsets are in code points, as in Python. */
export function highlightSpans(text, spans = []) {
  const codePoints = Array.from(text);
  const parts = [];
  let offset = 0;
  for (const [start, end] of spans) {
    if (end <= offset) continue;
    const from = Math.max(offset, start);
    parts.push(
      codePoints.slice(offset, from).join(""),
      createElement("mark", null, codePoints.slice(from, end).join("")),
    );
    offset = end;
  }
  return [...parts, codePoints.slice(offset).join("")];
}

export const truncateText = (text, maxLength) =>
  text.length > maxLength ? `${text.slice(0, maxLength - 1).trimEnd()}…` : text;
/** Extract the item from a grid question's column name, "Question [item]". */
export const extractItemName = (name) => name.match(/^.+ \[(.+)\]$/s)?.[1].trim() ?? name;
export const formatInteger = (number) => number.toLocaleString("en");
export const formatCount = (number, noun) => `${formatInteger(number)} ${noun}${number === 1 ? "" : "s"}`;
export const formatDate = (days) => new Date(days * 864e5).toISOString().slice(0, 10);
export const formatPercent = (proportion) =>
  proportion === null ? "–" : proportion > 0 && proportion < 0.005 ? "<1%" : `${Math.round(proportion * 100)}%`;

export function formatNumber(number) {
  if (number === null) return "–";
  const magnitude = Math.abs(number);
  if (magnitude > 0 && magnitude < 0.1) return number.toLocaleString("en", { maximumSignificantDigits: 2 });
  const digits = magnitude >= 10000 ? 0 : magnitude >= 10 ? 1 : 2;
  const useGrouping = magnitude >= 10000;
  return number.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits, useGrouping });
}

export const renderEmptyState = (title, ...hint) =>
  createElement(".empty", null, createElement("strong", null, title), createElement("p", null, hint));

export const renderNotes = (notes) => notes.map((note) => createElement("p.suggestion", { role: "note" }, note));

export const renderFootnotes = (notes) =>
  createElement(
    ".notes",
    null,
    notes.map((note) => createElement("p", null, note)),
  );

export const renderField = (text, control) =>
  createElement("label.field", null, createElement("span.muted", null, text), control);

/** Return the element of `content` that has the `data-key` of `control`, if any. */
export const findEquivalentControl = (content, control) =>
  [...content.querySelectorAll("[data-key]")].find((element) => element.dataset.key === control.dataset.key);

export const renderError = (error, retry) =>
  createElement(
    ".empty.failure",
    { role: "alert" },
    createElement("strong", null, "That did not work"),
    createElement("p", null, error.message),
    retry && createElement("button", { onclick: retry }, "Try again"),
  );

/** Create a container that shows a skeleton until `load` resolves, then its result or error. */
export function renderAsync(load) {
  const container = createElement(".async-content");
  const loadContent = async () => {
    container.setAttribute("aria-busy", "true");
    setChildren(
      container,
      createElement(
        ".skeleton",
        { "aria-label": "Loading", role: "status" },
        [1, 2, 3].map(() => createElement("i")),
      ),
    );
    try {
      setChildren(container, await load());
    } catch (error) {
      setChildren(container, renderError(error, error.isRetryable && loadContent));
    }
    container.removeAttribute("aria-busy");
  };
  container.ready = loadContent();
  return container;
}

/** Render a list with a Show more button. `loadPage(offset)` resolves to {items, hasMore}. */
export function renderPagedList(list, firstPage, loadPage) {
  const button = createElement("button.wide", { hidden: !firstPage.hasMore }, "Show more");
  button.onclick = async () => {
    button.disabled = true;
    const page = await loadPage(list.children.length).catch((error) => showToast(error.message));
    button.disabled = false;
    if (!page) return;
    list.append(...page.items);
    button.hidden = !page.hasMore;
    page.items[0]?.querySelector("a, button")?.focus({ preventScroll: true });
  };
  return [setChildren(list, firstPage.items), button];
}

let toastTimer;
export function showToast(text) {
  const element = setChildren(getElement("toast"), text);
  element.classList.add("shown");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.classList.remove("shown"), 4000);
}

export const announceText = (text) => setChildren(getElement("live-region"), text);

/** Show a modal form. `onSubmit` receives the field values; its errors are shown in the form. */
export function showDialog(title, body, submitLabel, onSubmit) {
  const errorMessage = createElement("p.problem", { role: "alert" });
  const cancelButton = createElement(
    "button",
    { type: "button", onclick: () => dialog.close() },
    onSubmit ? "Cancel" : submitLabel,
  );
  const handleSubmit = async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await onSubmit(Object.fromEntries(new FormData(form)));
      dialog.close();
    } catch (error) {
      setChildren(errorMessage, error.message);
    }
    form.ariaBusy = null;
  };
  const buttons = createElement(
    ".buttons",
    null,
    cancelButton,
    onSubmit && createElement("button.primary", null, submitLabel),
  );
  const form = createElement(
    "form",
    { onsubmit: handleSubmit },
    createElement("h2", null, title),
    body,
    errorMessage,
    buttons,
  );
  const dialog = createElement("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("input[type=text]")?.select();
}
