// On loopback the cookie opens nothing without the page key. `page_key.rs` says why.

const pageKey = () => localStorage.getItem("page-key");

/** @param {ArrayBuffer | Uint8Array} bytes */
export const base64url = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/**
 * Keeps the key that a team server on loopback gives at sign-in.
 * @param {Response} response
 */
export function keepPageKey(response) {
  const key = response.headers.get("annals-key");
  if (key) localStorage.setItem("page-key", key);
}

/**
 * Only for addresses of our own server.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export function fetchWithKey(address, options) {
  const [headers, key] = [new Headers(options?.headers), pageKey()];
  if (key) headers.set("annals-key", key);
  return fetch(address, { ...options, headers, mode: "same-origin" });
}

/**
 * An address that the browser can load by itself. It does not reveal the key, so it is safe to copy.
 * @param {string} address
 */
export async function signed(address) {
  const [key, { origin, pathname, search }] = [pageKey(), new URL(address, location.href)];
  if (!key || origin !== location.origin) return address;
  const utf8 = new TextEncoder();
  const signer = await crypto.subtle.importKey("raw", utf8.encode(key), { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = await crypto.subtle.sign("HMAC", signer, utf8.encode(pathname + search));
  return `${origin}${pathname}${search}${search ? "&" : "?"}signature=${base64url(signature)}`;
}

/** Signs the address of every download and recorded image, now and as more appear. */
export function signAddresses() {
  const seen = new WeakSet();
  const signNew = () => {
    for (const element of document.querySelectorAll("a[download], img[data-src]")) {
      if (seen.has(element)) continue;
      seen.add(element);
      const [from, to] = element.matches("a") ? ["href", "href"] : ["data-src", "src"];
      signed(element.getAttribute(from) ?? "").then((address) => element.setAttribute(to, address));
    }
  };
  new MutationObserver(signNew).observe(document.body, { childList: true, subtree: true });
  signNew();
}
