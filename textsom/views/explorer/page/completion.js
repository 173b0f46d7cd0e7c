// Completion of the last word in the search box, as an ARIA list box.

import { getJson } from "./api.js";
import { createElement, setChildren } from "./dom.js";
import { getCurrentTextField } from "./state.js";

const DEBOUNCE_MS = 80;
const MAX_QUERY_LENGTH = 300;
const LAST_WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}_-]+$/u;

/** Return the list of completions of `input`, and a key handler that returns true if it consumed the key. */
export function createCompletions(input) {
  const list = createElement("ul.completions", { id: "completions", role: "listbox", "aria-label": "Completions" });
  let [words, activeIndex, timer, requestNumber] = [[], -1, undefined, 0];

  function showWords(newWords, newIndex = -1) {
    [words, activeIndex] = [newWords, newIndex];
    const renderOption = (word, index) =>
      createElement(
        "li",
        {
          id: `completion-${index}`,
          role: "option",
          "aria-selected": index === activeIndex,
          onmousedown(event) {
            event.preventDefault(); // Keep the focus in the search box.
            acceptWord(word);
            input.form.requestSubmit();
          },
        },
        word,
      );
    setChildren(list, words.map(renderOption)).hidden = !words.length;
    if (activeIndex < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", `completion-${activeIndex}`);
  }

  function closeList() {
    clearTimeout(timer);
    requestNumber++;
    showWords([]);
  }

  function acceptWord(word) {
    input.value = input.value.replace(LAST_WORD, () => word);
    closeList();
  }

  async function loadWords() {
    const { value, selectionEnd } = input;
    const prefix = value.length <= MAX_QUERY_LENGTH && selectionEnd === value.length && value.match(LAST_WORD)?.[0];
    if (!prefix) return closeList();
    const number = ++requestNumber;
    const completions = await getJson("complete", { prefix, map: getCurrentTextField().name }).catch(() => []);
    if (number === requestNumber) showWords(completions.filter((word) => word !== prefix.toLowerCase()));
  }

  function handleKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return false;
    if (event.key === "Enter") {
      if (activeIndex >= 0) acceptWord(words[activeIndex]);
      closeList();
      return false;
    }
    if (!words.length) return false;
    if (step) showWords(words, ((activeIndex + 1 + step + words.length + 1) % (words.length + 1)) - 1);
    else if (event.key === "Tab" && activeIndex >= 0) acceptWord(words[activeIndex]);
    else if (event.key === "Escape") closeList();
    else return false;
    event.preventDefault();
    event.stopPropagation();
    return true;
  }

  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", list.id);
  input.addEventListener("blur", closeList);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    showWords(words);
    timer = setTimeout(loadWords, DEBOUNCE_MS);
  });
  closeList();
  return { list, handleKey };
}
