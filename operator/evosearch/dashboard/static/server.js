// Talking to the dashboard's server. access.py says why the key is kept and sent as it is.

const KEY = "evosearch-key";

async function answer(path, secret, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${secret}` };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The dashboard's server cannot be reached. Is `evosearch dashboard` still running?");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// The key is looked up each time, so a tab recovers when another is let in after a restart.
export function call(path, options = {}) {
  return answer(`/api${path}`, localStorage.getItem(KEY), options);
}

// Takes a link's ticket out of the address, and trades it for the key.
export async function enter() {
  const ticket = new URLSearchParams(location.hash.slice(1)).get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", location.pathname + location.search);
  // A browser that has used this link before holds the key already. Any other is told so by its first call.
  const entry = await answer("/enter", ticket, { method: "POST" }).catch(() => null);
  if (entry) localStorage.setItem(KEY, entry.key);
}
