// The page's address, which says all of what is shown: `?inbox`, or `?graph=chat&thread=…&step=12`.

export function currentPlace() {
  const query = new URLSearchParams(location.search);
  return {
    isInbox: query.has("inbox"),
    graph: query.get("graph"),
    thread: query.get("thread"),
    step: query.get("step"),
  };
}

export function linkTo({ graph, thread, step }) {
  const named = Object.entries({ graph, thread, step }).filter(([, value]) => value);
  return `?${new URLSearchParams(named)}`;
}

/** Changes the address without a new entry in the history. */
export const replacePlace = (place) => history.replaceState(null, "", linkTo(place));

/** Calls `show` whenever the user goes to another place of the page. */
export function onNavigation(show) {
  window.onpopstate = show;
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="?"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (link.href !== location.href) history.pushState(null, "", link.href);
    show();
  });
}
