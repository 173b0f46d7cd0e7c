// Pasted texts may be confidential, and a URL reaches the browser history, bookmarks and other people.
// They are therefore kept in the tab's sessionStorage, and the URL has a random key.

const KEY_PREFIX = "textsom-text ";
const MAX_URL_QUERY_LENGTH = 80;
/** A query with at least this many words uses similar-document search. */
const LONG_QUERY_WORD_COUNT = 25;
/** Matches a word or, in an unspaced script, a run of characters of typical word length. */
const WORD_PATTERN =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]{1,2}|\p{sc=Thai}{1,4}|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]+/gu;

const keysByText = new Map();

export const countWords = (text) => text.match(WORD_PATTERN)?.length ?? 0;
export const isLongText = (text) => countWords(text) >= LONG_QUERY_WORD_COUNT;
export const isPastedText = (text) => text.length > MAX_URL_QUERY_LENGTH || text.includes("\n") || isLongText(text);

/** Store `text`, and return its key. */
export function storeText(text) {
  if (!keysByText.has(text)) {
    const key = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    keysByText.set(text, key);
    try {
      sessionStorage.setItem(KEY_PREFIX + key, text);
    } catch {
      // Storage is full or blocked, so the text lasts until the page is reloaded.
    }
  }
  return keysByText.get(text);
}

/** Return the text of `key`, or null if it was stored in another tab. */
export function loadText(key) {
  for (const [text, storedKey] of keysByText) if (storedKey === key) return text;
  try {
    const text = sessionStorage.getItem(KEY_PREFIX + key);
    if (text !== null) keysByText.set(text, key);
    return text;
  } catch {
    return null;
  }
}
