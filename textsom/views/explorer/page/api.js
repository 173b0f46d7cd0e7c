// HTTP client with an LRU response cache, which is cleared when the server's revision changes.

import { createElement } from "./dom.js";
import { getAuthorizationHeaders } from "./token.js";

const CACHE_CAPACITY = 300;
const responseCache = new Map();

export async function sendRequest(method, path, { query = {}, body } = {}) {
  const parameters = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const headers = { ...getAuthorizationHeaders(), ...(body && { "content-type": "application/json" }) };
  const init = { method, headers, body: body && JSON.stringify(body) };
  let response;
  try {
    response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, init);
  } catch {
    throw Object.assign(new Error("The server does not answer. Start textsom serve again."), { isRetryable: true });
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const message = detail ?? `The server failed (status ${response.status}). Its terminal says why.`;
  throw Object.assign(new Error(message), { isRetryable: response.status >= 500 || response.status === 401 });
}

/** Return {error} for an error that a retry cannot fix, so that its view can still render controls. */
export function captureInputError(error) {
  if (error.isRetryable) throw error;
  return { error };
}

/** Send a POST request whose response is never cached, such as a write. */
export const sendJson = async (path, body) => (await sendRequest("POST", path, { body })).json();

/** Save the response to a POST request as a file whose name derives from `title`. */
export async function downloadFile(path, body, title, extension) {
  const href = URL.createObjectURL(await (await sendRequest("POST", path, { body })).blob());
  createElement("a", { href, download: `${title.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60)}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function getCacheEntry(method, path, request) {
  const key = JSON.stringify([method, path, request]);
  const entry = responseCache.get(key) ?? {};
  responseCache.delete(key);
  responseCache.set(key, entry);
  if (responseCache.size > CACHE_CAPACITY) responseCache.delete(responseCache.keys().next().value);
  entry.promise ??= sendRequest(method, path, request)
    .then((response) => response.json())
    .then((value) => (entry.value = value))
    .catch((error) => {
      if (error.isRetryable) responseCache.delete(key);
      throw error;
    });
  return entry;
}

export const getJson = (path, query) => getCacheEntry("GET", path, { query }).promise;
export const postJson = (path, body) => getCacheEntry("POST", path, { body }).promise;
export const clearCache = () => responseCache.clear();

/** Return the cached response, or undefined. On a miss, call `onLoad` or `onError` later. */
export function peekCache(path, query, onLoad, onError = () => {}) {
  const entry = getCacheEntry("GET", path, { query });
  if (!entry.value) entry.promise.then(onLoad, onError);
  return entry.value;
}
