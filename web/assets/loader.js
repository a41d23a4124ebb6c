// All that a visit gets on loopback. It asks for the same address again, with the page key.

{
  const { dataset } = /** @type {HTMLScriptElement} */ (document.currentScript);
  if (dataset.key) localStorage.setItem("page-key", dataset.key);
  const key = localStorage.getItem("page-key") ?? "";
  const here = new URL(location.href);
  if (here.searchParams.has("token")) here.searchParams.delete("token");

  if ("page" in dataset) {
    // Synchronous, so that the answer is parsed as this document and loads as any page does.
    const page = new XMLHttpRequest();
    page.open("GET", here, false);
    page.setRequestHeader("annals-key", key);
    page.send();
    history.replaceState(history.state, "", page.responseURL + here.hash);
    document.write(page.responseText);
  } else {
    import("./page-key.js").then(async ({ signed }) => location.replace(key ? await signed(here.href) : "/"));
  }
}
