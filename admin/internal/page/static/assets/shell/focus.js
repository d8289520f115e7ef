/**
 * Call it before the view in main is replaced, and call its result afterwards and again once the view has loaded.
 *
 * In the same view, as after sorting or paging, focus returns to the element with the same id, and the table stays
 * scrolled to the same columns. Otherwise it goes to the element with data-autofocus. Once the user moves it, it is left alone.
 */
export function rememberFocus(main, sameView) {
  const previous = sameView ? main.querySelector(":focus") : null;
  const scrollLeft = sameView ? main.querySelector(".scroller")?.scrollLeft : 0;
  let firstCall = true;

  return () => {
    if (document.querySelector("dialog[open]")) return;
    if (!firstCall && document.activeElement !== main) return;
    if (firstCall) main.scrollTo(0, 0);
    firstCall = false;
    main.querySelector(".scroller")?.scrollTo({ left: scrollLeft });

    const same = previous?.id && document.getElementById(previous.id);
    const target = same || main.querySelector("[data-autofocus]") || main;
    // Keep what was typed while the view loaded.
    if (same instanceof HTMLInputElement) same.value = previous.value;
    target.focus();
  };
}
