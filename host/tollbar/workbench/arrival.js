// A plain script, so that a link's token leaves the address before any module has loaded.
{
  let linked = null;
  const take = () => {
    const match = /^#token=(.*)/.exec(location.hash);
    if (!match) return;
    history.replaceState(null, "", `${location.pathname}${location.search}#/`);
    linked = new URLSearchParams(match[0].slice(1).replaceAll("+", "%2B")).get("token");
  };
  take();
  addEventListener("hashchange", take);
  window.takeLinkedToken = () => {
    const token = linked;
    linked = null;
    return token;
  };
}
