// The access token. It is kept in localStorage, which, unlike a cookie, is private to this port.

const STORAGE_KEY = `textsom-token ${new URL(".", location).pathname}`;
const urlToken = new URLSearchParams(location.search).get("token");

const formatHeaders = (token) => (token ? { authorization: `Bearer ${token}` } : {});

/** Read the token for each request, because another tab may have stored that of a restarted server. */
export function getAuthorizationHeaders() {
  try {
    return formatHeaders(localStorage.getItem(STORAGE_KEY) ?? urlToken);
  } catch {
    return formatHeaders(urlToken); // The browser's settings block storage.
  }
}

if (urlToken !== null) {
  history.replaceState(null, "", location.pathname + location.hash);
  // An outdated address must not replace a valid token.
  await fetch("api/status", { headers: formatHeaders(urlToken) })
    .then((response) => response.ok && localStorage.setItem(STORAGE_KEY, urlToken))
    .catch(() => {}); // The next request reports a failure.
}
